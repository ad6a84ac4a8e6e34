"""Find accesses to neighbouring fields of small records, such as float4, which can be made at once."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from anyspv.codegen import ir
from anyspv.codegen.cpu.lane_loop import stored_type
from anyspv.codegen.cpu.operations import host_type
from anyspv.codegen.cpu.uniformity import Uniformity
from anyspv.codegen.ir import Block, Node
from anyspv.llvm.ir.builder import Builder
from anyspv.llvm.ir.model import Value
from anyspv.llvm.ir.types import lanes

MAX_SHUFFLED_STEP = 4  # elements for each one wanted; beyond it, most of a wide load would be thrown away
MAX_RECORD = 16  # elements
WORD_BYTES = 4  # the least that a processor gathers
GATHERED_RECORDS, MAX_GATHERED_BYTES = (2, 4), 32  # elements that one lane loads at once, and their size


class Record(NamedTuple):
    """Loads, or stores, at fixed distances from one address."""

    base: Node
    fields: dict[Node, int]  # each access, and its distance in bytes
    step: int  # elements from one lane's record to the next; or in a record, if `is_apart`
    is_apart: bool = False  # whether each lane needs an access of its own


def accessed_type(node: Node) -> str:
    return node.args[1].type if node.op == "store" else node.type


def is_plain(node: Node) -> bool:
    """Whether a load or store may be part of a vector one."""
    type_ = host_type(accessed_type(node))
    return not (node.attr.ordering or node.attr.volatile) and type_ == stored_type(type_) and ir.size_of(type_) <= 8


def base_and_distance(address: Node) -> tuple[Node, int]:
    if address.op == "ptradd" and address.args[1].value is not None:
        return address.args[0], address.args[1].value
    return address, 0


def _runs(block: Block) -> Iterator[list[Node]]:
    """Loads with no write between them, and stores with no other access between them."""
    run: list[Node] = []
    for node in block.body:
        plain = node.op in ("load", "store") and is_plain(node)
        if run and (node.op != run[0].op or not plain) and (node.op == "load" or node.has_effect):
            yield run
            run = []
        if plain:
            run.append(node)
    yield run


def _gathered(base: Node, fields: dict[Node, int], size: int, counts: Sequence[int]) -> Iterator[Record]:
    """Each starts and ends with a field, so it reads nothing beyond them."""
    while fields:
        first = min(fields.values())
        count = max((n for n in counts if first + (n - 1) * size in fields.values()), default=1)
        taken = {node: at for node, at in fields.items() if at in range(first, first + count * size, size)}
        if count > 1:
            yield Record(base, taken, count, is_apart=True)
        fields = {node: at for node, at in fields.items() if node not in taken}


def _follow_each_other(stores: Sequence[Node], run: Sequence[Node]) -> bool:
    start = run.index(stores[0])
    return run[start : start + len(stores)] == list(stores)


def _dense(base: Node, fields: dict[Node, int], size: int, stride: int, run: Sequence[Node]) -> Record | None:
    """If the lanes' records lie side by side, and enough of each is wanted."""
    step, first = stride // size, min(fields.values())
    distances = sorted(distance - first for distance in fields.values())
    if stride % size or not 1 < step <= MAX_RECORD or not set(distances) <= set(range(0, stride, size)):
        return None
    if run[0].op == "load":
        worthwhile = step <= MAX_SHUFFLED_STEP * len(fields)
    else:  # they must write the whole record, and nothing may come between them
        worthwhile = distances == list(range(0, stride, size)) and _follow_each_other(list(fields), run)
    return Record(base, fields, step) if worthwhile else None


def _is_whole(record: Record, run: Sequence[Node]) -> bool:
    is_full = len(record.fields) == len(set(record.fields.values())) == record.step
    return is_full and _follow_each_other(list(record.fields), run)


def find_records(shapes: Uniformity, block: Block) -> Iterator[Record]:
    for run in _runs(block):
        groups: dict[tuple[Node, str], dict[Node, int]] = {}
        for node in run:
            base, distance = base_and_distance(node.args[0])
            groups.setdefault((base, accessed_type(node)), {})[node] = distance
        for (base, type_), fields in groups.items():
            size, stride = ir.size_of(type_), shapes[base].stride or 0
            if record := _dense(base, fields, size, stride, run):
                yield record
            elif shapes[base].varying or abs(stride) > size:
                counts = [n for n in GATHERED_RECORDS if n <= shapes.geometry.width and n * size <= MAX_GATHERED_BYTES]
                is_pixel = size == 1 and shapes[base].varying and run[0].op == "load"
                found = _gathered(base, fields, size, counts + [3] * is_pixel)
                yield from (each for each in found if run[0].op == "load" or _is_whole(each, run))


def joined(out: Builder, vectors: Sequence[Value]) -> Value:
    """The vectors end to end, with unused lanes after them."""
    while len(vectors) > 1:
        pairs = zip(vectors[::2], [*vectors[1::2], None], strict=False)
        vectors = [out.shuffle(first, second, range(2 * lanes(first.type))) for first, second in pairs]
    return vectors[0]
