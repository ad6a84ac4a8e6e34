"""The dispatches that cover a range, and the launch record of each. Nothing here calls the driver."""

from collections.abc import Iterator, Sequence

from anyspv.adapters.base import Grid, Size
from anyspv.adapters.geometry import choose_local_size, split
from anyspv.adapters.launching import range_words
from anyspv.codegen.abi.layout import Layout
from anyspv.environments.model import Limits

_USUAL_ROW = 128  # the most that every device takes
_LEAST_ROW = 32
_MAX_ID = (1 << 32) - 1  # a shader counts the work-items of one dispatch in 32 bits


def local_size_for(layout: Layout, grid: Grid, limits: Limits) -> Size:
    assert limits.max_work_group_size and limits.max_local_size
    if grid.local_size:
        return grid.local_size
    width, height, depth = grid.global_size
    if "row_items" not in layout.words or (width < _LEAST_ROW and height * depth > 1):
        return choose_local_size(grid.global_size, limits.max_work_group_size, limits.max_local_size)
    return _USUAL_ROW, 1, 1  # whatever the range, so that one pipeline serves them all


def dispatches(
    layout: Layout, grid: Grid, local_size: Size, most: Sequence[int], addresses: dict[str, int]
) -> Iterator[tuple[tuple[int, ...], bytes]]:
    """Each dispatch's counts of work-groups, which are at most `most`, and its launch record."""
    counts = tuple(-(-extent // size) for extent, size in zip(grid.global_size, local_size, strict=True))
    x, y, z = (min(limit, _MAX_ID // size) for limit, size in zip(most, local_size, strict=True))
    for first, groups in split(counts, (x, y, z)):
        row_items = min(grid.global_size[0] - first[0] * local_size[0], _MAX_ID)
        yield groups, layout.record(range_words(grid, local_size, first) | addresses | {"row_items": row_items})
