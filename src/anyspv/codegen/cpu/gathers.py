"""Accesses whose lanes have unrelated or distant addresses."""

from collections.abc import Sequence

from anyspv.codegen import ir
from anyspv.codegen.cpu.interleave import Record, joined
from anyspv.codegen.cpu.operations import host_type
from anyspv.codegen.cpu.pack import SPARE_WORD, Pack
from anyspv.codegen.ir import Node
from anyspv.llvm.ir.builder import Builder
from anyspv.llvm.ir.model import Value
from anyspv.llvm.ir.types import lanes

_NARROW = range(-(1 << 31), 1 << 31)


def _base_and_offsets(pack: Pack, address: Node, row: int) -> tuple[Value, Value] | None:
    """As one pointer and each lane's bytes from it, if those are known to fit in 32 bits.

    One gather then serves twice the lanes that it would with whole addresses.
    """
    out, shapes, terms = pack.out, pack.shapes, []
    while address.op == "ptradd" and shapes[address].by_lane:
        address, term = address.args
        terms.append(term)
    own = [term for term in terms if shapes[term].by_lane]
    extremes = map(sum, zip(*(shapes.bounds[term] for term in own), strict=True))
    if shapes[address].by_lane or not all(extreme in _NARROW for extreme in extremes):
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
    addresses = _each_address(pack, record.base, first, row, rows)
    loaded = [out.load(host_type(type_, record.step), address, 1) for address in addresses]
    fields = _transposed(out, [joined(out, loaded[k :: record.step]) for k in range(record.step)])
    return [fields[(distance - first) // ir.size_of(type_)] for distance in record.fields.values()]


def scatter_record(pack: Pack, record: Record, row: int, rows: int) -> None:
    """The reverse of `gather_record`."""
    out, step, stores = pack.out, record.step, sorted(record.fields, key=record.fields.__getitem__)
    squares = _transposed(out, [pack.vector(store.args[1], row) for store in stores])
    for lane, address in enumerate(_each_address(pack, record.base, record.fields[stores[0]], row, rows)):
        start = lane - lane % step
        out.store(out.shuffle(squares[lane % step], None, range(start, start + step)), address, 1)
