"""Rounding and saturating conversions against exact arithmetic."""

import math

import numpy as np
import pytest
from support.accuracy import DOUBLE, FLOAT, HALF, TYPES, edges, floats, random_bits
from support.library import Whole, converted, extended

from anyspv.spirv.grammar import FPRoundingMode, Op

RTE, RTZ, RTP, RTN = MODES = [FPRoundingMode.RTE, FPRoundingMode.RTZ, FPRoundingMode.RTP, FPRoundingMode.RTN]
INTEGERS = [np.dtype(f"{kind}{size}") for kind in "iu" for size in (1, 2, 4, 8)]
TO_INTEGER = {None: math.trunc, RTE: round, RTZ: math.trunc, RTP: math.ceil, RTN: math.floor}

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def round_to(dtype, mode, x):
    """A Python int or float, rounded by exact integer arithmetic."""
    if x == 0 or not math.isfinite(x):
        return x
    info = np.finfo(dtype)
    numerator, denominator = abs(x).as_integer_ratio()
    unit = max(numerator.bit_length() - denominator.bit_length(), info.minexp) - info.nmant
    divisor = denominator << max(unit, 0)
    units, rest = divmod(numerator << max(-unit, 0), divisor)
    away = mode == (RTN if x < 0 else RTP)
    units += (2 * rest, units % 2) > (divisor, 0) if mode == RTE else away and rest > 0
    if unit + units.bit_length() > info.maxexp:
        return math.copysign(math.inf if away or mode == RTE else float(info.max), x)
    return math.copysign(math.ldexp(units, unit), x)


def assert_rounded(got, source, mode):
    wanted = np.array([round_to(got.dtype, mode, x) for x in source.tolist()], got.dtype)
    np.testing.assert_array_equal(got, wanted)
    assert (np.signbit(got) == np.signbit(wanted))[~np.isnan(got)].all()


def integers(dtype):
    info, rng = np.iinfo(dtype), np.random.default_rng(0)
    powers = [2**n + step for n in range(65) for step in (-1, 0, 1, 2 ** max(n - 24, 0) + 1)] + [65504, 65519, 65520]
    marks = [x for magnitude in powers for x in (magnitude, -magnitude) if info.min <= x <= info.max]
    scattered = random_bits(rng, dtype, 100) >> rng.integers(0, info.bits, 100).astype(dtype)
    return np.concatenate([np.array(marks, dtype), scattered])


def near_ties(source, target):
    """Values of the target type and the midpoints between them, each with its neighbours in the source type."""
    exact = np.concatenate([edges(target), floats(np.random.default_rng(0), target, 200)])
    below = np.nextafter(exact, target.type(0)).astype(source)
    exact = exact.astype(source)
    largest = np.finfo(target).max
    overflow = source.type(largest) + source.type(largest - np.nextafter(largest, target.type(0))) / 2
    marks = np.concatenate([exact, (exact + below) / 2, [overflow, -overflow], edges(source)])
    return np.concatenate([marks, *(np.nextafter(marks, source.type(side)) for side in (-np.inf, np.inf))])


@pytest.mark.parametrize("mode", MODES, ids=str)
@pytest.mark.parametrize(("source", "target"), [(FLOAT, HALF), (DOUBLE, HALF), (DOUBLE, FLOAT), (HALF, DOUBLE)])
def test_float_to_float(source, target, mode):
    x = near_ties(source, min(source, target))

    assert_rounded(converted(Op.FConvert, x, target, mode), x, mode)


@pytest.mark.parametrize("mode", MODES, ids=str)
@pytest.mark.parametrize("source", [FLOAT, DOUBLE])
def test_half_stores_round_as_asked(source, mode):
    x = near_ties(source, HALF)
    stored = np.empty(len(x), HALF)

    extended("vstore_half_r", x, np.arange(len(x)), Whole(stored), result=None, literals=[mode])

    assert_rounded(stored, x, mode)


@pytest.mark.parametrize("target", TYPES)
@pytest.mark.parametrize("source", INTEGERS, ids=str)
def test_integer_to_float(source, target):
    x, op = integers(source), Op.ConvertSToF if source.kind == "i" else Op.ConvertUToF

    for mode in MODES:
        assert_rounded(converted(op, x, target, mode), x, mode)


@pytest.mark.parametrize("target", INTEGERS, ids=str)
@pytest.mark.parametrize("source", TYPES)
def test_float_to_integer(source, target):
    info, op = np.iinfo(target), Op.ConvertFToS if target.kind == "i" else Op.ConvertFToU
    limits = np.array([info.min - 1, info.min - 0.5, info.min, info.max, info.max + 0.5, info.max + 1], float)
    x = np.concatenate([edges(source), limits.astype(source), floats(np.random.default_rng(0), source, 200)])
    x = np.concatenate([x, np.nextafter(x, source.type(0))])

    for mode, to_integer in TO_INTEGER.items():
        wanted = [0 if math.isnan(v) else to_integer(min(max(v, info.min), info.max)) for v in x.tolist()]
        assert converted(op, x, target, mode, saturated=True).tolist() == wanted, mode
    inside = x[(x.astype(float) > info.min) & (x.astype(float) < info.max / 2)]
    assert converted(op, inside, target, RTP).tolist() == [*map(math.ceil, inside.tolist())]


@pytest.mark.parametrize("target", INTEGERS, ids=str)
@pytest.mark.parametrize("source", INTEGERS, ids=str)
def test_integers_saturate(source, target):
    kinds = source.kind + target.kind
    op = {"ii": Op.SConvert, "uu": Op.UConvert, "iu": Op.SatConvertSToU, "ui": Op.SatConvertUToS}[kinds]
    x, info = integers(source), np.iinfo(target)

    got = converted(op, x, target, saturated=kinds in ("ii", "uu"))

    assert got.tolist() == [min(max(v, info.min), info.max) for v in x.tolist()]


def test_vectors_convert_lane_by_lane():
    x = np.array([[0.5, 1.5, -300]], FLOAT)

    assert converted(Op.ConvertFToS, x, np.int8, RTE, saturated=True).tolist() == [[0, 2, -128]]
