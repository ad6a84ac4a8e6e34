"""Loads and stores for a pack. An idle lane's address may be anything, so it is never used."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial

from anyspv.codegen import ir
from anyspv.codegen.cpu.gathers import addresses_of, gather_record, scatter_record
from anyspv.codegen.cpu.interleave import Record, accessed_type, is_plain, load_record, store_record
from anyspv.codegen.cpu.lane_loop import for_each_lane
from anyspv.codegen.cpu.operations import host_type
from anyspv.codegen.cpu.pack import SPARE_WORD, Pack
from anyspv.codegen.cpu.structures import Case, first_that_holds
from anyspv.codegen.cpu.target import LINE_BYTES
from anyspv.codegen.ir import Node
from anyspv.llvm.ir.builder import NOTHING
from anyspv.llvm.ir.constants import TRUE, constant, integers, poison, zero
from anyspv.llvm.ir.model import Value

_TO_READ_SOON = [constant("i32", n) for n in (0, 2, 1)]  # into the second-level cache, which has more ways


def scalar_access(pack: Pack, node: Node, operands: Sequence[Value]) -> Value:
    manner = node.attr.alignment, node.attr.volatile, node.attr.ordering
    if node.op == "load":
        return pack.out.load(host_type(node.type), operands[0], *manner)
    pack.out.store(operands[1], operands[0], *manner)
    return NOTHING


def _once_a_row(pack: Pack, node: Node) -> list[Value]:
    rows, results = pack.rows_of(*node.args), []
    for row in rows:
        address, *value = (pack.scalar(arg, row) for arg in node.args)
        address = pack.out.select(pack.row_is_active(pack.mask, row, len(rows)), address, SPARE_WORD)
        results.append(scalar_access(pack, node, [address, *value]))
    return results


class _Access:
    """One load or store whose address differs by lane. Each method writes it for one row, one way."""

    def __init__(self, pack: Pack, node: Node) -> None:
        self.pack, self.out, self.node, self.address = pack, pack.out, node, node.args[0]
        self.type = host_type(accessed_type(node))
        self.whole = host_type(self.type, pack.width)
        self.size, self.stride = ir.size_of(self.type), pack.shapes[self.address].stride
        self.alignment = min(node.attr.alignment, self.size)
        self.rows = pack.rows_of(*node.args)
        self.stored = [pack.vector(node.args[1], row) for row in self.rows] if node.op == "store" else []

    def in_each_row(self, way: Callable[[int], Value]) -> Callable[[], list[Value]]:
        return lambda: [result for row in self.rows if (result := way(row)) != NOTHING]

    def lane_by_lane(self) -> list[Value]:
        action = partial(scalar_access, self.pack, self.node)
        return for_each_lane(self.pack, self.node.args, len(self.rows), self.node.type, action)

    def in_order(self, vector: Value) -> Value:
        """Between lane order and memory order."""
        return vector if self.stride == self.size else self.out.shuffle(vector, None, range(self.pack.width)[::-1])

    def lowest_address(self, row: int) -> Value:
        return self.out.offset(self.pack.scalar(self.address, row), min(0, (self.stride or 0) * (self.pack.width - 1)))

    def contiguous(self, row: int) -> Value:
        address = self.lowest_address(row)
        if not self.stored:
            return self.in_order(self.out.load(self.whole, address, self.alignment))
        self.out.store(self.in_order(self.stored[row]), address, self.alignment)
        return NOTHING

    def read(self, how: str, where: Value, mask: Value) -> Value:
        operands, attributes = [where, mask, zero(self.whole)], [[f"align {self.alignment}"], [], []]
        return self.out.call(self.whole, f"@llvm.masked.{how}", operands, operand_attributes=attributes)

    def write(self, how: str, value: Value, where: Value, mask: Value) -> Value:
        attributes = [[], [f"align {self.alignment}"], []]
        return self.out.call("void", f"@llvm.masked.{how}", [value, where, mask], operand_attributes=attributes)

    def masked(self, row: int) -> Value:
        mask, address = self.in_order(self.pack.active(self.pack.mask, row, len(self.rows))), self.lowest_address(row)
        if self.stored:
            return self.write("store", self.in_order(self.stored[row]), address, mask)
        return self.in_order(self.read("load", address, mask))

    def broadcast(self, row: int) -> Value:
        loaded = scalar_access(self.pack, self.node, [self.pack.scalar(self.address, row)])
        return self.out.splat(loaded, self.pack.width)

    def spaced(self, row: int) -> Value:
        out, first, result = self.out, self.pack.scalar(self.address, row), poison(self.whole)
        for lane in range(self.pack.width):
            address = out.offset(first, lane * (self.stride or 0))
            if self.stored:
                result = scalar_access(self.pack, self.node, [address, out.extract(self.stored[row], lane)])
            else:
                result = out.insert(result, scalar_access(self.pack, self.node, [address]), lane)
        return result

    def scattered(self, row: int) -> Value:
        pack, out = self.pack, self.out
        addresses, mask = addresses_of(pack, self.address, row), pack.active(pack.mask, row, len(self.rows))
        if pack.mask.rows and not pack.target.has_masked_gather(self.size, pack.width):
            # Otherwise LLVM would test and branch for every lane.
            addresses = out.select(mask, addresses, out.splat(SPARE_WORD, pack.width))
            mask = out.splat(TRUE, pack.width)
        if self.stored:
            return self.write("scatter", self.stored[row], addresses, mask)
        return self.read("gather", addresses, mask)

    def way_for_all_lanes(self, stride: int) -> Callable[[int], Value] | None:
        if abs(stride) == self.size:
            return self.contiguous
        if self.stored and not stride:
            return None
        return self.spaced if stride else self.broadcast

    def lucky_cases(self) -> list[Case]:
        """Addresses that come from ids, as by strides found in memory, often turn out to be in a row, or equal."""
        pack, out = self.pack, self.out
        if len(self.rows) > 1 or pack.width < pack.target.lanes:
            return []
        addresses = out.freeze(pack.vector(self.address, 0))
        first, active = out.extract(addresses, 0), pack.active(pack.mask, 0, 1)

        def lie(step: int) -> Value:
            expected = out.offset(
                first, integers("i64", range(0, step * pack.width, step) if step else [0] * pack.width)
            )
            misses = out.binary("and", out.compare("ne", addresses, expected), active)
            return out.binary("xor", pack.any_lane(misses), TRUE)

        def in_a_row() -> list[Value]:
            if self.stored:
                self.write("store", self.stored[0], first, mask)
                return []
            return [self.read("load", first, mask)]

        is_masked = pack.target.has_masked_access(self.size, pack.width)
        mask = active if is_masked else out.splat(TRUE, pack.width)
        cases: list[Case] = [(out.all_of([lie(self.size), TRUE if is_masked else pack.mask.all]), in_a_row)]
        if not self.stored:
            cases.append((lie(0), lambda: [out.splat(scalar_access(pack, self.node, [first]), pack.width)]))
        return cases

    def cases(self) -> list[Case]:
        """The ways to try, fastest first."""
        pack = self.pack
        if not is_plain(self.node):
            return [(TRUE, self.lane_by_lane)]
        if self.stride is None:
            unrolled = not self.stored or not pack.mask.rows or pack.target.has_mask_registers
            general = self.in_each_row(self.scattered) if unrolled else self.lane_by_lane
            return [*(self.lucky_cases() if self.address not in pack.shapes.from_data else ()), (TRUE, general)]
        holds = self.out.all_of(pack.guard(self.address, row) for row in self.rows)
        cases: list[Case] = []
        if self.stride == 0 and not self.stored and (len(pack.mask.rows) <= 1 or len(self.rows) == 1):
            cases.append((holds, self.in_each_row(self.broadcast)))
        elif way := self.way_for_all_lanes(self.stride):
            cases.append((self.out.all_of([holds, pack.mask.all]), self.in_each_row(way)))
        if pack.mask.rows and abs(self.stride) == self.size and pack.target.has_masked_access(self.size, pack.width):
            cases.append((holds, self.in_each_row(self.masked)))
        return [*cases, (TRUE, self.lane_by_lane)]


def _prefetch(pack: Pack, node: Node) -> None:
    """This never faults, so it needs no mask and no guard."""
    out, address, ahead = pack.out, node.args[0], node.attr.ahead
    for row in pack.rows_of(address) if ahead else ():
        if (stride := pack.shapes[address].stride) is None:
            places = out.split(out.offset(pack.vector(address, row), ahead))
        else:
            lines = range(0, max(stride * pack.width, 1), max(stride, LINE_BYTES))
            places = [out.offset(pack.scalar(address, row), ahead + at) for at in lines]
        for place in places:
            out.call("void", "@llvm.prefetch.p0", [place, *_TO_READ_SOON])


def write_access(pack: Pack, node: Node) -> None:
    _prefetch(pack, node)
    if not any(pack.shapes[arg].by_lane for arg in node.args):
        pack.scalars[node] = _once_a_row(pack, node)
    else:
        access = _Access(pack, node)
        pack.vectors[node] = first_that_holds(pack.out, access.cases())


def write_record(pack: Pack, record: Record) -> None:
    """All of a record's accesses at once."""
    nodes = list(record.fields)
    for node in nodes:
        _prefetch(pack, node)
    rows = pack.rows_of(*(arg for node in nodes for arg in node.args))

    def by_field(by_row: Iterable[list[Value]]) -> list[Value]:
        return [part for parts in zip(*by_row, strict=True) for part in parts]

    def together() -> list[Value]:
        if nodes[0].op == "load":
            load = partial(gather_record, rows=len(rows)) if record.is_apart else load_record
            return by_field(load(pack, record, row) for row in rows)
        for row in rows:
            scatter_record(pack, record, row, len(rows)) if record.is_apart else store_record(pack, record, row)
        return []

    def apart() -> list[Value]:
        return [part for node in nodes for part in _Access(pack, node).lane_by_lane()]

    if pack.shapes[record.base].varying:
        parts = together()
    else:
        holds = pack.out.all_of([pack.mask.all, *(pack.guard(record.base, row) for row in rows)])
        parts = first_that_holds(pack.out, [(holds, together), (TRUE, apart)])
    for number, node in enumerate(nodes):
        pack.vectors[node] = parts[number * len(rows) : (number + 1) * len(rows)]
