"""Save the modules found in a file, under names that are safe whatever the file calls its parts."""

import hashlib
import mmap
import os
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from anyspv.files import FileError, read_file, write_file
from anyspv.spirv.extract.extent import Data
from anyspv.spirv.extract.scanner import Found


class Saved(NamedTuple):
    file: str
    origin: tuple[str, ...]  # the input, then each archive member on the way in
    offset: int
    size: int


@contextmanager
def contents_of(path: str, limit: int) -> Iterator[Data]:
    """A file's bytes. A plain file is mapped, so it may be larger than memory; `limit` is for pipes."""
    if not os.path.isfile(path) or not os.path.getsize(path):
        yield read_file(path, limit)
        return
    try:
        with open(path, "rb") as file:
            mapped = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    except OSError as error:
        raise FileError(f"cannot read it: {error.strerror}", place=path, remedy="check its permissions") from None
    with mapped:
        yield mapped


class Folder:
    """Where modules go. Each name ends in a digest, so a file is only ever replaced by the same module."""

    def __init__(self, path: str) -> None:
        self.path = Path(path)
        self.counts: Counter[str] = Counter()

    def save(self, found: Found) -> Saved:
        if not self.counts:
            try:
                self.path.mkdir(parents=True, exist_ok=True)
            except OSError as error:
                cause = f"cannot make this folder: {error.strerror}"
                raise FileError(cause, place=str(self.path), remedy="choose another") from None
        holder = re.split(r"[/\\]", found.path[-1])[-1].lstrip(".").partition(".")[0]
        stem = re.sub(r"[^a-z0-9_]+", "_", holder.lower()).strip("_")[:64] or "module"
        file = self.path / f"{stem}-{self.counts[stem]:05}-{hashlib.sha256(found.data).hexdigest()[:8]}.spv"
        self.counts[stem] += 1
        write_file(file, found.data)
        return Saved(str(file), found.path, found.offset, len(found.data))
