"""Read and write whole files and show text, reporting failure as an anyspv error."""

import contextlib
import os
import secrets
import shutil
import sys
from pathlib import Path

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


def write_file(path: StrPath, data: bytes) -> None:
    """Replace the file in one step, so that a failure leaves the old one whole."""
    try:
        if os.path.exists(path) and not os.path.isfile(path):
            Path(path).write_bytes(data)  # a pipe or device must not be replaced
            return
        target = Path(path).resolve()
        draft = target.with_name(f".anyspv-{secrets.token_hex(8)}")
        try:
            draft.write_bytes(data)
            if target.exists():
                shutil.copymode(target, draft)
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
    except (OSError, ValueError) as error:
        cause = f"cannot write it: {getattr(error, 'strerror', error)}"
        raise FileError(cause, place=os.fspath(path), remedy="check the folder and its permissions") from None


def show(text: str) -> None:
    """Write a kernel's text to standard output, which may be closed, or lack some of its characters."""
    if text and sys.stdout is not None:
        encoding = getattr(sys.stdout, "encoding", None) or "utf-8"
        with contextlib.suppress(OSError, ValueError):  # as with C's printf, the launch itself has not failed
            sys.stdout.write(text.encode(encoding, "backslashreplace").decode(encoding))
