"""Which files a run of clang depended on: those that it read, and those that it would have read had they been there."""

import hashlib
import os
import re
from collections.abc import Iterator
from typing import NamedTuple

from anyspv.llvm.opencl_c.clang import HEADERS, Job

_ASKED_FOR = rb'__has_include(?:_next)?\s*\(\s*["<]([^">\n]*)[">]'
_ONLY_TESTED = rb"(?:defined[\s(]*|ifn?def\s+)__has_include"
_UNTRACKED = rb"__(?:DATE__|TIME__|TIMESTAMP__|has_embed|has_include)"


class Inputs(NamedTuple):
    """Relative paths stay so, and are checked from wherever the next build runs."""

    digests: dict[str, str]
    exists: dict[str, bool]

    def are_unchanged(self) -> bool:
        try:
            same = all(_digest(_contents(path)) == digest for path, digest in self.digests.items())
        except OSError:
            return False
        return same and all(os.path.isfile(path) == was for path, was in self.exists.items())


def _contents(path: str) -> bytes:
    if not os.path.isfile(path):  # a pipe has no contents to come back to
        raise FileNotFoundError(path)
    with open(path, "rb") as file:
        return file.read()


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def _listed(rule: str) -> list[str]:
    """The prerequisites of a rule for make."""
    words = re.findall(r"(?:\\ |[^ \n])+", rule.partition(":")[2].replace("\\\n", " "))
    return [re.sub(r"\\([ #])|\$(\$)", lambda escape: escape[1] or escape[2], word) for word in words]


def _spellings(path: str, folders: set[str]) -> Iterator[str]:
    """What may have followed #include. clang joins that to a folder, and drops a leading dot."""
    yield os.path.basename(path)
    for folder in folders:
        start = re.sub(r"^(?:\.[/\\]+)+", "", os.path.join(folder, ""))
        if path.startswith(start):
            yield path.removeprefix(start).lstrip(os.sep) if start else path


def read_inputs(job: Job, rule: str, started_ns: int) -> Inputs | None:
    """From the rule that clang's -MD wrote. None if the result may depend on more, such as the time."""
    paths = [path for path in _listed(rule) if not path.startswith(HEADERS) and path not in ("-", "<stdin>")]
    contents = {path: _contents(path) for path in paths}
    texts = [job.text, *map(os.fsencode, job.arguments), *contents.values()]
    text = re.sub(rb"\\[ \t]*\r?\n", b"", b"\n".join(texts))
    if re.search(_UNTRACKED, re.sub(_ASKED_FOR + b"|" + _ONLY_TESTED, b"", text)):
        return None
    folders = {"", *job.folders, *map(os.path.dirname, [job.path, *paths])}
    headers = [path for path in paths if path != job.path]
    names = {*map(os.fsdecode, re.findall(_ASKED_FOR, text)), *(n for h in headers for n in _spellings(h, folders))}
    candidates = {os.path.join(folder, name) for folder in folders for name in names} - contents.keys()
    exists = {path: os.path.isfile(path) for path in candidates}
    statuses = [os.stat(path) for path in [*paths, *filter(exists.get, exists)]]
    if any(status.st_ctime_ns > started_ns for status in statuses):  # clang may have seen it before the change
        return None
    return Inputs({path: _digest(data) for path, data in contents.items()}, exists)
