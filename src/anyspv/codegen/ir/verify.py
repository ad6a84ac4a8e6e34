"""Check what every step may assume of the kernel IR. With ANYSPV_VERIFY=1, as in the tests, each step's result is."""

import os
from collections.abc import Callable, Iterator

from anyspv.codegen import ir
from anyspv.codegen.ir import Block, Function, Node, cfg, ssa
from anyspv.codegen.ir.listing import listing

ENABLED = os.environ.get("ANYSPV_VERIFY") == "1"

_LEAVES = ("const", "param", "variable")


def _same(*types: str) -> bool:
    """The CPU has one address space, so pointers of any two may meet."""
    return len({"ptr" if ir.is_pointer(type_) else type_ for type_ in types}) == 1


def _resizes(kind: Callable[[str], bool], sign: int) -> Callable[..., bool]:
    return lambda result, source: kind(result) and kind(source) and sign * (ir.bits(result) - ir.bits(source)) > 0


def _converts(to: Callable[[str], bool], of: Callable[[str], bool]) -> Callable[..., bool]:
    return lambda result, source: to(result) and of(source)


_is_float = ir.FLOAT_BITS.__contains__

# Each takes the type of the result, then those of the operands.
_TYPE_RULES: dict[str, Callable[..., bool]] = {
    **{op: lambda result, a, b: result == a == b and ir.is_integer(a) for op in ir.BINARY if op[0] != "f"},
    **{op: lambda result, a, b: result == a == b and _is_float(a) for op in ir.BINARY if op[0] == "f"},
    **dict.fromkeys(("zext", "sext"), _resizes(ir.is_integer, 1)),
    **dict.fromkeys(("fptoui", "fptosi"), _converts(ir.is_integer, _is_float)),
    **dict.fromkeys(("uitofp", "sitofp"), _converts(_is_float, ir.is_integer)),
    **dict.fromkeys(("phi", "intrinsic"), _same),
    **dict.fromkeys(("primitive", "asm"), lambda *_: True),
    "trunc": _resizes(ir.is_integer, -1),
    "fpext": _resizes(_is_float, 1),
    "fptrunc": _resizes(_is_float, -1),
    "ptrtoint": _converts(ir.is_integer, ir.is_pointer),
    "inttoptr": _converts(ir.is_pointer, ir.is_integer),
    "addrspacecast": _converts(ir.is_pointer, ir.is_pointer),
    "bitcast": lambda result, source: ir.bits(result) == ir.bits(source),
    "fneg": lambda result, source: result == source and _is_float(source),
    "freeze": lambda result, source: _same(result, source),
    "icmp": lambda result, a, b: result == "i1" and _same(a, b) and not _is_float(a),
    "fcmp": lambda result, a, b: result == "i1" and a == b and _is_float(a),
    "select": lambda result, condition, a, b: condition == "i1" and _same(result, a, b),
    "ptradd": lambda result, base, nbytes: _same(result, base, "ptr") and nbytes == "i64",
    "load": lambda result, address: ir.is_pointer(address) and result != "void",
    "store": lambda result, address, value: ir.is_pointer(address) and result == "void" != value,
    "atomicrmw": lambda result, address, value: ir.is_pointer(address) and _same(result, value),
    "cmpxchg": lambda result, address, expected, new: ir.is_pointer(address) and _same(result, expected, new),
    "fence": lambda result: result == "void",
    "save": lambda result, value: result == "void" != value,
    "restore": lambda result: result != "void",
    "leave": lambda result, region: (result, region) == ("void", "i32"),
}


def _is_well_typed(node: Node) -> bool:
    if node.op == "atomicrmw" and not isinstance(node.attr.operation, str):
        pairs = zip(node.args[1:], node.attr.operation.inputs[1:], strict=True)
        return all(_same(arg.type, wanted.type) for arg, wanted in pairs)
    try:
        return _TYPE_RULES[node.op](node.type, *(arg.type for arg in node.args))
    except (KeyError, TypeError):  # no such operation, or not with so many operands
        return False


def _graph_faults(function: Function) -> Iterator[tuple[Block, str]]:
    blocks, before = function.blocks, cfg.predecessors(function.blocks)
    reached = cfg.reachable(blocks[0])
    if len(reached) != len(blocks) or set(reached) != set(blocks):
        yield blocks[0], "the blocks listed are not those that the entry reaches"
    if before[blocks[0]]:
        yield blocks[0], "the entry has a predecessor"
    for block in blocks:
        distinct = len(set(block.successors))
        if distinct != len(block.successors) or distinct not in ((2,) if block.condition else (0, 1)):
            yield block, "its successors do not fit its condition"
        if block.condition and block.condition.type != "i1":
            yield block, "its condition is no i1"
        for phi in block.phis:
            if phi.op != "phi" or not len(phi.args) == len(phi.attr) == len(before[block]) == len({*phi.attr}):
                yield block, "a phi has not one value for each predecessor"
            elif {*phi.attr} != {*before[block]}:
                yield block, "a phi names a block that is no predecessor"


def _value_faults(function: Function) -> Iterator[tuple[Node | Block, str]]:
    parent, places = cfg.dominators(function.blocks), {}
    # Bit n is set if block n dominates.
    dominators = {function.blocks[0]: 1}
    for number, block in enumerate(function.blocks):
        if parent[block] not in dominators:
            yield block, "it comes before its dominator"
        dominators[block] = dominators.get(parent[block], 0) | 1 << number
        for at, node in enumerate(block.nodes()):
            if node in places or (node.op == "phi") != (at < len(block.phis)):
                yield node, "it stands twice, or in the wrong place"
            if not _is_well_typed(node):
                yield node, "its types do not fit its operation"
            places[node] = number, at

    def reaches(value: Node, block: Block, number: int, at: float) -> bool:
        if value.op in _LEAVES:
            return value.op != "const" or value.attr in range(1 << ir.bits(value.type))
        home, position = places.get(value, (len(function.blocks), 0))
        return position < at if home == number else bool(dominators[block] >> home & 1)

    numbers, end = {block: number for number, block in enumerate(function.blocks)}, float("inf")
    for block, number in numbers.items():
        for at, node in enumerate(block.nodes()):
            reads = [(source, numbers[source], end) for source in node.attr] if node.op == "phi" else None
            if not all(reaches(arg, *(reads[n] if reads else (block, number, at))) for n, arg in enumerate(node.args)):
                yield node, "an operand does not dominate it"
        if block.condition and not reaches(block.condition, block, number, end):
            yield block, "its condition does not dominate it"


def _normal_form_faults(function: Function) -> Iterator[tuple[Node | Block, str]]:
    blocks, before = function.blocks, cfg.predecessors(function.blocks)
    numbers, loops = {block: n for n, block in enumerate(blocks)}, cfg.innermost_loops(blocks)
    if [block for block in blocks if not block.successors] != blocks[-1:]:
        yield blocks[-1], "it is not the one return"
    for loop in dict.fromkeys(loops.values()):
        first = numbers[loop.header]
        if set(blocks[first : first + len(loop.blocks)]) != loop.blocks:
            yield loop.header, "its loop's blocks do not follow it"
        if any(not loop.blocks.issuperset(before[block]) for block in loop.blocks - {loop.header}):
            yield loop.header, "its loop has another entry"
        sources = before[loop.header]
        if sorted(source in loop.blocks for source in sources) != [False, True] or any(s.condition for s in sources):
            yield loop.header, "it lacks a preheader and one latch"
    homes = ssa.homes(function)
    for value, place in function.uses():
        if value in homes and (home := loops.get(homes[value])) and place not in home.blocks:
            yield value, "it leaves its loop other than through a phi"


def verify(function: Function, step: str, normalised: bool = False) -> None:
    """Raises AssertionError, with a listing that marks the fault."""
    for check in (_graph_faults, _value_faults, _normal_form_faults)[: 2 + normalised]:
        for place, fault in check(function):
            marked = listing(function, note=lambda item: "here" * (item is place))  # noqa: B023
            raise AssertionError(f"after {step}: {fault}\n{marked}")


def after(step: str, function: Function, normalised: bool = False) -> None:
    if ENABLED:
        verify(function, step, normalised)
