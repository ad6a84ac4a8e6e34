"""The dispatches that cover a range, and the launch block of each. Nothing here calls the driver."""

import struct
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from anyspv.adapters.base import Grid, Size
from anyspv.adapters.geometry import choose_local_size, split
from anyspv.environments.model import Limits
from anyspv.spirv.types import align_up

_WORD = struct.Struct("<Q")
_USUAL_ROW = 128  # the most that every device takes
_LEAST_ROW = 32
_MAX_ID = (1 << 32) - 1  # a shader counts the work-items of one dispatch in 32 bits


def local_size_for(layout: Mapping[str, Any], grid: Grid, limits: Limits) -> Size:
    assert limits.max_work_group_size and limits.max_local_size
    if grid.local_size:
        return grid.local_size
    width, height, depth = grid.global_size
    if "row_items" not in layout["launch_values"] or (width < _LEAST_ROW and height * depth > 1):
        return choose_local_size(grid.global_size, limits.max_work_group_size, limits.max_local_size)
    return _USUAL_ROW, 1, 1  # whatever the range, so that one pipeline serves them all


def place_locals(layout: Mapping[str, Any], arguments: bytes) -> tuple[bytearray, int]:
    """The launch block, with each local argument's size replaced by its offset; and the local memory needed."""
    block = bytearray(arguments.ljust(layout["block"]["bytes"], b"\0"))
    end = layout["local_memory"]["static"]
    for parameter in layout["parameters"]:
        if parameter["kind"] == "local":
            (size,) = _WORD.unpack_from(block, parameter["offset"])
            _WORD.pack_into(block, parameter["offset"], end % (1 << 64))
            end += align_up(size, layout["local_memory"]["alignment"])
    return block, end


def dispatches(
    layout: Mapping[str, Any],
    block: bytearray,
    grid: Grid,
    local_size: Size,
    most: Sequence[int],
    known: dict[str, int],
) -> Iterator[tuple[tuple[int, ...], bytes]]:
    """Each dispatch's counts of work-groups, which are at most `most`, and its block. `known` gives the addresses."""
    counts = tuple(-(-extent // size) for extent, size in zip(grid.global_size, local_size, strict=True))
    values = known | {"work_dim": grid.dimensions}
    x, y, z = (min(limit, _MAX_ID // size) for limit, size in zip(most, local_size, strict=True))
    for first, groups in split(counts, (x, y, z)):
        for d, offset in enumerate(grid.offset):
            values[f"first_id.{d}"], values[f"first_group.{d}"] = offset + first[d] * local_size[d], first[d]
            values[f"global_size.{d}"], values[f"group_count.{d}"] = grid.global_size[d], counts[d]
            values[f"global_offset.{d}"] = offset
        values["row_items"] = min(grid.global_size[0] - first[0] * local_size[0], _MAX_ID)
        for name, offset in layout["launch_values"].items():
            _WORD.pack_into(block, offset, values[name])
        yield groups, bytes(block)
