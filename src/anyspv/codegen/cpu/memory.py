"""Loads and stores for a pack. An idle lane's address may be anything, so it is never used."""

from collections.abc import Callable, Sequence
from functools import partial

from anyspv.codegen import ir
from anyspv.codegen.cpu.builder import Case
from anyspv.codegen.cpu.interleave import Record, accessed_type, is_plain, load_record, store_record
from anyspv.codegen.cpu.lane_loop import for_each_lane
from anyspv.codegen.cpu.operations import host_type
from anyspv.codegen.cpu.pack import Pack
from anyspv.codegen.ir import Node

SPARE_WORD = "%scratch"  # where idle lanes read and write


def scalar_access(pack: Pack, node: Node, operands: Sequence[str]) -> str:
    access, type_ = node.attr, host_type(accessed_type(node))
    manner = f"{'atomic' if access.ordering else ''} {'volatile' if access.volatile else ''}"
    place = f"ptr {operands[0]} {access.ordering}, align {access.alignment}"
    if node.op == "load":
        return pack.out.value(f"load {manner} {type_}, {place}")
    pack.out.do(f"store {manner} {type_} {operands[1]}, {place}")
    return ""


def _once_a_row(pack: Pack, node: Node) -> list[str]:
    rows, results = pack.rows_of(*node.args), []
    for row in rows:
        address, *value = (pack.scalar(arg, row) for arg in node.args)
        address = pack.out.select(pack.row_is_active(pack.mask, row, len(rows)), "ptr", address, SPARE_WORD)
        results.append(scalar_access(pack, node, [address, *value]))
    return results


class _Access:
    """One load or store whose address differs by lane. Each method writes it for one row, one way."""

    def __init__(self, pack: Pack, node: Node) -> None:
        self.pack, self.out, self.node, self.address = pack, pack.out, node, node.args[0]
        self.type = host_type(accessed_type(node))
        self.whole = host_type(self.type, pack.width)
        self.size, self.stride = ir.size_of(self.type), pack.lanes[self.address].stride
        self.align = f"align {min(node.attr.alignment, self.size)}"
        self.rows = pack.rows_of(*node.args)
        self.stored = [pack.vector(node.args[1], row) for row in self.rows] if node.op == "store" else []

    def in_each_row(self, way: Callable[[int], str]) -> Callable[[], list[str]]:
        return lambda: [result for row in self.rows if (result := way(row))]

    def lane_by_lane(self) -> list[str]:
        action = partial(scalar_access, self.pack, self.node)
        return for_each_lane(self.pack, self.node.args, len(self.rows), self.node.type, action)

    def in_order(self, vector: str, whole: str) -> str:
        """Between lane order and memory order."""
        backwards = range(self.pack.width - 1, -1, -1)
        return vector if self.stride == self.size else self.out.shuffle(whole, vector, "poison", backwards)

    def lowest_address(self, row: int) -> str:
        return self.out.offset(self.pack.scalar(self.address, row), min(0, (self.stride or 0) * (self.pack.width - 1)))

    def contiguous(self, row: int) -> str:
        place = f"ptr {self.lowest_address(row)}, {self.align}"
        if not self.stored:
            return self.in_order(self.out.value(f"load {self.whole}, {place}"), self.whole)
        self.out.do(f"store {self.whole} {self.in_order(self.stored[row], self.whole)}, {place}")
        return ""

    def masked(self, row: int) -> str:
        mask = self.in_order(self.pack.active(self.pack.mask, row, len(self.rows)), self.pack.mask_type)
        place = f"ptr {self.align} {self.lowest_address(row)}, {self.pack.mask_type} {mask}"
        if not self.stored:
            loaded = self.out.value(f"call {self.whole} @llvm.masked.load({place}, {self.whole} zeroinitializer)")
            return self.in_order(loaded, self.whole)
        self.out.do(
            f"call void @llvm.masked.store({self.whole} {self.in_order(self.stored[row], self.whole)}, {place})"
        )
        return ""

    def broadcast(self, row: int) -> str:
        loaded = scalar_access(self.pack, self.node, [self.pack.scalar(self.address, row)])
        return self.out.splat(self.type, loaded, self.pack.width)

    def spaced(self, row: int) -> str:
        out, first, result = self.out, self.pack.scalar(self.address, row), "poison"
        for lane in range(self.pack.width):
            operands = [out.offset(first, lane * (self.stride or 0))]
            operands += (
                [out.value(f"extractelement {self.whole} {self.stored[row]}, i32 {lane}")] if self.stored else []
            )
            if loaded := scalar_access(self.pack, self.node, operands):
                result = out.value(f"insertelement {self.whole} {result}, {self.type} {loaded}, i32 {lane}")
        return "" if self.stored else result

    def scattered(self, row: int) -> str:
        pack, out = self.pack, self.out
        pointers, addresses = host_type("ptr", pack.width), pack.vector(self.address, row)
        mask = pack.active(pack.mask, row, len(self.rows))
        if pack.mask.rows and not pack.target.has_masked_gather(self.size, pack.width):
            # Otherwise LLVM would test and branch for every lane.
            spare = out.splat("ptr", SPARE_WORD, pack.width)
            addresses = out.value(f"select {pack.mask_type} {mask}, {pointers} {addresses}, {pointers} {spare}")
            mask = "splat (i1 true)"
        place = f"{pointers} {self.align} {addresses}, {pack.mask_type} {mask}"
        if not self.stored:
            return out.value(f"call {self.whole} @llvm.masked.gather({place}, {self.whole} zeroinitializer)")
        out.do(f"call void @llvm.masked.scatter({self.whole} {self.stored[row]}, {place})")
        return ""

    def way_for_all_lanes(self, stride: int) -> Callable[[int], str] | None:
        if abs(stride) == self.size:
            return self.contiguous
        if self.stored and not stride:
            return None
        return self.spaced if stride else self.broadcast

    def cases(self) -> list[Case]:
        """The ways to try, fastest first."""
        pack = self.pack
        if not is_plain(self.node):
            return [("true", self.lane_by_lane)]
        if self.stride is None:
            unrolled = not self.stored or not pack.mask.rows or pack.target.has_mask_registers
            return [("true", self.in_each_row(self.scattered) if unrolled else self.lane_by_lane)]
        holds = self.out.all_of(pack.guard(self.address, row) for row in self.rows)
        cases: list[Case] = []
        if self.stride == 0 and not self.stored and (len(pack.mask.rows) <= 1 or len(self.rows) == 1):
            cases.append((holds, self.in_each_row(self.broadcast)))
        elif way := self.way_for_all_lanes(self.stride):
            cases.append((self.out.all_of([holds, pack.mask.all]), self.in_each_row(way)))
        if pack.mask.rows and abs(self.stride) == self.size and pack.target.has_masked_access(self.size, pack.width):
            cases.append((holds, self.in_each_row(self.masked)))
        return [*cases, ("true", self.lane_by_lane)]


def write_access(pack: Pack, node: Node) -> None:
    if not any(pack.lanes[arg].by_lane for arg in node.args):
        pack.scalars[node] = _once_a_row(pack, node)
    else:
        access = _Access(pack, node)
        pack.vectors[node] = pack.out.first_that_holds(access.cases(), access.whole)


def write_record(pack: Pack, record: Record) -> None:
    """All of a record's accesses at once."""
    nodes = list(record.fields)
    rows = pack.rows_of(*(arg for node in nodes for arg in node.args))

    def together() -> list[str]:
        if nodes[0].op == "load":
            return [
                part for parts in zip(*(load_record(pack, record, row) for row in rows), strict=True) for part in parts
            ]
        for row in rows:
            store_record(pack, record, row)
        return []

    def apart() -> list[str]:
        return [part for node in nodes for part in _Access(pack, node).lane_by_lane()]

    holds = pack.out.all_of([pack.mask.all, *(pack.guard(record.base, row) for row in rows)])
    whole = host_type(accessed_type(nodes[0]), pack.width)
    parts = pack.out.first_that_holds([(holds, together), ("true", apart)], whole)
    for number, node in enumerate(nodes):
        pack.vectors[node] = parts[number * len(rows) : (number + 1) * len(rows)]
