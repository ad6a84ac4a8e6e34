"""Decide how a kernel runs: the shape of its packs, its regions, and what they keep between them."""

from collections.abc import Mapping, Sequence

from anyspv.codegen import ir
from anyspv.codegen.cpu import caches, choosing, cost
from anyspv.codegen.cpu.driver import Vectorised
from anyspv.codegen.cpu.lane_loop import stored_type
from anyspv.codegen.cpu.plan import Geometry, Plan
from anyspv.codegen.cpu.regions import run_only_if, split_at_barriers
from anyspv.codegen.cpu.sinking import sink_common_operations, split_chosen_loads
from anyspv.codegen.cpu.space import Space
from anyspv.codegen.cpu.storage import item_address, place_variables
from anyspv.codegen.cpu.target import Target
from anyspv.codegen.cpu.uniformity import Shape, Uniformity, analyse
from anyspv.codegen.ir import Access, Block, Function, Node, cfg, const, verify
from anyspv.codegen.ir.fusing import fuse_products
from anyspv.codegen.ir.normalise import normalise


def _analyse_regions(
    regions: Sequence[Function], geometry: Geometry, limits: Mapping[str, int]
) -> tuple[list[Uniformity], dict[Node, Shape]]:
    """Analyse all together, since what one region saves decides the shape that another restores."""
    slots: dict[Node, Shape] = {}
    results: dict[int, Uniformity] = {}
    restores = [{node.attr for node in region.nodes() if node.op == "restore"} for region in regions]
    stale = set(range(len(regions)))
    while stale:
        stale.remove(number := min(stale))
        shapes = results[number] = analyse(regions[number], geometry, limits, slots)
        for node in regions[number].nodes():
            if node.op == "save":
                saved = shapes[node.args[0]]
                saved = (saved.without_stride() if saved.guarded and not saved.stride else saved).merged(
                    slots.get(node.attr, saved)
                )
                if saved != slots.get(node.attr):
                    slots[node.attr] = saved
                    stale.update(n for n, restored in enumerate(restores) if node.attr in restored)
    return [results[number] for number in range(len(regions))], slots


def _may_part_ways(region: Function, shapes: Uniformity) -> bool:
    return any(node.op == "leave" and shapes[node.args[0]].by_pack for node in region.nodes())


def _track_states(regions: Sequence[Function], start: int) -> None:
    """Have each work-item record the region it is due in, so that one which returns early sits the rest out."""
    for number, region in enumerate(regions):
        for block in region.blocks:
            for node in [node for node in block.body if node.op == "leave"]:
                block.body.remove(node)
                block.add("store", "void", item_address(block, const("i64", start), 4), *node.args, attr=Access(4))
        if number:
            test = Block()
            state = test.add("load", "i32", item_address(test, const("i64", start), 4), attr=Access(4))
            run_only_if(region, test, test.add("icmp", "i1", state, const("i32", number), attr="eq"))


def _idle_past_the_end(region: Function, geometry: Geometry, space: Space) -> bool:
    """Turn off the lanes and rows of a last pack that lie beyond the range. Returns whether there can be any."""
    test, inside = Block(), []
    for d, count in zip(geometry.axes, geometry[1:], strict=False):
        if (space.extents[d] or 1) % count:
            place, extent = (test.add("primitive", "i64", attr=f"{name}.{d}") for name in ("id", "extent"))
            inside.append(test.add("icmp", "i1", place, extent, attr="ult"))
    if inside:
        run_only_if(region, test, test.add("and", "i1", *inside) if len(inside) > 1 else inside[0])
    return bool(inside)


def _gathers(function: Function, shapes: Uniformity) -> list[Node]:
    return [node for node in function.nodes() if node.op in ir.MEMORY and shapes[node.args[0]].varying]


def _obstacles(function: Function, geometry: Geometry, space: Space, target: Target) -> list[Node]:
    """What would go lane by lane in vectors, or else every access. It is only worked out for nodes with places."""
    accesses = [node for node in function.nodes() if node.op in ir.MEMORY and node.place]
    if not accesses:
        return []
    shapes = analyse(function, geometry._replace(width=target.lanes), space.limits)
    serial = [node for node in accesses if node.op not in ("load", "store")]
    return [*cost.unrolled_accesses(function, shapes), *serial] or accesses


def vectorise(function: Function, space: Space, target: Target, width: int | None, shape: int = 0) -> Vectorised:
    """`function` is used up. `width` overrides the cost model, and `shape` picks among what that offers."""
    fuse_products(function)
    sink_common_operations(function)
    split_chosen_loads(function)
    storage = place_variables(function)
    normalise(function)
    has_loops = bool(cfg.cycles(function.blocks))
    geometries, reason = choosing.choose_geometries(function, space, target, width)
    geometry = geometries[shape]
    reason = "" if geometry.width > 1 else "it ran faster so, when timed" if shape else reason
    obstacles = _obstacles(function, geometry, space, target) if reason else []
    whole = analyse(function, geometry, space.limits)
    tall = cost.reuses_across_rows(function, whole)
    turn = 0 if space.grouped or storage.item_bytes else caches.SHARING_TURN if tall else caches.STREAMING_TURN
    if caches.plan_for_caches(function, whole, space, target.lanes, turn):
        whole = analyse(function, geometry, space.limits)
    regions = split_at_barriers(function, whole)
    analyses, slots = _analyse_regions(regions, geometry, space.limits) if len(regions) > 1 else ([whole], {})

    state_start = None
    if any(map(_may_part_ways, regions, analyses)):
        _track_states(regions, state_start := storage.per_item(4, 4))
    chosen, scalar = [], geometry._replace(width=1, rows=1)
    for region, shapes in zip(regions, analyses, strict=True):
        free = len(regions) > 1 and width is None and state_start is None and not _has_subgroup_operation(region)
        own = scalar if free and cost.is_faster_scalar(region, shapes, target) else geometry
        if _idle_past_the_end(region, own, space) or own != geometry or state_start is not None:
            shapes = analyse(region, own, space.limits, slots)
        chosen.append((region, shapes))
        verify.after("vectorising", region, normalised=True)

    sizes = {slot: ir.size_of(stored_type(slot.type)) for slot, shape in slots.items() if shape.by_pack}
    slot_starts = {slot: storage.per_item(size, size) for slot, size in sizes.items()}
    gathers = [node for region, shapes in chosen for node in _gathers(region, shapes)]
    strided = [
        node
        for region, shapes in chosen
        for node in cost.unrolled_accesses(region, shapes)
        if not shapes[node.args[0]].varying
    ]
    plan = Plan(
        space.grouped,
        space.flat,
        geometry,
        tall,
        len(regions),
        storage.local_bytes,
        storage.item_bytes,
        storage.alignment,
        scalar_regions=sum(shapes.geometry.width == 1 for _, shapes in chosen),
        gathers=len(gathers),
        strided=len(strided),
        reason=reason,
        shape=shape,
        shapes=len(geometries),
    )
    regional = [node for region, shapes in chosen if shapes.geometry.width == 1 for node in region.nodes()]
    behind = {"gathers": gathers, "strided": strided, "why_not_vectorised": obstacles}
    behind["scalar_regions"] = [node for node in regional if node.op in ir.MEMORY and geometry.width > 1]
    places = {key: {node.place for node in nodes} for key, nodes in behind.items()}
    first_lanes = {slot for slot, shape in slots.items() if not (shape.varying or shape.guarded or plan.scalar_regions)}
    return Vectorised(space, plan, chosen, slot_starts, first_lanes, state_start, places, has_loops)


def _has_subgroup_operation(region: Function) -> bool:
    return any(node.op == "primitive" and node.attr.startswith("subgroup.") for node in region.nodes())
