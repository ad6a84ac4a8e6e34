"""Cut a function at its barriers into regions, each of which runs for the whole work-group before the next starts.

A region ends in `leave`, whose operand is the number of the next region, or FINISHED. A value that outlives
a barrier is recomputed after it where that is cheap. Otherwise it passes through a slot, by `save` and
`restore` nodes whose `attr` is the slot.
"""

from collections.abc import Iterable, Mapping
from dataclasses import replace

from anyspv.codegen import ir
from anyspv.codegen.cpu.uniformity import Uniformity
from anyspv.codegen.ir import Block, Function, Node, cfg, const, ssa, verify
from anyspv.codegen.ir.normalise import normalise
from anyspv.graph import reverse_postorder

FINISHED = -1
MAX_RECOMPUTED_DEPTH = 12


def is_barrier(node: Node) -> bool:
    return node.op == "primitive" and node.attr == "barrier"


def _isolate_barriers(function: Function) -> dict[Block, Block]:
    """Put an empty block at each barrier. Returns these, by the block that stops there."""
    resumes = {}
    for block in list(function.blocks):
        body, successors, condition = block.body, block.successors, block.condition
        block.body, current = [], block
        for node in body:
            if not is_barrier(node):
                current.body.append(node)
            elif current is block or current.body:
                resumes[current] = Block(successors=[Block()])
                current.jump(resumes[current])
                current = resumes[current].successors[0]
        current.successors, current.condition = successors, condition
        for phi in (phi for successor in successors for phi in successor.phis):
            phi.attr[phi.attr.index(block)] = current
    function.blocks = cfg.reachable(function.blocks[0])
    return resumes


def _live_on_entry(function: Function, wanted: Iterable[Block]) -> dict[Block, list[Node]]:
    before, home = cfg.predecessors(function.blocks), ssa.homes(function)
    used_in: dict[Node, list[Block]] = {}
    for value, place in function.uses():
        if home.get(value, place) is not place:
            used_in.setdefault(value, []).append(place)
    live: dict[Block, list[Node]] = {block: [] for block in wanted}
    for value, places in used_in.items():
        seen = {home[value]}
        while places:
            if (block := places.pop()) not in seen:
                seen.add(block)
                places += before[block]
                live.get(block, []).append(value)
    return live


def _recomputed(function: Function, shapes: Uniformity) -> set[Node]:
    """Ids and the index arithmetic on them. Recomputing these keeps their strides, which a slot may lose."""
    depth: dict[Node, int] = {}
    for node in function.nodes():
        if node.op == "primitive" and not node.attr.startswith("subgroup") and not node.has_effect:
            depth[node] = 0
        elif node.op in ir.PURE and node.type not in ir.FLOAT_BITS:
            keeps_stride = not any(shapes[arg].varying for arg in node.args)
            costly = node.op in ir.DIVISIONS and not shapes[node].guarded
            deepest = max(depth.get(arg, 0) for arg in node.args)
            if keeps_stride and not costly and deepest < MAX_RECOMPUTED_DEPTH:
                depth[node] = deepest + 1
    return set(depth)


def _carry_values(function: Function, resumes: Mapping[Block, Block], shapes: Uniformity) -> None:
    """Give every value that is live at a barrier a fresh definition after it."""
    live, recomputed = _live_on_entry(function, resumes.values()), _recomputed(function, shapes)
    home, fresh = ssa.homes(function), {}

    def renew(value: Node, stop: Block, copies: dict[Node, Node]) -> Node:
        if value in home and value not in copies:
            if value in recomputed:
                copies[value] = replace(value, args=[renew(arg, stop, copies) for arg in value.args])
            else:
                stop.add("save", "void", value, attr=value)
                copies[value] = Node("restore", value.type, attr=value)
        return copies.get(value, value)

    for stop, resume in resumes.items():
        copies: dict[Node, Node] = {}
        for value in live[resume]:
            renew(value, stop, copies)
        fresh[resume] = copies
    ssa.demote(function, {value for copies in fresh.values() for value in copies})
    for resume, copies in fresh.items():
        resume.body += copies.values()
        for value, copy in copies.items():
            ssa.assign(resume, value, copy)
    ssa.promote(function)


def _extract(start: Block, numbers: Mapping[Block, int]) -> Function:
    """A copy of what runs from `start` up to the blocks in `numbers`, which stop at a barrier."""
    originals = reverse_postorder([start], lambda block: [] if block in numbers else block.successors)
    blocks = {block: Block(rare=block.rare) for block in originals}
    nodes = {node: replace(node) for block in originals for node in block.nodes()}
    leaving, following = Block(), {}
    for block, copy in blocks.items():
        copy.phis, copy.body = [nodes[phi] for phi in block.phis], [nodes[node] for node in block.body]
        for phi in copy.phis:
            kept = [pair for pair in zip(phi.attr, phi.args, strict=True) if pair[0] in blocks]
            phi.attr, phi.args = [blocks[source] for source, _ in kept], [value for _, value in kept]
        for node in copy.nodes():
            node.args = [nodes.get(arg, arg) for arg in node.args]
        if block in numbers or not block.successors:
            following[copy] = const("i32", numbers.get(block, FINISHED))
            copy.jump(leaving)
        else:
            copy.successors = [blocks[successor] for successor in block.successors]
            copy.condition = block.condition and nodes.get(block.condition, block.condition)
    leaving.add("leave", "void", leaving.add_phi("i32", following))
    region = Function([*blocks.values(), leaving])
    ssa.remove_trivial_phis(region)
    return region


def _drop_needless_saves(regions: list[Function]) -> None:
    """Those that put back what the slot already holds, and those of slots that nothing restores."""

    def needed(node: Node, restored: set[Node] | None) -> bool:
        unchanged = node.args[0].op == "restore" and node.args[0].attr is node.attr
        return not unchanged and (restored is None or node.attr in restored)

    restored = None
    for _ in range(2):
        for region in regions:
            for block in region.blocks:
                block.body = [node for node in block.body if node.op != "save" or needed(node, restored)]
            region.remove_dead()
        restored = {node.attr for region in regions for node in region.nodes() if node.op == "restore"}


def split_at_barriers(function: Function, shapes: Uniformity) -> list[Function]:
    """The normalised regions, each after one that leads to it. `function` is used up."""
    if not any(map(is_barrier, function.nodes())):
        return [function]
    ssa.remove_trivial_phis(function)  # those at loop exits hide what could be recomputed
    resumes = _isolate_barriers(function)
    _carry_values(function, resumes, shapes)
    verify.after("carrying values over barriers", function)
    stops = [block for block in function.blocks if block in resumes]
    numbers = {stop: number for number, stop in enumerate(stops, 1)}
    regions = [_extract(start, numbers) for start in [function.blocks[0], *(resumes[stop] for stop in stops)]]
    _drop_needless_saves(regions)
    for region in regions:
        normalise(region)
    return regions


def run_only_if(region: Function, test: Block, condition: Node) -> None:
    """Start with the new block `test`, and let the work-items that fail `condition` skip the rest."""
    test.branch(condition, region.blocks[0], end := Block())
    region.blocks[-1].jump(end)
    region.blocks = [test, *region.blocks, end]
    verify.after("masking a region", region, normalised=True)
