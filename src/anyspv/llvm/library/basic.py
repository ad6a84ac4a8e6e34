"""The float functions that need no approximation: rounding, comparing, taking apart, and the common functions."""

import math

from anyspv.llvm.library.call import Call
from anyspv.llvm.library.expression import Value, at_most, branch, clamp, intrinsic, select
from anyspv.llvm.library.floats import (
    copysign,
    decompose,
    fused,
    has_sign,
    is_finite,
    is_nan,
    mad,
    outside,
    rint,
    round_to_odd,
    scale,
    sqrt,
    trunc,
)
from anyspv.llvm.library.pairs import exact_sum
from anyspv.llvm.library.scalars import FLOAT, HALF, INF, INT, NAN, UNSIGNED

# These are instructions as they stand.
__all__ = ["copysign", "mad", "rint", "sqrt", "trunc"]


def fabs(x: Value) -> Value:
    return abs(x)


def ceil(x: Value) -> Value:
    return intrinsic("ceil", x)


def floor(x: Value) -> Value:
    return intrinsic("floor", x)


def round_(x: Value) -> Value:
    # Adding a full half would carry the float just below it up to 1.
    return trunc(x + copysign(0.5 - x.type.epsilon / 4, x))


def fract(x: Value) -> tuple[Value, Value]:
    whole = floor(x)
    below_one = at_most(x - whole, 1 - x.type.epsilon / 2)
    return select((x == 0) | (abs(x) == INF), copysign(0, x), below_one), whole


def modf(x: Value) -> tuple[Value, Value]:
    whole = trunc(x)
    return copysign(select(abs(x) == INF, 0, x - whole), x), whole


def fma(a: Value, b: Value, c: Value) -> Value:
    if a.type is not HALF:
        return fused(a, b, c)
    # The product is exact in float, but rounding the sum to float and then to half would round twice.
    return round_to_odd(*exact_sum(a.to(FLOAT) * b.to(FLOAT), c.to(FLOAT))).to(HALF)


def rsqrt(x: Value) -> Value:
    return 1 / sqrt(x)


def native_rsqrt(x: Value) -> Value:
    """A float's bits are nearly its logarithm, which gives a guess within 3.5%, and Newton's steps square the error.

    A processor's own estimate would differ with the width of the vector.
    """
    if x.type is not FLOAT:
        return rsqrt(x)
    root = (0x5F375A86 - (x.unsigned >> 1)).view(FLOAT)
    for lift in (1.000877, 1.0000006):  # a step always falls short, and these centre what is left
        root *= mad(x * root * root, -0.5 * lift, 1.5 * lift)
    return branch(outside(x, FLOAT.smallest_normal, INF), lambda: [rsqrt(x)], [root])[0]


def native_recip(x: Value) -> Value:
    return 1 / x


def native_divide(x: Value, y: Value) -> Value:
    return x / y


def fmax(x: Value, y: Value) -> Value:
    return intrinsic("maxnum", x, y)


def fmin(x: Value, y: Value) -> Value:
    return intrinsic("minnum", x, y)


def fclamp(x: Value, low: Value, high: Value) -> Value:
    return fmin(fmax(x, low), high)


def maxmag(x: Value, y: Value) -> Value:
    return select(abs(x) > abs(y), x, select(abs(y) > abs(x), y, fmax(x, y)))


def minmag(x: Value, y: Value) -> Value:
    return select(abs(x) < abs(y), x, select(abs(y) < abs(x), y, fmin(x, y)))


def fdim(x: Value, y: Value) -> Value:
    return select(x <= y, 0, x - y)


def nextafter(x: Value, y: Value) -> Value:
    bits = x.signed
    stepped = select((x < y) ^ has_sign(x), bits + 1, bits - 1).view(x.type)
    moved = select(x == 0, copysign(x.type.smallest_normal * x.type.epsilon, y), stepped)
    return select(is_nan(x) | is_nan(y), x + y, select(x == y, y, moved))


def nan(call: Call) -> list[Value]:
    call.expect(1)
    type = call.result.scalar
    call.require(type.is_float and not call.shape(0).scalar.is_float)
    payload = (1 << type.fraction_bits) - 1
    return [(code.unsigned.to(UNSIGNED[type.width]) & payload | type.encode(NAN)).view(type) for code in call.lanes(0)]


def _has_exponent(x: Value) -> Value:
    return is_finite(x) & (x != 0)


def frexp(x: Value) -> tuple[Value, Value]:
    mantissa, exponent = decompose(x)
    ordinary = _has_exponent(x)
    return select(ordinary, mantissa * 0.5, x), select(ordinary, exponent + 1, 0)


def ldexp(x: Value, n: Value) -> Value:
    mantissa, exponent = decompose(x)
    reach = 2 * (x.type.bias - 1)
    total = exponent.to(INT) + clamp(n, -2 * reach, 2 * reach)
    return select(_has_exponent(x), scale(mantissa, clamp(total, -reach, reach).to(exponent.type)), x)


def ilogb(x: Value) -> Value:
    # FP_ILOGB0 and FP_ILOGBNAN as clang's OpenCL header defines them.
    return select(x == 0, INT.lowest, select(is_finite(x), decompose(x)[1].to(INT), INT.highest))


def logb(x: Value) -> Value:
    return select(x == 0, -INF, select(is_finite(x), decompose(x)[1].to(INT).to(x.type), abs(x)))


def degrees(x: Value) -> Value:
    return x * (180 / math.pi)


def radians(x: Value) -> Value:
    return x * (math.pi / 180)


def mix(x: Value, y: Value, share: Value) -> Value:
    return mad(y - x, share, x)


def step(edge: Value, x: Value) -> Value:
    return select(x < edge, 0, x.like(1))


def smoothstep(start: Value, end: Value, x: Value) -> Value:
    t = clamp((x - start) / (end - start), 0, 1)
    return t * t * mad(t, -2, 3)


def sign(x: Value) -> Value:
    return select(abs(x) > 0, copysign(1, x), select(is_nan(x), 0, x))
