"""What generated code assumes, and how it is called.

    void run(const void *launch, void *scratch, int64 first, int64 end)

runs the units numbered from `first` up to `end`. A unit is a work-group; or, where work-items do not co-operate,
a tile of the range, which need not match the work-groups. `launch` is a launch block with LAUNCH_WORDS.
`scratch` belongs to one thread: a word for idle lanes to use, local variables, local arguments, then storage
for each work-item.
"""

from collections.abc import Sequence
from math import prod
from typing import Any, NamedTuple

from anyspv.codegen.abi.layout import per_dimension
from anyspv.spirv.types import align_up

RUN_SYMBOL = "anyspv_run"
# A range that its work-groups do not divide runs in parts: "group_size" is that of the work-groups in this one.
RANGE_WORDS = (*per_dimension("global_size", "local_size", "global_offset", "first_group", "group_size"), "work_dim")
LAUNCH_WORDS = (
    *RANGE_WORDS,
    *per_dimension("units", "tile"),
    *("items", "items_start", "scratch_size", "program_data", "print_buffer"),
)
SCRATCH_ALIGNMENT = 128  # that of double16
SMALL_RANGE = 1 << 29
SUBGROUP_SIZE = 16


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
    strided: int
    reason: str  # why it is not vectorised, if it is not
    shape: int = 0  # which of the geometries that are worth timing this has; 0 is the best by estimate
    shapes: int = 1
    draft: bool = False  # large, and left unoptimised until it has run long enough to pay for that

    @classmethod
    def from_json(cls, fields: Sequence[Any]) -> "Plan":
        axes, width, rows = (plan := cls(*fields)).geometry
        return plan._replace(geometry=Geometry(tuple(axes), width, rows))

    @property
    def has_slow_parts(self) -> bool:
        return bool(self.gathers or self.strided or self.scalar_regions)

    def report(self) -> dict[str, object]:
        axes, width, rows = self.geometry
        return {
            "width": width,
            "rows": rows,
            "lane_dimension": axes[0],
            "barrier_regions": self.regions,
            "scalar_regions": self.scalar_regions,
            "gathers": self.gathers,
            "strided": self.strided,
            "why_not_vectorised": self.reason,
            **({"draft": True} if self.draft else {}),
        }

    def items(self, group_size: Sequence[int]) -> int:
        """How many work-items have storage at once. native/launch/range.c reserves room for as many."""
        axes, width, rows = self.geometry
        if self.regions == 1:
            return width * rows
        extents = (prod(group_size), 1, 1) if self.flat else group_size
        return align_up(extents[axes[0]], width) * align_up(extents[axes[1]], rows) * extents[axes[2]]
