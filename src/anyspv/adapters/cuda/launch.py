"""The bytes that each CUDA launch takes. Nothing here calls the driver."""

import struct
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from anyspv.adapters.base import Grid, Size
from anyspv.adapters.geometry import split
from anyspv.codegen.ptx.layout import LAUNCH_FIELDS, LAUNCH_RECORD
from anyspv.spirv.types import align_up

MAX_GRID: Size = (2**31 - 1, 65535, 65535)

_WORD = struct.Struct("<Q")


class Packed(NamedTuple):
    block: bytearray  # each parameter at its offset, with room for the launch record
    shared_bytes: int  # dynamic


def pack(layout: Mapping[str, Any], arguments: bytes) -> Packed:
    """Replace each local argument's size by its place in dynamic shared memory."""
    block = bytearray(arguments.ljust(layout["parameters"][-1]["offset"] + LAUNCH_RECORD.size, b"\0"))
    end = layout["shared_memory"]["reserved"]
    for parameter in layout["parameters"]:
        if parameter["kind"] == "local":
            start = align_up(end, layout["shared_memory"]["alignment"])
            end = start + _WORD.unpack_from(block, parameter["offset"])[0]
            _WORD.pack_into(block, parameter["offset"], start)
    return Packed(block, end)


def records(
    grid: Grid, local_size: Size, program_data: int, print_buffer: int, most: Size = MAX_GRID
) -> Iterator[tuple[tuple[int, ...], bytes]]:
    """The CUDA grid and the launch record of each launch that the range needs."""
    group_count = tuple(extent // size for extent, size in zip(grid.global_size, local_size, strict=True))
    for piece in split(group_count, most):
        starts = zip(grid.offset, piece.first_group, local_size, strict=True)
        fields = {
            "first_id": tuple(offset + group * size for offset, group, size in starts),
            "first_group": piece.first_group,
            "global_size": grid.global_size,
            "group_count": group_count,
            "global_offset": grid.offset,
            "work_dim": (grid.dimensions,),
            "program_data": (program_data,),
            "print_buffer": (print_buffer,),
        }
        yield piece.groups, LAUNCH_RECORD.pack(*(word for name in LAUNCH_FIELDS for word in fields[name]))
