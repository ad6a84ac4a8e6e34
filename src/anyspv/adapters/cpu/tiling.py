"""Turn a launch's range into the units that threads share out."""

import itertools
from collections.abc import Mapping
from functools import lru_cache
from math import prod
from typing import NamedTuple

from anyspv.adapters.base import Grid, Size
from anyspv.adapters.launching import range_words
from anyspv.codegen.abi.form import Facts
from anyspv.codegen.abi.layout import Layout
from anyspv.codegen.cpu.plan import RANGE_WORDS, SMALL_RANGE, Plan
from anyspv.spirv.types import align_up

USUAL_GROUP_SIZE = 256  # GPU kernels seldom expect more
TILE_ITEMS, TILE_ROWS = 1024, 32
UNITS_A_THREAD = 64
_PAGE = 4096

Words = dict[str | int, int]


def choose_local_size(global_size: Size) -> Size:
    """Sizes that divide the range, favouring whole vectors along the first dimension, then large groups."""
    sizes, room = [], USUAL_GROUP_SIZE
    for d, extent in enumerate(global_size):
        divisors = [n for n in range(1, min(room, extent) + 1) if extent % n == 0]
        sizes.append(max(divisors, key=lambda n: (d == 0 and n % 16 == 0, n)))
        room //= sizes[-1]
    return sizes[0], sizes[1], sizes[2]


@lru_cache(maxsize=256)
def range_parts(grid: Grid) -> list[Facts]:
    """The launch words and facts of each part of the range that has one size of work-group."""
    local_size = grid.local_size or choose_local_size(grid.global_size)
    whole: Words = {name: word for name, word in range_words(grid, local_size).items() if name in RANGE_WORDS}
    runs = []
    for size, local in zip(grid.global_size, local_size, strict=True):
        groups, rest = divmod(size, local)
        runs.append([(0, local)] * bool(groups) + [(groups, rest)] * bool(rest))
    if all(size + offset <= SMALL_RANGE for size, offset in zip(grid.global_size, grid.offset, strict=True)):
        whole["small"] = 1
    if not any(size % local for size, local in zip(grid.global_size, local_size, strict=True)):
        whole["uniform"] = 1
    parts = []
    for part in itertools.product(*runs):
        words = dict(whole)
        for d, (first, group) in enumerate(part):
            words |= {f"first_group.{d}": first, f"group_size.{d}": group}
        parts.append(frozenset(words.items()))
    return parts


def sizes_of_groups(facts: Facts) -> Facts:
    """Programs use few of these, and they matter most to the code."""
    return frozenset(fact for fact in facts if str(fact[0]).startswith(("local", "group")))


def facts_before_launch(local_size: Size | None) -> Facts:
    """What nearly every launch with this local size has in common."""
    sizes = sizes_of_groups(range_parts(Grid(3, local_size, local_size, (0, 0, 0)))[0]) if local_size else frozenset()
    return sizes | {("small", 1)}


def _groups(words: Mapping[str | int, int]) -> Words:
    """Along each dimension a part has all the whole work-groups, or else the one smaller group after them."""
    units: Words = {}
    for d in range(3):
        size, local = words[f"global_size.{d}"], words[f"local_size.{d}"]
        units[f"tile.{d}"] = 0
        units[f"units.{d}"] = size // local if words[f"group_size.{d}"] == local else 1
    return units


def _tiles(plan: Plan, words: Mapping[str | int, int], threads: int) -> Words:
    """Grow tiles from one pack, as far as leaves every thread plenty of them."""
    axes, width, rows = plan.geometry
    sizes = [words[f"global_size.{d}"] for d in range(3)]
    tile = dict(zip(axes, (width, rows, 1), strict=True))

    def counts() -> list[int]:
        return [-(-sizes[d] // tile[d]) for d in range(3)]

    for d, most in [(axes[1], TILE_ROWS if plan.tall else 1), *((d, TILE_ITEMS) for d in axes)]:
        while tile[d] < min(most, sizes[d]) and prod(tile.values()) < TILE_ITEMS * rows:
            if prod(counts()) < 2 * UNITS_A_THREAD * threads and threads > 1:
                break
            tile[d] *= 2
    return {f"{name}.{d}": value for d in range(3) for name, value in (("tile", tile[d]), ("units", counts()[d]))}


class Units(NamedTuple):
    record: bytes
    total: int
    scratch_size: int


def divide(plan: Plan, layout: Layout, words: Words, local_end: int, threads: int) -> Units:
    """`local_end` is where local memory ends in the scratch."""
    words = words | (_groups(words) if plan.grouped else _tiles(plan, words, threads))
    items, start = plan.items([words[f"group_size.{d}"] for d in range(3)]), align_up(local_end, plan.alignment)
    scratch_size = align_up(start + items * plan.item_bytes, max(plan.alignment, _PAGE))
    words |= {"items": items, "items_start": start, "scratch_size": scratch_size}
    record = layout.record({str(name): word for name, word in words.items()})
    return Units(record, prod(words[f"units.{d}"] for d in range(3)), scratch_size)
