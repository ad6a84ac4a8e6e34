"""The bytes that each CUDA launch takes. Nothing here calls the driver."""

import itertools
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from anyspv.adapters.base import Grid, Size
from anyspv.adapters.geometry import USUAL_THREADS, Piece, choose_local_size, split
from anyspv.adapters.launching import range_words
from anyspv.codegen.abi.layout import Layout
from anyspv.environments.cuda import MAX_LOCAL_SIZE

MAX_GRID: Size = (2**31 - 1, 65535, 65535)


class Launch(NamedTuple):
    blocks: tuple[int, ...]
    threads: tuple[int, ...]
    record: bytes


def local_size_for(details: Mapping[str, Any], grid: Grid, max_threads: int) -> Size:
    """It need not divide the width if the kernel cannot tell, so an awkward width does not mean tiny blocks."""
    if grid.local_size:
        return grid.local_size
    width, height, depth = grid.global_size
    if not details["uses_work_groups"] and width > USUAL_THREADS:
        width -= width % USUAL_THREADS
    return choose_local_size((width, height, depth), max_threads, MAX_LOCAL_SIZE)


def launches(
    layout: Layout, grid: Grid, local_size: Size, addresses: dict[str, int], most: Size = MAX_GRID
) -> Iterator[Launch]:
    """Those that cover the range. What the local size leaves of the width goes in narrower blocks."""
    count = tuple(extent // size for extent, size in zip(grid.global_size, local_size, strict=True))
    pieces = ((piece, local_size) for piece in split(count, most))
    narrow = (grid.global_size[0] % local_size[0], *local_size[1:])
    last_column = split((1 if narrow[0] else 0, *count[1:]), most)
    rest = ((Piece((count[0], *first[1:]), groups), narrow) for first, groups in last_column)
    for piece, block in itertools.chain(pieces, rest):
        yield Launch(piece.groups, block, layout.record(range_words(grid, local_size, piece.first_group) | addresses))
