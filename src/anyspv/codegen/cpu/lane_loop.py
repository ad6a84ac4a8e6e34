"""Run an operation for each active lane in turn: the way of last resort, and small in code."""

from collections.abc import Callable, Sequence

from anyspv.codegen import ir
from anyspv.codegen.cpu.operations import host_type, operate
from anyspv.codegen.cpu.pack import Pack, Parts, index_type
from anyspv.codegen.ir import Node

Action = Callable[[Sequence[str]], str]
"""Writes the scalar operation, given its operands, and returns its result if it has one."""


def stored_type(type_: str) -> str:
    """The type in which vectors of `type_` have the layout of arrays."""
    return f"i{max(8, 1 << (ir.bits(type_) - 1).bit_length())}" if ir.is_integer(type_) else host_type(type_)


def resized(pack: Pack, value: str, old: str, new: str, width: int = 0) -> str:
    if host_type(old) == host_type(new):
        return value
    op = "zext" if ir.bits(new) > ir.bits(old) else "trunc"
    return pack.out.value(f"{op} {host_type(old, width)} {value} to {host_type(new, width)}")


class _Lane:
    """Operands as one lane sees them. Guarded ones are recomputed in scalars, so their vectors never exist."""

    def __init__(self, pack: Pack, operands: Sequence[Node]) -> None:
        self.pack = pack
        self.row_tables: dict[Node, str] = {}
        self.lane_tables: dict[Node, str] = {}
        self.values: dict[Node, str] = {}
        self.index = self.row = self.lane = ""
        work, seen = list(operands), set()
        while work:
            if (node := work.pop()) not in seen:
                seen.add(node)
                work += self.spill(node)

    def is_recomputed(self, node: Node) -> bool:
        return self.pack.lanes[node].guarded and node not in self.pack.offsets

    def spill(self, node: Node) -> list[Node]:
        """Put the node where the loop can index it; or return what it is recomputed from."""
        pack = self.pack
        if self.is_recomputed(node):
            return node.args
        if pack.lanes[node].varying:
            self.lane_tables[node] = self.table(node.type, pack.vectors[node], pack.width)
            return []
        if node in pack.offsets:
            self.lane_tables[node] = self.table(index_type(node.type), pack.offsets[node], pack.width)
        if pack.lanes[node].by_row:
            self.row_tables[node] = self.table(node.type, pack.scalars[node], 0)
        return []

    def table(self, type_: str, parts: Parts, width: int) -> str:
        out, stored = self.pack.out, stored_type(type_)
        whole = host_type(stored, width)
        table = out.on_entry(f"alloca [{len(parts)} x {whole}], align 32")
        for row, value in enumerate(parts):
            address = out.value(f"getelementptr {whole}, ptr {table}, i64 {row}")
            out.do(f"store {whole} {resized(self.pack, value, type_, stored, width)}, ptr {address}, align 1")
        return table

    def look_up(self, type_: str, table: str, index: str) -> str:
        out, stored = self.pack.out, stored_type(type_)
        found = out.load(stored, out.value(f"getelementptr {stored}, ptr {table}, i64 {index}"))
        return resized(self.pack, found, stored, type_)

    def value(self, node: Node) -> str:
        if node not in self.values:
            self.values[node] = self.compute(node)
        return self.values[node]

    def compute(self, node: Node) -> str:
        pack, shape = self.pack, self.pack.lanes[node]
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
            return pack.moved(node, first, self.look_up(type_, self.lane_tables[node], index))
        return pack.moved(
            node, first, pack.out.value(f"mul {type_} {resized(pack, self.lane, 'i64', type_)}, {shape.stride}")
        )


def _active_bits(pack: Pack, rows: int) -> str:
    """A bit for each active lane, row after row."""
    out, type_ = pack.out, f"i{rows * pack.width}"
    wide = [resized(pack, pack.bits(pack.active(pack.mask, row, rows)), f"i{pack.width}", type_) for row in range(rows)]
    return out.fold(
        "or", type_, [out.value(f"shl {type_} {bits}, {row * pack.width}") for row, bits in enumerate(wide)]
    )


def for_each_lane(pack: Pack, operands: Sequence[Node], rows: int, result: str, action: Action) -> list[str]:
    """Returns a vector for each of `rows`, unless the type `result` is void."""
    out, lane, bits_type = pack.out, _Lane(pack, operands), f"i{rows * pack.width}"
    stored = stored_type(result)
    results = out.on_entry(f"alloca [{rows * pack.width} x {stored}], align 32") if result != "void" else ""

    def act(index: str) -> None:
        lane.index = index
        lane.row, lane.lane = (out.value(f"{op} i64 {index}, {pack.width}") for op in ("udiv", "urem"))
        value = action([lane.value(operand) for operand in operands])
        if results:
            address = out.value(f"getelementptr {stored}, ptr {results}, i64 {index}")
            out.store(stored, resized(pack, value, result, stored), address)

    if pack.mask.rows:
        active, before = _active_bits(pack, rows), out.block
        body, after, rest = out.fresh(), out.fresh(), out.fresh()
        out.jump(body)
        out.start(body)
        left = out.value(f"phi {bits_type} [{active}, {before}], [{rest}, {body}]")
        act(resized(pack, out.value(f"call {bits_type} @llvm.cttz({bits_type} {left}, i1 true)"), bits_type, "i64"))
        out.do(f"{rest} = and {bits_type} {left}, {out.value(f'sub {bits_type} {left}, 1')}")
        out.branch(out.value(f"icmp ne {bits_type} {rest}, 0"), body, after)
        out.start(after)
    else:
        with out.count(0, rows * pack.width) as index:
            act(index)
    if not results:
        return []
    whole = host_type(stored, pack.width)
    places = [out.value(f"getelementptr {whole}, ptr {results}, i64 {row}") for row in range(rows)]
    loaded = [out.value(f"load {whole}, ptr {place}, align 1") for place in places]
    return [resized(pack, out.value(f"freeze {whole} {value}"), stored, result, pack.width) for value in loaded]
