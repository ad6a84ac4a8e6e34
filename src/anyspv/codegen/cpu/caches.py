"""Have memory in the caches by the time that a pack wants it.

A pack uses a line or two of each array, and then does other things, so processors seldom fetch far enough ahead. Worse
is a loop with long steps, as down a matrix's column or with the range as its stride: steps of a power of two all fall
in the same few cache sets. So accesses are prefetched and, in tiles of our choosing, packs take turns at such a loop.
"""

from collections.abc import Iterator
from math import prod
from typing import NamedTuple

from anyspv.codegen import ir
from anyspv.codegen.cpu.counting import steps_in, trips_of
from anyspv.codegen.cpu.interleave import base_and_distance
from anyspv.codegen.cpu.regions import is_barrier
from anyspv.codegen.cpu.space import Space
from anyspv.codegen.cpu.target import LINE_BYTES
from anyspv.codegen.cpu.uniformity import Uniformity
from anyspv.codegen.ir import Block, Function, Node, cfg, const, ssa
from anyspv.codegen.ir.normalise import normalise
from anyspv.codegen.ir.origins import find_origins
from anyspv.llvm.primitives import LOCAL

FAR_BYTES = 1024  # a step
CACHED_BYTES = 1 << 20  # all the steps of a loop
CACHED_ITEMS = 1 << 15  # a range
MAX_LANE_BYTES = 16
BYTES_AHEAD = 3072  # in an array that packs go through in order
NODES_AHEAD = 1200  # about what runs while a line comes from memory
MAX_STEPS_AHEAD, MAX_STREAMS, MAX_PREFETCHES = 16, 8, 32
SHARING_TURN, STREAMING_TURN, LEAST_TURNS = 64, 8, 4  # iterations, where rows share loads and where they do not


class Walk(NamedTuple):
    """The accesses directly in one loop, or in none, with how far each moves in an iteration."""

    loop: cfg.Loop | None
    steps: dict[Node, int]
    trips: int | None

    @property
    def far(self) -> list[Node]:
        """The accesses with long steps, unless these are so few that each is a stream of its own."""
        if self.trips and self.trips <= MAX_STREAMS:
            return []
        least = max(FAR_BYTES, CACHED_BYTES // (self.trips or CACHED_BYTES))
        return [node for node, step in self.steps.items() if abs(step) >= least]

    def nodes(self) -> Iterator[Node]:
        return (node for block in (self.loop.blocks if self.loop else ()) for node in block.body)


def _line_of(node: Node) -> tuple[Node, int]:
    base, distance = base_and_distance(node.args[0])
    return base, distance // LINE_BYTES


def _walks(function: Function, shapes: Uniformity) -> Iterator[Walk]:
    """With one access for each line of global memory."""
    loops, origins = cfg.innermost_loops(function.blocks), find_origins(function)
    members: dict[cfg.Loop | None, list[Block]] = {}
    for block in function.blocks:
        members.setdefault(loops.get(block), []).append(block)

    def is_global(node: Node) -> bool:
        if node.op not in ("load", "store") or node.attr.ordering:
            return False
        return all(each.op == "param" and ir.space_of(each.type) != LOCAL for each in origins.get(node.args[0], ()))

    for loop, own in members.items():
        lines = {_line_of(node): node for block in own[::-1] for node in block.body[::-1] if is_global(node)}
        if loop and lines:
            steps = steps_in(function, loop)
            moving = {node: step for node in lines.values() if (step := steps.get(node.args[0]))}
            yield Walk(loop, moving, trips_of(loop, own, steps))
        elif lines:
            yield Walk(None, dict.fromkeys(lines.values(), 0), 1)


def _is_dense(node: Node, shapes: Uniformity) -> bool:
    """Whether the next pack uses what lies beside this one's."""
    return 0 < (shapes[node.args[0]].stride or 0) <= MAX_LANE_BYTES


def _may_take_turns(walk: Walk, shapes: Uniformity, iterations: int) -> bool:
    if not walk.loop or walk.loop.depth > 1 or (walk.trips or 0) < LEAST_TURNS * iterations:
        return False
    is_plain = not any(node.op in ("atomicrmw", "cmpxchg", "fence", "asm") for node in walk.nodes())
    return is_plain and any(_is_dense(node, shapes) for node in walk.far)


def _distances(walk: Walk, shapes: Uniformity, space: Space, lanes: int) -> dict[Node, int]:
    """How far ahead of each access to prefetch."""
    sizes = [space.facts.get(f"global_size.{d}", CACHED_ITEMS) for d in range(3)]
    is_large = prod(sizes) * (walk.trips or 1) >= CACHED_ITEMS
    is_short = (walk.trips or MAX_STREAMS + 1) <= MAX_STREAMS
    near = (
        node for node, step in walk.steps.items() if (is_short or 0 <= step <= FAR_BYTES) and _is_dense(node, shapes)
    )
    _, width, rows = shapes.geometry
    items = prod(size or 1 for size in space.extents) if any(map(is_barrier, walk.nodes())) else width * rows
    iteration = max(1, len(list(walk.nodes())) * -(-items // lanes))
    ahead = min(-(-NODES_AHEAD // iteration), MAX_STEPS_AHEAD)
    distances = dict.fromkeys(near if is_large else (), BYTES_AHEAD)
    for node in walk.far:
        if not shapes[node.args[0]].varying:
            distances[node] = ahead * walk.steps[node]
    for node, step in walk.steps.items() if (walk.trips or 0) > MAX_STEPS_AHEAD else ():
        is_apart = (stride := shapes[node.args[0]].stride) is None or stride > LINE_BYTES
        if is_apart and is_large and LINE_BYTES <= step < FAR_BYTES:  # too many streams for the processor to follow
            distances[node] = max(ahead, 2) * step
    return distances


def plan_for_caches(function: Function, shapes: Uniformity, space: Space, lanes: int, turn: int) -> bool:
    """`turn` is the iterations in one, or 0 if packs may not take turns. Returns whether they do."""
    walks, distances = list(_walks(function, shapes)), dict[Node, int]()
    # Only one, since regions.py counts on a work-item that has left the others behind having ended.
    able = (walk for walk in walks if turn and _may_take_turns(walk, shapes, turn))
    turning = max(able, key=lambda walk: len(walk.far) * (walk.trips or 0), default=None)
    for walk in (walk for walk in walks if walk is not turning):
        distances |= _distances(walk, shapes, space, lanes)
    for node, ahead in list(distances.items())[-MAX_PREFETCHES:]:
        node.attr = node.attr._replace(ahead=ahead)
    if turning and turning.loop:
        _take_turns(function, turning.loop, turn)
    return turning is not None


def _take_turns(function: Function, loop: cfg.Loop, iterations: int) -> None:
    """Put a barrier before each run of so many iterations. The function has no other barrier."""
    ssa.demote_phis(function)
    pause, count, left = Block(), Block(), Node("local", "i32")
    for block in function.blocks:
        entry = count if block in loop.blocks else pause
        block.successors = [entry if target is loop.header else target for target in block.successors]
    pause.add("primitive", "void", attr="barrier")
    ssa.assign(pause, left, const("i32", iterations))
    pause.jump(loop.header)
    ssa.assign(count, left, rest := count.add("add", "i32", ssa.read(count, left), const("i32", -1)))
    count.branch(count.add("icmp", "i1", rest, const("i32", 0), attr="eq"), pause, loop.header)
    function.blocks = cfg.reachable(function.blocks[0])
    ssa.promote(function)
    normalise(function)
