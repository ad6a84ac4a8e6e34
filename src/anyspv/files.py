"""Read and write whole files and show text, reporting failure as an anyspv error."""

import contextlib
import os
import stat
import sys

from anyspv.errors import ArgumentError

StrPath = str | os.PathLike[str]


class FileError(ArgumentError):
    """A file cannot be read or written."""


def read_file(path: StrPath, limit: int) -> bytes:
    """Return the file's bytes; refuse one of more than `limit`."""
    try:
        with open(path, "rb") as file:
            data = file.read(limit + 1)
    except (OSError, ValueError) as error:
        cause = f"cannot read it: {getattr(error, 'strerror', error)}"
        raise FileError(cause, place=os.fspath(path), remedy="check the path and its permissions") from None
    if len(data) > limit:
        cause = f"it is larger than the limit of {limit >> 20} MiB"
        raise FileError(cause, place=os.fspath(path), remedy="check that it is the right file, or split it")
    return data


def _write(path: StrPath, data: bytes) -> None:
    with open(path, "wb") as file:
        file.write(data)


def write_file(path: StrPath, data: bytes) -> None:
    """Replace the file in one step, so that a failure leaves the old one whole."""
    try:
        if os.path.exists(path) and not os.path.isfile(path):
            _write(path, data)  # a pipe or device must not be replaced
            return
        target = os.path.realpath(path)
        draft = os.path.join(os.path.dirname(target), f".anyspv-{os.urandom(8).hex()}")
        try:
            _write(draft, data)
            with contextlib.suppress(FileNotFoundError):
                os.chmod(draft, stat.S_IMODE(os.stat(target).st_mode))
            os.replace(draft, target)
        finally:
            with contextlib.suppress(FileNotFoundError):
                os.unlink(draft)
    except (OSError, ValueError) as error:
        cause = f"cannot write it: {getattr(error, 'strerror', error)}"
        raise FileError(cause, place=os.fspath(path), remedy="check the folder and its permissions") from None


def show(text: str) -> None:
    """Write a kernel's text to standard output, which may be closed, or lack some of its characters."""
    if text and sys.stdout is not None:
        encoding = getattr(sys.stdout, "encoding", None) or "utf-8"
        with contextlib.suppress(OSError, ValueError):  # as with C's printf, the launch itself has not failed
            sys.stdout.write(text.encode(encoding, "backslashreplace").decode(encoding))
