"""Logarithms. Each writes its argument as 2**e * (1 + f), with 1 + f between the roots of 1/2 and 2."""

import math

from anyspv.llvm.library.coefficients import evaluate, pair, polynomial, terms
from anyspv.llvm.library.expression import Operand, Value, branch, select
from anyspv.llvm.library.floats import copysign, fused, mad, power_of_two
from anyspv.llvm.library.pairs import Pair, exact_product, ordered_sum
from anyspv.llvm.library.scalars import FLOAT, INF, INT, NAN


def _split_normal(x: Value) -> tuple[Value, Value]:
    """e, as a 32-bit integer, and f."""
    type, bits = x.type, x.signed
    offset = bits - type.encode(math.sqrt(0.5))
    # Few vector units shift or convert signed 64-bit integers, so take the exponent from the top 32 bits.
    top = (offset.unsigned >> type.width - 32).to(INT)
    mantissa = bits - (offset & -(1 << type.fraction_bits))
    return top >> type.fraction_bits - (type.width - 32), mantissa.view(type) - 1


def _split(x: Value) -> tuple[Value, Value]:
    """e and f. Where the logarithm is infinite or NaN, e is that logarithm and f is still finite."""
    type = x.type

    def unusual() -> tuple[Value, Value]:
        e, f = _split_normal(x * (1 / type.epsilon))
        beyond = select(x == 0, -INF, select(x < 0, NAN, x))
        return select((x > 0) & (x < 1), e.to(type) - type.fraction_bits, beyond), f

    e, f = _split_normal(x)
    e, f = branch(~((x >= type.smallest_normal) & (x < INF)), unusual, (e.to(type), f))
    return e, f


def _excess(f: Value) -> tuple[Value, Value]:
    """Two factors of log(1 + f) - f."""
    if f.type is FLOAT:
        return f * f, polynomial("log", f)
    # log(1 + f) = 2 atanh(s), and 2 s = f - s f. The division saves a dozen terms.
    s = f / (2 + f)
    z = s * s
    return s, mad(z + z, polynomial("atanh", z), -f)


def _natural(e: Value, f: Value) -> Value:
    high, low = terms("ln(2)", f.type)
    return mad(e, high, f + mad(*_excess(f), e * low))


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
    shrink = power_of_two(-_split_normal(1 + x)[0].to(x.signed.type), type)
    f = select((x > -1) & (x < 1 / type.epsilon), mad(x, shrink, shrink - 1), f)
    return copysign(_natural(e + doublings, f), x)


def log2_pair(x: Value) -> Pair:
    """log2(x), so precisely that the largest power of two to come from a multiple of it is off by few ULP."""
    e, f = _split(x)
    s = f / (2 + f)
    # 1 / (2 + f) = (1 - s) / 2
    s_low = fused(-s, f, mad(s, -2, f)) * mad(s, -0.5, 0.5)
    z = s * s
    if x.type is FLOAT:
        atanh = Pair(s, mad(s * z, polynomial("atanh", z), mad(s_low, z, s_low)))
    else:
        # Double's exponents are 8 times as large, which calls for the second term in pairs as well.
        cube = exact_product(s, s).times(s)
        second = cube.times(pair("1/3", s))
        rest = mad(cube.high * z, polynomial("atanh tail", z), mad(s_low, z, s_low) + second.low)
        atanh = ordered_sum(s, second.high).plus_small(rest)
    high, low = terms("log2(e)", x.type)
    fraction = ordered_sum(*atanh).times(Pair(x.like(2 * high), x.like(2 * low)))
    return ordered_sum(e, fraction.high).plus_small(fraction.low)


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
