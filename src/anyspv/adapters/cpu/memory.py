"""Host memory for device arrays and scratch space."""

import contextlib
import ctypes
import itertools
import mmap
from typing import NamedTuple

from anyspv.adapters.base import Buffer, Span
from anyspv.errors import DeviceError
from anyspv.spirv.types import align_up

ALIGNMENT = 128  # that of double16
_PAGE, _HUGE_PAGE = 4096, 2 << 20

# Arrays that all began on a huge page would compete for the same few cache sets.
_staggers = itertools.cycle(range(0, 8 * (_PAGE + 512), _PAGE + 512))


class HostBuffer(NamedTuple):
    address: int
    nbytes: int
    owner: object = None


def view(address: int, nbytes: int) -> memoryview:
    # ctypes keeps every array type that it makes, so the size is rounded to keep them few.
    return memoryview((ctypes.c_char * (1 << nbytes.bit_length())).from_address(address)).cast("B")[:nbytes]


def allocate(nbytes: int, alignment: int = ALIGNMENT, dense: bool = True) -> HostBuffer:
    """Zeroed memory. Huge pages are asked for only where it is `dense`: all of it will be used."""
    huge = dense and nbytes >= _HUGE_PAGE
    stagger = align_up(next(_staggers), alignment) if huge else 0
    boundary = _HUGE_PAGE if huge else alignment
    room = align_up(stagger + nbytes, boundary) + boundary
    owner: bytearray | mmap.mmap
    try:
        owner = bytearray(room) if room < 16 * _PAGE else mmap.mmap(-1, room, flags=mmap.MAP_PRIVATE | mmap.MAP_ANON)
    except (OSError, OverflowError, MemoryError):
        cause = f"there is not enough memory for {nbytes:,} bytes"
        raise DeviceError(cause, place="cpu", remedy="use smaller arrays or work-groups") from None
    if huge and isinstance(owner, mmap.mmap):
        with contextlib.suppress(OSError, AttributeError):  # only some kernels have them
            owner.madvise(mmap.MADV_HUGEPAGE)
    start = ctypes.addressof(ctypes.c_char.from_buffer(owner))
    return HostBuffer(align_up(start, boundary) + stagger, nbytes, owner)


class HostMemory:
    """For what anyspv itself keeps, of which most is never touched."""

    def allocate(self, nbytes: int) -> Buffer:
        return allocate(nbytes, dense=False)

    def write(self, span: Span, source: memoryview) -> None:
        view(span.buffer.address + span.start, span.nbytes)[:] = source.cast("B")

    def read(self, span: Span, destination: memoryview) -> None:
        destination.cast("B")[:] = view(span.buffer.address + span.start, span.nbytes)
