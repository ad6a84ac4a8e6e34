"""Loads and stores for a pack. An idle lane's address may be anything, so it is never used."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial

from anyspv.codegen import ir
from anyspv.codegen.cpu.caches import BYTES_AHEAD
from anyspv.codegen.cpu.gathers import (
    addresses_of,
    gather_record,
    in_runs,
    masked_read,
    masked_write,
    scatter_record,
    with_mask,
)
from anyspv.codegen.cpu.interleave import Record, accessed_type, is_plain
from anyspv.codegen.cpu.lane_loop import for_each_lane
from anyspv.codegen.cpu.operations import host_type
from anyspv.codegen.cpu.pack import SPARE_WORD, Pack
from anyspv.codegen.cpu.shuffles import load_record, store_record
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

    def masked(self, row: int) -> Value:
        mask, address = self.in_order(self.pack.active(self.pack.mask, row, len(self.rows))), self.lowest_address(row)
        if self.stored:
            return masked_write(self.out, "store", self.in_order(self.stored[row]), address, mask, self.alignment)
        return self.in_order(masked_read(self.out, "load", address, mask, zero(self.whole), self.alignment))

    def run_by_run(self, row: int) -> Value:
        out, each = self.out, partial(in_runs, self.pack, self.address, row, len(self.rows))
        if self.stored:
            each(lambda address, mask: masked_write(out, "store", self.stored[row], address, mask))
            return NOTHING
        out.store(zero(self.whole), so_far := out.alloca(self.whole))
        each(lambda at, mask: out.store(masked_read(out, "load", at, mask, out.load(self.whole, so_far)), so_far))
        return out.load(self.whole, so_far)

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
        pack, rows = self.pack, len(self.rows)
        addresses, mask = with_mask(pack, addresses_of(pack, self.address, row), self.size, row, rows)
        if self.stored:
            return masked_write(self.out, "scatter", self.stored[row], addresses, mask, self.alignment)
        return masked_read(self.out, "gather", addresses, mask, zero(self.whole), self.alignment)

    def without_stride(self) -> list[Value]:
        """A loop over the lanes is the least code, so it serves where a stride seldom fails."""
        pack = self.pack
        if self.stride is not None and self.address not in pack.shapes.broken:
            return self.lane_by_lane()
        if self.stride == self.size and pack.target.has_masked_access(self.size, pack.width):
            return self.in_each_row(self.run_by_run)()
        unrolled = not self.stored or not pack.mask.rows or pack.target.has_mask_registers
        return self.in_each_row(self.scattered)() if unrolled else self.lane_by_lane()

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
                masked_write(out, "store", self.stored[0], first, mask, self.alignment)
                return []
            return [masked_read(out, "load", first, mask, zero(self.whole), self.alignment)]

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
            return [
                *(self.lucky_cases() if self.address not in pack.shapes.from_data else ()),
                (TRUE, self.without_stride),
            ]
        holds = self.out.all_of(pack.guard(self.address, row) for row in self.rows)
        cases: list[Case] = []
        if self.stride == 0 and not self.stored and (len(pack.mask.rows) <= 1 or len(self.rows) == 1):
            cases.append((holds, self.in_each_row(self.broadcast)))
        elif way := self.way_for_all_lanes(self.stride):
            cases.append((self.out.all_of([holds, pack.mask.all]), self.in_each_row(way)))
        if pack.mask.rows and abs(self.stride) == self.size and pack.target.has_masked_access(self.size, pack.width):
            cases.append((holds, self.in_each_row(self.masked)))
        return [*cases, (TRUE, self.without_stride)]


def _prefetch(pack: Pack, node: Node) -> None:
    """This never faults, so it needs no mask and no guard."""
    out, address, ahead = pack.out, node.args[0], node.attr.ahead
    for row in pack.rows_of(address) if ahead else ():
        if (stride := pack.shapes[address].stride) is None:
            places = out.split(out.offset(pack.vector(address, row), ahead))
        else:
            lines = [*range(0, max(stride * pack.width, 1), max(stride, LINE_BYTES))]
            # NumPy's arrays start within a line, and off a stream no other pack fetches the one that this ends in.
            if ahead != BYTES_AHEAD and 0 < stride < LINE_BYTES and (last := stride * (pack.width - 1)):
                lines.append(last)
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

    def together(is_masked: bool = False) -> list[Value]:
        def write(row: int) -> list[Value]:
            if record.is_apart:
                return (gather_record if nodes[0].op == "load" else scatter_record)(pack, record, row, len(rows))
            mask = pack.active(pack.mask, row, len(rows)) if is_masked else None
            return (load_record if nodes[0].op == "load" else store_record)(pack, record, row, mask)

        return by_field(map(write, rows))

    def apart() -> list[Value]:
        return [part for node in nodes for part in _Access(pack, node).without_stride()]

    if pack.shapes[record.base].varying:
        parts = together()
    else:
        holds = pack.out.all_of(pack.guard(record.base, row) for row in rows)
        cases: list[Case] = [(pack.out.all_of([pack.mask.all, holds]), together)]
        size = ir.size_of(accessed_type(nodes[0]))
        if pack.mask.rows and not record.is_apart and pack.target.has_masked_access(size, pack.width):
            cases.append((holds, partial(together, is_masked=True)))
        parts = first_that_holds(pack.out, [*cases, (TRUE, apart)])
    for number, node in enumerate(nodes):
        pack.vectors[node] = parts[number * len(rows) : (number + 1) * len(rows)]
