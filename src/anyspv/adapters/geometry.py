"""Fit a range to a GPU's work-groups, and to the most that one launch can have."""

import itertools
import math
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from anyspv.adapters.base import Size

_WARP_SIZE = 32  # most GPUs have this, or a multiple
USUAL_THREADS = 256


class Piece(NamedTuple):
    """The work-groups of one launch."""

    first_group: tuple[int, ...]
    groups: tuple[int, ...]


def split(group_count: tuple[int, ...], most: Size) -> Iterator[Piece]:
    """Pieces that hold each work-group once, with at most `most` in each dimension."""
    for first in itertools.product(*(range(0, count, step) for count, step in zip(group_count, most, strict=True))):
        yield Piece(first, tuple(min(step, n - at) for at, n, step in zip(first, group_count, most, strict=True)))


def _warp_use(threads: int) -> float:
    return threads / (math.ceil(threads / _WARP_SIZE) * _WARP_SIZE)


@lru_cache(maxsize=256)
def choose_local_size(global_size: Size, max_threads: int, max_local_size: tuple[int, ...]) -> Size:
    """A divisor of the range that fills whole warps where it can, and is widest where accesses coalesce."""
    room, chosen = min(USUAL_THREADS, max_threads), []
    for extent, most in zip(global_size, max_local_size, strict=True):
        divisors = [n for n in range(1, min(room, most) + 1) if extent % n == 0]
        # A multiprocessor holds few blocks, so small ones leave it idle however full their warps are.
        chosen.append(max(divisors, key=lambda n: (_warp_use(n) * min(n, 2 * _WARP_SIZE), n)))
        room //= chosen[-1]
    x, y, z = chosen
    return x, y, z
