"""Search a file for modules, opening the archives and compressed streams met on the way."""

import bz2
import heapq
import io
import lzma
import sys
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from functools import partial
from typing import IO, Any, NamedTuple, cast

from anyspv.errors import Error, InvalidModuleError, UnsupportedError
from anyspv.spirv.binary import BYTE_ORDERS
from anyspv.spirv.extract.extent import Data, module_extent, starts_module

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

MAX_NESTING = 8

_DECOMPRESSORS: dict[bytes, Callable[[], Any]] = {
    b"\x28\xb5\x2f\xfd": zstd.ZstdDecompressor,
    b"\x1f\x8b\x08": partial(zlib.decompressobj, 16 + zlib.MAX_WBITS),
    b"\xfd7zXZ\x00": lzma.LZMADecompressor,
    b"BZh": bz2.BZ2Decompressor,
}
_STREAM_ERRORS = (zstd.ZstdError, zlib.error, lzma.LZMAError, OSError, EOFError)
_ARCHIVE_ERRORS = (*_STREAM_ERRORS, zipfile.BadZipFile, tarfile.TarError, RuntimeError, ValueError, OverflowError)
_INPUT_STEP, _OUTPUT_STEP = 1 << 14, 1 << 24


class Found(NamedTuple):
    path: tuple[str, ...]  # the file, then each archive member on the way in
    offset: int  # in the innermost of those, or in the decompressed stream that holds it
    data: bytes


def _damaged(path: tuple[str, ...], cause: str) -> Error:
    return InvalidModuleError(cause, place=": ".join(path), remedy="download or copy the file again")


def _signatures(data: Data) -> Iterator[tuple[int, bytes]]:
    """Every place where a module or a compressed stream might start, in order."""

    def places(signature: bytes) -> Iterator[tuple[int, bytes]]:
        at = data.find(signature, 0)
        while at >= 0:
            yield at, signature
            at = data.find(signature, at + 1)

    return heapq.merge(*map(places, [*BYTE_ORDERS, *_DECOMPRESSORS]))


class Scanner:
    """Searches one input. `progress` is told the share of it that is done, from 0 to 1."""

    def __init__(self, max_unpacked: int, progress: Callable[[float], None] = lambda share: None) -> None:
        self.max_unpacked, self.unpacked = max_unpacked, 0
        self.progress = progress

    def search(self, data: Data, source: str) -> Iterator[Found | Error]:
        """Every module, and an error for each damaged part. Past a limit, the error is the last item."""
        try:
            yield from self.scan(data, (source,), 0)
        except UnsupportedError as error:
            yield error

    def scan(self, data: Data, path: tuple[str, ...], depth: int) -> Iterator[Found | Error]:
        if depth > MAX_NESTING:
            cause = f"archives and compressed streams nest more than {MAX_NESTING} deep"
            raise UnsupportedError(cause, place=path[0], remedy="unpack it first")
        is_zip, is_tar = data[:4] == b"PK\x03\x04", data[257:262] == b"ustar"
        if not is_zip and not is_tar:
            yield from self.flat(data, path, depth)
            return
        file = io.BytesIO(data) if isinstance(data, bytes) else cast(IO[bytes], _MappedFile(data))
        try:
            for name, member, share in self.zip_members(file, path) if is_zip else self.tar_members(file, path):
                yield from self.scan(member, (*path, name), depth + 1)
                self.report(share, depth)
        except _ARCHIVE_ERRORS as error:
            yield _damaged(path, f"the archive cannot be read to its end: {error}")

    def report(self, share: float, depth: int) -> None:
        if not depth:
            self.progress(share)

    def spend(self, size: int, path: tuple[str, ...]) -> None:
        self.unpacked += size
        if self.unpacked > self.max_unpacked:
            cause = f"it unpacks to more than the limit of {self.max_unpacked / (1 << 20):g} MiB"
            raise UnsupportedError(cause, place=path[0], remedy="if you trust it, raise the limit with --max-size")

    def zip_members(self, file: IO[bytes], path: tuple[str, ...]) -> Iterator[tuple[str, bytes, float]]:
        with zipfile.ZipFile(file) as archive:
            members = [member for member in archive.infolist() if member.file_size]
            total, done = sum(member.file_size for member in members), 0
            self.spend(total, path)
            for member in members:
                done += member.file_size
                with archive.open(member) as opened:
                    yield member.filename, opened.read(member.file_size), done / total

    def tar_members(self, file: IO[bytes], path: tuple[str, ...]) -> Iterator[tuple[str, bytes, float]]:
        size = file.seek(0, io.SEEK_END)
        file.seek(0)
        with tarfile.open(fileobj=file, mode="r:") as archive:
            for member in archive:
                if member.isfile() and (opened := archive.extractfile(member)):
                    self.spend(member.size if member.issparse() else 0, path)
                    yield member.name, opened.read(), member.offset_data / size

    def flat(self, data: Data, path: tuple[str, ...], depth: int) -> Iterator[Found | Error]:
        resume = wasted = 0
        for start, signature in _signatures(data):
            if start < resume:
                continue
            if signature in _DECOMPRESSORS:
                content, end = self.decompress(data, start, signature, path)
                if content:
                    yield from self.scan(content, path, depth + 1)
                elif content is None and not start:  # anywhere else, the signature is most likely chance
                    yield _damaged(path, "the compressed data is damaged or cut short")
                resume, wasted = (resume, wasted + end - start) if content is None else (end, wasted)
            elif starts_module(data, start):
                extent = module_extent(data, start)
                if extent.end:
                    yield Found(path, start, data[start : extent.end])
                    resume = extent.end
                else:
                    yield _damaged(path, f"the module at byte {start} is damaged or cut short")
                wasted += extent.examined - ((extent.end or start) - start)
            # False starts that overlap would take quadratic time.
            if wasted > 64 * len(data):
                yield _damaged(path, f"too many false starts; nothing after byte {start} was searched")
                return
            self.report(start / len(data), depth)

    def decompress(self, data: Data, start: int, signature: bytes, path: tuple[str, ...]) -> tuple[bytes | None, int]:
        """The content of the streams at `start`, or None if not even one is whole, and how far that read.

        Parallel compressors write several in a row, cut anywhere.
        """
        content, end, size = io.BytesIO(), start, 0
        while data[end : end + len(signature)] == signature:
            whole, at = self.read_stream(data, end, _DECOMPRESSORS[signature](), content, path)
            if not whole and end == start:
                return None, at
            if not whole:
                break
            end, size = at, content.tell()
        content.truncate(size)
        return content.getvalue(), end

    def read_stream(self, data: Data, at: int, stream: Any, out: IO[bytes], path: tuple[str, ...]) -> tuple[bool, int]:
        while not stream.eof:
            # zlib hands back the input that it has not used; the others keep it.
            pending = getattr(stream, "unconsumed_tail", b"")
            if not pending and getattr(stream, "needs_input", True):
                if at >= len(data):
                    return False, at
                pending = data[at : at + _INPUT_STEP]
                at += len(pending)
            try:
                piece = stream.decompress(pending, _OUTPUT_STEP)
            except _STREAM_ERRORS:
                return False, at - len(pending)
            self.spend(len(piece), path)
            out.write(piece)
        return True, at - len(stream.unused_data)


class _MappedFile(io.RawIOBase):
    """A memory map as a file. Its own methods fall short of what zipfile needs before Python 3.13."""

    def __init__(self, data: Any) -> None:
        self.data = data

    def seekable(self) -> bool:
        return True

    def read(self, size: int = -1) -> bytes:
        return cast(bytes, self.data.read(size))

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self.data.seek(offset, whence)
        return cast(int, self.data.tell())
