"""Choose a pack's geometry, and the rivals that a hot kernel is timed against."""

from collections.abc import Mapping
from math import log2

from anyspv.codegen.cpu import cost
from anyspv.codegen.cpu.plan import Geometry
from anyspv.codegen.cpu.regions import is_barrier
from anyspv.codegen.cpu.space import Space
from anyspv.codegen.cpu.target import Target
from anyspv.codegen.cpu.uniformity import analyse
from anyspv.codegen.ir import Function, Node, cfg
from anyspv.spirv.types import align_up

WIDE_PENALTY = 1.3  # for each doubling beyond the usual widths, which only the latencies of a loop repay
ROW_PENALTY = 1.1  # where rows share no loads: a guard or a branch of one row holds up the others
MOSTLY_FULL = 8  # packs along a dimension, of which the last may have idle rows
CODE_BUDGET = 1600  # nodes times vectors in flight
UNROLLED_BUDGET = 640  # accesses that are written out for each lane, times the lanes
MAX_VECTORISED = 20_000  # nodes
MAX_WIDTH, MAX_PACK = 128, 256
RIVALRY = 4  # times the best estimate, within which another may turn out faster

_LIBERTIES = frozenset({"fast", "reassoc", "arcp", "afn"})


def _orders(space: Space) -> list[tuple[int, ...]]:
    """The ways to assign dimensions to lanes and rows that are worth estimating."""
    long = [d for d in range(3) if space.extents[d] != 1] or [0]
    # A dimension of unknown size may well be 1, unless it is the first.
    along_lanes = [d for d in long if space.extents[d] or d == long[0]]
    return [tuple(dict.fromkeys([d, *long, 0, 1, 2])) for d in along_lanes]


def _waste(extent: int | None, count: int) -> float:
    return align_up(extent, count) / extent if extent else 1.0


def _estimates(function: Function, space: Space, target: Target) -> dict[Geometry, float]:
    # Compile time grows with the size of the code times the vectors in flight.
    in_flight = max(1, min(target.registers // 2, CODE_BUDGET // max(function.size, 1)))
    has_plain_loops = bool(cfg.cycles(function.blocks)) and not any(map(is_barrier, function.nodes()))
    estimates = {}
    for axes in _orders(space):
        along, across = space.extents[axes[0]], space.extents[axes[1]]
        for wide in (wide for wide in (4, 8, 16, 32, 64, MAX_WIDTH) if wide <= min(in_flight, 8) * target.lanes):
            if wide < target.lanes and not (along and along < 2 * target.lanes):
                continue  # part of a register only pays where it fits the range better
            shapes = analyse(function, Geometry(axes, wide, 2 if across != 1 else 1), space.limits)
            stretches = list(cost.stretches_of(function, shapes, target, along))
            estimates[Geometry(axes, 1, 1)] = cost.cycles_of(stretches, 1, 1, target)
            unrolled = len(list(cost.unrolled_accesses(function, shapes)))
            affordable = UNROLLED_BUDGET // max(unrolled, 1)
            # Otherwise rows only multiply the streams that the prefetcher must follow.
            reuses = cost.reuses_across_rows(function, shapes)
            bulk = (WIDE_PENALTY if reuses or unrolled or not has_plain_loops else 1) ** max(
                0.0, log2(wide / (64 if reuses else 32))
            )
            for rows in (1, 2, 4, 8, 16) if across and (reuses or (along and along <= wide)) else (1,):
                if across and across % rows and across < MOSTLY_FULL * rows:
                    continue  # with an idle row, most accesses go lane by lane
                if wide * rows <= min(
                    MAX_PACK if reuses else max(64, wide), in_flight * target.lanes, max(affordable, target.lanes)
                ):
                    waste = _waste(along, wide) * _waste(across, rows) * (1 if reuses or rows == 1 else ROW_PENALTY)
                    estimates[Geometry(axes, wide, rows)] = waste * bulk * cost.cycles_of(stretches, wide, rows, target)
    return estimates


def _may_tell_shapes_apart(node: Node) -> bool:
    """LLVM takes other liberties in vectors, and a volatile load may count on neighbours running in step."""
    is_watching = node.op == "load" and (node.attr.volatile or node.attr.contended)
    return is_watching or not node.flags.isdisjoint(_LIBERTIES)


def _rivals(estimates: Mapping[Geometry, float], best: Geometry) -> list[Geometry]:
    """The best of each kind, since the estimates of neighbours err together."""

    def kind(geometry: Geometry) -> str:
        if geometry.width == 1:
            return "scalar"
        if geometry.axes != best.axes:
            return "turned"
        return "smaller" if geometry.width * geometry.rows < best.width * best.rows else "larger"

    kinds = {"scalar": best} if best.width == 1 else {}
    for geometry in sorted(estimates, key=estimates.__getitem__):
        if geometry != best and estimates[geometry] <= RIVALRY * estimates[best]:
            kinds.setdefault(kind(geometry), geometry)
    return [geometry for geometry in kinds.values() if geometry != best]


def _doubled(geometry: Geometry, space: Space) -> Geometry:
    """If there is room. A hot kernel can afford more code than was estimated."""
    (axes, width, rows), extents = geometry, space.extents
    if width == 1 or 2 * width * rows > MAX_PACK:
        return geometry
    if 2 * width <= min(MAX_WIDTH, extents[axes[0]] or MAX_WIDTH):
        return Geometry(axes, 2 * width, rows)
    return Geometry(axes, width, 2 * rows) if rows > 1 and (extents[axes[1]] or 1) % (2 * rows) == 0 else geometry


def choose_geometries(
    function: Function, space: Space, target: Target, width: int | None
) -> tuple[list[Geometry], str]:
    """The best by estimate and its rivals, and the reason for a width of 1. `width` is the caller's wish."""
    axes = _orders(space)[0]
    if fixed := space.subgroup_size or width:
        return [Geometry(axes, fixed, 1)], "width 1 was asked for"
    if all(extent == 1 for extent in space.extents):
        return [Geometry(axes, 1, 1)], f"the {'work-group' if space.grouped else 'range'} has one work-item"
    if "few" in space.facts and not all(space.extents):
        return [Geometry(axes, 1, 1)], "its few work-items are better shared among threads"
    if function.size > MAX_VECTORISED:
        return [Geometry(axes, 1, 1)], f"it has over {MAX_VECTORISED:,} operations"
    estimates = _estimates(function, space, target)
    best = min(estimates, key=estimates.__getitem__)
    estimates.setdefault(_doubled(best, space), estimates[best])
    rivals = [] if any(map(_may_tell_shapes_apart, function.nodes())) else _rivals(estimates, best)
    return [best, *rivals], "its scattered or serial operations would make vectors slower"
