"""Estimate the cycles that a work-item takes in a pack of some geometry.

The figures are rough ones for a recent out-of-order core. They need only rank the choices.
"""

from collections.abc import Iterator, Mapping, Sequence
from math import log2, prod
from typing import NamedTuple

from anyspv.codegen import ir
from anyspv.codegen.cpu.caches import FAR_BYTES
from anyspv.codegen.cpu.counting import steps_in, trips_of
from anyspv.codegen.cpu.interleave import WORD_BYTES, Record, accessed_type, find_records
from anyspv.codegen.cpu.regions import is_barrier
from anyspv.codegen.cpu.strides import Check
from anyspv.codegen.cpu.target import LINE_BYTES, Target
from anyspv.codegen.cpu.uniformity import Uniformity
from anyspv.codegen.ir import Block, Function, Node, cfg, incoming
from anyspv.spirv.types import align_up

TRIPS = 16  # assumed for a loop whose count is not known
MAX_DEPTH = 4  # of the loops that count
SCALAR, VECTOR, GATHERED_LANE, SERIAL_LANE, SPILL, PACK_OVERHEAD = 0.25, 0.4, 1.3, 3.0, 0.3, 3.0
CODE_GROWTH = 0.02  # for each doubling: more vectors in flight must pay for their compile time
SCATTERED_LANE, EVICTED_LINE, CHASED_LOAD = 3.5, 6.0, 60.0
CACHE_WAYS = 8
RECORD_ACCESS = 1.5  # gathers, for all the fields that each lane takes at once
MAX_CYCLES = 16  # of a loop's phis that are followed
REORDER_WINDOW = 120  # nodes

_SLOW = {"fdiv": 4.0, "sqrt": 5.0, "frem": 20.0, **dict.fromkeys(ir.DIVISIONS, 10.0)}


def _slow_cost(node: Node) -> float:
    if node.op in ir.DIVISIONS and node.args[1].op == "const":
        return 1.5
    return _SLOW.get(node.attr if node.op == "intrinsic" else node.op, 0.0)


def _latency(node: Node) -> float:
    if slow := _slow_cost(node):
        return 2.5 * slow
    if node.op in ("phi", "freeze", "bitcast", "addrspacecast"):
        return 0
    return 6 if node.op == "load" else 4 if node.type in ir.FLOAT_BITS or node.op in ("mul", "fcmp") else 1


class _Demand(NamedTuple):
    """An amount that grows with the pack: for each of (all rows together, each row), a fixed part and one a lane."""

    parts: list[float]

    def add(self, by_row: bool, fixed: float = 0.0, per_lane: float = 0.0) -> None:
        self.parts[2 * by_row] += fixed
        self.parts[2 * by_row + 1] += per_lane

    def total(self, lanes: int, rows: int) -> float:
        shared, shared_lane, own, own_lane = self.parts
        return shared + shared_lane * lanes + rows * (own + own_lane * lanes)


class _Stretch(NamedTuple):
    """The blocks directly in one loop, or in none."""

    runs: float
    work: _Demand
    scalar_work: float
    registers: _Demand
    latency: float
    diverges: bool


def _registers(type_: str, target: Target) -> float:
    """For each lane."""
    return max(ir.bits(type_), 32 if type_ == "i1" else 8) / target.vector_bits


def _widest_bits(node: Node) -> int:
    return max(
        (ir.bits(one.type) for one in (node, *node.args) if one.type != "void" and one.type[0] != "p"), default=64
    )


def _lane_work(node: Node, record: Record | None, shapes: Uniformity, target: Target) -> float:
    """Cycles for each lane of a node that differs among them. A pack is taken to fill a register at least."""
    used = min(1.0, shapes.geometry.width / target.lanes)
    if node.op in ("load", "store"):
        stride, size = shapes[node.args[0]].stride, ir.size_of(accessed_type(node))
        if record and not record.is_apart:
            return record.step * _registers(accessed_type(node), target)
        if not node.attr.ordering and stride is not None and abs(stride) <= size and (stride or node.op == "load"):
            return max(abs(stride) / size, 0.5) * _registers(accessed_type(node), target)
        is_far = node.op == "store" and (stride is None or abs(stride) > LINE_BYTES)
        is_word = record and stride is None and node.op == "load" and record.step * size <= WORD_BYTES
        share = (1 if is_word else RECORD_ACCESS) / len(record.fields) if record else 1
        return used * share * (SCATTERED_LANE if is_far else GATHERED_LANE)
    if node.op not in ir.PURE and node.op not in ("phi", "save", "restore"):
        return used * SERIAL_LANE
    if node.op in ir.DIVISIONS and node.type == "i64":
        return _slow_cost(node) / 4
    widest = max(_registers(one.type, target) for one in (node, *node.args) if one.type != "void")
    return (_slow_cost(node) or VECTOR) * widest


def _needs_every_lane(access: Node, record: Record | None, shapes: Uniformity, target: Target) -> bool:
    """Otherwise it goes lane by lane."""
    stride, size = shapes[access.args[0]].stride, ir.size_of(accessed_type(access))
    is_dense = not record.is_apart if record else abs(stride or 0) == size
    return bool(stride) and not (is_dense and target.has_masked_access(size, shapes.geometry.width))


def _scalar_penalty(node: Node, shapes: Uniformity, steps: Mapping[Node, int | None], trips: int) -> float:
    """`steps` and `trips` are those of its loop. Outside any, `trips` is 0."""
    if node.op in ("atomicrmw", "cmpxchg", "asm"):
        return SERIAL_LANE / 2
    # Neighbouring work-items share this cache line, but one that loops alone has moved on before the next needs it.
    shares_line = node.op in ("load", "store") and 0 < abs(shapes[node.args[0]].stride or 0) <= 16
    if not shares_line or not trips:
        return 0.0
    return EVICTED_LINE if trips > CACHE_WAYS and abs(steps.get(node.args[0]) or 0) >= FAR_BYTES else 1.0


def _peak_registers(nodes: Sequence[Node], shapes: Uniformity, target: Target) -> _Demand:
    """The most vector registers that values made in this stretch need at once."""
    last_use = {arg: n if node.op != "phi" else len(nodes) for n, node in enumerate(nodes) for arg in node.args}
    last_use |= {arg: len(nodes) for node in nodes if node.op == "phi" for arg in node.args}
    freed: dict[int, list[Node]] = {}
    live, peak = _Demand([0.0] * 4), _Demand([0.0] * 4)
    for n, node in enumerate(nodes):
        for dead in freed.pop(n, ()):
            live.add(shapes[dead].by_row, per_lane=-_registers(dead.type, target))
        if shapes[node].varying and last_use.get(node, n) > n:
            live.add(shapes[node].by_row, per_lane=_registers(node.type, target))
            freed.setdefault(last_use[node], []).append(node)
            peak = max(peak, _Demand(list(live.parts)), key=lambda demand: demand.total(1, 2))
    return peak


def _chain(nodes: Sequence[Node], header: Block | None, latch: Block) -> float:
    """Cycles that one pass must take however wide the core is."""
    ready: dict[Node, float] = {}
    for node in nodes:
        ready[node] = _latency(node) + max((ready.get(arg, 0) for arg in node.args), default=0)
    # The core overlaps the end of one pass with the start of the next, as far as its window reaches.
    overlapped = max(ready.values(), default=0) * min(1.0, len(nodes) / REORDER_WINDOW)
    if header is None:
        return overlapped
    cycles = (_cycle(nodes[len(header.phis) :], phi, incoming(phi, latch)) for phi in header.phis[:MAX_CYCLES])
    return max([overlapped, *cycles])


def _cycle(nodes: Sequence[Node], phi: Node, following: Node) -> float:
    """The latency from a phi to its next value. A load on that path is chasing indices, and seldom hits at once."""
    ready = {phi: 0.0}
    for node in nodes:
        if times := [ready[arg] for arg in node.args if arg in ready]:
            ready[node] = (CHASED_LOAD if node.op == "load" else _latency(node)) + max(times)
    return ready.get(following, 0)


def _miss_rates(function: Function, shapes: Uniformity, extent: int | None) -> dict[Node, float]:
    """The share of packs in which each guarded stride fails: those across a row's end, or at the range's edge."""
    rates: dict[Node, float] = {}
    for node in filter(lambda node: shapes[node].guarded, function.nodes()):
        period = None
        if shapes.checks.get(node) == Check.ENDS:
            constant = node.args[-1].value or 0
            period = abs(constant) if node.op in (*ir.DIVISIONS, "and") else extent and 2 * extent
        own = min(1.0, shapes.geometry.width / period) if period else 0.0
        rates[node] = max(own, *(rates.get(arg, 0.0) for arg in node.args), 0.0)
    return rates


def _usual_blocks(function: Function) -> list[Block]:
    """All but the rare ones. A hint that takes a loop's header but not its latch, or the reverse, is not heeded."""
    loops = cfg.innermost_loops(function.blocks)
    hot = {loops[block] for block in loops if not block.rare}
    ends = {block for block in loops if loops[block] in hot and loops[block].header in (block, *block.successors)}
    return [block for block in function.blocks if not block.rare or block in ends]


def stretches_of(
    function: Function, shapes: Uniformity, target: Target, extent: int | None = None
) -> Iterator[_Stretch]:
    misses = _miss_rates(function, shapes, extent)
    width = shapes.geometry.width
    partial = (
        width / align_up(extent, width) if extent and extent % width else 0.0
    )  # the share of packs with idle lanes
    loops = cfg.innermost_loops(function.blocks)
    members: dict[cfg.Loop | None, list[Block]] = {}
    for block in _usual_blocks(function):
        members.setdefault(loops.get(block), []).append(block)
    steps = {loop: steps_in(function, loop) for loop in members if loop and loop.depth <= MAX_DEPTH}
    trips = {loop: trips_of(loop, members[loop], steps[loop]) or TRIPS for loop in steps}
    for loop, blocks in members.items():
        motion = (steps.get(loop, {}), trips.get(loop, 1)) if loop else ({}, 0)
        nodes = [node for block in blocks for node in block.nodes()]
        work, scalar_work = _Demand([PACK_OVERHEAD * (loop is None), 0, 0, 0]), PACK_OVERHEAD * (loop is None)
        records = {node: each for block in blocks for each in find_records(shapes, block) for node in each.fields}
        for node in nodes:
            alone = _slow_cost(node) or (0 if node.op == "phi" else VECTOR if node.type in ir.FLOAT_BITS else SCALAR)
            together = min(node.lanes, max(1, target.vector_bits // _widest_bits(node)))  # LLVM rejoins short vectors
            scalar_work += (alone + _scalar_penalty(node, shapes, *motion)) / together
            involved = [shapes[node]] if node.type != "void" else [shapes[arg] for arg in node.args]
            by_row = any(shape.by_row for shape in involved)
            if any(shape.by_lane if node.type == "void" else shape.varying for shape in involved):
                missed = misses.get(node.args[0], 0.0) if node.op in ir.MEMORY else 0.0
                if node.op in ("load", "store") and _needs_every_lane(node, records.get(node), shapes, target):
                    missed = max(missed, partial)
                mending = GATHERED_LANE if missed and node.args[0] in shapes.broken else SERIAL_LANE
                work.add(by_row, per_lane=_lane_work(node, records.get(node), shapes, target) + missed * mending)
            else:
                is_spread = by_row and node.op == "load"  # over a whole register, from an address of each row's own
                work.add(by_row, fixed=alone * (3 if node in shapes.checks or is_spread else 1))
        for block in blocks:
            scalar_work += SCALAR * bool(block.condition)
            if block.condition and shapes[block.condition].varying:
                work.add(shapes[block.condition].by_row, fixed=1, per_lane=3 * VECTOR / target.lanes)
        # Across a barrier a loop's values are in memory, and its passes are far apart.
        tight = loop is not None and not any(map(is_barrier, nodes))
        diverges = loop is not None and any(
            shapes[block.condition].varying and not loop.blocks.issuperset(block.successors)
            for block in blocks
            if block.condition
        )
        latency = _chain(nodes, loop.header if loop and tight else None, blocks[-1])
        runs = prod(count for outer, count in trips.items() if loop and loop.header in outer.blocks)
        yield _Stretch(runs, work, scalar_work, _peak_registers(nodes, shapes, target), latency, diverges)


def cycles_of(stretches: Sequence[_Stretch], width: int, rows: int, target: Target) -> float:
    """For each work-item."""
    if width == 1:
        return sum(stretch.runs * max(stretch.scalar_work, stretch.latency) for stretch in stretches)
    total, lanes = 0.0, max(width, target.lanes)
    for stretch in stretches:
        spilled = max(0.0, stretch.registers.total(lanes, rows) - (target.registers - 2))
        time = max(stretch.work.total(lanes, rows) + SPILL * spilled, stretch.latency)
        # A pack goes round until its last lane is done.
        total += stretch.runs * time * (1 + 0.15 * log2(width * rows) if stretch.diverges else 1)
    return total / (width * rows) * (1 + CODE_GROWTH * log2(lanes * rows / target.lanes))


def is_faster_scalar(region: Function, shapes: Uniformity, target: Target) -> bool:
    stretches, (_, width, rows) = list(stretches_of(region, shapes, target)), shapes.geometry
    return cycles_of(stretches, 1, 1, target) < cycles_of(stretches, width, rows, target)


def unrolled_accesses(function: Function, shapes: Uniformity) -> Iterator[Node]:
    """Those that are written out for each lane. One field stands for a record."""
    for block in function.blocks:
        records = list(find_records(shapes, block))
        grouped = {node for record in records for node in record.fields}
        yield from (next(iter(record.fields)) for record in records if record.is_apart)
        for node in (node for node in block.body if node.op in ("load", "store") and node not in grouped):
            if (stride := shapes[node.args[0]].stride) is None or abs(stride) > ir.size_of(accessed_type(node)):
                yield node


def reuses_across_rows(function: Function, shapes: Uniformity) -> bool:
    """Whether a loop loads the same vectors for every row, so that a tall tile keeps them in the cache."""
    looping = cfg.innermost_loops(function.blocks)
    loads = (shapes[node] for block in looping for node in block.body if node.op == "load")
    return shapes.geometry.rows > 1 and any(shape.varying and not shape.by_row for shape in loads)
