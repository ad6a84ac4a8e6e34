"""Run an operation for each active lane in turn: the way of last resort, and small in code."""

from collections.abc import Callable, Sequence

from anyspv.codegen import ir
from anyspv.codegen.cpu.operations import host_type, operate
from anyspv.codegen.cpu.pack import Pack, Parts, index_type
from anyspv.codegen.cpu.structures import counted_loop
from anyspv.codegen.ir import Node
from anyspv.llvm.ir.builder import NOTHING, Builder
from anyspv.llvm.ir.constants import TRUE, constant
from anyspv.llvm.ir.model import Value
from anyspv.llvm.ir.types import array, like, scalar

Action = Callable[[Sequence[Value]], Value]
"""Writes the scalar operation, given its operands, and returns its result if it has one."""


def stored_type(type_: str) -> str:
    """The type in which vectors of `type_` have the layout of arrays."""
    return f"i{max(8, 1 << (ir.bits(type_) - 1).bit_length())}" if ir.is_integer(type_) else host_type(type_)


def resized(out: Builder, value: Value, element: str) -> Value:
    """With lanes of another type: to or from `stored_type`."""
    return out.resize(value, like(value.type, host_type(element)))


class _Lane:
    """Operands as one lane sees them. Guarded ones are recomputed in scalars, so their vectors never exist."""

    def __init__(self, pack: Pack, operands: Sequence[Node]) -> None:
        self.pack = pack
        self.row_tables: dict[Node, Value] = {}
        self.lane_tables: dict[Node, Value] = {}
        self.values: dict[Node, Value] = {}
        self.index = self.row = self.lane = NOTHING
        work, seen = list(operands), set()
        while work:
            if (node := work.pop()) not in seen:
                seen.add(node)
                work += self.spill(node)

    def is_recomputed(self, node: Node) -> bool:
        return self.pack.shapes[node].guarded and node not in self.pack.offsets

    def spill(self, node: Node) -> list[Node]:
        """Put the node where the loop can index it; or return what it is recomputed from."""
        pack = self.pack
        if self.is_recomputed(node):
            return node.args
        if pack.shapes[node].varying:
            self.lane_tables[node] = self.table(pack.vectors[node])
            return []
        if node in pack.offsets:
            self.lane_tables[node] = self.table(pack.offsets[node])
        if pack.shapes[node].by_row:
            self.row_tables[node] = self.table(pack.scalars[node])
        return []

    def table(self, parts: Parts) -> Value:
        out, stored = self.pack.out, stored_type(scalar(parts[0].type))
        whole = like(parts[0].type, stored)
        table = out.alloca(array(len(parts), whole), 32)
        for row, value in enumerate(parts):
            out.store(resized(out, value, stored), out.element(whole, table, row), 1)
        return table

    def look_up(self, type_: str, table: Value, index: Value) -> Value:
        out, stored = self.pack.out, stored_type(type_)
        return resized(out, out.load(stored, out.element(stored, table, index)), type_)

    def value(self, node: Node) -> Value:
        if node not in self.values:
            self.values[node] = self.compute(node)
        return self.values[node]

    def compute(self, node: Node) -> Value:
        pack, shape = self.pack, self.pack.shapes[node]
        index = self.index if shape.by_row else self.lane
        if self.is_recomputed(node):
            return operate(pack.out, node, [self.value(arg) for arg in node.args])
        if shape.varying:
            return self.look_up(node.type, self.lane_tables[node], index)
        first = self.look_up(node.type, self.row_tables[node], self.row) if shape.by_row else pack.scalar(node, 0)
        if not shape.by_lane:
            return first
        type_ = index_type(node.type)
        if shape.guarded:
            return pack.moved(first, self.look_up(type_, self.lane_tables[node], index))
        return pack.moved(first, pack.out.binary("mul", pack.out.resize(self.lane, type_), shape.stride or 0))


def _active_bits(pack: Pack, rows: int) -> Value:
    """A bit for each active lane, row after row."""
    out, type_ = pack.out, f"i{rows * pack.width}"
    wide = [out.resize(pack.bits(pack.active(pack.mask, row, rows)), type_) for row in range(rows)]
    return out.fold("or", [out.binary("shl", bits, row * pack.width) for row, bits in enumerate(wide)])


def for_each_lane(pack: Pack, operands: Sequence[Node], rows: int, result: str, action: Action) -> list[Value]:
    """Returns a vector for each of `rows`, unless the type `result` is void."""
    out, lane, stored = pack.out, _Lane(pack, operands), stored_type(result)
    results = out.alloca(array(rows * pack.width, stored), 32) if result != "void" else None

    def act(index: Value) -> None:
        lane.index = index
        lane.row, lane.lane = (out.binary(op, index, pack.width) for op in ("udiv", "urem"))
        value = action([lane.value(operand) for operand in operands])
        if results:
            out.store(resized(out, value, stored), out.element(stored, results, index))

    if pack.mask.rows:
        active, preheader, body, after = _active_bits(pack, rows), out.block, out.next_block(), out.fresh()
        left = out.phi(active.type, [(active, preheader)])
        act(out.resize(out.intrinsic("cttz", left, TRUE), "i64"))
        out.feed(left, rest := out.binary("and", left, out.binary("sub", left, 1)))
        out.branch(out.compare("ne", rest, 0), body, after)
        out.start(after)
    else:
        with counted_loop(out, constant("i64", 0), constant("i64", rows * pack.width)) as index:
            act(index)
    if not results:
        return []
    whole = host_type(stored, pack.width)
    loaded = [out.load(whole, out.element(whole, results, row), 1) for row in range(rows)]
    return [resized(out, out.freeze(value), result) for value in loaded]
