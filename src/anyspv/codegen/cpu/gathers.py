"""Accesses whose lanes have unrelated or distant addresses."""

from collections.abc import Callable, Sequence

from anyspv.codegen import ir
from anyspv.codegen.cpu.interleave import WORD_BYTES, Record, joined
from anyspv.codegen.cpu.operations import host_type
from anyspv.codegen.cpu.pack import SPARE_WORD, Pack
from anyspv.codegen.ir import Node
from anyspv.llvm.ir.builder import Builder
from anyspv.llvm.ir.constants import TRUE, constant, zero
from anyspv.llvm.ir.model import Value
from anyspv.llvm.ir.types import lanes

_NARROW = range(-(1 << 31), 1 << 31)


def _base_and_offsets(pack: Pack, address: Node, row: int, room: int = 0) -> tuple[Value, Value] | None:
    """As one pointer and each lane's bytes from it, if those are known to fit in 32 bits with `room` below.

    One gather then serves twice the lanes that it would with whole addresses.
    """
    out, shapes, terms = pack.out, pack.shapes, []
    while address.op == "ptradd" and shapes[address].by_lane:
        address, term = address.args
        terms.append(term)
    own = [term for term in terms if shapes[term].by_lane]
    extremes = map(sum, zip(*(shapes.bounds[term] for term in own), strict=True))
    if shapes[address].by_lane or not all(extreme in _NARROW[room:] for extreme in extremes):
        return None
    base = pack.scalar(address, row)
    for term in (term for term in terms if term not in own):
        base = out.offset(base, pack.scalar(term, row))
    return base, out.fold("add", [out.resize(pack.vector(term, row), host_type("i32", pack.width)) for term in own])


def _moved(out: Builder, base: Value, offsets: Value) -> Value:
    return out.offset(base, out.resize(offsets, host_type("i64", lanes(offsets.type)), signed=True))


def addresses_of(pack: Pack, address: Node, row: int) -> Value:
    parts = _base_and_offsets(pack, address, row)
    return _moved(pack.out, *parts) if parts else pack.vector(address, row)


def masked_read(out: Builder, how: str, where: Value, mask: Value, otherwise: Value, alignment: int = 1) -> Value:
    """`how` is "load" or "gather"."""
    attributes = [[f"align {alignment}"], [], []]
    return out.call(otherwise.type, f"@llvm.masked.{how}", [where, mask, otherwise], operand_attributes=attributes)


def masked_write(out: Builder, how: str, value: Value, where: Value, mask: Value, alignment: int = 1) -> Value:
    """`how` is "store" or "scatter"."""
    attributes = [[], [f"align {alignment}"], []]
    return out.call("void", f"@llvm.masked.{how}", [value, where, mask], operand_attributes=attributes)


def with_mask(pack: Pack, addresses: Value, size: int, row: int, rows: int) -> tuple[Value, Value]:
    """The addresses and the mask for a gather or a scatter."""
    out, mask = pack.out, pack.active(pack.mask, row, rows)
    if not pack.mask.rows or pack.target.has_masked_gather(size, pack.width):
        return addresses, mask
    # Otherwise LLVM would test and branch for every lane.
    return out.select(mask, addresses, out.splat(SPARE_WORD, pack.width)), out.splat(TRUE, pack.width)


def _gather_small(pack: Pack, record: Record, row: int, rows: int) -> list[Value]:
    """Processors gather nothing smaller than a word, so take one that holds all the fields.

    It reaches back from an address in the upper half of 8 aligned bytes, and forward from the lower. So it stays in
    the runs of 8 that the record touches, which lie on the same pages.
    """
    out, first, words = pack.out, min(record.fields.values()), host_type("i32", pack.width)
    type_ = host_type(next(iter(record.fields)).type)
    spare = WORD_BYTES - record.step * ir.size_of(type_)
    if parts := _base_and_offsets(pack, record.base, row):
        base = out.offset(parts[0], first)
        low = out.binary("add", parts[1], out.splat(out.resize(out.reinterpret(base, "i64"), "i32"), pack.width))
    else:
        addresses = out.offset(pack.vector(record.base, row), first)
        low = out.resize(out.reinterpret(addresses, host_type("i64", pack.width)), words)
    is_upper = out.compare("ne", out.binary("and", low, 4), 0)
    if parts:  # at the very lowest offsets, the array goes on above
        is_upper = out.binary("and", is_upper, out.compare("sge", parts[1], _NARROW[spare]))
    back = out.select(is_upper, out.splat(constant("i32", spare), pack.width), 0) if spare else zero(words)
    if parts:
        addresses = _moved(out, base, out.binary("sub", parts[1], back))
    else:
        addresses = _moved(out, addresses, out.binary("sub", zero(words), back))
    loaded = masked_read(out, "gather", *with_mask(pack, addresses, WORD_BYTES, row, rows), zero(words))
    loaded = out.binary("lshr", loaded, out.binary("shl", out.freeze(back), 3))
    bits = host_type(f"i{ir.bits(type_)}", pack.width)
    fields = (out.resize(out.binary("lshr", loaded, 8 * (at - first)), bits) for at in record.fields.values())
    return [out.reinterpret(field, host_type(type_, pack.width)) for field in fields]


def in_runs(pack: Pack, address: Node, row: int, rows: int, act: Callable[[Value, Value], object]) -> None:
    """Have `act` on each run of active lanes that keep the address's stride, given lane 0's address and the mask."""
    out, active = pack.out, pack.active(pack.mask, row, rows)
    room = (pack.shapes[address].stride or 0) * pack.width
    base, offsets = _base_and_offsets(pack, address, row, room) or (pack.scalar(address, row), None)
    if offsets is None:
        base = out.freeze(base)
        sides = (pack.vector(address, row), out.splat(base, pack.width))
        offsets = out.fold("sub", [out.reinterpret(side, host_type("i64", pack.width)) for side in sides])
    starts = out.freeze(out.binary("sub", offsets, out.resize(pack.steps(address), offsets.type)))
    every, preheader, header, after = pack.bits(active), out.block, out.next_block(), out.fresh()
    left = out.phi(every.type, [(every, preheader)])
    out.branch(out.compare("ne", left, 0), body := out.fresh(), after)
    out.start(body)
    start = out.extract(starts, out.resize(out.intrinsic("cttz", left, TRUE), "i32"))
    mask = out.binary("and", out.compare("eq", starts, out.splat(start, pack.width)), active)
    act(out.offset(base, out.resize(start, "i64", signed=True)), mask)
    out.feed(left, out.binary("xor", left, pack.bits(mask)))
    out.jump(header)
    out.start(after)


def _each_address(pack: Pack, address: Node, distance: int, row: int, rows: int) -> list[Value]:
    """Of every lane, moved by `distance`. An idle one gets the spare word, unless there is a stride."""
    out, every_lane = pack.out, range(pack.width)
    if stride := pack.shapes[address].stride:
        return [out.offset(pack.scalar(address, row), distance + lane * stride) for lane in every_lane]
    if not pack.mask.rows and (parts := _base_and_offsets(pack, address, row)):
        base = out.offset(parts[0], distance)
        return [_moved(out, base, out.extract(parts[1], lane)) for lane in every_lane]
    moved = out.offset(addresses_of(pack, address, row), distance)
    addresses = out.select(pack.active(pack.mask, row, rows), moved, out.splat(SPARE_WORD, pack.width))
    return [out.extract(addresses, lane) for lane in every_lane]


def _transposed(out: Builder, vectors: Sequence[Value]) -> Sequence[Value]:
    """Each square of n lanes of the n vectors, by interleaving. No value leaves its square, so shuffles are cheap."""
    n, width = len(vectors), lanes(vectors[0].type)
    halves = [[at - at % n + start + at % n // 2 + at % 2 * width for at in range(width)] for start in (0, n // 2)]
    for _ in range(n.bit_length() - 1):
        vectors = [out.shuffle(vectors[k], vectors[k + n // 2], picks) for k in range(n // 2) for picks in halves]
    return vectors


def gather_record(pack: Pack, record: Record, row: int, rows: int) -> list[Value]:
    """One short load for each lane, where a gather of each field would make one for each lane and field."""
    out, first, type_ = pack.out, min(record.fields.values()), host_type(next(iter(record.fields)).type)
    if pack.shapes[record.base].varying and record.step * ir.size_of(type_) <= WORD_BYTES:
        return _gather_small(pack, record, row, rows)
    addresses = _each_address(pack, record.base, first, row, rows)
    loaded = [out.load(host_type(type_, record.step), address, 1) for address in addresses]
    fields = _transposed(out, [joined(out, loaded[k :: record.step]) for k in range(record.step)])
    return [fields[(distance - first) // ir.size_of(type_)] for distance in record.fields.values()]


def scatter_record(pack: Pack, record: Record, row: int, rows: int) -> list[Value]:
    """The reverse of `gather_record`."""
    out, step, stores = pack.out, record.step, sorted(record.fields, key=record.fields.__getitem__)
    squares = _transposed(out, [pack.vector(store.args[1], row) for store in stores])
    for lane, address in enumerate(_each_address(pack, record.base, record.fields[stores[0]], row, rows)):
        start = lane - lane % step
        out.store(out.shuffle(squares[lane % step], None, range(start, start + step)), address, 1)
    return []
