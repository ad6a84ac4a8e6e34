"""The bytes that each CUDA launch takes. Nothing here calls the driver."""

import itertools
import struct
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from anyspv.adapters.base import Grid, Size
from anyspv.adapters.geometry import USUAL_THREADS, Piece, choose_local_size, split
from anyspv.codegen.ptx.layout import LAUNCH_FIELDS, LAUNCH_RECORD
from anyspv.environments.cuda import MAX_LOCAL_SIZE
from anyspv.spirv.types import align_up

MAX_GRID: Size = (2**31 - 1, 65535, 65535)

_WORD = struct.Struct("<Q")


class Packed(NamedTuple):
    block: bytearray  # each parameter at its offset, with room for the launch record
    shared_bytes: int  # dynamic


class Launch(NamedTuple):
    blocks: tuple[int, ...]
    threads: tuple[int, ...]
    record: bytes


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


def local_size_for(layout: Mapping[str, Any], grid: Grid, max_threads: int) -> Size:
    """It need not divide the width if the kernel cannot tell, so an awkward width does not mean tiny blocks."""
    if grid.local_size:
        return grid.local_size
    width, height, depth = grid.global_size
    if not layout["uses_work_groups"] and width > USUAL_THREADS:
        width -= width % USUAL_THREADS
    return choose_local_size((width, height, depth), max_threads, MAX_LOCAL_SIZE)


def launches(
    grid: Grid, local_size: Size, program_data: int, print_buffer: int, most: Size = MAX_GRID
) -> Iterator[Launch]:
    """Those that cover the range. What the local size leaves of the width goes in narrower blocks."""
    count = tuple(extent // size for extent, size in zip(grid.global_size, local_size, strict=True))
    pieces = ((piece, local_size) for piece in split(count, most))
    narrow = (grid.global_size[0] % local_size[0], *local_size[1:])
    last_column = split((1 if narrow[0] else 0, *count[1:]), most)
    rest = ((Piece((count[0], *first[1:]), groups), narrow) for first, groups in last_column)
    for piece, block in itertools.chain(pieces, rest):
        starts = zip(grid.offset, piece.first_group, local_size, strict=True)
        fields = {
            "first_id": tuple(offset + group * size for offset, group, size in starts),
            "first_group": piece.first_group,
            "global_size": grid.global_size,
            "group_count": count,
            "global_offset": grid.offset,
            "work_dim": (grid.dimensions,),
            "program_data": (program_data,),
            "print_buffer": (print_buffer,),
        }
        yield Launch(
            piece.groups, block, LAUNCH_RECORD.pack(*(word for name in LAUNCH_FIELDS for word in fields[name]))
        )
