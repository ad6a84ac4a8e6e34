"""Bounds on integers, which show that an index cannot wrap between one lane and the next.

They hold for idle lanes too, so they rest on no branch condition and no `nsw` flag.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from anyspv.codegen import ir
from anyspv.codegen.ir import Block, Function, Node


class Bounds(NamedTuple):
    """As signed numbers."""

    low: int
    high: int


def arithmetic_op(node: Node) -> str:
    """The operation to reason with. Each substitute gives an active lane the same result, and idle ones a tidier."""
    if node.op == "or" and "disjoint" in node.flags:
        return "add"
    if node.op == "zext" and "nneg" in node.flags:
        return "sext"
    return str(node.attr) if node.op == "intrinsic" else node.op


def linear_step(node: Node, steps: Sequence[int]) -> int | None:
    """How far the node moves when its operands move by `steps`, if that holds modulo its type however they wrap."""
    factor = node.args[-1].value
    match arithmetic_op(node):
        case "add" | "ptradd" | "trunc" | "addrspacecast":
            return sum(steps)
        case "sub":
            return steps[0] - steps[1]
        case "mul" if factor is not None:
            return steps[0] * factor
        case "shl" if factor is not None and 0 <= factor < ir.bits(node.type):
            return steps[0] << factor
    return None


def _whole(type_: str) -> Bounds:
    half = 1 << (ir.bits(type_) - 1)
    return Bounds(-half, half - 1)


def _product(a: Bounds, b: Bounds) -> Bounds:
    corners = [x * y for x in a for y in b]
    return Bounds(min(corners), max(corners))


def _shifted(a: Bounds, b: Bounds, shift: Callable[[int, int], int]) -> Bounds | None:
    return Bounds(shift(a.low, b.low), shift(a.high, b.low)) if 0 <= b.low == b.high < 128 else None


def _masked(a: Bounds, b: Bounds) -> Bounds | None:
    ceilings = [side.high for side in (a, b) if side.low >= 0]
    return Bounds(0, min(ceilings)) if ceilings else None


def _least(a: Bounds, b: Bounds) -> Bounds:
    return Bounds(min(a.low, b.low), min(a.high, b.high))


_RULES: dict[str, Callable[..., Bounds | None]] = {
    "add": lambda a, b: Bounds(a.low + b.low, a.high + b.high),
    "sub": lambda a, b: Bounds(a.low - b.high, a.high - b.low),
    "mul": _product,
    "shl": lambda a, b: _shifted(a, b, int.__lshift__),
    "ashr": lambda a, b: _shifted(a, b, int.__rshift__),
    "lshr": lambda a, b: _shifted(a, b, int.__rshift__) if a.low >= 0 else None,
    "and": _masked,
    "udiv": lambda a, b: Bounds(0, a.high // max(b.low, 1)) if a.low >= 0 else None,
    "urem": lambda a, b: Bounds(0, b.high - 1) if b.low > 0 else None,
    "smin": _least,
    "smax": lambda a, b: Bounds(max(a.low, b.low), max(a.high, b.high)),
    "umin": lambda a, b: _least(a, b) if min(a.low, b.low) >= 0 else _masked(a, b),
    "select": lambda _, a, b: Bounds(min(a.low, b.low), max(a.high, b.high)),
    "sext": lambda a: a,
    "trunc": lambda a: a,
}


def _counter(phi: Node, header: Block) -> Bounds | None:
    """Of a loop's counter that goes up from one constant to another. Every lane has the same."""
    if len(phi.args) != 2 or (phi.args[0].op == "const") == (phi.args[1].op == "const"):
        return None
    (start, following), latch = sorted(phi.args, key=lambda arg: arg.op != "const"), phi.attr[phi.args[0].op == "const"]
    test, first = latch.condition, start.value or 0
    if following.op != "add" or following.args[0] is not phi or not test or test.op != "icmp":
        return None
    step, end = following.args[1].value or 0, test.args[1].value or 0
    if step <= 0 or not 0 <= first < end or test.args[0] not in (phi, following):
        return None
    goes_on = test.attr if latch.successors[0] is header else {"eq": "ne"}.get(test.attr)
    if goes_on not in ("ult", "slt") and (goes_on != "ne" or (end - first) % step):
        return None
    last = first + (end - first - 1) // step * step + step * (test.args[0] is phi)
    return Bounds(0, last) if last + step <= _whole(phi.type).high else None


class BoundsTable:
    def __init__(self, function: Function, limits: Mapping[str, int]) -> None:
        """`limits` has the largest value of each primitive that is never negative."""
        self._known: dict[Node, Bounds] = {}
        for block, node in ((each, node) for each in function.blocks for node in each.nodes()):
            if not ir.is_integer(node.type):
                continue
            if found := _counter(node, block) if node.op == "phi" else self._derive(node, limits):
                whole = _whole(node.type)
                if whole.low <= found.low and found.high <= whole.high:
                    self._known[node] = found

    def _derive(self, node: Node, limits: Mapping[str, int]) -> Bounds | None:
        op = arithmetic_op(node)
        if op == "primitive" and node.attr in limits:
            return Bounds(0, limits[node.attr])
        if op == "zext":
            source = self[node.args[0]]
            return source if source.low >= 0 else Bounds(0, (1 << ir.bits(node.args[0].type)) - 1)
        return _RULES[op](*map(self.__getitem__, node.args)) if op in _RULES else None

    def __getitem__(self, node: Node) -> Bounds:
        if node.value is not None:
            return Bounds(node.value, node.value)
        return self._known.get(node) or _whole(node.type)

    def never_wraps(self, node: Node, stride: int, signed: bool) -> bool:
        """Whether steps of `stride` between lanes are true steps, and not just equal to it modulo the type's size."""
        low, high = self[node]
        return (signed or low >= 0) and high - low + abs(stride) < 1 << ir.bits(node.type)
