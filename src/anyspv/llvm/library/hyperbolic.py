"""Hyperbolic functions and their inverses."""

import math

from anyspv.llvm.library.coefficients import approximation, odd_approximation
from anyspv.llvm.library.exponential import LOG2_E, doublings, near_zero
from anyspv.llvm.library.expression import Value, at_most, select
from anyspv.llvm.library.floats import copysign, mad, power_of_two, sqrt
from anyspv.llvm.library.logarithm import log1p
from anyspv.llvm.library.scalars import NAN


def _sum_of_angles(x: Value, sign: int) -> Value:
    """(exp|x| + sign * exp(-|x|)) / 2, from the addition theorem for |x| = n ln(2) + r."""
    type = x.type
    a = at_most(abs(x), (type.bias + 3) / LOG2_E)
    steps = doublings(a, LOG2_E, 0)
    r = steps.taken_from(a)
    z = r * r
    # Past the cap exp(-|x|) counts for nothing, and applying the other doublings last avoids early overflow.
    capped = doublings(at_most(steps.whole, type.fraction_bits), 1, 0).biased
    up, down = power_of_two(capped - 1, type), sign * power_of_two(-1 - capped, type)
    same, other = up + down, up - down
    total = same + mad(other, odd_approximation("sinh", r, z), same * z * approximation("cosh", z))
    return total * power_of_two(steps.biased - capped, type)


def sinh(x: Value) -> Value:
    return copysign(_sum_of_angles(x, -1), x)


def cosh(x: Value) -> Value:
    return _sum_of_angles(x, 1)


def tanh(x: Value) -> Value:
    """t / (t + 2), where t = exp(2|x|) - 1"""
    type = x.type
    a = at_most(abs(x + x), (type.fraction_bits + 5) / LOG2_E)
    n = doublings(a, LOG2_E, type.bias)
    # The quotient flattens as n grows, so ln(2) needs no second part.
    power = n.power()
    t = mad(power, near_zero(mad(n.whole, -math.log(2), a)), power - 1)
    return copysign(t / (t + 2), x)


def _log_of_sum(x: Value, excess: Value) -> Value:
    """log(1 + excess), or log(2 x) where that is the same and `excess` may have overflowed."""
    large = x > 1 / x.type.epsilon
    return log1p(select(large, x, excess), select(large, 1, x.like(0)))


def asinh(x: Value) -> Value:
    a, square = abs(x), x * x
    return copysign(_log_of_sum(a, a + square / (1 + sqrt(1 + square))), x)


def acosh(x: Value) -> Value:
    t = x - 1
    return select(x < 1, NAN, _log_of_sum(x, t + sqrt(mad(t, t, t + t))))


def atanh(x: Value) -> Value:
    a = abs(x)
    return copysign(0.5 * log1p((a + a) / (1 - a)), x)
