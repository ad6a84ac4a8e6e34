"""What a launch of anyspv's own code needs on any device: the record's words, program data and a print buffer."""

import struct
from collections.abc import Sequence

from anyspv.adapters.base import Grid, Memory, Span
from anyspv.errors import KernelFault
from anyspv.files import show
from anyspv.llvm import printing
from anyspv.llvm.data import ProgramData
from anyspv.spirv.names import display_name


def range_words(grid: Grid, local_size: Sequence[int], first_group: Sequence[int] = (0, 0, 0)) -> dict[str, int]:
    """For the part of a range that starts at that work-group."""
    words = {"work_dim": grid.dimensions}
    for d, (size, local, offset) in enumerate(zip(grid.global_size, local_size, grid.offset, strict=True)):
        words[f"global_size.{d}"], words[f"local_size.{d}"], words[f"global_offset.{d}"] = size, local, offset
        words[f"group_count.{d}"], words[f"first_group.{d}"] = -(-size // local), first_group[d]
        words[f"first_id.{d}"] = offset + first_group[d] * local
    return words


class Placed:
    """A copy of some data on a device, for as long as this lives."""

    def __init__(self, memory: Memory, data: ProgramData) -> None:
        self.address = 0
        if data.image:
            self._buffer = memory.allocate(len(data.image) + data.alignment)
            span = Span(self._buffer, -self._buffer.address % data.alignment, len(data.image))
            self.address = self._buffer.address + span.start
            memory.write(span, memoryview(data.placed_at(self.address)))


class PrintBuffer:
    """Where one kernel's launches print, and report traps. It takes no memory if the kernel has no `formats`."""

    def __init__(self, memory: Memory, formats: Sequence[str], kernel: str) -> None:
        self._memory, self._formats, self._kernel, self.address = memory, formats, kernel, 0
        if formats:
            self._buffer = memory.allocate(printing.BUFFER_BYTES)
            self.address = self._buffer.address

    def clear(self) -> None:
        """Before each launch, since the last may have been interrupted before it was drained."""
        if self._formats:
            self._memory.write(
                Span(self._buffer, 0, printing.HEADER_BYTES), memoryview(bytearray(printing.HEADER_BYTES))
            )

    def _read(self, start: int, nbytes: int) -> memoryview:
        self._memory.read(Span(self._buffer, start, nbytes), data := memoryview(bytearray(nbytes)))
        return data

    def drain(self, grid: Grid) -> None:
        """After a launch: show what it printed, and raise if it trapped."""
        claimed, flags = struct.unpack("<II", self._read(0, printing.HEADER_BYTES)) if self._formats else (0, 0)
        if claimed:
            show(
                printing.render(self._read(0, min(printing.HEADER_BYTES + claimed, printing.TRAP_START)), self._formats)
            )
        if flags & printing.TRAPPED:
            ids = struct.unpack("<3Q", self._read(printing.TRAP_START, 24))[: grid.dimensions]
            raise KernelFault(
                "it reached a trap, as a failed bounds check or assertion does; other work-items may have too",
                place=f"kernel {display_name(self._kernel)}, work-item {ids if len(ids) > 1 else ids[0]}",
                remedy="check the range and the arguments against what the kernel tests",
            )
