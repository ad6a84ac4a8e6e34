"""Each float function against a reference of higher precision. benchmarks/accuracy.py is the long version."""

import numpy as np
import pytest
from support import accuracy
from support.accuracy import CASES, DOUBLE, FLOAT, TYPES
from support.library import extended

EVERY_CASE = [pytest.param(name, dtype, id=f"{name}-{dtype}") for name in CASES for dtype in accuracy.types_of(name)]


@pytest.mark.parametrize(("name", "dtype"), EVERY_CASE)
def test_within_bound_whether_or_not_the_device_fuses(name, dtype):
    operands = accuracy.arguments(name, dtype, accuracy.affordable(name, dtype, 8000), seed=0)
    wanted = accuracy.expected(name, operands)

    for fuse in (True, False):
        error, where = accuracy.worst(name, operands, accuracy.computed(name, operands, fuse), wanted)
        assert error <= accuracy.bound(name, dtype), where


@pytest.mark.parametrize(
    ("got", "wanted", "error"),
    [
        pytest.param(1 + 2**-22, 1, 2, id="two-up"),
        pytest.param(1, 1 - 2**-24, 1, id="unit-is-that-of-the-answer"),
        pytest.param(0, 2**-148, 2, id="denormal"),
        pytest.param(np.inf, 1e39, 0, id="overflow"),
        pytest.param(-0.0, 0.0, np.inf, id="sign-of-zero"),
        pytest.param(np.nan, 1, np.inf, id="stray-nan"),
        pytest.param(1, np.nan, np.inf, id="missing-nan"),
    ],
)
def test_the_measure_itself(got, wanted, error):
    assert accuracy.ulp_errors(np.array([got], FLOAT), np.array([wanted], DOUBLE)) == error


INF = np.inf
# Rows of operands and then the result, for which the specification or a user allows no error at all.
PRESCRIBED = {
    "acospi": [(-1, 1), (0, 0.5)],
    "asinpi": [(1, 0.5), (-1, -0.5)],
    "atan2pi": [(0, -0.0, 1), (-0.0, -2, -1), (3, 0, 0.5), (-INF, 1, -0.5), (INF, -INF, 0.75), (-INF, INF, -0.25)],
    "atanpi": [(INF, 0.5), (-INF, -0.5)],
    "cbrt": [(27, 3), (-1000, -10)],
    "cos": [(0, 1), (-0.0, 1)],
    "cosh": [(0, 1)],
    "cospi": [(0, 1), (1, -1), (2048, 1)],
    "erf": [(INF, 1), (-INF, -1)],
    "erfc": [(0, 1), (-INF, 2)],
    "exp": [(0, 1), (-0.0, 1)],
    "exp10": [(0, 1), (1, 10), (2, 100), (3, 1000)],
    "exp2": [(0, 1), (10, 1024), (-24, 2**-24)],
    "expm1": [(-INF, -1)],
    "hypot": [(3, -4, 5), (-7, 0, 7)],
    "log10": [(10, 1), (100, 2), (1000, 3), (10000, 4)],
    "log2": [(8, 3), (2**-24, -24)],
    "pow": [(np.nan, 0, 1), (1, np.nan, 1), (-1, INF, 1), (-2, 3, -8), (7, 2, 49), (4, 0.5, 2)],
    "powr": [(5, 0, 1), (1, 77, 1)],
    "sinpi": [(0.5, 1), (-2.5, -1)],
    "tanh": [(INF, 1), (-INF, -1), (30, 1)],
    "tgamma": [(1, 1), (2, 1), (5, 24), (8, 5040)],
}


@pytest.mark.parametrize("dtype", TYPES)
@pytest.mark.parametrize("name", PRESCRIBED)
def test_prescribed_results_are_exact(name, dtype):
    *operands, wanted = np.array(PRESCRIBED[name], dtype).T

    for fuse in (True, False):
        assert extended(name, *operands, fuse=fuse).tolist() == wanted.tolist()


@pytest.mark.parametrize(("dtype", "limit"), [(FLOAT, 2**20), (DOUBLE, 2**49)])
def test_whole_powers_of_integers_are_exact(dtype, limit):
    rows = [(x, n, x**n) for x in range(-40, 41) for n in range(50) if abs(x**n) < limit]
    x, n, wanted = np.array(rows, dtype).T

    assert (extended("pow", x, n) == wanted).all()
    assert (extended("pown", x, n.astype(np.int32)) == wanted).all()


@pytest.mark.parametrize("dtype", [FLOAT, DOUBLE])
@pytest.mark.parametrize(("name", "peak"), [("sin", np.pi / 2), ("cos", 0), ("sinpi", 0.5), ("tanh", 9), ("erf", 4)])
def test_no_result_exceeds_one(name, peak, dtype):
    """It would be within the bound, but make acos(cos(x)) or sqrt(1 - sin(x)**2) NaN."""
    near = np.linspace(-4, 4, 20001) * np.finfo(dtype).eps ** 0.5
    x = (peak + np.concatenate([near, np.linspace(-2, 10, 20001)])).astype(dtype)

    for fuse in (True, False):
        assert extended(name, x, fuse=fuse).max() == 1


@pytest.mark.parametrize(
    ("dtype", "x", "cosine"),
    [
        pytest.param(FLOAT, 16367173 * 2.0**72, -1.6147697982476211e-09, id="float"),
        pytest.param(DOUBLE, 6381956970095103 * 2.0**797, -4.687165924254628e-19, id="double"),
    ],
)
def test_the_argument_nearest_to_a_multiple_of_a_right_angle(dtype, x, cosine):
    assert accuracy.ulp_errors(extended("cos", np.array([x], dtype)), np.array([cosine])) <= 2
