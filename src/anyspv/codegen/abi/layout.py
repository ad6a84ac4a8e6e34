"""The launch block: the arguments, then the launch record, which is a run of named 64-bit words."""

import struct
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from anyspv.spirv.signature import Signature
from anyspv.spirv.types import align_up

WORD = 8

_WORD = struct.Struct("<Q")


def per_dimension(*names: str) -> tuple[str, ...]:
    return tuple(f"{name}.{d}" for name in names for d in range(3))


def record_start(signature: Signature) -> int:
    return align_up(signature.block_size, WORD)


def record_offsets(signature: Signature, names: Iterable[str]) -> dict[str, int]:
    return {name: record_start(signature) + WORD * n for n, name in enumerate(names)}


def end_to_end(objects: Iterable[tuple[int, int]], end: int = 0) -> tuple[list[int], int]:
    """Where each of these (size, alignment) starts, and where the last ends."""
    starts = []
    for size, alignment in objects:
        starts.append(align_up(end, alignment))
        end = starts[-1] + size
    return starts, end


class Layout(NamedTuple):
    """What a launch must give one compiled form."""

    record_start: int
    words: Sequence[str]  # of the record
    local_arguments: Sequence[int]  # their offsets in the block
    local_start: int  # the form's own variables come first in local memory
    local_alignment: int
    formats: Sequence[str]  # of printf; if there is any, the form needs a print buffer

    def place_locals(self, arguments: bytes) -> tuple[bytes, int]:
        """The block up to the record, with each local argument's size replaced by its place; and where those end."""
        block = bytearray(arguments.ljust(self.record_start, b"\0"))
        sizes = [(_WORD.unpack_from(block, at)[0], self.local_alignment) for at in self.local_arguments]
        starts, end = end_to_end(sizes, self.local_start)
        for at, start in zip(self.local_arguments, starts, strict=True):
            _WORD.pack_into(block, at, start % (1 << 64))  # the caller will refuse so large an end
        return bytes(block), end

    def record(self, values: Mapping[str, int]) -> bytes:
        return struct.pack(f"<{len(self.words)}Q", *(values[name] for name in self.words))


def lay_out(
    signature: Signature, words: Iterable[str], local_start: int, local_alignment: int, formats: Iterable[str]
) -> Layout:
    local_arguments = [parameter.offset for parameter in signature.parameters if parameter.kind == "local"]
    return Layout(record_start(signature), list(words), local_arguments, local_start, local_alignment, list(formats))
