"""One reader for each LLVM instruction that is neither a phi nor a terminator."""

from collections.abc import Callable

from anyspv.codegen import ir
from anyspv.codegen.ir import Access, Node, Variable, const, expand
from anyspv.codegen.ir.reader import layout
from anyspv.codegen.ir.reader.calls import FLAGS, read_call
from anyspv.codegen.ir.reader.layout import scalars
from anyspv.codegen.ir.reader.values import Values, unreadable
from anyspv.llvm.ir.model import ORDERINGS, Instruction
from anyspv.llvm.ir.printer import instruction_text
from anyspv.llvm.ir.types import aggregate, array, lanes, width


def _lane_by_lane(values: Values, inst: Instruction) -> list[Node]:
    op, flags = "ptrtoint" if inst.op == "ptrtoaddr" else inst.op, FLAGS.intersection(inst.flags)
    operands = [values[operand] for operand in inst.operands]
    return [
        values.block.add(op, type_, *[each[n % len(each)] for each in operands], attr=inst.detail or None, flags=flags)
        for n, type_ in enumerate(scalars(inst.type))
    ]


def _element_address(values: Values, inst: Instruction) -> list[Node]:
    """As additions of bytes."""
    (address, *indices), block = map(values.scalar, inst.operands), values.block
    type_, fixed = array(0, inst.inner), 0
    for given in indices:
        index, whole = expand.convert(block, given, "i64", "sext"), aggregate(type_)
        assert whole
        if whole.kind in ("struct", "packed"):
            fixed, type_ = fixed + layout.member_offsets(whole)[index.attr], whole.members[index.attr]
            continue
        size = layout.size_of(type_ := whole.members[0])
        if index.value is not None:
            fixed += index.value * size
        else:
            amount = index if size == 1 else block.add("mul", "i64", index, const("i64", size))
            address = expand.offset(block, address, amount)
    return [expand.offset(block, address, fixed)]


def _alloca(values: Values, inst: Instruction) -> list[Node]:
    size = layout.size_of(inst.inner) * (values.scalar(inst.operands[0]).attr if inst.operands else 1)
    return [Node("variable", "ptr", attr=Variable(size, inst.access.alignment, None, inst.name))]


def _access(inst: Instruction, at: int = 0) -> Access:
    """For the part `at` bytes in."""
    alignment = (inst.access.alignment or 1) | at
    orderings = filter(None, (inst.access.ordering, inst.access.failure))
    ordering = max(orderings, key=ORDERINGS.index, default="")
    return Access(alignment & -alignment, "volatile" in inst.flags, ordering, inst.detail)


def _memory_parts(type_: str) -> list[tuple[int, str]]:
    if lanes(type_) and width(type_) % 8:
        return [(0, f"i{lanes(type_) * width(type_)}")]  # lanes are packed bit by bit
    return list(zip(layout.scalar_offsets(type_), scalars(type_), strict=True))


def _load(values: Values, inst: Instruction) -> list[Node]:
    address, block, types = values.scalar(inst.address), values.block, scalars(inst.type)
    parts = [
        block.add("load", type_, expand.offset(block, address, at), attr=_access(inst, at))
        for at, type_ in _memory_parts(inst.type)
    ]
    return parts if len(parts) == len(types) else expand.regroup(block, parts, types)


def _store(values: Values, inst: Instruction) -> list[Node]:
    parts, address, block = values[inst.operands[0]], values.scalar(inst.address), values.block
    places = _memory_parts(inst.accessed_type)
    if len(places) != len(parts):
        parts = expand.regroup(block, parts, [places[0][1]])
    for (at, _), part in zip(places, parts, strict=True):
        block.add("store", "void", expand.offset(block, address, at), part, attr=_access(inst, at))
    return []


def _atomic(values: Values, inst: Instruction) -> list[Node]:
    operands = [values.scalar(operand) for operand in inst.operands]
    old = values.block.add(inst.op, operands[-1].type if operands else "void", *operands, attr=_access(inst))
    return [old, expand.compare(values.block, "eq", old, operands[1])] if inst.op == "cmpxchg" else [old]


def _extract_element(values: Values, inst: Instruction) -> list[Node]:
    (parts, (index,)), block = map(values.__getitem__, inst.operands), values.block
    if index.op == "const":
        return [parts[index.attr % len(parts)]]
    result, index = parts[0], expand.convert(block, index, "i32")
    for n, lane in enumerate(parts[1:], 1):
        result = block.add("select", lane.type, expand.compare(block, "eq", index, n), lane, result)
    return [result]


def _insert_element(values: Values, inst: Instruction) -> list[Node]:
    (parts, (new,), (index,)), block = map(values.__getitem__, inst.operands), values.block
    if index.op == "const":
        return [new if n == index.attr else lane for n, lane in enumerate(parts)]
    index = expand.convert(block, index, "i32")
    return [
        block.add("select", new.type, expand.compare(block, "eq", index, n), new, old) for n, old in enumerate(parts)
    ]


def _shuffle(values: Values, inst: Instruction) -> list[Node]:
    first, second, picks = map(values.__getitem__, inst.operands)
    return [(first + second)[pick.attr] for pick in picks]


def _member(inst: Instruction) -> slice:
    """Which scalars of its first operand the instruction's indices select."""
    start, type_ = 0, inst.operands[0].type
    for index in inst.indices:
        whole = aggregate(type_)
        assert whole
        members = whole.members * whole.length
        start, type_ = start + sum(len(scalars(member)) for member in members[:index]), members[index]
    return slice(start, start + len(scalars(type_)))


def _insert_value(values: Values, inst: Instruction) -> list[Node]:
    parts = list(values[inst.operands[0]])
    parts[_member(inst)] = values[inst.operands[1]]
    return parts


_READERS: dict[str, Callable[[Values, Instruction], list[Node]]] = {
    **dict.fromkeys((*ir.BINARY, *ir.CASTS, "ptrtoaddr", "icmp", "fcmp", "fneg", "freeze", "select"), _lane_by_lane),
    **dict.fromkeys(("atomicrmw", "cmpxchg", "fence"), _atomic),
    "bitcast": lambda values, inst: expand.regroup(values.block, values[inst.operands[0]], scalars(inst.type)),
    "getelementptr": _element_address,
    "alloca": _alloca,
    "load": _load,
    "store": _store,
    "extractelement": _extract_element,
    "insertelement": _insert_element,
    "shufflevector": _shuffle,
    "extractvalue": lambda values, inst: values[inst.operands[0]][_member(inst)],
    "insertvalue": _insert_value,
    "aggregate": lambda values, inst: [node for member in inst.operands for node in values[member]],
    "splat": lambda values, inst: values[inst.operands[0]] * lanes(inst.type),
    "call": read_call,
}


def read_instruction(values: Values, inst: Instruction) -> list[Node]:
    if inst.op not in _READERS:
        raise unreadable(instruction_text(inst))
    return _READERS[inst.op](values, inst)
