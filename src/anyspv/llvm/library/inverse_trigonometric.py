"""Inverse sine, cosine and tangent. Each finds a small angle, and how many quarter turns to add it to."""

import math
from functools import partial

from anyspv.llvm.library.coefficients import odd_approximation, terms
from anyspv.llvm.library.expression import Value, select
from anyspv.llvm.library.floats import copysign, flip_sign, has_sign, mad, sqrt


def _angle(quarters: Value, radians: Value, in_half_turns: bool) -> Value:
    if in_half_turns:
        return mad(radians, 1 / math.pi, quarters * 0.5)
    high, low, _ = terms("pi", radians.type)
    return mad(quarters, high / 2, mad(quarters, low / 2, radians))


def _small_arcsine(x: Value) -> tuple[Value, Value]:
    """Whether |x| > 1/2, and then acos|x|; otherwise asin|x|."""
    a = abs(x)
    steep = a > 0.5
    z = select(steep, mad(a, -0.5, 0.5), a * a)
    return steep, odd_approximation("asin", select(steep, 2 * sqrt(z), a), z)


def asin(x: Value, in_half_turns: bool = False) -> Value:
    steep, angle = _small_arcsine(x)
    return copysign(_angle(select(steep, 1, x.like(0)), select(steep, -angle, angle), in_half_turns), x)


def acos(x: Value, in_half_turns: bool = False) -> Value:
    steep, angle = _small_arcsine(x)
    quarters = select(steep, 1 - copysign(1, x), 1)
    return _angle(quarters, flip_sign(select(steep, angle, -angle), x), in_half_turns)


def atan(x: Value, in_half_turns: bool = False) -> Value:
    a = abs(x)
    steep = a > 1
    t = select(steep, -1 / a, a)
    return copysign(_angle(select(steep, 1, x.like(0)), odd_approximation("atan", t, t * t), in_half_turns), x)


def atan2(y: Value, x: Value, in_half_turns: bool = False) -> Value:
    rise, run = abs(y), abs(x)
    steep, diagonal = rise > run, rise == run
    # The diagonal holds 0/0 and inf/inf, and its angles must be exact.
    t = select(diagonal, 0, select(steep, -run, rise) / select(steep, rise, run))
    quarters = select(steep, 1, select(diagonal & (rise > 0), 0.5, x.like(0)))
    angle = flip_sign(odd_approximation("atan", t, t * t), x)
    return copysign(_angle(select(has_sign(x), 2 - quarters, quarters), angle, in_half_turns), y)


asinpi, acospi, atanpi, atan2pi = (partial(function, in_half_turns=True) for function in (asin, acos, atan, atan2))
