"""Logarithms. Each writes its argument as 2**e * (1 + f), with 1 + f between the roots of 1/2 and 2."""

import math

from anyspv.llvm.library.coefficients import approximation, evaluate, terms
from anyspv.llvm.library.expression import Operand, Value, branch, select
from anyspv.llvm.library.floats import copysign, fused, mad, outside, power_of_two, shifter
from anyspv.llvm.library.pairs import Pair
from anyspv.llvm.library.scalars import FLOAT, INF, NAN


def _split_normal(x: Value) -> tuple[Value, Value]:
    """e, as a float, and f."""
    type, bits = x.type, x.signed
    offset = bits - type.encode(math.sqrt(0.5))
    f = (bits - (offset & -(1 << type.fraction_bits))).view(type) - 1
    if type is FLOAT:
        return (offset >> type.fraction_bits).to(type), f
    # Few vector units shift or convert signed 64-bit integers, so put the exponent in the low bits of a float.
    biased = (offset + type.encode(1)).unsigned >> type.fraction_bits
    return (biased | type.encode(shifter(type))).view(type) - (shifter(type) + type.bias), f


def _split_positive(x: Value) -> tuple[Value, Value]:
    """e and f, of a denormal too."""
    denormal = x < x.type.smallest_normal
    e, f = _split_normal(select(denormal, x * (1 / x.type.epsilon), x))
    return e - select(denormal, x.type.fraction_bits, x.like(0)), f


def unless_singular(x: Value, logarithm: Value) -> Value:
    """`logarithm`, or the infinity or NaN that is log(x)."""
    return select(x == 0, -INF, select(x < 0, NAN, select(x < INF, logarithm, x)))


def _split(x: Value) -> tuple[Value, Value]:
    """e and f. Where the logarithm is infinite or NaN, e is that logarithm and f is still finite."""

    def unusual() -> tuple[Value, Value]:
        e, f = _split_positive(x)
        return unless_singular(x, e), f

    e, f = branch(outside(x, x.type.smallest_normal, INF), unusual, _split_normal(x))
    return e, f


def _excess(f: Value) -> tuple[Value, Value]:
    """Two factors of log(1 + f) - f."""
    if f.type is FLOAT:
        return f * f, approximation("log", f)
    # log(1 + f) = 2 atanh(s), and 2 s = f - s f. The division saves a dozen terms.
    s = f / (2 + f)
    z = s * s
    return s, mad(z + z, approximation("atanh", z), -f)


def log(x: Value) -> Value:
    e, f = _split(x)
    return mad(e, math.log(2), mad(*_excess(f), f))


def _rebased(f: Value, factor: str, small: Operand = 0) -> Value:
    """log(1 + f) * factor + small"""
    high, low = terms(factor, f.type)
    first, second = _excess(f)
    return mad(f, high, mad(first * second, high, mad(f, low, small)))


def log2(x: Value) -> Value:
    e, f = _split(x)
    return e + _rebased(f, "log2(e)")


def log10(x: Value) -> Value:
    e, f = _split(x)
    high, low = terms("log10(2)", x.type)
    return mad(e, high, _rebased(f, "log10(e)", e * low))


def log1p(x: Value, doublings: Operand = 0) -> Value:
    """log((1 + x) * 2**doublings)"""
    type = x.type
    e, f = _split(1 + x)
    # The sum has lost the low bits of x, so find f again from x itself.
    shrink = power_of_two((shifter(type) - e).signed, type)
    f = select((x > -1) & (x < 1 / type.epsilon), mad(x, shrink, shrink - 1), f)
    e += doublings
    high, low = terms("ln(2)", type)
    return copysign(mad(e, high, f + mad(*_excess(f), e * low)), x)


def log_pair(x: Value) -> Pair:
    """log(x) for finite x > 0, so precisely that even the largest power computed from it is off by few ULP."""
    e, f = _split_positive(x)
    s = f / (2 + f)
    z = s * s
    cube = z * s
    # What the rounding of s took from 2 atanh(s): the division's residue, over 1 + s.
    correction = fused(-s, f, mad(s, -2, f)) * (1 - s + z)
    if x.type is FLOAT:
        leading, rest = s + s, mad(cube, evaluate([2 * term for term in terms("atanh", FLOAT)], z), correction)
    else:
        # Double's exponents are 8 times as large, so the rounding errors of the second term count as well.
        high, low = terms("2/3", x.type)
        leading = fused(cube, high, s + s)
        cube_error = mad(fused(s, s, -z), s, fused(z, s, -cube))
        correction += mad(cube_error, high, fused(cube, high, (s + s) - leading))
        rest = mad(cube, evaluate([low, *terms("log tail", x.type)], z), correction)
    high, low = terms("ln(2)", x.type)
    rest = mad(e, low, rest)
    total = mad(e, high, leading + rest)
    return Pair(total, (mad(e, high, -total) + leading) + rest)


def _quick(x: Value, per_doubling: float) -> Value:
    e, f = _split(x)
    factor = per_doubling / math.log(2)
    series = [factor * term for term in (1, *terms("quick log", FLOAT))]
    return mad(f, evaluate(series, f), e * per_doubling)


def native_log(x: Value) -> Value:
    return _quick(x, math.log(2)) if x.type is FLOAT else log(x)


def native_log2(x: Value) -> Value:
    return _quick(x, 1) if x.type is FLOAT else log2(x)


def native_log10(x: Value) -> Value:
    return _quick(x, math.log10(2)) if x.type is FLOAT else log10(x)
