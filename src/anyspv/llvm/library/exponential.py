"""Exponentials. Each writes its result as 2**n times a polynomial in what is left of the argument."""

import math
from typing import NamedTuple

from anyspv.llvm.library.coefficients import approximation, terms
from anyspv.llvm.library.expression import Value, clamp, intrinsic, select
from anyspv.llvm.library.floats import copysign, mad, power_of_two, shifter
from anyspv.llvm.library.scalars import FLOAT, INT, Scalar

LOG2_E, LOG2_10 = math.log2(math.e), math.log2(10)


class Steps(NamedTuple):
    """An integer n that counts doublings."""

    whole: Value  # as a float
    biased: Value  # an integer whose low bits are n plus the bias that `doublings` was given

    def power(self) -> Value:
        """The float whose exponent field is `biased`."""
        type = self.whole.type
        return (self.biased << type.fraction_bits).view(type)

    def scale(self, x: Value) -> Value:
        """x * 2**n, given twice the type's bias. Two factors reach both denormals and infinity."""
        first = (self.biased >> 1) << x.type.fraction_bits
        return x * first.view(x.type) * ((self.biased << x.type.fraction_bits) - first).view(x.type)

    def taken_from(self, x: Value, step: str = "ln(2)") -> Value:
        high, low = terms(step, x.type)
        return mad(self.whole, -low, mad(self.whole, -high, x))


def doublings(x: Value, factor: float, bias: int) -> Steps:
    """The integer nearest to x * factor."""
    offset = shifter(x.type) + bias
    shifted = x + offset if factor == 1 else mad(x, factor, offset)
    return Steps(shifted - offset, shifted.unsigned)


def reach(type: Scalar) -> int:
    """A power of two beyond this is infinite or 0."""
    return type.bias + type.fraction_bits + 2


def near_one(name: str, r: Value) -> Value:
    """The named exponential of an argument within half a doubling of 0."""
    return mad(approximation(name, r), r, 1)


def near_zero(r: Value) -> Value:
    """exp(r) - 1, likewise."""
    return mad(r * r, approximation("expm1", r), r)


def _exponential(name: str, x: Value, factor: float, step: str = "") -> Value:
    limit = reach(x.type) / factor
    x = clamp(x, -limit, limit)
    n = doublings(x, factor, 2 * x.type.bias)
    return n.scale(near_one(name, n.taken_from(x, step) if step else x - n.whole))


def exp(x: Value) -> Value:
    return _exponential("exp", x, LOG2_E, "ln(2)")


def exp2(x: Value) -> Value:
    return _exponential("exp2", x, 1)


def exp10(x: Value) -> Value:
    return _exponential("exp10", x, LOG2_10, "log10(2)")


def expm1(x: Value) -> Value:
    type = x.type
    bounded = clamp(x, -(type.fraction_bits + 3) / LOG2_E, (type.bias + 1.25) / LOG2_E)
    n = doublings(bounded, LOG2_E, type.bias - 1)
    small = near_zero(n.taken_from(bounded))
    # 2**n may overflow where the result does not, so work with halves. That would cost a denormal its last bit.
    half = n.power()
    return copysign(select(n.whole == 0, small, 2 * mad(half, small, half - 0.5)), x)


def native_exp2(x: Value) -> Value:
    """Flushes denormal results to 0."""
    if x.type is not FLOAT:
        return exp2(x)
    # With n as the floor, every normal result needs only one factor. At the limits that factor is 0 and infinity.
    x = clamp(x, -FLOAT.bias, FLOAT.bias + 1)
    n = intrinsic("floor", x)
    return near_one("quick exp2", x - n) * power_of_two(n.to(INT), FLOAT)


def native_exp(x: Value) -> Value:
    return native_exp2(x * LOG2_E) if x.type is FLOAT else exp(x)


def native_exp10(x: Value) -> Value:
    return native_exp2(x * LOG2_10) if x.type is FLOAT else exp10(x)
