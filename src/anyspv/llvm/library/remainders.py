"""Exact remainders, by long division that takes nearly a whole mantissa of the quotient at a time."""

from anyspv.llvm.library.expression import Value, branch, repeat, select
from anyspv.llvm.library.floats import copysign, decompose, flip_sign, fused, has_sign, rint, scale
from anyspv.llvm.library.scalars import INF, INT, Scalar

_QUOTIENT_BITS = 7  # as many as remquo promises


def _divide(a: Value, b: Value) -> tuple[Value, Value]:
    """The quotient and the exact remainder of magnitudes, where the quotient is within `_longest_quotient`."""
    nearest = select(a < b, 0, rint(a / b))
    rest = select(a < b, a, fused(-nearest, b, a))
    whole = select(has_sign(rest), nearest - 1, nearest)  # where denormals are flushed, `rest` keeps only its sign
    return whole, select(a < b, a, fused(-whole, b, a))


def _longest_quotient(type: Scalar) -> int:
    """In bits. With three bits to spare, a GPU's inexact division is still off by less than a half."""
    return type.fraction_bits - 3


def _modulo(a: Value, b: Value) -> Value:
    type = a.type
    limit = b * 2.0 ** _longest_quotient(type)

    def shorten() -> list[Value]:
        mantissa = decompose(b)[0]

        def step(rest: Value) -> Value:
            # b, times the power of two that leaves a quotient which just fits.
            multiple = scale(mantissa, decompose(rest)[1] - (_longest_quotient(type) - 1))
            return _divide(rest, multiple)[1]

        return [repeat(a, step, lambda rest: rest >= limit)]

    # An infinite dividend or a zero divisor stays out of the loop, and comes out as NaN.
    [a] = branch((a >= limit) & (a < INF) & (b > 0), shorten, [a])
    return _divide(a, b)[1]


def fmod(x: Value, y: Value) -> Value:
    return copysign(_modulo(abs(x), abs(y)), x)


def remquo(x: Value, y: Value) -> tuple[Value, Value]:
    b = abs(y)
    whole, rest = _divide(_modulo(abs(x), b * 2**_QUOTIENT_BITS), b)
    quotient = select(rest >= 0, whole, 0).to(INT)
    up = (rest > b - rest) | ((rest == b - rest) & (quotient & 1 != 0))
    quotient = (quotient + up.to(INT)) & 2**_QUOTIENT_BITS - 1
    return flip_sign(select(up, rest - b, rest), x), select(has_sign(x) ^ has_sign(y), -quotient, quotient)


def remainder(x: Value, y: Value) -> Value:
    return remquo(x, y)[0]
