"""Float operations against exact arithmetic, with the device's own instructions and with their stand-ins."""

import itertools
import math
from fractions import Fraction

import numpy as np
import pytest
from support.elementwise import apply, extended
from support.vulkan import evaluate, vulkan_device

DTYPES = {"half": np.float16, "float": np.float32, "double": np.float64}


def bits_of(values):
    return values.view(f"u{values.itemsize}")


def samples(dtype, denormals):
    """Rows of three: special values, any bits, neighbours in size, and sums that cancel."""
    rng, info = np.random.default_rng(1), np.finfo(dtype)
    special = [
        0,
        1,
        0.5,
        1.5,
        2.5,
        3,
        0.5 + info.eps,
        0.5 / info.eps + 0.5,
        info.max,
        info.tiny,
        np.inf,
        np.nan,
        info.smallest_subnormal,
    ]
    special = np.array(special + [-x for x in special], dtype)
    rows = [(a, b, rng.choice(special)) for a, b in itertools.product(special, repeat=2)]
    anything = rng.integers(0, 256, (600, 3 * info.bits // 8), np.uint8).view(dtype)
    near = (rng.normal(size=(900, 3)) * 2.0 ** rng.integers(-8, 8, (900, 3))).astype(dtype)
    near[:300, 2] = -near[:300, 0] * near[:300, 1]
    # The product lies halfway between two numbers, and only a much smaller addend breaks the tie.
    half = info.nmant // 2
    ties = [(1 + 2.0**-half, 1 + 2.0 ** (half - info.nmant - 1), c * info.tiny) for c in (1, -1, 0)]
    rows = np.concatenate([np.array(rows + ties, dtype), anything, near])
    return rows if denormals else rows[~is_denormal(rows).any(axis=1)]


def is_denormal(values):
    return (values != 0) & (abs(values) < np.finfo(values.dtype).tiny)


def nearest(exact, dtype):
    info = np.finfo(dtype)
    exponent = abs(exact).numerator.bit_length() - exact.denominator.bit_length()
    exponent -= abs(exact) < Fraction(2) ** exponent
    step = Fraction(2) ** (max(exponent, info.minexp) - info.nmant)
    size = round(abs(exact) / step) * step
    return (np.inf if size > float(info.max) else float(size)) * (-1 if exact < 0 else 1)


def fused(a, b, c):
    def one(x, y, z):
        if not (math.isfinite(x) and math.isfinite(y)):
            return x * y + z
        if not math.isfinite(z):
            return z
        exact = Fraction(x) * Fraction(y) + Fraction(z)
        return nearest(exact, a.dtype) if exact else x * y + z

    return np.array(list(map(one, a.tolist(), b.tolist(), c.tolist())), a.dtype)


def half_away(a):
    whole = np.trunc(a)
    return np.where(abs(a - whole) >= 0.5, whole + np.copysign(a.dtype.type(1), a), whole)


def with_signed_zeros(function, combine):
    return lambda a, b: np.where(a == b, combine(bits_of(a), bits_of(b)).view(a.dtype), function(a, b))


INSTRUCTIONS = {"fadd": np.add, "fsub": np.subtract, "fmul": np.multiply, "fdiv": np.divide, "frem": np.fmod}
INTRINSICS = {
    1: {"sqrt": np.sqrt, "fabs": np.abs, "floor": np.floor, "ceil": np.ceil, "trunc": np.trunc, "rint": np.rint},
    2: {"copysign": np.copysign, "minimum": with_signed_zeros(np.minimum, np.bitwise_or)},
    3: {"fma": fused},
}
INTRINSICS[1]["round"] = half_away
INTRINSICS[2]["maximum"] = with_signed_zeros(np.maximum, np.bitwise_and)


def run(device, type_, expressions, rows):
    got = np.array(evaluate(device, type_, expressions, bits_of(rows).tolist()), np.uint64)
    return list(got.T)


def as_floats(bits, dtype):
    return bits.astype(f"u{np.dtype(dtype).itemsize}").view(dtype)


def assert_same(got, want, where, ulps=0):
    distance = abs(bits_of(got).astype(object) - bits_of(want).astype(object))
    wrong = np.flatnonzero(where & np.where(np.isnan(want), ~np.isnan(got), distance > ulps))
    assert not wrong.size, (wrong[:5], got[wrong[:5]], want[wrong[:5]])


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize(
    ("kind", "type_"),
    [*itertools.product(["whole", "plain"], DTYPES), ("least", "float")],
)
def test_arithmetic_meets_opencl(kind, type_):
    rows = samples(DTYPES[type_], denormals=True)
    cases = {name: (f"{name} {type_} %a, %b", function, 2) for name, function in INSTRUCTIONS.items()}
    for count, functions in INTRINSICS.items():
        arguments = ", ".join(f"{type_} %{name}" for name in "abc"[:count])
        for name, function in functions.items():
            cases[name] = f"call {type_} @llvm.{name}.f{8 * rows.itemsize}({arguments})", function, count
    results = run(vulkan_device(kind), type_, [(type_, text) for text, _, _ in cases.values()], rows)
    for (name, (_, function, count)), bits in zip(cases.items(), results, strict=True):
        want = function(*rows.T[:count].copy())
        # Vulkan's own instructions may flush denormals. OpenCL lets a float quotient or root miss by 2.5 or 3 ulp.
        in_integers = type_ == "half" or (type_ == "double" and kind == "plain" and name in ("fdiv", "sqrt", "fma"))
        keeps = in_integers or name in ("frem", "fabs", "copysign") or (kind, name) == ("least", "fma")
        flushable = (is_denormal(rows[:, :count]).any(axis=1) | is_denormal(want)) & (not keeps)
        ulps = 2 * (type_ == "float" and name in ("fdiv", "sqrt") and kind != "whole")
        assert_same(as_floats(bits, rows.dtype), want, ~flushable, ulps)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("type_", DTYPES)
def test_comparisons_and_extremes_know_nan(type_):
    rows = samples(DTYPES[type_], denormals=False)[:, :2]
    a, b = rows.T.copy()
    unordered = np.isnan(a) | np.isnan(b)
    ordered = {"eq": a == b, "ne": (a < b) | (a > b), "lt": a < b, "le": a <= b, "gt": a > b, "ge": a >= b}
    tests = {"uno": unordered, "ord": ~unordered}
    tests |= {f"o{name}": holds for name, holds in ordered.items()}
    tests |= {f"u{name}": holds | unordered for name, holds in ordered.items()}
    expressions = [("i1", f"fcmp {name} {type_} %a, %b") for name in tests]
    expressions += [
        (type_, f"call {type_} @llvm.{m}num.f{8 * a.itemsize}({type_} %a, {type_} %b)") for m in ("min", "max")
    ]
    *answers, least, most = run(vulkan_device(), type_, expressions, rows)
    assert {name: got.tolist() for name, got in zip(tests, answers, strict=True)} == {
        n: t.tolist() for n, t in tests.items()
    }
    np.testing.assert_array_equal(
        as_floats(least, a.dtype), np.where(unordered, np.where(a == a, a, b), np.minimum(a, b))
    )
    np.testing.assert_array_equal(
        as_floats(most, a.dtype), np.where(unordered, np.where(a == a, a, b), np.maximum(a, b))
    )


def test_every_half_widens_exactly():
    halves = np.arange(1 << 16, dtype=np.uint16).view(np.float16)

    got = apply(vulkan_device("least"), "OpFConvert", [halves], np.empty(len(halves), np.float32))
    assert_same(got, halves.astype(np.float32), True)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_halves_round_to_even_at_every_boundary(dtype):

    halves = np.arange(0x7C00, dtype=np.uint16).view(np.float16).astype(dtype)
    middles = (halves + np.append(halves[1:], dtype(65536))) / 2
    values = np.concatenate([halves, middles, np.nextafter(middles, 0), np.nextafter(middles, np.inf)])
    values = np.concatenate([values, -values, np.array([np.inf, np.nan, 1e30, 1e-30], dtype)])
    got = apply(vulkan_device(), "OpFConvert", [values], np.empty(len(values), np.float16))
    assert_same(got, values.astype(np.float16), True)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("width", [1, 8, 24, 32, 64])
def test_integers_convert_to_the_nearest_float_and_back(width):
    numbers = sorted({n % (1 << width) for n in (0, 1, 100, -1, -100, 2049, (1 << 24) + 1, (1 << 60) + (1 << 36) + 1)})
    casts = [(cast, type_) for cast in ("uitofp", "sitofp") for type_ in DTYPES]
    expressions = [(type_, f"{cast} i{width} %a to {type_}") for cast, type_ in casts]
    results = evaluate(vulkan_device(), f"i{width}", expressions, [[n] for n in numbers])
    for n, row in zip(numbers, results, strict=True):
        for (cast, type_), bits in zip(casts, row, strict=True):
            value = n - (n >> (width - 1) << width) * (cast == "sitofp")
            assert as_floats(np.array(bits), DTYPES[type_]) == nearest(Fraction(value), DTYPES[type_]), (cast, type_, n)
    reals = np.array([[-0.9], [-1.5 if width == 1 else -100.7]], np.float32)
    (back,) = run(vulkan_device(), "float", [(f"i{width}", f"fptosi float %a to i{width}")], reals)
    assert back.tolist() == [0, int(reals[1, 0]) % (1 << width)]


@pytest.mark.parametrize(("name", "ulps"), [("sin", 4), ("exp", 3), ("log", 3), ("tan", 5), ("cbrt", 2)])
def test_the_library_keeps_its_accuracy_on_the_least_device(name, ulps):
    x = np.geomspace(1e-6, 80 if name == "exp" else 1e30, 2000).astype(np.float32)
    want = getattr(np, name)(x.astype(np.float64)).astype(np.float32)
    assert_same(extended(vulkan_device("least"), name, x), want, True, ulps)


def test_fmod_survives_a_remainder_that_is_flushed_on_the_way():
    x, y = np.float32([4.1278767585754395]), np.float32([1.0830944789051925e-36])
    apply(vulkan_device(), "OpExtInst", [x, y], out := np.zeros_like(x), tail="%std fmod")
    assert out.tolist() == np.fmod(x, y).tolist() != [0]
