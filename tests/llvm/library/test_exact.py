"""The float functions that have one right answer but no place among the accuracy cases."""

from fractions import Fraction

import numpy as np
import pytest
from support.accuracy import HALF, TYPES, arguments, edges, floats, ulp_errors
from support.library import Rows, extended

pytestmark = [pytest.mark.parametrize("dtype", TYPES), pytest.mark.filterwarnings("ignore::RuntimeWarning")]


def assert_same(got, wanted):
    np.testing.assert_array_equal(got, wanted)
    assert (np.signbit(got) == np.signbit(wanted))[~np.isnan(got)].all()


def values(dtype, seed=0, count=2000):
    return np.concatenate([edges(dtype), floats(np.random.default_rng(seed), dtype, count)])


def pairs(dtype):
    return arguments("fmod", dtype, 2000, seed=0)


def with_second(name, dtype, *operands):
    second = np.empty(operands[0].shape, dtype)
    return extended(name, *operands, Rows(second)), second


def test_fma_rounds_once(dtype):
    a, b, c = (floats(np.random.default_rng(seed), dtype, 2000) for seed in range(3))
    c[::2] = -(a * b)[::2]
    rows = np.abs(a.astype(float) * b) + np.abs(c) < np.finfo(dtype).max / 2
    a, b, c = a[rows], b[rows], c[rows]
    got = extended("fma", a, b, c)
    neighbours = (np.nextafter(got, dtype.type(side)) for side in (-np.inf, np.inf))

    for row in zip(a, b, c, got, *neighbours, strict=True):
        x, y, z, result, *others = (Fraction(float(number)) for number in row)
        assert all(abs(x * y + z - result) <= abs(x * y + z - other) for other in others), row


def test_fma_is_not_misled_by_a_tie_in_a_wider_type(dtype):
    # The product lies halfway between two floats, and the addend is far too small to survive a first rounding.
    info = np.finfo(dtype)
    a, b, c = (np.array([x], dtype) for x in (1.5 * 1024, 1 + info.eps, -info.smallest_subnormal))

    assert extended("fma", a, b, c) == 1024 * (1.5 + info.eps)


def test_mad_is_fused_or_rounds_each_step(dtype):
    a, b, c = (np.random.default_rng(seed).uniform(-8, 8, 500).astype(dtype) for seed in range(3))
    got = extended("mad", a, b, c)

    assert ((got == a * b + c) | (got == extended("fma", a, b, c))).all()


@pytest.mark.parametrize(
    ("name", "reference"),
    [
        ("fmax", np.fmax),
        ("fmin", np.fmin),
        ("fmax_common", np.fmax),
        ("fmin_common", np.fmin),
        ("maxmag", lambda x, y: np.where(abs(x) > abs(y), x, np.where(abs(y) > abs(x), y, np.fmax(x, y)))),
        ("minmag", lambda x, y: np.where(abs(x) < abs(y), x, np.where(abs(y) < abs(x), y, np.fmin(x, y)))),
    ],
)
def test_extremes_pass_over_nan(name, reference, dtype):
    x, y = pairs(dtype)

    np.testing.assert_array_equal(extended(name, x, y), reference(x, y))


def test_nextafter(dtype):
    x, y = pairs(dtype)

    assert_same(extended("nextafter", x, y), np.where(x == y, y, np.nextafter(x, y)))


def test_fract(dtype):
    x = values(dtype)
    below_one = np.minimum(x - np.floor(x), np.nextafter(dtype.type(1), dtype.type(0)))
    fraction, whole = with_second("fract", dtype, x)

    assert_same(fraction, np.where(np.isinf(x) | (x == 0), np.copysign(0, x), below_one))
    assert_same(whole, np.floor(x))


def test_frexp_and_ilogb(dtype):
    x = values(dtype)
    mantissa, exponent = with_second("frexp", np.int32, x)
    limits = np.iinfo(np.int32)

    assert_same(mantissa, np.frexp(x)[0])
    assert_same(exponent, np.where(np.isfinite(x), np.frexp(x)[1], 0))
    assert_same(
        extended("ilogb", x, result=np.empty_like(exponent)),
        np.where(x == 0, limits.min, np.where(np.isfinite(x), exponent - 1, limits.max)),
    )


def test_remquo_gives_seven_bits_of_the_quotient(dtype):
    x, y = pairs(dtype)
    rest, quotient = with_second("remquo", np.int32, x, y)

    def low_bits(x, y):
        if not (np.isfinite(x) and np.isfinite(y) and y):
            return 0
        whole = round(Fraction(x) / Fraction(y))
        return abs(whole) % 128 * (1 if whole > 0 else -1)

    assert quotient.tolist() == [*map(low_bits, x.tolist(), y.tolist())]
    assert_same(rest, extended("remainder", x, y))


def test_lgamma_r_gives_the_sign_of_gamma(dtype):
    x = np.array([0.5, 3, 40, -0.5, -1.5, -2.25, 0, -0.0, -1, -6], dtype)
    magnitude, sign = with_second("lgamma_r", np.int32, x)

    assert sign.tolist() == [1, 1, 1, -1, 1, -1, 0, 0, 0, 0]
    assert_same(magnitude, extended("lgamma", x))


def test_nan_is_quiet_and_carries_its_code(dtype):
    codes = np.array([0, 1, 0x55, -1], f"i{dtype.itemsize}")
    got = extended("nan", codes, result=np.empty(4, dtype))

    assert np.isnan(got).all()
    assert (got.view(codes.dtype) >> np.finfo(dtype).nmant - 1 & 1).all()
    assert (got.view(codes.dtype) & 0xFF).tolist() == [0, 1, 0x55, 0xFF]


@pytest.mark.parametrize(
    ("name", "rows"),
    [
        ("fclamp", [(5, 0, 1, 1), (-5, 0, 1, 0), (0.25, 0, 1, 0.25), (np.nan, 2, 3, 2)]),
        ("mix", [(2, 6, 0, 2), (2, 6, 1, 6), (2, 6, 0.25, 3)]),
        ("smoothstep", [(1, 5, 0, 0), (1, 5, 9, 1), (1, 5, 3, 0.5), (1, 5, 2, 0.15625)]),
    ],
)
def test_common_functions(name, rows, dtype):
    *operands, wanted = np.array(rows, dtype).T

    assert_same(extended(name, *operands), wanted)


@pytest.mark.parametrize("name", ["native_exp", "native_exp2", "native_log", "native_sin", "native_tan"])
def test_native_functions_take_every_type(name, dtype):
    x = np.linspace(0.25, 1.5, 50, dtype=dtype)
    wanted = getattr(np, name.removeprefix("native_"))(x.astype(float))

    assert ulp_errors(extended(name, x), wanted).max() <= (1 if dtype == HALF else 160 if dtype.itemsize == 4 else 4)
