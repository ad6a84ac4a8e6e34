"""Integers of more than 64 bits, as 64-bit limbs."""

from dataclasses import dataclass
from functools import reduce
from operator import or_

from anyspv.codegen.vulkan.builder import GLSL, Cell, Value, select
from anyspv.spirv.grammar import Op

_LOW_HALF = 0xFFFFFFFF


def leading_zeros(x: Value) -> Value:
    """Of an i32 or i64, as an i32."""
    if x.type == "i32":
        return 31 - x.glsl(GLSL.FindUMsb)  # which is -1 for zero
    high = (x >> 32).to("i32")
    return select(high.equals(0), leading_zeros(x.to("i32")) + 32, leading_zeros(high))


def high_product(a: Value, b: Value) -> Value:
    """The upper 64 bits of the product of two i64."""
    a_low, a_high, b_low, b_high = a & _LOW_HALF, a >> 32, b & _LOW_HALF, b >> 32
    first = a_high * b_low + (a_low * b_low >> 32)
    second = a_low * b_high + (first & _LOW_HALF)
    return a_high * b_high + (first >> 32) + (second >> 32)


@dataclass(frozen=True, eq=False)
class Limbs:
    """An unsigned number, lowest limb first. Operands have as many limbs as each other, and results wrap."""

    parts: list[Value]

    @classmethod
    def of(cls, value: Value, count: int = 0) -> "Limbs":
        """The limbs of any integer, cut or zero-extended to `count` if that is given."""
        builder = value.builder
        if value.width <= 64:
            parts = [value.to("i64")]
        else:
            parts = [builder.emit(Op.CompositeExtract, "i64", value, n) for n in range(value.width // 64)]
        return cls((parts + [builder.constant("i64", 0)] * count)[: count or len(parts)])

    def value(self) -> Value:
        return self.parts[0].builder.emit(Op.CompositeConstruct, f"i{64 * len(self.parts)}", *self.parts)

    def _pairs(self, other: "Limbs") -> list[tuple[Value, Value]]:
        return list(zip(self.parts, other.parts, strict=True))

    def number(self, number: int) -> "Limbs":
        return Limbs([part.like(number >> 64 * n) for n, part in enumerate(self.parts)])

    def where(self, condition: Value, otherwise: "Limbs") -> "Limbs":
        return Limbs([select(condition, a, b) for a, b in self._pairs(otherwise)])

    def __and__(self, other: "Limbs") -> "Limbs":
        return Limbs([a & b for a, b in self._pairs(other)])

    def __or__(self, other: "Limbs") -> "Limbs":
        return Limbs([a | b for a, b in self._pairs(other)])

    def __xor__(self, other: "Limbs") -> "Limbs":
        return Limbs([a ^ b for a, b in self._pairs(other)])

    def __add__(self, other: "Limbs") -> "Limbs":
        parts, carry = [], self.parts[0].like(0)
        for a, b in self._pairs(other):
            partial = a + b
            parts.append(partial + carry)
            carry = ((partial < a) | (parts[-1] < partial)).to("i64")
        return Limbs(parts)

    def __sub__(self, other: "Limbs") -> "Limbs":
        parts, borrow = [], self.parts[0].like(0)
        for a, b in self._pairs(other):
            partial = a - b
            parts.append(partial - borrow)
            borrow = ((a < b) | (partial < borrow)).to("i64")
        return Limbs(parts)

    def __mul__(self, other: "Limbs") -> "Limbs":
        total, count = self.number(0), len(self.parts)
        zeros = total.parts
        for n, a in enumerate(self.parts):
            total += Limbs(zeros[:n] + [a * b for b in other.parts[: count - n]])
            total += Limbs(zeros[: n + 1] + [high_product(a, b) for b in other.parts[: count - n - 1]])
        return total

    def _moved(self, amount: Value, parts: list[Value]) -> list[Value]:
        """`parts` without as many of its first limbs as `amount` bits span, and with zeros after it."""
        moved = [part.like(0) for part in parts]
        for skipped in range(len(parts)):
            chosen = (amount >> 6).equals(skipped)
            moved[: len(parts) - skipped] = (select(chosen, a, b) for a, b in zip(parts[skipped:], moved, strict=False))
        return moved

    def __lshift__(self, amount: Value) -> "Limbs":
        """`amount` is an i32 of any size."""
        parts, within = self._moved(amount, self.parts[::-1])[::-1], amount & 63
        carried = [parts[0].like(0), *(part >> 1 >> (63 - within) for part in parts)]
        return Limbs([part << within | carry for part, carry in zip(parts, carried, strict=False)])

    def __rshift__(self, amount: Value) -> "Limbs":
        parts, within = self._moved(amount, self.parts), amount & 63
        carried = [*(part << 1 << (63 - within) for part in parts[1:]), parts[0].like(0)]
        return Limbs([part >> within | carry for part, carry in zip(parts, carried, strict=True)])

    def differs(self, other: "Limbs") -> Value:
        return reduce(or_, (a.differs(b) for a, b in self._pairs(other)))

    def __lt__(self, other: "Limbs") -> Value:
        (a, b), *higher = self._pairs(other)
        less = a < b
        for a, b in higher:
            less = select(a.equals(b), less, a < b)
        return less

    def leading_zeros(self) -> Value:
        count = leading_zeros(self.parts[0])
        for part in self.parts[1:]:
            count = select(part.equals(0), count + 64, leading_zeros(part))
        return count

    def divided(self, divisor: "Limbs") -> tuple["Limbs", "Limbs"]:
        """Quotient and remainder, a bit at a time."""
        builder, width = self.parts[0].builder, 64 * len(self.parts)
        one, top = builder.constant("i32", 1), builder.constant("i32", width - 1)
        quotient, rest, left = map(Cell.holding, (self.value(), self.number(0).value(), one.like(width)))
        with builder.loop():
            digits, before = Limbs.of(quotient.get()), Limbs.of(rest.get())
            doubled = before << one | digits >> top
            fits = (before.parts[-1] >> 63).differs(0) | ~(doubled < divisor)
            rest.set((doubled - divisor).where(fits, doubled).value())
            quotient.set((digits << one | Limbs.of(fits, len(self.parts))).value())
            left.set(left.get() - 1)
            builder.branch(left.get().equals(0), builder.leave_loop)
        return Limbs.of(quotient.get()), Limbs.of(rest.get())
