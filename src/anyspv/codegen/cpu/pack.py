"""The values of one pack while its code is written.

A value that differs by row has one part for each row, and any other has a single part. A part is a vector if
its lanes are unrelated. Otherwise it is a scalar, the first lane's, and becomes a vector only on request.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from anyspv.codegen import ir
from anyspv.codegen.cpu.builder import Builder, constant_vector
from anyspv.codegen.cpu.lanes import Lanes
from anyspv.codegen.cpu.operations import constant_text, host_type, operate
from anyspv.codegen.cpu.target import Target
from anyspv.codegen.ir import Node

Parts = Sequence[str]


class Mask(NamedTuple):
    """The active lanes. A block runs only if there is one."""

    rows: Parts  # vectors: one for each row, or one for all; none if every lane is known to be active
    any: str = "true"
    all: str = "true"


EVERY_LANE = Mask(())


def part(parts: Parts, row: int) -> str:
    return parts[row % len(parts)]


def index_type(type_: str) -> str:
    return "i64" if ir.is_pointer(type_) else type_


class Pack:
    def __init__(self, out: Builder, lanes: Lanes, target: Target, leaf: Callable[[Node], str]) -> None:
        self.out, self.lanes, self.target, self.leaf = out, lanes, target, leaf
        _, self.width, self.rows = lanes.geometry
        self.mask = EVERY_LANE
        self.mask_type = host_type("i1", self.width)
        # Without mask registers, LLVM would pack and unpack a vector of i1 wherever it crosses a block's end.
        element = "i1" if target.has_mask_registers else "i32"
        self.kept_mask_type, self.all_set = host_type(element, self.width), f"splat ({element} -1)"
        self.scalars: dict[Node, Parts] = {}
        self.vectors: dict[Node, Parts] = {}
        self.guards: dict[Node, Parts] = {}  # whether a guarded stride holds
        self.offsets: dict[Node, Parts] = {}  # of lanes from the scalar, for a guarded value that cannot be recomputed

    def rows_of(self, *nodes: Node) -> range:
        return range(self.rows if any(self.lanes[node].by_row for node in nodes) else 1)

    def vector_type(self, node: Node) -> str:
        return host_type(node.type, self.width)

    def scalar(self, node: Node, row: int) -> str:
        if node in self.scalars:
            return part(self.scalars[node], row)
        return constant_text(node) if node.op == "const" else self.leaf(node)

    def guard(self, node: Node, row: int) -> str:
        return part(self.guards.get(node, ["true"]), row)

    def steps(self, node: Node) -> str:
        """Each lane's distance from the first, by the node's stride."""
        type_, stride = index_type(node.type), self.lanes[node].stride or 0
        return constant_vector(type_, (ir.signed(stride * lane, ir.bits(type_)) for lane in range(self.width)))

    def moved(self, node: Node, scalar: str, distance: str | int) -> str:
        if ir.is_pointer(node.type):
            return self.out.offset(scalar, distance)
        return self.out.value(f"add {node.type} {scalar}, {distance}") if distance != 0 else scalar

    def vector(self, node: Node, row: int, made: dict[Node, str] | None = None) -> str:
        """The value in every lane. A guarded one is worked out afresh, here."""
        if node in self.vectors:
            return part(self.vectors[node], row)
        out, shape, made = self.out, self.lanes[node], {} if made is None else made
        if shape.guarded and node not in self.offsets:
            if node not in made:
                made[node] = operate(out, node, [self.vector(arg, row, made) for arg in node.args], self.width)
            return made[node]
        scalar = self.scalar(node, row)
        if not shape.by_lane:
            return out.splat(host_type(node.type), scalar, self.width)
        steps = part(self.offsets[node], row) if shape.guarded else self.steps(node)
        if ir.is_pointer(node.type):
            return out.value(f"getelementptr i8, ptr {scalar}, {host_type('i64', self.width)} {steps}")
        return out.value(f"add {self.vector_type(node)} {out.splat(node.type, scalar, self.width)}, {steps}")

    def distances(self, node: Node, row: int) -> str:
        """Each lane's true distance from the node's scalar."""
        out, whole = self.out, host_type(index_type(node.type), self.width)
        sides = [self.vector(node, row), out.splat(host_type(node.type), self.scalar(node, row), self.width)]
        if ir.is_pointer(node.type):
            sides = [out.value(f"ptrtoint {self.vector_type(node)} {side} to {whole}") for side in sides]
        return out.value(f"sub {whole} {sides[0]}, {sides[1]}")

    def _booleans(self, kept: str) -> str:
        return self.out.value(f"icmp slt {self.kept_mask_type} {kept}, zeroinitializer")

    def active(self, mask: Mask, row: int, count: int) -> str:
        """The active lanes of one of `count` parts, as a vector of i1. A single part is active where any row is."""
        if not mask.rows:
            return "splat (i1 true)"
        return self._booleans(
            part(mask.rows, row) if count > 1 else self.out.fold("or", self.kept_mask_type, mask.rows)
        )

    def bits(self, booleans: str) -> str:
        return self.out.value(f"bitcast {self.mask_type} {booleans} to i{self.width}")

    def any_lane(self, booleans: str) -> str:
        return self.out.value(f"icmp ne i{self.width} {self.bits(booleans)}, 0")

    def mask_of(self, rows: Parts) -> Mask:
        either, both = (self._booleans(self.out.fold(op, self.kept_mask_type, rows)) for op in ("or", "and"))
        return Mask(rows, self.any_lane(either), self.out.value(f"icmp eq i{self.width} {self.bits(both)}, -1"))

    def row_is_active(self, mask: Mask, row: int, count: int) -> str:
        """Whether a scalar part, one of `count`, belongs to any active lane."""
        if count == 1 or len(mask.rows) <= 1:
            return mask.any
        return self.out.value(f"or i1 {mask.all}, {self.any_lane(self.active(mask, row, count))}")
