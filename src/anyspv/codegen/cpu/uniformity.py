"""Uniformity analysis: the shape of each value among the work-items of a pack, and among the packs of a work-group."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from anyspv.codegen import ir
from anyspv.codegen.cpu import linearise, strides
from anyspv.codegen.cpu.bounds import BoundsTable
from anyspv.codegen.cpu.plan import Geometry
from anyspv.codegen.cpu.strides import Check
from anyspv.codegen.ir import Block, Function, Node
from anyspv.graph import reach

MAX_GUARDED_DEPTH = 40  # operations; a guarded value is recomputed wherever its guard may fail
SHORT_PERIOD = 8  # packs
_FULLY_ALIGNED = 1 << 62


class Shape(NamedTuple):
    stride: int | None = 0  # from one lane to the next, or None if the lanes are unrelated
    guarded: bool = False  # the stride holds only when a test at run time says so
    by_row: bool = False
    by_pack: bool = False

    @property
    def varying(self) -> bool:
        return self.stride is None

    @property
    def by_lane(self) -> bool:
        return self.stride != 0 or self.guarded

    def without_stride(self) -> "Shape":
        return Shape(None, False, self.by_row, True)

    def merged(self, other: "Shape") -> "Shape":
        by_row, by_pack = self.by_row or other.by_row, self.by_pack or other.by_pack
        if self.stride != other.stride or self.varying:
            return Shape(None, False, by_row, True)
        return Shape(self.stride, self.guarded or other.guarded, by_row, by_pack)


UNIFORM = Shape()


@dataclass
class Uniformity:
    """The analysis of one normalised function."""

    geometry: Geometry
    bounds: BoundsTable
    known: dict[Node, Shape] = field(default_factory=dict)
    checks: dict[Node, Check] = field(default_factory=dict)
    observed: set[Node] = field(default_factory=set)  # guarded, but kept as vectors: joined phis, and restores
    waiting: linearise.Waiting = field(default_factory=dict)
    from_data: set[Node] = field(default_factory=set)  # that depend on what each lane has loaded for itself
    broken: set[Node] = field(default_factory=set)  # guarded, and often in vain: as in the short rows of a tile

    def __getitem__(self, node: Node) -> Shape:
        return self.known.get(node, UNIFORM)

    def diverges(self, block: Block) -> bool:
        """Whether the block's branch may send a pack's work-items both ways."""
        return block.condition is not None and (self[block.condition].by_lane or self[block.condition].by_row)


def _following(nodes: Sequence[Node], is_source: Callable[[Node], bool]) -> set[Node]:
    """The sources among the nodes, and those of the nodes that are computed from them."""
    users: dict[Node, list[Node]] = {}
    for node in nodes:
        for arg in node.args:
            users.setdefault(arg, []).append(node)
    return set(reach(users, list(filter(is_source, nodes))))


class _Analysis:
    def __init__(
        self, function: Function, geometry: Geometry, limits: Mapping[str, int], slots: Mapping[Node, Shape]
    ) -> None:
        self.function, self.slots = function, slots
        self.shapes = Uniformity(geometry, BoundsTable(function, limits))
        self.alignments: dict[Node, int] = {}
        self.depths: dict[Node, int] = {}
        self.wide, self.tall = geometry.width > 1, geometry.rows > 1
        self.unrelated = Shape(None if self.wide else 0, False, self.tall, True)
        self.placed = set(function.nodes())

    def run(self) -> Uniformity:
        """Start from "everything is uniform" and give that up only where forced."""
        shapes = self.shapes
        while self.sweep():
            pass
        shapes.observed = {node for node in shapes.observed if shapes[node].guarded}
        varying = [node for node in self.function.nodes() if shapes[node].varying]
        shapes.from_data = _following(varying, lambda node: node.op in ir.MEMORY)
        guarded = [node for node in self.function.nodes() if shapes[node].guarded]
        shapes.broken = _following(guarded, self.has_short_period)
        shapes.waiting = linearise.find_waiting(
            self.function.blocks, set(filter(shapes.diverges, self.function.blocks))
        )
        return shapes

    def has_short_period(self, node: Node) -> bool:
        if node.op not in ir.DIVISIONS or self.shapes.checks.get(node) != Check.ENDS or not node.args[1].value:
            return False
        span = abs(self.shapes[node.args[0]].stride or 0) * self.shapes.geometry.width
        return abs(node.args[1].value) <= SHORT_PERIOD * span

    def sweep(self) -> bool:
        """Returns whether any shape changed. Operands come before their users, except those of a phi."""
        known, changed, moved = self.shapes.known, False, set[Node]()
        joined = [self.joins(test) for test in (lambda s: s.by_lane, lambda s: s.by_row, lambda s: s.by_pack)]
        for block in self.function.blocks:
            arrivals = Shape(None if block in joined[0] else 0, False, block in joined[1], block in joined[2])
            for node in block.nodes():
                old = known.get(node)
                if old is not None and node.op != "phi" and moved.isdisjoint(node.args):
                    continue
                before = old, self.alignments.get(node), self.depths.get(node)
                shape = self.phi(node, arrivals) if node.op == "phi" else self.shape(node)
                if old != shape and (shape := shape.merged(old or shape)) != old:
                    known[node], changed = shape, True
                if before != (known[node], self.alignments.get(node), self.depths.get(node)):
                    moved.add(node)
        return changed

    def joins(self, differs: Callable[[Shape], bool]) -> set[Block]:
        blocks = self.function.blocks
        divergent = {block for block in blocks if block.condition and differs(self.shapes[block.condition])}
        return linearise.joins(linearise.find_waiting(blocks, divergent)) if divergent else set()

    def phi(self, node: Node, arrivals: Shape) -> Shape:
        shape, *others = (self.shapes[arg] for arg in node.args if arg in self.shapes.known or arg not in self.placed)
        for other in others:
            shape = shape.merged(other)
        if arrivals.varying and shape.stride and node.type != "i1":
            # Lanes that came different ways may not keep the stride, but they seldom do come different ways.
            self.shapes.observed.add(node)
            arrivals = arrivals._replace(stride=shape.stride, guarded=True)
        shape = shape.merged(arrivals if arrivals.varying else arrivals._replace(stride=shape.stride))
        return shape.without_stride() if shape.guarded and node.type == "i1" else shape

    def shape(self, node: Node) -> Shape:
        if node.op == "primitive":
            return self.primitive(node)
        if node.op == "restore":
            kept = self.slots.get(node.attr, UNIFORM)
            if kept.guarded and self.wide:
                self.shapes.observed.add(node)
            return Shape(
                kept.stride if self.wide else 0, node in self.shapes.observed, kept.by_row and self.tall, kept.by_pack
            )
        if node.op in ("atomicrmw", "cmpxchg", "asm"):
            return self.unrelated
        operands = [self.shapes[arg] for arg in node.args]
        by_row = any(shape.by_row for shape in operands)
        if not any(shape.by_lane for shape in operands):
            # Another thread, or an earlier pack, may change what such a load sees.
            changing = node.op == "load" and (node.has_effect or node.attr.contended)
            by_pack = changing or any(shape.by_pack for shape in operands)
            self.alignments[node] = strides.alignment_of(node, self.alignment)
            return Shape(0, False, by_row, by_pack)
        step = self.step(node, operands) if node.op in ir.PURE and node.type not in ir.FLOAT_BITS else None
        guarded = bool(step and step.check) or any(shape.guarded for shape in operands)
        self.depths[node] = guarded * (1 + max(self.depths.get(arg, 0) for arg in node.args))
        if step is None or self.depths[node] > MAX_GUARDED_DEPTH:
            return Shape(None, False, by_row, True)
        if step.check:
            self.shapes.checks[node] = step.check
        return Shape(step.stride, guarded, by_row, True)

    def step(self, node: Node, operands: list[Shape]) -> strides.Step | None:
        steps = [shape.stride for shape in operands if shape.stride is not None]
        if len(steps) < len(operands):
            return None
        self.alignments[node] = min(strides.alignment_of(node, self.alignment), _FULLY_ALIGNED)
        if not any(steps):
            return strides.Step(0)
        width = self.shapes.geometry.width
        return strides.step_of(strides.Operands(node, steps, width, self.shapes.bounds, self.alignment(node.args[0])))

    def alignment(self, node: Node) -> int:
        if node.op == "const":
            return int(node.attr & -node.attr) or _FULLY_ALIGNED
        return min(self.alignments.get(node, 1), _FULLY_ALIGNED)

    def primitive(self, node: Node) -> Shape:
        axes, width, _ = self.shapes.geometry
        name: str = node.attr
        if name == f"id.{axes[0]}":
            self.alignments[node] = width
            return Shape(int(self.wide), False, False, True)
        if name.startswith("id."):
            return Shape(0, False, self.tall and name == f"id.{axes[1]}", True)
        if name == "item":
            return Shape(int(self.wide), False, self.tall, True)
        if name.startswith("subgroup.scan") or (
            name.startswith("subgroup.shuffle") and self.shapes[node.args[1]].by_lane
        ):
            return self.unrelated
        return Shape(by_pack=name.startswith("subgroup."))


def analyse(
    function: Function, geometry: Geometry, limits: Mapping[str, int], slots: Mapping[Node, Shape] | None = None
) -> Uniformity:
    """`limits` bounds the primitives, and `slots` has the shapes of what was saved before a barrier."""
    return _Analysis(function, geometry, limits, slots or {}).run()
