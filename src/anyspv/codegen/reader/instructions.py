"""One reader for each LLVM instruction that is neither a phi nor a terminator."""

from collections.abc import Callable

from anyspv.codegen import ir
from anyspv.codegen.ir import Access, Node, Variable
from anyspv.codegen.reader import expand, syntax
from anyspv.codegen.reader.calls import FLAGS, read_call
from anyspv.codegen.reader.syntax import Aggregate, Tokens, Type, scalars, unreadable
from anyspv.codegen.reader.values import Values

Reader = Callable[[Values, Tokens, str], list[Node]]

_ORDERINGS = ("seq_cst", "acq_rel", "release", "acquire", "monotonic", "unordered")


def _flags(tokens: Tokens) -> frozenset[str]:
    return FLAGS.intersection(tokens.words_before_type())


def _unary(values: Values, tokens: Tokens, op: str) -> list[Node]:
    flags = _flags(tokens)
    return [values.block.add(op, part.type, part, flags=flags) for part in values.typed(tokens)]


def _binary(values: Values, tokens: Tokens, op: str) -> list[Node]:
    words, type_ = tokens.words_before_type(), tokens.type()
    pairs = list(zip(values.value(tokens, type_), values.value(tokens, type_), strict=True))
    result, predicate = ("i1", words[-1]) if op in ("icmp", "fcmp") else (scalars(type_)[0], None)
    return [values.block.add(op, result, *pair, attr=predicate, flags=FLAGS.intersection(words)) for pair in pairs]


def _select(values: Values, tokens: Tokens, op: str) -> list[Node]:
    flags = _flags(tokens)
    conditions, first, second = values.typed(tokens), values.typed(tokens), values.typed(tokens)
    return [
        values.block.add(op, yes.type, conditions[n % len(conditions)], yes, no, flags=flags)
        for n, (yes, no) in enumerate(zip(first, second, strict=True))
    ]


def _cast(values: Values, tokens: Tokens, op: str) -> list[Node]:
    return values.cast(tokens, "ptrtoint" if op == "ptrtoaddr" else op, _flags(tokens))


def _element_address(values: Values, tokens: Tokens, op: str) -> list[Node]:
    tokens.words_before_type()
    return values.element_address(tokens)


def _alloca(values: Values, tokens: Tokens, op: str) -> list[Node]:
    size = syntax.size_of(tokens.type())
    if tokens.accept(",") and tokens.peek().startswith("i"):
        size *= values.scalar(tokens).attr
    return [Node("variable", "ptr", attr=Variable(size, tokens.number_after("align", 1), None, tokens.items[0]))]


def _access(tokens: Tokens, at: int = 0, operation: str = "") -> Access:
    """The manner of the access on this line, for the part `at` bytes in."""
    alignment = tokens.number_after("align", 1) | at
    ordering = next((word for word in _ORDERINGS if word in tokens.items), "")
    return Access(alignment & -alignment, "volatile" in tokens.items, ordering, operation)


def _memory_parts(type_: Type) -> list[tuple[int, str]]:
    if isinstance(type_, Aggregate) and type_.kind == "vector" and ir.bits(scalars(type_)[0]) % 8:
        return [(0, f"i{sum(map(ir.bits, scalars(type_)))}")]  # lanes are packed bit by bit
    return list(zip(syntax.scalar_offsets(type_), scalars(type_), strict=True))


def _load(values: Values, tokens: Tokens, op: str) -> list[Node]:
    tokens.words_before_type()
    type_ = tokens.type()
    tokens.expect(",")
    address, block = values.scalar(tokens), values.block
    parts = [
        block.add(op, scalar, expand.offset(block, address, at), attr=_access(tokens, at))
        for at, scalar in _memory_parts(type_)
    ]
    return parts if len(parts) == len(scalars(type_)) else expand.regroup(block, parts, scalars(type_))


def _store(values: Values, tokens: Tokens, op: str) -> list[Node]:
    tokens.words_before_type()
    type_ = tokens.type()
    parts, address, block = values.value(tokens, type_), values.scalar(tokens), values.block
    places = _memory_parts(type_)
    if len(places) != len(parts):
        parts = expand.regroup(block, parts, [places[0][1]])
    for (at, _), part in zip(places, parts, strict=True):
        block.add(op, "void", expand.offset(block, address, at), part, attr=_access(tokens, at))
    return []


def _atomic_update(values: Values, tokens: Tokens, op: str) -> list[Node]:
    access = _access(tokens, operation=tokens.words_before_type()[-1])
    address, operand = values.scalar(tokens), values.scalar(tokens)
    return [values.block.add(op, operand.type, address, operand, attr=access)]


def _compare_exchange(values: Values, tokens: Tokens, op: str) -> list[Node]:
    tokens.words_before_type()
    address, expected, new = values.scalar(tokens), values.scalar(tokens), values.scalar(tokens)
    old = values.block.add(op, new.type, address, expected, new, attr=_access(tokens))
    return [old, expand.compare(values.block, "eq", old, expected)]


def _fence(values: Values, tokens: Tokens, op: str) -> list[Node]:
    values.block.add(op, "void", attr=_access(tokens))
    return []


def _extract_element(values: Values, tokens: Tokens, op: str) -> list[Node]:
    lanes, index, block = values.typed(tokens), values.scalar(tokens), values.block
    if index.op == "const":
        return [lanes[index.attr % len(lanes)]]
    result, index = lanes[0], expand.convert(block, index, "i32")
    for n, lane in enumerate(lanes[1:], 1):
        result = block.add("select", lane.type, expand.compare(block, "eq", index, n), lane, result)
    return [result]


def _insert_element(values: Values, tokens: Tokens, op: str) -> list[Node]:
    lanes, new, index, block = values.typed(tokens), values.scalar(tokens), values.scalar(tokens), values.block
    if index.op == "const":
        return [new if n == index.attr else lane for n, lane in enumerate(lanes)]
    index = expand.convert(block, index, "i32")
    return [
        block.add("select", new.type, expand.compare(block, "eq", index, n), new, old) for n, old in enumerate(lanes)
    ]


def _shuffle(values: Values, tokens: Tokens, op: str) -> list[Node]:
    lanes = values.typed(tokens) + values.typed(tokens)
    return [lanes[index.attr] for index in values.typed(tokens)]


def _member(tokens: Tokens, type_: Type) -> slice:
    """Which scalars the indices that follow select."""
    start = 0
    while tokens.peek().isdigit():
        assert isinstance(type_, Aggregate)
        index = int(tokens.next())
        members = type_.members * type_.length
        start, type_ = start + sum(len(scalars(member)) for member in members[:index]), members[index]
        tokens.accept(",")
    return slice(start, start + len(scalars(type_)))


def _extract_value(values: Values, tokens: Tokens, op: str) -> list[Node]:
    type_ = tokens.type()
    return values.value(tokens, type_)[_member(tokens, type_)]


def _insert_value(values: Values, tokens: Tokens, op: str) -> list[Node]:
    type_ = tokens.type()
    parts, new = list(values.value(tokens, type_)), values.typed(tokens)
    parts[_member(tokens, type_)] = new
    return parts


_READERS: dict[str, Reader] = {
    **dict.fromkeys((*ir.BINARY, "icmp", "fcmp"), _binary),
    **dict.fromkeys((*ir.CASTS, "ptrtoaddr"), _cast),
    "fneg": _unary,
    "freeze": _unary,
    "select": _select,
    "getelementptr": _element_address,
    "alloca": _alloca,
    "load": _load,
    "store": _store,
    "atomicrmw": _atomic_update,
    "cmpxchg": _compare_exchange,
    "fence": _fence,
    "extractelement": _extract_element,
    "insertelement": _insert_element,
    "shufflevector": _shuffle,
    "extractvalue": _extract_value,
    "insertvalue": _insert_value,
    **dict.fromkeys(("call", "tail", "notail"), lambda values, tokens, _: read_call(values, tokens)),
}


def read_instruction(values: Values, tokens: Tokens, op: str) -> list[Node]:
    if op not in _READERS:
        raise unreadable(f"the instruction {op}")
    return _READERS[op](values, tokens, op)
