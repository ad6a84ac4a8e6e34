"""Sine, cosine and tangent, of radians and of half turns."""

import math
from functools import partial

from anyspv.llvm.library.coefficients import approximation, evaluate, odd_approximation, pair, terms
from anyspv.llvm.library.expression import Value, branch, clamp, intrinsic, select
from anyspv.llvm.library.floats import flip_sign, fused, mad, rint, shifter
from anyspv.llvm.library.integer import mul_hi
from anyspv.llvm.library.pairs import ordered_sum
from anyspv.llvm.library.scalars import FLOAT, INF
from anyspv.llvm.library.selection import pick

HALVES, QUARTERS = 1, 2  # a turn has 2**1 and 2**2 of them


def _reduce(a: Value, parts: int, *, halfway: bool = False, quick: bool = False) -> list[Value]:
    """r and an integer whose low bits are n, where a = n * step + r and a step is one of the parts of a turn.

    `a` is not negative. `halfway` makes it a = (n - 1/2) * step + r. `quick` is wrong for huge floats.
    """
    type = a.type
    share = 2 / 2**parts
    per_radian = 1 / (math.pi * share)
    shifted = mad(a, per_radian, 0.5) + shifter(type) if halfway else mad(a, per_radian, shifter(type))
    n = shifted - shifter(type)
    if halfway:
        n -= 0.5
    r = a
    for part in terms("pi", type):
        r = fused(n, -part * share, r)
    if quick and type is FLOAT:
        return [r, shifted.unsigned]
    # Up to here the rounding of the quotient moves r by less than the polynomials allow for.
    huge = a > 2.0 ** (type.fraction_bits - 6)
    return branch(huge, lambda: _reduce_huge(a, parts, halfway), [r, shifted.unsigned])


def _turns(a: Value) -> tuple[Value, Value]:
    """The fraction of a / (2 pi), in fixed point, as a high and a low word as wide as `a`.

    Payne and Hanek's method: earlier digits of 1 / (2 pi) add only whole turns, and later ones nothing that counts.
    """
    type, bits = a.type, a.unsigned
    mantissa = bits & (1 << type.fraction_bits) - 1 | 1 << type.fraction_bits
    start = (bits >> type.fraction_bits) - (type.bias + type.fraction_bits - type.width)
    digits = [bits.like(word) for word in terms("1/(2 pi)", type)]
    words = pick(digits, start >> type.width.bit_length() - 1, 4)
    first, second, third = (intrinsic("fshl", *words[k : k + 2], start) for k in range(3))
    middle = mantissa * second
    low = middle + mul_hi(mantissa, third)
    return mantissa * first + mul_hi(mantissa, second) + (low < middle).to(bits.type), low


def _reduce_huge(a: Value, parts: int, halfway: bool) -> list[Value]:
    type = a.type
    high, low = _turns(a)
    half_step = 1 << type.width - parts - 1
    if halfway:
        high += half_step
    n = (high + half_step) >> type.width - parts
    # What is left is a signed fraction of a step. Convert it in three pieces that each fit a float exactly.
    high, low = intrinsic("fshl", high, low, parts), low << parts
    precision = type.fraction_bits + 1
    spare = type.width - precision
    pieces = (
        high.signed >> spare,
        intrinsic("fshl", high, low, precision) >> spare,
        low & (1 << 2 * spare) - 1,
    )
    top, middle, bottom = (
        piece.signed.to(type) * 2.0 ** (1 - parts - place)
        for piece, place in zip(pieces, (precision, 2 * precision, 2 * type.width), strict=True)
    )
    r = ordered_sum(top, middle).plus_small(bottom).times(pair("pi", a))
    return [select(a == INF, math.nan, r.high + r.low), n]


def _sign_bit(n: Value, bit: int) -> Value:
    return n << n.type.width - 1 - bit


def _wide_sine(r: Value) -> Value:
    """For r from -pi/2 to pi/2. Rounding would take a few results past 1, where acos and the like give NaN."""
    return clamp(odd_approximation("wide sin", r, r * r), -1, 1)


def sin(x: Value, quick: bool = False) -> Value:
    r, n = _reduce(abs(x), HALVES, quick=quick)
    return flip_sign(_wide_sine(r), _sign_bit(n, 0) ^ x.unsigned)


def cos(x: Value, quick: bool = False) -> Value:
    r, n = _reduce(abs(x), HALVES, halfway=True, quick=quick)
    return flip_sign(_wide_sine(r), _sign_bit(n, 0))


def sincos(x: Value) -> tuple[Value, Value]:
    r, n = _reduce(abs(x), QUARTERS)
    z = r * r
    sine, cosine = odd_approximation("sin", r, z), mad(z, approximation("cos", z), 1)
    swap = _sign_bit(n, 0).signed < 0
    return (
        flip_sign(select(swap, cosine, sine), _sign_bit(n, 1) ^ x.unsigned),
        flip_sign(select(swap, sine, cosine), _sign_bit(n + 1, 1)),
    )


def tan(x: Value, quick: bool = False) -> Value:
    r, n = _reduce(abs(x), QUARTERS, quick=quick)
    z = r * r
    rise = mad(r * z, evaluate(terms("tan", x.type)[1:], z), r)
    run = evaluate(terms("tan/denominator", x.type), z)
    odd = _sign_bit(n, 0)
    swap = odd.signed < 0
    ratio = select(swap, run, rise) / select(swap, rise, run)
    # Where a quick one has overflowed, any number will do.
    return flip_sign(select(abs(r) > 2, x - x, ratio) if quick else ratio, odd ^ x.unsigned)


native_sin, native_cos, native_tan = (partial(function, quick=True) for function in (sin, cos, tan))


def _within_turn(x: Value) -> Value:
    """|x| less a multiple of 2, from -1 to 1."""
    return mad(rint(abs(x) * 0.5), -2, abs(x))


def _sine_of_half_turns(r: Value) -> Value:
    pi = pair("pi", r)
    return _wide_sine(mad(r, pi.high, r * pi.low))


def sinpi(x: Value) -> Value:
    w = _within_turn(x)
    # Mirroring at -1/2 and 1/2 is exact, and leaves +0 for every integer.
    return flip_sign(_sine_of_half_turns(clamp(w, -1 - w, 1 - w)), x)


def cospi(x: Value) -> Value:
    return _sine_of_half_turns(0.5 - abs(_within_turn(x)))


def tanpi(x: Value) -> Value:
    return sinpi(x) / cospi(x)
