"""A typed expression builder: arithmetic on a Value appends LLVM instructions to its function.

A Python number takes the type of the Value beside it. Comparisons of floats are false for NaN, except `!=`.
"""

from collections.abc import Callable, Sequence
from typing import TypeAlias

from anyspv.llvm.ir import model as ll
from anyspv.llvm.ir.builder import Builder
from anyspv.llvm.ir.constants import FALSE
from anyspv.llvm.library.scalars import BOOL, SIGNED, UNSIGNED, Scalar

Operand: TypeAlias = "Value | float"
_Operator: TypeAlias = Callable[["Value", Operand], "Value"]

_UNLIKELY = (1, 1000)


def _operator(signed: str, unsigned: str = "", floating: str = "", *, swapped: bool = False) -> _Operator:
    def apply(self: "Value", other: Operand) -> "Value":
        opcode = floating if self.type.is_float else signed if self.type.signed else unsigned or signed
        assert opcode, f"not an operation on {self.type.name}"
        left, right = (self.like(other), self) if swapped else (self, self.like(other))
        if opcode in ll.BINARY:
            return self.typed(self.type, self.code.binary(opcode, left.raw, right.raw))
        return self.typed(BOOL, self.code.compare(opcode, left.raw, right.raw))

    return apply


class Value:
    """A scalar in a function under construction, with the sign that LLVM's type lacks."""

    __slots__ = ("code", "raw", "type")

    def __init__(self, code: Builder, type: Scalar, raw: ll.Value) -> None:
        self.code, self.type, self.raw = code, type, raw

    def typed(self, type: Scalar, raw: ll.Value) -> "Value":
        """Another value of the same function."""
        return Value(self.code, type, raw)

    def __bool__(self) -> bool:
        raise TypeError("a Value is known only when the kernel runs; use select")

    def like(self, other: Operand) -> "Value":
        """`other` as a Value of this type."""
        if isinstance(other, Value):
            assert other.type.name == self.type.name, f"{other.raw} beside {self.raw}"
            return other
        return self.typed(self.type, self.type.constant(other))

    __add__ = __radd__ = _operator("add", floating="fadd")
    __sub__ = _operator("sub", floating="fsub")
    __rsub__ = _operator("sub", floating="fsub", swapped=True)
    __mul__ = __rmul__ = _operator("mul", floating="fmul")
    __truediv__ = _operator("", floating="fdiv")
    __rtruediv__ = _operator("", floating="fdiv", swapped=True)
    __and__ = _operator("and")
    __or__ = _operator("or")
    __xor__ = _operator("xor")
    __lshift__ = _operator("shl")
    __rshift__ = _operator("ashr", "lshr")
    __lt__ = _operator("slt", "ult", "olt")
    __le__ = _operator("sle", "ule", "ole")
    __gt__ = _operator("sgt", "ugt", "ogt")
    __ge__ = _operator("sge", "uge", "oge")
    __eq__ = _operator("eq", floating="oeq")  # type: ignore[assignment]
    __ne__ = _operator("ne", floating="une")  # type: ignore[assignment]

    def __neg__(self) -> "Value":
        return self._apply("fneg", self.type) if self.type.is_float else 0 - self

    def __invert__(self) -> "Value":
        return self ^ -1

    def __abs__(self) -> "Value":
        return intrinsic("fabs", self) if self.type.is_float else intrinsic("abs", self, flag=True)

    def to(self, type: Scalar) -> "Value":
        """Convert as C does. A float that does not fit the integer gives some value, never poison."""
        source = self.type
        if source.name == type.name:
            return self.typed(type, self.raw)
        if source.is_float and not type.is_float:
            return self._apply("fptosi" if type.signed else "fptoui", type)._apply("freeze", type)
        if source.is_float:
            return self._apply("fpext" if type.width > source.width else "fptrunc", type)
        if type.is_float:
            return self._apply("sitofp" if source.signed else "uitofp", type)
        return self._apply("trunc" if type.width < source.width else "sext" if source.signed else "zext", type)

    def view(self, type: Scalar) -> "Value":
        """The same bits as another type."""
        return self.to(type) if type.name == self.type.name else self._apply("bitcast", type)

    @property
    def signed(self) -> "Value":
        """The bits as a signed integer."""
        return self.view(SIGNED[self.type.width])

    @property
    def unsigned(self) -> "Value":
        """The bits as an unsigned integer."""
        return self.view(UNSIGNED[self.type.width])

    def _apply(self, opcode: str, type: Scalar) -> "Value":
        return self.typed(type, self.code.add(opcode, type.name, self.raw))


def _unify(*operands: Operand) -> list[Value]:
    model = next(operand for operand in operands if isinstance(operand, Value))
    return [model.like(operand) for operand in operands]


def intrinsic(name: str, *operands: Operand, flag: bool = False) -> Value:
    """Call llvm.NAME. `flag` adds the false operand with which abs, ctlz and cttz are defined everywhere."""
    first, *rest = _unify(*operands)
    return first.typed(first.type, first.code.intrinsic(name, first.raw, *(x.raw for x in rest), *[FALSE] * flag))


def select(condition: Value, chosen: Operand, otherwise: Operand) -> Value:
    first, second = _unify(chosen, otherwise)
    return first.typed(first.type, condition.code.select(condition.raw, first.raw, second.raw))


def at_most(x: Value, limit: Operand) -> Value:
    """The minimum; NaN in `x` stays."""
    if x.type.is_float:
        return select(x > limit, limit, x)
    return intrinsic("smin" if x.type.signed else "umin", x, limit)


def at_least(x: Value, limit: Operand) -> Value:
    """The maximum; NaN in `x` stays."""
    if x.type.is_float:
        return select(x < limit, limit, x)
    return intrinsic("smax" if x.type.signed else "umax", x, limit)


def clamp(x: Value, low: Operand, high: Operand) -> Value:
    return at_most(at_least(x, low), high)


def branch(
    condition: Value, compute: Callable[[], Sequence[Value]], otherwise: Sequence[Value], *, rare: bool = True
) -> list[Value]:
    """Like select, but `compute` runs only where the condition holds."""
    code, before = condition.code, condition.code.block
    with code.when(condition.raw, _UNLIKELY if rare else ()):
        computed, last = compute(), code.block
    return [
        old.typed(old.type, code.phi(old.type.name, [(old.like(new).raw, last), (old.raw, before)]))
        for new, old in zip(computed, otherwise, strict=True)
    ]


def repeat(start: Value, step: Callable[[Value], Value], again: Callable[[Value], Value]) -> Value:
    """Apply `step` once, and then for as long as `again` holds for its result."""
    code = start.code
    preheader, body, after = code.block, code.next_block(), code.fresh()
    current = code.phi(start.type.name, [(start.raw, preheader)])
    following = step(start.typed(start.type, current))
    code.branch(again(following).raw, body, after)
    code.feed(current, following.raw)
    code.start(after)
    return following
