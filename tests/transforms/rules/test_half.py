from fractions import Fraction

import numpy as np
import pytest
from support.fitting import assert_computes, assert_same, fitted, results, target
from support.kernels import kernel

import anyspv

NO_HALF = target(without=["Float16"])
EDGES = np.array(
    [
        0,
        -0.0,
        1,
        -1,
        2**-24,
        -(2**-24),
        2**-14,
        2**-14 - 2**-24,
        65504,
        -65504,
        0.1,
        3,
        2049,
        1 + 2**-10,
        np.inf,
        -np.inf,
        np.nan,
    ],
    "f2",
)
A, B = (each.ravel() for each in np.meshgrid(EDGES, EDGES))


@pytest.fixture(autouse=True)
def overflow_is_expected():
    with np.errstate(all="ignore"):
        yield


def check(expected, body, *inputs, **parts):
    assert_computes(expected, body, inputs, "half", NO_HALF, **parts)


@pytest.mark.parametrize(
    ("text", "reference"),
    [
        ("OpFAdd %half %a %b", np.add),
        ("OpFMul %half %a %b", np.multiply),
        ("OpFDiv %half %a %b", np.divide),
        ("OpFNegate %half %a", lambda a, _: -a),
        ("OpExtInst %half %std fabs %a", lambda a, _: np.abs(a)),
        ("OpExtInst %half %std sqrt %a", lambda a, _: np.sqrt(a)),
        ("OpExtInst %half %std copysign %a %b", np.copysign),
        ("OpExtInst %half %std nextafter %a %b", lambda a, b: np.where(a == b, b, np.nextafter(a, b))),
    ],
    ids=lambda value: value.split(" %a")[0].split()[-1 if "std" in value else 0] if isinstance(value, str) else "",
)
def test_arithmetic(text, reference):
    check(reference(A, B), f"%r = {text}", A, B)


def test_each_step_of_a_vector_expression_rounds_to_half():
    a, b = A[:288].reshape(-1, 4), B[:288].reshape(-1, 4)
    check(
        (a + b) - b,
        "%sum = OpFAdd %half4 %a %b\n%r = OpFSub %half4 %sum %b",
        a,
        b,
        modes="OpExecutionMode %main ContractionOff",
    )


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        pytest.param("OpFOrdLessThan %bool %a %b", np.less(A, B), id="less"),
        pytest.param("OpFUnordNotEqual %bool %a %b", np.not_equal(A, B), id="unequal"),
        pytest.param("OpIsNormal %bool %a", np.isfinite(A) & (np.abs(A) >= 2**-14), id="normal"),
        pytest.param("OpSignBitSet %bool %a", np.signbit(A), id="sign"),
    ],
)
def test_tests(text, expected):
    check(expected.astype("i4"), f"%yes = {text}\n%r = OpSelect %int %yes %int_1 %int_0", A, B)


def nearest_half(exact):
    guess = np.float16(float(exact))
    near = np.nextafter(guess, np.float16([-np.inf, guess, np.inf]))
    return min(near, key=lambda each: (abs(Fraction(float(each)) - exact), int(each.view("u2")) & 1))


def test_fma_rounds_once():
    # Each product is a tie between two halves, and the addend is too small to survive a sum in float.
    rows = [(sign * 3, 683 + 2 * n, tiny) for n in range(4) for sign in (1, -1) for tiny in (2**-24, -(2**-24), 0)]
    a, b, c = (np.array(column, "f2") for column in zip(*rows, strict=True))
    expected = np.array([nearest_half(Fraction(x) * y + Fraction(z)) for x, y, z in rows])
    assert (expected != (a.astype("f4") * b + c).astype("f2")).any()
    check(expected, "%r = OpExtInst %half %std fma %a %b %c", a, b, c)


def test_a_double_rounds_to_half_once():
    a = np.array([1 + 2**-11 + 2**-40, 1 + 2**-11, 65519.99, 65520, 2**-25, 2**-25 + 2**-60, -0.0])
    check(np.array([1 + 2**-10, 1, 65504, np.inf, 0, 2**-24, -0.0], "f2"), "%r = OpFConvert %half %a", a)


@pytest.mark.parametrize(
    ("mode", "expected"),
    [("RTZ", [2048, -2048, 65504]), ("RTP", [2050, -2048, np.inf]), ("RTN", [2048, -2050, 65504])],
)
def test_a_conversion_keeps_its_rounding_mode(mode, expected):
    a = np.array([2049, -2049, 2**31 - 1], "i4")
    check(
        np.array(expected, "f2"), "%r = OpConvertSToF %half %a", a, annotations=f"OpDecorate %r FPRoundingMode {mode}"
    )


def test_a_conversion_to_integer_keeps_its_saturation():
    a = np.array([300, -300, 1.9, np.nan], "f2")
    check(
        np.array([127, -128, 1, 0], "i1"),
        "%r = OpConvertFToS %char %a",
        a,
        annotations="OpDecorate %r SaturatedConversion",
    )


def test_fract_stays_below_one_and_stores_its_floor():
    a = np.array([-(2**-24), 2.5, -2.25], "f2")
    body = """
        %part = OpExtInst %half %std fract %a %cell
        %whole = OpLoad %half %cell
        %r = OpCompositeConstruct %half2 %part %whole
    """
    expected = np.array([[1 - 2**-11, -1], [0.5, 2], [0.75, -3]], "f2")
    check(expected, body, a, variables="%cell = OpVariable %private_half Function")


def test_half_storage_functions_work_beside_half_arithmetic():
    body = """
        %wide = OpExtInst %float %std vload_half %long_0 %a_at
        %bits = OpBitcast %short %a
        %again = OpBitcast %half %bits
        %narrow = OpFConvert %half %wide
        %r = OpFAdd %half %narrow %again
    """
    check(EDGES + EDGES, body, EDGES)


def test_a_half_argument_keeps_its_size_and_place():
    module = kernel("%twice = OpFAdd %half %a %a\nOpStore %out %twice", "global_half out, char pad, half a")
    after = fitted(module, NO_HALF, "half")
    assert "Float16" not in after.capabilities
    layouts = [[(each.offset, each.size) for each in version.kernels["main"].parameters] for version in (module, after)]
    assert layouts[0] == layouts[1]


def test_storage_alone_needs_no_half_arithmetic():
    module = kernel(
        "%v = OpExtInst %float %std vload_half %gid %data\nOpStore %out %v", "global_float out, global_half data"
    )
    assert "half" not in {finding.rule for finding in anyspv.check(module, NO_HALF).findings}
    for got in results(module, NO_HALF, "declarations", np.zeros(1, "f4"), np.array([-0.1], "f2"), global_size=1):
        assert_same(got, np.array([-0.1], "f2").astype("f4"))


def test_an_atomic_exchange_of_halves_is_refused():
    module = kernel("%old = OpAtomicExchange %half %data %int_1 %int_0 %half_1", "global_half data")
    with pytest.raises(anyspv.UnsupportedError, match=r"(?s)OpAtomicExchange.*Float16"):
        anyspv.retarget(module, NO_HALF)
