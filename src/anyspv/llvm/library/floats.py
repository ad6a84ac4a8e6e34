"""What the float families share: fused arithmetic, and access to sign and exponent."""

from anyspv.llvm.library.expression import Operand, Value, intrinsic, select
from anyspv.llvm.library.scalars import INF, Scalar


def mad(a: Operand, b: Operand, c: Operand) -> Value:
    """a * b + c, rounded once or twice as the device prefers."""
    return intrinsic("fmuladd", a, b, c)


def fused(a: Operand, b: Operand, c: Operand) -> Value:
    """a * b + c, rounded once. Slow on a device without the instruction, so only for where that matters."""
    return intrinsic("fma", a, b, c)


def sqrt(x: Value) -> Value:
    return intrinsic("sqrt", x)


def rint(x: Value) -> Value:
    return intrinsic("rint", x)


def trunc(x: Value) -> Value:
    return intrinsic("trunc", x)


def copysign(magnitude: Operand, sign: Value) -> Value:
    return intrinsic("copysign", magnitude, sign)


def is_nan(x: Value) -> Value:
    return x != x


def is_finite(x: Value) -> Value:
    return abs(x) < INF


def has_sign(x: Value) -> Value:
    """Whether the sign bit is set, as it is in -0."""
    return x.signed < 0


def flip_sign(x: Value, bits: Value) -> Value:
    """`x`, negated if the top bit of `bits` is set."""
    return (x.signed ^ (bits.signed & (1 << x.type.width - 1))).view(x.type)


def power_of_two(n: Value, type: Scalar) -> Value:
    """2**n, for an integer of the float's width within the normal exponents."""
    return ((n + type.bias) << type.fraction_bits).view(type)


def scale(x: Value, n: Value) -> Value:
    """x * 2**n, rounded once, for `x` near 1 and `n` up to twice the normal exponents."""
    half = n >> 1
    return x * power_of_two(half, x.type) * power_of_two(n - half, x.type)


def decompose(x: Value) -> tuple[Value, Value]:
    """m and the integer e such that x = m * 2**e and 1 <= |m| < 2, for finite `x` other than 0."""
    type = x.type
    denormal = abs(x) < type.smallest_normal
    bits = select(denormal, x * (1 / type.epsilon), x).signed
    exponent_field = type.encode(INF)
    exponent = ((bits & exponent_field) >> type.fraction_bits) - type.bias
    mantissa = ((bits & ~exponent_field) | type.encode(1)).view(type)
    return mantissa, select(denormal, exponent - type.fraction_bits, exponent)


def outside(x: Value, low: float, high: float) -> Value:
    """Whether low <= x < high is false, for positive limits, by one comparison of the bits."""
    start = x.type.encode(low)
    return x.unsigned - start >= x.type.encode(high) - start


def shifter(type: Scalar) -> float:
    """Adding this to a small number rounds it to an integer, which the low bits of the sum then hold."""
    return 1.5 / type.epsilon


def round_to_odd(nearest: Value, error: Value) -> Value:
    """Of the two floats around an inexact `nearest + error`, the odd one, which is safe to round again."""
    bits = nearest.signed
    toward_zero = bits - (has_sign(nearest) ^ has_sign(error)).to(bits.type)
    return select(abs(error) > 0, (toward_zero | 1).view(nearest.type), nearest)
