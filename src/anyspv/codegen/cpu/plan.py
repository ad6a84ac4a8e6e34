"""What generated code assumes, and how it is called.

    void run(const int64 *launch, void *scratch, int64 first, int64 end)

runs the units numbered from `first` up to `end`. A unit is a work-group; or, where work-items do not co-operate,
a tile of the range, which need not match the work-groups. `launch` holds LAUNCH_WORDS, then the argument block.
`scratch` belongs to one thread: a word for idle lanes to use, local variables, local arguments, then storage
for each work-item.
"""

from collections.abc import Sequence
from math import prod
from typing import NamedTuple

from anyspv.spirv.types import align_up

RUN_SYMBOL = "anyspv_run"
# A range that its work-groups do not divide runs in parts. "local" is the size asked for, "group" the size of the
# work-groups in this part, and "first" the id of the first of them.
LAUNCH_WORDS = (
    *(f"{name}.{d}" for name in ("global", "local", "offset", "group", "first", "units", "tile") for d in range(3)),
    *("dimensions", "items", "items_start", "scratch_size", "program_data", "print_buffer"),
)
ARGUMENTS_START = align_up(8 * len(LAUNCH_WORDS), 128)
SCRATCH_ALIGNMENT = 128  # that of double16
SMALL_RANGE = 1 << 29
SUBGROUP_SIZE = 16

Facts = frozenset[tuple[str | int, int]]
"""What holds for a launch, as (key, value) pairs; code that assumes some facts serves any launch with them all.

A key is one of LAUNCH_WORDS; the offset of an integer in the argument block; "small", when no global id exceeds
SMALL_RANGE; "uniform", when the work-groups divide the range; or "disjoint", when no two buffers overlap.
"""


class Geometry(NamedTuple):
    """The work-items that run together, called a pack: `rows` vectors of `width` lanes."""

    axes: tuple[int, ...]  # the dimension along lanes, that along rows, and the third
    width: int
    rows: int


class Plan(NamedTuple):
    """What a launch needs to know of the generated code."""

    grouped: bool  # whether a unit is a work-group
    flat: bool  # whether a work-group's items are numbered along dimension 0 alone
    geometry: Geometry
    tall: bool  # whether a tile should grow along rows first
    regions: int
    local_bytes: int  # where local arguments start
    item_bytes: int
    alignment: int  # that the scratch needs
    scalar_regions: int
    gathers: int
    reason: str  # why it is not vectorised, if it is not
    draft: bool = False  # large, and left unoptimised until it has run long enough to pay for that

    def report(self) -> dict[str, object]:
        axes, width, rows = self.geometry
        return {
            "width": width,
            "rows": rows,
            "lane_dimension": axes[0],
            "barrier_regions": self.regions,
            "scalar_regions": self.scalar_regions,
            "gathers": self.gathers,
            "why_not_vectorised": self.reason,
            **({"draft": True} if self.draft else {}),
        }

    def items(self, group_size: Sequence[int]) -> int:
        """How many work-items have storage at once."""
        axes, width, rows = self.geometry
        if self.regions == 1:
            return width * rows
        extents = (prod(group_size), 1, 1) if self.flat else group_size
        return align_up(extents[axes[0]], width) * align_up(extents[axes[1]], rows) * extents[axes[2]]
