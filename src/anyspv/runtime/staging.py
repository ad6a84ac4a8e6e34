"""Bring the caller's arrays within a kernel's reach, in place where the device can and else by copying."""

from collections.abc import Iterator
from typing import NamedTuple

from anyspv.adapters.base import Adapter, Buffer, Span
from anyspv.runtime.arguments import Bound
from anyspv.runtime.mappings import HostArray, Place, places_of
from anyspv.runtime.memory import memory_at

Download = tuple[Span, memoryview]

_BUFFER_ALIGNMENT = 128  # that of the widest vector


class _Run(NamedTuple):
    """Arrays that overlap, each with its distance from the start of the first."""

    nbytes: int
    members: list[tuple[int, HostArray]]

    def address(self) -> int | None:
        """Where all of it can be seen and, if need be, written. Maps of one file may leave no such place."""
        starts = {array.address - at for at, array in self.members}
        if len(starts) == 1:
            return starts.pop()
        is_written = any(array.written for _, array in self.members)
        whole = (array for _, array in self.members if array.nbytes == self.nbytes and array.written >= is_written)
        return next((array.address for array in whole), None)


def _overlapping(hosts: list[HostArray], places: list[Place]) -> Iterator[_Run]:
    members: list[tuple[int, HostArray]] = []
    start = end = Place((), 0)
    for place, array in sorted(zip(places, hosts, strict=True), key=lambda pair: pair[0]):
        if place >= end:
            yield from [_Run(end.position - start.position, members)] * bool(members)
            members, start, end = [], place, place
        members.append((place.position - start.position, array))
        end = max(end, place._replace(position=place.position + array.nbytes))
    yield _Run(end.position - start.position, members)


def _alignment(array: HostArray) -> int:
    pointee = array.parameter.type.pointee
    return max(pointee.alignment if pointee else 1, array.owner.dtype.alignment)


def _point(bound: Bound, array: HostArray, buffer: Buffer, start: int) -> Span:
    bound.fields[array.parameter.index] = buffer.address + start
    span = bound.spans[array.parameter.offset] = Span(buffer, start, array.nbytes)
    return span


def stage(adapter: Adapter, bound: Bound) -> list[Download]:
    """Complete `bound`, and return the copies to make after the launch."""
    if (places := places_of(bound.hosts)) is None:
        for array in bound.hosts:
            if (buffer := adapter.share(array.address, array.nbytes)) is None:
                break
            _point(bound, array, buffer, 0)
        else:
            return []
    runs = _overlapping(bound.hosts, places or [Place((), array.address) for array in bound.hosts])
    return [download for run in runs for download in _stage_run(adapter, bound, run)]


def _stage_run(adapter: Adapter, bound: Bound, run: _Run) -> Iterator[Download]:
    """Arrays that overlap get one buffer, so that a kernel sees the same aliasing on every device."""
    address = run.address()
    shared = None if address is None else adapter.share(address, run.nbytes)
    # In a copy, the member that needs the most alignment gets the buffer's own.
    padding = 0 if shared else -max(run.members, key=lambda member: _alignment(member[1]))[0] % _BUFFER_ALIGNMENT
    buffer = shared or adapter.allocate(max(padding + run.nbytes, 1))
    if not shared:
        parts = [(at, array.address, array.nbytes) for at, array in run.members]
        for at, source, nbytes in parts if address is None else [(0, address, run.nbytes)]:
            if nbytes:
                adapter.write(Span(buffer, padding + at, nbytes), memory_at(source, nbytes))
    for at, array in run.members:
        span = _point(bound, array, buffer, padding + at)
        if array.written and array.nbytes and not shared:
            yield span, memory_at(array.address, array.nbytes)
