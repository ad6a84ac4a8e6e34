"""The values of one pack while its code is written.

A value that differs by row has one part for each row, and any other has a single part. A part is a vector if
its lanes are unrelated. Otherwise it is a scalar, the first lane's, and becomes a vector only on request.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from anyspv.codegen import ir
from anyspv.codegen.cpu.operations import constant_of, host_type, operate
from anyspv.codegen.cpu.target import Target
from anyspv.codegen.cpu.uniformity import Uniformity
from anyspv.codegen.ir import Node
from anyspv.llvm.ir.builder import Builder
from anyspv.llvm.ir.constants import TRUE, constant, integers, zero
from anyspv.llvm.ir.model import Value
from anyspv.llvm.ir.types import is_pointer

Parts = Sequence[Value]


class Mask(NamedTuple):
    """The active lanes. A block runs only if there is one."""

    rows: Parts  # vectors: one for each row, or one for all; none if every lane is known to be active
    any: Value = TRUE
    all: Value = TRUE


EVERY_LANE = Mask(())
SPARE_WORD = Value("ptr", "%scratch")  # where idle lanes read and write


def part(parts: Parts, row: int) -> Value:
    return parts[row % len(parts)]


def index_type(type_: str) -> str:
    return "i64" if ir.is_pointer(type_) else type_


class Pack:
    def __init__(self, out: Builder, shapes: Uniformity, target: Target, leaf: Callable[[Node], Value]) -> None:
        self.out, self.shapes, self.target, self.leaf = out, shapes, target, leaf
        _, self.width, self.rows = shapes.geometry
        self.mask = EVERY_LANE
        # Without mask registers, LLVM would pack and unpack a vector of i1 wherever it crosses a block's end.
        self.all_set = out.splat(constant("i1" if target.has_mask_registers else "i32", -1), self.width)
        self.scalars: dict[Node, Parts] = {}
        self.vectors: dict[Node, Parts] = {}
        self.row_steps: dict[Node, int] = {}  # of scalars, where rows.py finds one
        self.guards: dict[Node, Parts] = {}  # whether a guarded stride holds
        self.offsets: dict[Node, Parts] = {}  # of lanes from the scalar, for a guarded value that cannot be recomputed

    def rows_of(self, *nodes: Node) -> range:
        return range(self.rows if any(self.shapes[node].by_row for node in nodes) else 1)

    def vector_type(self, node: Node) -> str:
        return host_type(node.type, self.width)

    def scalar(self, node: Node, row: int) -> Value:
        if node in self.scalars:
            return part(self.scalars[node], row)
        return constant_of(node) if node.op == "const" else self.leaf(node)

    def guard(self, node: Node, row: int) -> Value:
        return part(self.guards.get(node, [TRUE]), row)

    def steps(self, node: Node) -> Value:
        """Each lane's distance from the first, by the node's stride."""
        return integers(index_type(node.type), [(self.shapes[node].stride or 0) * lane for lane in range(self.width)])

    def moved(self, start: Value, distance: Value | int) -> Value:
        if is_pointer(start.type):
            return self.out.offset(start, distance)
        return start if distance == 0 else self.out.binary("add", start, distance)

    def vector(self, node: Node, row: int, made: dict[Node, Value] | None = None) -> Value:
        """The value in every lane. A guarded one is worked out afresh, here."""
        if node in self.vectors:
            return part(self.vectors[node], row)
        out, shape, made = self.out, self.shapes[node], {} if made is None else made
        if shape.guarded and node not in self.offsets:
            if node not in made:
                made[node] = operate(out, node, [self.vector(arg, row, made) for arg in node.args], self.width)
            return made[node]
        first = self.scalar(node, row)
        if not shape.by_lane:
            return out.splat(first, self.width)
        steps = part(self.offsets[node], row) if shape.guarded else self.steps(node)
        return self.moved(first if ir.is_pointer(node.type) else out.splat(first, self.width), steps)

    def distances(self, node: Node, row: int) -> Value:
        """Each lane's true distance from the node's scalar."""
        out, whole = self.out, host_type(index_type(node.type), self.width)
        sides = [self.vector(node, row), out.splat(self.scalar(node, row), self.width)]
        return out.fold("sub", [out.reinterpret(side, whole) for side in sides])

    def _booleans(self, kept: Value) -> Value:
        return self.out.compare("slt", kept, zero(kept.type))

    def active(self, mask: Mask, row: int, count: int) -> Value:
        """The active lanes of one of `count` parts, as a vector of i1. A single part is active where any row is."""
        if not mask.rows:
            return self.out.splat(TRUE, self.width)
        return self._booleans(part(mask.rows, row) if count > 1 else self.out.fold("or", mask.rows))

    def bits(self, booleans: Value) -> Value:
        return self.out.cast("bitcast", booleans, f"i{self.width}")

    def any_lane(self, booleans: Value) -> Value:
        return self.out.compare("ne", self.bits(booleans), 0)

    def mask_of(self, rows: Parts) -> Mask:
        either, both = (self._booleans(self.out.fold(op, rows)) for op in ("or", "and"))
        return Mask(rows, self.any_lane(either), self.out.compare("eq", self.bits(both), -1))

    def row_is_active(self, mask: Mask, row: int, count: int) -> Value:
        """Whether a scalar part, one of `count`, belongs to any active lane."""
        if count == 1 or len(mask.rows) <= 1:
            return mask.any
        return self.out.binary("or", mask.all, self.any_lane(self.active(mask, row, count)))
