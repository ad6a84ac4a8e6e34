"""The disk cache of compiled code. A missing, damaged or unwritable one only costs a recompile."""

import contextlib
import hashlib
import os
from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path

from anyspv.errors import Error
from anyspv.files import write_file
from anyspv.version import __version__

MAX_BYTES = 512 << 20
_SHARDS = 16  # each has its share of the bound, so that a store looks at few files
_SWEEPS = 32  # of a shard, while as much is stored as it holds; so it overflows by a few percent
_SUFFIX = ".anyspv"
_CHECKSUM_BYTES = hashlib.sha256().digest_size

KeyParts = Iterable[str | bytes]


def _log(*message: object) -> None:
    import logging  # which would be a tenth of the time of a program whose code is all here

    logging.getLogger(__name__).info(*message)


def folder() -> Path | None:
    """Where the cache is, or None if ANYSPV_CACHE=0 turns it off."""
    if chosen := os.environ.get("ANYSPV_CACHE", "").strip():
        return None if chosen == "0" else Path(os.path.expanduser(chosen))
    import platformdirs

    return platformdirs.user_cache_path("anyspv", appauthor=False)


def _source_files(top: str) -> Iterator[os.DirEntry[str]]:
    for entry in sorted(os.scandir(top), key=lambda entry: entry.name):
        if not entry.is_dir():
            yield entry
        elif entry.name != "__pycache__":
            yield from _source_files(entry.path)


@cache
def _fingerprint() -> str:
    """Changes with any edit to this package, as an editable install's version does not."""
    stats = ((entry.name, entry.stat()) for entry in _source_files(os.path.dirname(__file__)))
    return " ".join([__version__, *(f"{name} {stat.st_size} {stat.st_mtime_ns}" for name, stat in stats)])


def _entry(root: Path, key_parts: KeyParts) -> Path:
    key = hashlib.sha256()
    for part in (_fingerprint(), *key_parts):
        key.update(hashlib.sha256(part.encode(errors="backslashreplace") if isinstance(part, str) else part).digest())
    return root / f"code-{key.digest()[0] % _SHARDS:x}" / f"{key.hexdigest()}{_SUFFIX}"


def _checksum(entry: Path, data: bytes) -> bytes:
    return hashlib.sha256(entry.name.encode() + data).digest()


def require_private(status: os.stat_result) -> None:
    """The cache holds machine code, so nothing that another user could have written is used."""
    if hasattr(os, "getuid") and (status.st_uid != os.getuid() or status.st_mode & 0o022):
        raise PermissionError("another user can write to it")


def fetch(key_parts: KeyParts) -> bytes | None:
    """What `store` kept under this key for this version of anyspv, if it is still there and whole."""
    if (root := folder()) is None:
        return None
    try:
        entry = _entry(root, key_parts)
        require_private(entry.parent.stat())
        with entry.open("rb") as file:
            require_private(os.fstat(file.fileno()))
            checksum, data = file.read(_CHECKSUM_BYTES), file.read()
    except OSError:
        return None
    if checksum != _checksum(entry, data):
        _log("ignoring the damaged cache entry %s", entry)
        return None
    with contextlib.suppress(OSError):
        os.utime(entry)  # the least recently used go first
    return data


def store(key_parts: KeyParts, data: bytes) -> None:
    """Keep `data` if possible. The key must hold everything that it depends on, other than anyspv itself."""
    room = MAX_BYTES // _SHARDS - len(data) - _CHECKSUM_BYTES
    if (root := folder()) is None or room < 0:
        return
    try:
        entry = _entry(root, key_parts)
        root.mkdir(mode=0o700, parents=True, exist_ok=True)
        entry.parent.mkdir(mode=0o700, exist_ok=True)
        require_private(entry.parent.stat())
        # By lot, so that the time of a store does not grow with the number of entries.
        if int(entry.name[-15:-7], 16) % (MAX_BYTES // _SHARDS // _SWEEPS) < len(data):
            _evict(entry.parent, room)
        write_file(entry, _checksum(entry, data) + data)
        entry.chmod(0o600)
    except (OSError, Error) as error:
        _log("cannot write to the cache in %s: %s", root, error)


def remove(key_parts: KeyParts) -> None:
    if root := folder():
        with contextlib.suppress(OSError):
            _entry(root, key_parts).unlink()


def _evict(shard: Path, room: int) -> None:
    entries = []
    for entry in shard.glob(f"*{_SUFFIX}"):
        with contextlib.suppress(FileNotFoundError):  # another process is evicting too
            entries.append((entry.stat(), entry))
    for status, entry in sorted(entries, key=lambda pair: pair[0].st_mtime_ns, reverse=True):
        room -= status.st_size
        if room < 0:
            entry.unlink(missing_ok=True)
