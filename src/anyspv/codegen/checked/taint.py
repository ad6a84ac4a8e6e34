"""Which bits of a result are undefined, given the same of its operands: a mask, of an integer type of the same size.

LLVM packs a struct's members and padding into integers, and tests them in place, so those operations are exact.
"""

from collections.abc import Callable, Sequence

from anyspv.codegen import ir
from anyspv.codegen.checked.emitter import Emitter
from anyspv.codegen.ir import Node, const, expand

Rule = Callable[[Emitter, Node, Sequence[Node]], Node]


def mask_type(type_: str) -> str:
    return f"i{ir.bits(type_)}"


def _bits(out: Emitter, value: Node) -> Node:
    return expand.reinterpret(out.block, out.block.add("freeze", value.type, value), mask_type(value.type))


def _inverse(out: Emitter, value: Node) -> Node:
    return out.op("xor", value, -1)


def _all_if_any(out: Emitter, node: Node, masks: Sequence[Node]) -> Node:
    is_undefined = out.any_of(*(out.test("ne", mask, 0) for mask in masks))
    return expand.convert(out.block, is_undefined, mask_type(node.type), "sext")


def _logical(out: Emitter, node: Node, masks: Sequence[Node]) -> Node:
    """A defined 0 settles an `and`, and a defined 1 an `or`."""
    sides = [_inverse(out, _bits(out, arg)) if node.op == "or" else _bits(out, arg) for arg in node.args]
    unsettled = (out.op("or", side, mask) for side, mask in zip(sides, masks, strict=True))
    return out.all_of(out.op("or", *masks), *unsettled)


def _upwards(out: Emitter, node: Node, masks: Sequence[Node]) -> Node:
    """Carries only go up."""
    either = out.op("or", *masks)
    if node.op == "mul" and (factor := node.args[1].value):
        either = out.op("mul", either, factor & -factor)
    spread = out.op("or", either, out.op("sub", const(either.type, 0), either))
    if node.op != "mul":
        return spread
    zeros = (out.test("eq", out.op("or", _bits(out, arg), mask), 0) for arg, mask in zip(node.args, masks, strict=True))
    return out.select(out.any_of(*zeros), const(spread.type, 0), spread)


def _moved(out: Emitter, node: Node, masks: Sequence[Node]) -> Node:
    """A shift or the like, whose last operand says how far."""
    moved = out.block.add(node.op, node.type, *masks[:-1], node.args[-1], attr=node.attr)
    return out.op("or", out.block.add("freeze", node.type, moved), _all_if_any(out, node, masks[-1:]))


def _resized(out: Emitter, node: Node, masks: Sequence[Node]) -> Node:
    return expand.convert(out.block, masks[0], mask_type(node.type), "sext" if node.op == "sext" else "zext")


def _select(out: Emitter, node: Node, masks: Sequence[Node]) -> Node:
    chosen = out.select(out.block.add("freeze", "i1", node.args[0]), *masks[1:])
    if masks[0].op == "const":
        return chosen
    either = out.any_of(out.op("xor", *(_bits(out, arg) for arg in node.args[1:])), *masks[1:])
    return out.select(masks[0], either, chosen)


def _compare(out: Emitter, node: Node, masks: Sequence[Node]) -> Node:
    """It is defined if the undefined bits cannot change it."""
    sides, either = [_bits(out, arg) for arg in node.args], out.op("or", *masks)
    if node.attr in ("eq", "ne"):
        differences = out.op("and", out.op("xor", *sides), _inverse(out, either))
        return out.all_of(out.test("ne", either, 0), out.test("eq", differences, 0))
    if node.attr[0] == "s":
        sides = [out.op("xor", side, 1 << ir.bits(side.type) - 1) for side in sides]
    pairs, predicate = list(zip(sides, masks, strict=True)), f"u{node.attr[1:]}"
    least = [out.op("and", side, _inverse(out, mask)) for side, mask in pairs]
    most = [out.op("or", side, mask) for side, mask in pairs]
    return out.op("xor", out.test(predicate, least[0], most[1]), out.test(predicate, most[0], least[1]))


_RULES: dict[str, Rule] = {
    **dict.fromkeys(("and", "or"), _logical),
    "xor": lambda out, node, masks: out.op("or", *masks),
    **dict.fromkeys(("add", "sub", "mul"), _upwards),
    **dict.fromkeys(("shl", "lshr", "ashr", "fshl", "fshr"), _moved),
    **dict.fromkeys(("trunc", "zext", "sext", "bitcast", "ptrtoint", "inttoptr", "addrspacecast", "freeze"), _resized),
    **dict.fromkeys(
        ("bswap", "bitreverse"), lambda out, node, masks: out.block.add(node.op, node.type, *masks, attr=node.attr)
    ),
    "select": _select,
    "icmp": _compare,
}


def mask_of(out: Emitter, node: Node, masks: Sequence[Node]) -> Node:
    """`node` is pure."""
    return _RULES.get(node.attr if node.op == "intrinsic" else node.op, _all_if_any)(out, node, masks)
