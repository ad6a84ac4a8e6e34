"""Correctly rounded float operations out of integer ones, for what Vulkan leaves inexact. Denormals are kept."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from anyspv.codegen.vulkan.builder import GLSL, Cell, Value, select
from anyspv.codegen.vulkan.wide import Limbs, high_product, leading_zeros
from anyspv.spirv.grammar import Op

FRACTION_BITS = {16: 10, 32: 23, 64: 52}

_LEADING = 52  # where an unpacked significand's top bit stands, whatever the format
_DIGITS = 56  # of a quotient or root: a double's 53, and room to round
_ZERO_EXPONENT = -(1 << 20)


def sign_bit(width: int) -> int:
    return 1 << (width - 1)


def infinity(width: int) -> int:
    return sign_bit(width) - (1 << FRACTION_BITS[width])


def quiet_nan(width: int) -> int:
    return infinity(width) | 1 << (FRACTION_BITS[width] - 1)


def bias(width: int) -> int:
    return infinity(width) >> (FRACTION_BITS[width] + 1)


def magnitude(x: Value) -> Value:
    """The bits without the sign."""
    return x.bits & (sign_bit(x.width) - 1)


def _is_finite(x: Value) -> Value:
    return magnitude(x) < infinity(x.width)


def _is_ordinary(x: Value) -> Value:
    """Finite and not zero."""
    return magnitude(x) - 1 < infinity(x.width) - 1


def _tamed(x: Value) -> Value:
    """1 or -1 for an ordinary number, so that the device's own operation gives IEEE's special cases."""
    one = x.bits & sign_bit(x.width) | bias(x.width) << FRACTION_BITS[x.width]
    return select(_is_ordinary(x), one.view(x.type), x)


class Unpacked(NamedTuple):
    """A finite number: significand * 2**exponent, with an i64 and a signed i32."""

    negative: Value
    exponent: Value
    significand: Value


def unpack(x: Value) -> Unpacked:
    fraction, size = FRACTION_BITS[x.width], magnitude(x).to("i64")
    field = (size >> fraction).to("i32")
    significand = select(field.equals(0), size, size & ((1 << fraction) - 1) | 1 << fraction)
    shift = leading_zeros(significand) - (63 - _LEADING)
    exponent = field.glsl(GLSL.UMax, 1) - shift - (bias(x.width) + fraction)
    return Unpacked(x.bits >= sign_bit(x.width), select(size.equals(0), _ZERO_EXPONENT, exponent), significand << shift)


def rounded_bits(number: Unpacked, width: int) -> Value:
    """The nearest float's bits, in an i64. The significand is below 2**63, and odd if it was cut short."""
    fraction, shift = FRACTION_BITS[width], leading_zeros(number.significand) - 1
    significand = number.significand << shift
    field = (number.exponent - shift + (62 + bias(width))).glsl(GLSL.SMin, 2 * bias(width) + 1)
    dropped = (1 - field).glsl(GLSL.SMax, 0) + (62 - fraction)
    vanishes = (dropped > 63) | significand.equals(0)
    dropped = dropped.glsl(GLSL.UMin, 63)
    almost_half = (significand.like(1) << (dropped - 1)) - 1
    kept = (significand + almost_half + (significand >> dropped & 1)) >> dropped
    # The leading bit adds one to the exponent field, as does a carry out of the fraction.
    size = (((field - 1).glsl(GLSL.SMax, 0).to("i64") << fraction) + kept).glsl(GLSL.UMin, infinity(width))
    return select(vanishes, 0, size) | number.negative.to("i64") << (width - 1)


def pack(number: Unpacked, like: Value) -> Value:
    return rounded_bits(number, like.width).to(f"i{like.width}").view(like.type)


def _repeat(count: Value, start: Sequence[Value], step: Callable[..., Sequence[Value]]) -> list[Value]:
    builder = count.builder
    left, *cells = map(Cell.holding, (count, *start))
    with builder.loop():
        builder.branch(left.get().test(Op.SLessThanEqual, 0), builder.leave_loop)
        for cell, value in zip(cells, step(*(cell.get() for cell in cells)), strict=True):
            cell.set(value)
        left.set(left.get() - 1)
    return [cell.get() for cell in cells]


def _long_division(dividend: Value, divisor: Value, digits: Value) -> list[Value]:
    """The quotient's last digits, and twice the remainder."""

    def step(quotient: Value, rest: Value) -> tuple[Value, Value]:
        fits = rest >= divisor
        return quotient << 1 | fits.to("i64"), select(fits, rest - divisor, rest) << 1

    return _repeat(digits, (dividend.like(0), dividend), step)


def divide(x: Value, y: Value) -> Value:
    a, b = unpack(x), unpack(y)
    quotient, rest = _long_division(a.significand, b.significand, a.exponent.like(_DIGITS))
    exact = Unpacked(
        a.negative ^ b.negative, a.exponent - b.exponent - _DIGITS, quotient << 1 | rest.differs(0).to("i64")
    )
    return select(_is_ordinary(x) & _is_ordinary(y), pack(exact, x), _tamed(x) / _tamed(y))


def remainder(x: Value, y: Value) -> Value:
    """C's fmod."""
    a, b = unpack(x), unpack(y)
    defined = _is_finite(x) & (magnitude(y) - 1 < infinity(y.width))
    reduces = defined & (magnitude(x) >= magnitude(y))
    _, rest = _long_division(a.significand, b.significand, select(reduces, a.exponent - b.exponent + 1, 0))
    unreduced = select(defined, x, x.builder.constant(x.type, quiet_nan(x.width)))
    return select(reduces, pack(Unpacked(a.negative, b.exponent - 1, rest), x), unreduced)


def with_special_roots(x: Value, root: Value) -> Value:
    """`root` where x is positive and finite, and otherwise what IEEE gives."""
    is_own_root = magnitude(x).equals(0) | x.bits.equals(infinity(x.width))
    special = select(is_own_root, x, x.builder.constant(x.type, quiet_nan(x.width)))
    return select(x.bits - 1 < infinity(x.width) - 1, root, special)


def square_root(x: Value) -> Value:
    a = unpack(x)
    odd = a.exponent & 1

    def step(root: Value, rest: Value, unread: Value) -> tuple[Value, Value, Value]:
        rest, trial = rest << 2 | unread >> 62, root << 2 | 1
        fits = rest >= trial
        return root << 1 | fits.to("i64"), select(fits, rest - trial, rest), unread << 2

    zero = a.significand.like(0)
    root, rest, _ = _repeat(odd.like(_DIGITS), (zero, zero, a.significand << (odd + (62 - _LEADING))), step)
    exponent = a.exponent.apply(Op.ShiftRightArithmetic, 1) + (_LEADING // 2 - _DIGITS)
    return with_special_roots(x, pack(Unpacked(a.negative, exponent, root << 1 | rest.differs(0).to("i64")), x))


def fused_multiply_add(x: Value, y: Value, z: Value) -> Value:
    a, b, c = unpack(x), unpack(y), unpack(z)
    # Both terms are put just below bit 126, which leaves zeros beneath them and room for a carry above.
    left, right = a.significand << 10, b.significand << 10
    product, product_exponent = Limbs([left * right, high_product(left, right)]), a.exponent + b.exponent - 20
    addend, addend_exponent = Limbs([left.like(0), c.significand << 8]), c.exponent - 72
    product_leads = product_exponent.test(Op.SGreaterThan, addend_exponent)
    leader, follower = product.where(product_leads, addend), addend.where(product_leads, product)
    distance = (product_exponent - addend_exponent).glsl(GLSL.SAbs)
    aligned = follower >> distance
    aligned |= Limbs.of((aligned << distance).differs(follower), 2)

    product_negative = a.negative ^ b.negative
    subtracts = product_negative ^ c.negative
    overtaken = subtracts & (leader < aligned)
    total = (aligned - leader).where(overtaken, (leader - aligned).where(subtracts, leader + aligned))
    shift = total.leading_zeros() - 1
    low, high = (total << shift).parts
    negative = (select(product_leads, product_negative, c.negative) ^ overtaken) & high.differs(0)
    exponent = product_exponent.glsl(GLSL.SMax, addend_exponent) - shift + 64
    result = pack(Unpacked(negative, exponent, high | low.differs(0).to("i64")), x)

    all_zero = (a.significand.equals(0) | b.significand.equals(0)) & c.significand.equals(0)
    ordinary = _is_finite(x) & _is_finite(y) & _is_finite(z) & ~all_zero
    return select(ordinary, result, _tamed(x) * _tamed(y) + _tamed(z))


def sum_rounded_to_odd(a: Value, b: Value) -> Value:
    """a + b, such that rounding it again to a format of under half the precision rounds the exact sum."""
    total = a + b
    from_b = total - a
    error = (a - (total - from_b)) + (b - from_b)
    overshot = (error.bits ^ total.bits) >> (a.width - 1)
    return select(error.differs(0.0), (total.bits - overshot | 1).view(a.type), total)
