"""Bring the caller's arrays within a kernel's reach, in place where the device can and else by copying."""

from collections.abc import Iterator

from anyspv.adapters.base import Adapter, Buffer, Span
from anyspv.runtime.arguments import Bound, HostArray
from anyspv.runtime.memory import memory_at

Download = tuple[Span, memoryview]

_BUFFER_ALIGNMENT = 128  # that of the widest vector


def _overlapping(hosts: list[HostArray]) -> Iterator[tuple[int, int, list[HostArray]]]:
    """Start, size and members of each run of arrays that overlap."""
    first, *others = sorted(hosts, key=lambda array: array.address)
    members, start, end = [first], first.address, first.address + first.nbytes
    for array in others:
        if array.address >= end:
            yield start, end - start, members
            members, start = [], array.address
        members.append(array)
        end = max(end, array.address + array.nbytes)
    yield start, end - start, members


def _alignment(array: HostArray) -> int:
    pointee = array.parameter.type.pointee
    return max(pointee.alignment if pointee else 1, array.owner.dtype.alignment)


def _point(bound: Bound, array: HostArray, buffer: Buffer, start: int) -> Span:
    bound.fields[array.parameter.index] = buffer.address + start
    span = bound.spans[array.parameter.offset] = Span(buffer, start, array.nbytes)
    return span


def stage(adapter: Adapter, bound: Bound) -> list[Download]:
    """Complete `bound`, and return the copies to make after the launch."""
    for array in bound.hosts:
        if (buffer := adapter.share(array.address, array.nbytes)) is None:
            return _stage_with_copies(adapter, bound)
        _point(bound, array, buffer, 0)
    return []


def _stage_with_copies(adapter: Adapter, bound: Bound) -> list[Download]:
    """Arrays that overlap get one buffer, so that a kernel sees the same aliasing on every device."""
    downloads = []
    for start, nbytes, members in _overlapping(bound.hosts):
        shared = adapter.share(start, nbytes)
        # In a copy, the member that needs the most alignment gets the buffer's own.
        padding = 0 if shared else (start - max(members, key=_alignment).address) % _BUFFER_ALIGNMENT
        buffer = shared or adapter.allocate(max(padding + nbytes, 1))
        if nbytes and not shared:
            adapter.write(Span(buffer, padding, nbytes), memory_at(start, nbytes))
        for array in members:
            span = _point(bound, array, buffer, padding + array.address - start)
            if array.written and array.nbytes and not shared:
                downloads.append((span, memory_at(array.address, array.nbytes)))
    return downloads
