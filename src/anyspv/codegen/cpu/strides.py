"""How an operation passes on the step between neighbouring lanes.

Many index operations keep a constant step nearly everywhere: a widening unless the index wraps, a clamp
except at the image's edge, `i % n` except at a row's end. These get a step and a *check*, a scalar test made
once a pack (see guards.py), so that their loads need not be gathers.
"""

from collections.abc import Callable
from enum import Enum, auto
from typing import NamedTuple

from anyspv.codegen import ir
from anyspv.codegen.cpu.bounds import BoundsTable, arithmetic_op
from anyspv.codegen.ir import Node


class Check(Enum):
    NO_WRAP = auto()  # the operands do not wrap across the pack
    ENDS = auto()  # that, and the first and last lanes' results lie as far apart as the step says
    NEVER_EQUAL = auto()  # no lane's operands are equal
    PICKS_STEPPED = auto()  # a select takes the operand that has the step
    KEEPS_LOW_BITS = auto()  # a bitwise operation leaves alone the bits that number the lanes


class Step(NamedTuple):
    stride: int
    check: Check | None = None


class Operands(NamedTuple):
    node: Node
    strides: list[int]  # not all zero
    width: int
    bounds: BoundsTable
    alignment: int  # a power of two that divides the first operand in the first lane

    @property
    def constant(self) -> int | None:
        return self.node.args[-1].value

    @property
    def span(self) -> int:
        """How far the first operand moves across the pack."""
        return abs(self.strides[0]) * (self.width - 1)

    def never_wraps(self) -> bool:
        return self.bounds.never_wraps(self.node.args[0], self.strides[0], is_signed(self.node))

    def stays_within(self, size: int | None) -> bool:
        """Whether every pack lies in one aligned run of `size` values."""
        return size is not None and self.strides[0] > 0 and self.span < min(self.alignment, size & -size)


def is_signed(node: Node) -> bool:
    name = node.attr if node.op == "icmp" else arithmetic_op(node)
    return name[0] == "s" or name in ("ashr", "abs")


def _multiply(of: Operands) -> Step | None:
    return None if of.constant is None else Step(of.strides[0] * of.constant)


def _shift_left(of: Operands) -> Step | None:
    return Step(of.strides[0] << of.constant) if of.constant in range(ir.bits(of.node.type)) and of.constant else None


def _widen(of: Operands) -> Step:
    return Step(of.strides[0], None if of.never_wraps() else Check.NO_WRAP)


def _quotient(of: Operands, divisor: int | None) -> Step | None:
    if of.strides[1] or (divisor is not None and divisor <= 0):
        return None
    if divisor and of.strides[0] % divisor == 0 and of.node.op != "sdiv":
        return Step(of.strides[0] // divisor, None if of.never_wraps() else Check.NO_WRAP)
    if of.stays_within(divisor) and (of.node.op != "sdiv" or of.bounds[of.node.args[0]].low >= 0):
        return Step(0) if of.node.op.endswith("shr") or of.never_wraps() else Step(0, Check.ENDS)
    return Step(0, Check.ENDS) if divisor is None or divisor > of.span else None


def _shift_right(of: Operands) -> Step | None:
    if of.constant is None:
        return _quotient(of, None)
    return _quotient(of, 1 << of.constant) if 0 <= of.constant < ir.bits(of.node.type) else None


def _remainder(of: Operands) -> Step | None:
    if of.strides[1] or (of.constant is not None and of.constant <= of.span):
        return None
    exact = of.stays_within(of.constant) and of.bounds[of.node.args[0]].low >= 0 and of.never_wraps()
    return Step(of.strides[0], None if exact else Check.ENDS)


def _bitwise(of: Operands) -> Step | None:
    if of.node.op == "xor" and of.constant == -1:
        return Step(-of.strides[0])
    if of.constant is not None and of.node.op != "and" and (stride := of.strides[0]) > 0 and not stride & stride - 1:
        touched = of.constant & of.span if of.stays_within(stride * of.width) else None
        if touched == of.span and of.node.op == "xor":  # as LLVM writes `n - 1 - i` where n is a power of two
            return Step(-stride)
        if stride > 1:
            return Step(stride) if touched == 0 else None
    if sorted(of.strides) != [0, 1]:
        return None
    low_bits = of.width - 1
    if of.constant is not None and of.constant & low_bits != (low_bits if of.node.op == "and" else 0):
        return None
    return Step(1, None if of.constant is not None and of.stays_within(of.width) else Check.KEEPS_LOW_BITS)


def _and(of: Operands) -> Step | None:
    if not of.constant:
        return _bitwise(of)
    mask = of.node.args[1].attr
    lowest = mask & -mask
    if of.stays_within(lowest):
        return Step(0)
    if (mask + lowest) & mask:  # the set bits are not one run
        return _bitwise(of)
    if of.strides[0] % lowest == 0 and of.span <= mask:
        return Step(of.strides[0], None if of.stays_within(mask + lowest) else Check.ENDS)
    return Step(0, Check.ENDS) if of.span < lowest else None


def _extreme(of: Operands) -> Step | None:
    return None if all(of.strides) and len(set(of.strides)) > 1 else Step(max(of.strides, key=abs), Check.ENDS)


def _compare(of: Operands) -> Step | None:
    if ir.is_pointer(of.node.args[0].type):
        return None
    if of.node.attr in ("eq", "ne"):
        return Step(0, None if of.strides[0] == of.strides[1] else Check.NEVER_EQUAL)
    return Step(0, Check.ENDS)


def _select(of: Operands) -> Step | None:
    _, yes, no = of.strides
    return Step(yes) if yes == no else None if yes and no else Step(yes or no, Check.PICKS_STEPPED)


_RULES: dict[str, Callable[[Operands], Step | None]] = {
    **dict.fromkeys(("add", "ptradd"), lambda of: Step(sum(of.strides))),
    "sub": lambda of: Step(of.strides[0] - of.strides[1]),
    "mul": _multiply,
    "shl": _shift_left,
    **dict.fromkeys(("trunc", "ptrtoint", "addrspacecast", "freeze"), lambda of: Step(of.strides[0])),
    "inttoptr": lambda of: Step(of.strides[0]) if of.node.args[0].type == "i64" else None,
    **dict.fromkeys(("sext", "zext"), _widen),
    **dict.fromkeys(("udiv", "sdiv"), lambda of: _quotient(of, of.constant)),
    **dict.fromkeys(("lshr", "ashr"), _shift_right),
    **dict.fromkeys(("urem", "srem"), _remainder),
    "and": _and,
    **dict.fromkeys(("or", "xor"), _bitwise),
    **dict.fromkeys(("smin", "smax", "umin", "umax"), _extreme),
    **dict.fromkeys(("uadd.sat", "sadd.sat"), lambda of: Step(sum(of.strides), Check.ENDS)),
    **dict.fromkeys(("usub.sat", "ssub.sat"), lambda of: Step(of.strides[0] - of.strides[1], Check.ENDS)),
    "abs": lambda of: Step(of.strides[0], Check.ENDS),
    "icmp": _compare,
    "select": _select,
}


def step_of(operands: Operands) -> Step | None:
    """The step of an integer or pointer operation whose operands have steps; None if it has none."""
    node = operands.node
    rule = _RULES.get(arithmetic_op(node))
    step = rule(operands) if rule else None
    if step is None:
        return None
    stride = ir.signed(step.stride, ir.bits(node.type))
    # The checks need room for a whole pack in the type.
    return (
        Step(stride, step.check) if abs(stride) * operands.width * 4 <= 1 << ir.bits(node.type) or not stride else None
    )


def alignment_of(node: Node, of_operand: Callable[[Node], int]) -> int:
    """A power of two that divides an operation's result in the first lane, given the same for its operands."""
    match arithmetic_op(node):
        case "add" | "sub":
            return min(map(of_operand, node.args))
        case "mul":
            return of_operand(node.args[0]) * of_operand(node.args[1])
        case "shl" if node.args[1].value in range(64):
            return of_operand(node.args[0]) << (node.args[1].value or 0)
        case "and":
            return max(map(of_operand, node.args))
        case "trunc" | "zext" | "sext":
            return of_operand(node.args[0])
    return 1
