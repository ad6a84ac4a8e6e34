"""A typed expression builder: arithmetic on a Value appends LLVM instructions to its function.

A Python number takes the type of the Value beside it. Comparisons of floats are false for NaN, except `!=`.
"""

from collections.abc import Callable, Sequence
from typing import TypeAlias

from anyspv.llvm.library.scalars import BOOL, SIGNED, UNSIGNED, Scalar

Operand: TypeAlias = "Value | float"
_Operator: TypeAlias = Callable[["Value", Operand], "Value"]

_UNLIKELY = ', !prof !{!"branch_weights", i32 1, i32 1000}'


class Code:
    """The body of one function."""

    def __init__(self) -> None:
        self.lines = ["entry:"]
        self.block = "entry"

    def fresh(self, prefix: str) -> str:
        return f"{prefix}{len(self.lines)}"

    def do(self, instruction: str) -> None:
        self.lines.append(f"  {instruction}")

    def assign(self, instruction: str) -> str:
        name = self.fresh("%v")
        self.lines.append(f"  {name} = {instruction}")
        return name

    def value(self, type: Scalar, instruction: str) -> "Value":
        return Value(self, type, self.assign(instruction))

    def constant(self, type: Scalar, number: float) -> "Value":
        return Value(self, type, type.literal(number))

    def begin(self, block: str) -> None:
        self.lines.append(f"{block}:")
        self.block = block


def _operator(signed: str, unsigned: str = "", floating: str = "", *, swapped: bool = False) -> _Operator:
    def apply(self: "Value", other: Operand) -> "Value":
        opcode = floating if self.type.is_float else signed if self.type.signed else unsigned or signed
        assert opcode, f"not an operation on {self.type.name}"
        left, right = (self.like(other), self) if swapped else (self, self.like(other))
        return self.code.value(BOOL if "cmp" in opcode else self.type, f"{opcode} {left}, {right.name}")

    return apply


class Value:
    """A scalar in a function under construction."""

    __slots__ = ("code", "name", "type")

    def __init__(self, code: Code, type: Scalar, name: str) -> None:
        self.code, self.type, self.name = code, type, name

    def __str__(self) -> str:
        return f"{self.type.name} {self.name}"

    def __bool__(self) -> bool:
        raise TypeError("a Value is known only when the kernel runs; use select")

    def like(self, other: Operand) -> "Value":
        """`other` as a Value of this type."""
        if isinstance(other, Value):
            assert other.type.name == self.type.name, f"{other} beside {self}"
            return other
        return self.code.constant(self.type, other)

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
    __lt__ = _operator("icmp slt", "icmp ult", "fcmp olt")
    __le__ = _operator("icmp sle", "icmp ule", "fcmp ole")
    __gt__ = _operator("icmp sgt", "icmp ugt", "fcmp ogt")
    __ge__ = _operator("icmp sge", "icmp uge", "fcmp oge")
    __eq__ = _operator("icmp eq", floating="fcmp oeq")  # type: ignore[assignment]
    __ne__ = _operator("icmp ne", floating="fcmp une")  # type: ignore[assignment]

    def __neg__(self) -> "Value":
        return self.code.value(self.type, f"fneg {self}") if self.type.is_float else 0 - self

    def __invert__(self) -> "Value":
        return self ^ -1

    def __abs__(self) -> "Value":
        return intrinsic("fabs", self) if self.type.is_float else intrinsic("abs", self, flag=True)

    def to(self, type: Scalar) -> "Value":
        """Convert as C does. A float that does not fit the integer gives some value, never poison."""
        source = self.type
        if source.name == type.name:
            return Value(self.code, type, self.name)
        if source.is_float and not type.is_float:
            unchecked = self._cast("fptosi" if type.signed else "fptoui", type)
            return self.code.value(type, f"freeze {unchecked}")
        if source.is_float:
            return self._cast("fpext" if type.width > source.width else "fptrunc", type)
        if type.is_float:
            return self._cast("sitofp" if source.signed else "uitofp", type)
        return self._cast("trunc" if type.width < source.width else "sext" if source.signed else "zext", type)

    def view(self, type: Scalar) -> "Value":
        """The same bits as another type."""
        return self.to(type) if type.name == self.type.name else self._cast("bitcast", type)

    @property
    def signed(self) -> "Value":
        """The bits as a signed integer."""
        return self.view(SIGNED[self.type.width])

    @property
    def unsigned(self) -> "Value":
        """The bits as an unsigned integer."""
        return self.view(UNSIGNED[self.type.width])

    def _cast(self, opcode: str, type: Scalar) -> "Value":
        return self.code.value(type, f"{opcode} {self} to {type.name}")


def _unify(*operands: Operand) -> list[Value]:
    model = next(operand for operand in operands if isinstance(operand, Value))
    return [model.like(operand) for operand in operands]


def intrinsic(name: str, *operands: Operand, flag: bool = False) -> Value:
    """Call llvm.NAME. `flag` adds the false operand with which abs, ctlz and cttz are defined everywhere."""
    values = _unify(*operands)
    type = values[0].type
    arguments = ", ".join(map(str, values)) + (", i1 false" if flag else "")
    return values[0].code.value(type, f"call {type.name} @llvm.{name}.{type.suffix}({arguments})")


def select(condition: Value, chosen: Operand, otherwise: Operand) -> Value:
    first, second = _unify(chosen, otherwise)
    return condition.code.value(first.type, f"select {condition}, {first}, {second}")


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
    code = condition.code
    before, taken, after = code.block, code.fresh("taken"), code.fresh("after")
    code.do(f"br {condition}, label %{taken}, label %{after}{_UNLIKELY if rare else ''}")
    code.begin(taken)
    computed = compute()
    last = code.block
    code.do(f"br label %{after}")
    code.begin(after)
    return [
        code.value(old.type, f"phi {old.type.name} [{old.like(new).name}, %{last}], [{old.name}, %{before}]")
        for new, old in zip(computed, otherwise, strict=True)
    ]


def repeat(start: Value, step: Callable[[Value], Value], again: Callable[[Value], Value]) -> Value:
    """Apply `step` once, and then for as long as `again` holds for its result."""
    code = start.code
    before, body, after = code.block, code.fresh("loop"), code.fresh("after")
    code.do(f"br label %{body}")
    code.begin(body)
    phi_line = len(code.lines)
    current = code.value(start.type, f"phi {start.type.name} [{start.name}, %{before}]")
    following = step(current)
    code.do(f"br {again(following)}, label %{body}, label %{after}")
    code.lines[phi_line] += f", [{following.name}, %{code.block}]"
    code.begin(after)
    return following
