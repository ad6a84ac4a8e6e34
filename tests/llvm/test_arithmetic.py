"""Core instructions on numbers, run on `cpu` and compared with Python's integers and with NumPy."""

import itertools
import math
from functools import cache

import numpy as np
import pytest
from support.kernels import kernel

import anyspv
from anyspv.llvm.ir.printer import module_text
from anyspv.llvm.kernel import translate_kernel

INTEGERS = {"char": np.uint8, "int": np.uint32, "long": np.uint64}
FLOATS = {"half": np.float16, "float": np.float32, "double": np.float64}


def evaluate(name, pairs, table, **parts):
    """Run each row's lines on every pair (%a, %b). `$` is the type, `%_` the row's own prefix, and %_r its result."""
    lines = [f"%{v}_at = OpPtrAccessChain %global_$ %{v}s %gid\n%{v} = OpLoad %$ %{v}_at" for v in "ab"]
    for row, (code, _) in enumerate(table.values()):
        code = code if "%_r =" in code else f"%_r = {code}"
        code += f"\n%_i = OpIAdd %long %gid %long_{row * len(pairs)}\n%_p = OpPtrAccessChain %global_$ %out %_i"
        lines.append(f"{code}\nOpStore %_p %_r".replace("%_", f"%row{row}_").replace(";", "\n"))
    parameters = "global_$ out, global_$ as, global_$ bs"
    module = kernel(*(text.replace("$", name) for text in ("\n".join(lines), parameters)), **parts)
    out = np.zeros((len(table), len(pairs)), pairs.dtype)
    anyspv.build(module)["main"](out, *pairs.T.copy(), global_size=len(pairs))
    return dict(zip(table, out, strict=True))


def truth(code):
    return f"%_t = {code}; %_r = OpSelect %$ %_t %$_1 %$_0"


def member(op, index):
    return f"%_s = {op} %pair %a %b; %_r = OpCompositeExtract %$ %_s {index}"


def signed(value, bits):
    return value - (value >> bits - 1 << bits)


def truncated(a, b, n):
    a, b = signed(a, n), signed(b, n)
    return None if b == 0 or (a, b) == (-(1 << n - 1), -1) else abs(a) // abs(b) * (-1 if (a < 0) != (b < 0) else 1)


def field(a, b, n, extend):
    count = b % 8
    return signed(a >> 1 & (1 << count) - 1, count) if extend and count else a >> 1 & (1 << count) - 1


COUNT = "%_c = OpBitwiseAnd %$ %b %$_7; "
# A reference gives None where any value will do.
INTEGER_ROWS = {
    "negate": ("OpSNegate %$ %a", lambda a, b, n: -a),
    "not": ("OpNot %$ %a", lambda a, b, n: ~a),
    "udiv": ("OpUDiv %$ %a %b", lambda a, b, n: a // b if b else None),
    "sdiv": ("OpSDiv %$ %a %b", truncated),
    "srem": ("OpSRem %$ %a %b", lambda a, b, n: None if truncated(a, b, n) is None else a - b * truncated(a, b, n)),
    "smod": ("OpSMod %$ %a %b", lambda a, b, n: None if truncated(a, b, n) is None else signed(a, n) % signed(b, n)),
    "shift-left": ("OpShiftLeftLogical %$ %a %b", lambda a, b, n: a << b if b < n else None),
    "shift-arithmetic": ("OpShiftRightArithmetic %$ %a %b", lambda a, b, n: signed(a, n) >> b if b < n else None),
    "count-of-other-width": ("OpShiftRightLogical %$ %a %short_3", lambda a, b, n: a >> 3),
    "over-wide-shift-is-a-value": (
        "%_s = OpShiftLeftLogical %$ %a %$_100; %_r = OpBitwiseOr %$ %_s %$_n1",
        lambda *_: -1,
    ),
    "reverse": ("OpBitReverse %$ %a", lambda a, b, n: int(f"{a:0{n}b}"[::-1], 2)),
    "population": ("OpBitCount %$ %a", lambda a, b, n: a.bit_count()),
    "field": (COUNT + "%_r = OpBitFieldUExtract %$ %a %int_1 %_c", lambda a, b, n: field(a, b, n, False)),
    "signed-field": (COUNT + "%_r = OpBitFieldSExtract %$ %a %int_1 %_c", lambda a, b, n: field(a, b, n, True)),
    "whole-byte-field": ("OpBitFieldInsert %$ %a %b %int_0 %int_8", lambda a, b, n: a & ~0xFF | b & 0xFF),
    "insert": ("OpBitFieldInsert %$ %a %b %int_2 %int_3", lambda a, b, n: a & ~0b11100 | b << 2 & 0b11100),
    "carry": (member("OpIAddCarry", 1), lambda a, b, n: a + b >> n),
    "borrow": (member("OpISubBorrow", 1), lambda a, b, n: a < b),
    "low-product": (member("OpSMulExtended", 0), lambda a, b, n: a * b),
    "high-product": (member("OpUMulExtended", 1), lambda a, b, n: a * b >> n),
    "signed-high-product": (member("OpSMulExtended", 1), lambda a, b, n: signed(a, n) * signed(b, n) >> n),
    "unsigned-order": (truth("OpUGreaterThanEqual %bool %a %b"), lambda a, b, n: a >= b),
    "signed-order": (truth("OpSLessThan %bool %a %b"), lambda a, b, n: signed(a, n) < signed(b, n)),
    "dynamic-lane": (
        "%_v = OpVectorInsertDynamic %$3 %$3_9 %a %int_2; %_r = OpVectorExtractDynamic %$ %_v %b",
        lambda a, b, n: (9, 9, a)[b] if b < 3 else None,
    ),
    "shuffle-of-unequal-vectors": (
        "%_v = OpCompositeConstruct %$2 %a %b; %_w = OpCompositeConstruct %$4 %$_5 %_v %$_6;"
        "%_x = OpVectorShuffle %$3 %_v %_w 0xFFFFFFFF 4 5; %_r = OpCompositeExtract %$ %_x 1",
        lambda a, b, n: b,
    ),
}


@cache
def integer_results(name):
    bits = 8 * INTEGERS[name]().itemsize
    edges = [0, 1, 2, 3, 7, 100, (1 << bits - 1) - 1, 1 << bits - 1, (1 << bits) - 7, (1 << bits) - 1]
    pairs = np.array(list(itertools.product(edges, edges)), INTEGERS[name])
    parts = {"capabilities": ["BitInstructions"], "extensions": ["SPV_KHR_bit_instructions"]}
    return (
        bits,
        pairs,
        evaluate(name, pairs, INTEGER_ROWS, declarations=f"%pair = OpTypeStruct %{name} %{name}", **parts),
    )


@pytest.mark.parametrize("name", INTEGERS)
@pytest.mark.parametrize("row", INTEGER_ROWS)
def test_integers(row, name):
    bits, pairs, results = integer_results(name)
    for (a, b), got in zip(pairs.tolist(), results[row].tolist(), strict=True):
        expected = INTEGER_ROWS[row][1](a, b, bits)
        assert expected is None or got == expected % (1 << bits), (a, b)


FLOAT_ROWS = {
    "divide": ("OpFDiv %$ %a %b", np.divide),
    "negate": ("OpFNegate %$ %a", lambda a, b: -a),
    "remainder": ("OpFRem %$ %a %b", np.fmod),
    "modulo": ("OpFMod %$ %a %b", np.mod),
    "scale": (
        "%_v = OpCompositeConstruct %$2 %$_1 %a; %_w = OpVectorTimesScalar %$2 %_v %b;"
        "%_r = OpCompositeExtract %$ %_w 1",
        np.multiply,
    ),
    "dot": ("%_v = OpCompositeConstruct %$2 %a %b; %_r = OpDot %$ %_v %$2_1", np.add),
    "ordered-unequal": (truth("OpFOrdNotEqual %bool %a %b"), lambda a, b: (a < b) | (a > b)),
    "unordered-less": (truth("OpFUnordLessThan %bool %a %b"), lambda a, b: ~(a >= b)),
    "is-nan": (truth("OpIsNan %bool %a"), lambda a, b: np.isnan(a)),
    "is-inf": (truth("OpIsInf %bool %a"), lambda a, b: np.isinf(a)),
    "is-finite": (truth("OpIsFinite %bool %a"), lambda a, b: np.isfinite(a)),
    "is-normal": (truth("OpIsNormal %bool %a"), lambda a, b: np.isfinite(a) & (abs(a) >= np.finfo(a.dtype).tiny)),
    "sign-bit": (truth("OpSignBitSet %bool %a"), lambda a, b: np.signbit(a)),
    "out-of-range-conversion-is-a-value": (
        "%_n = OpConvertFToS %char %$_1000; %_m = OpBitwiseOr %char %_n %char_n1; %_r = OpConvertSToF %$ %_m",
        lambda a, b: -np.ones_like(a),
    ),
}


@cache
def float_results(name):
    info = np.finfo(FLOATS[name])
    edges = [0.0, -0.0, 1.5, -4.0, 7.0, info.tiny, info.smallest_subnormal, info.max, -math.inf, math.nan]
    pairs = np.array(list(itertools.product(edges, edges)), FLOATS[name])
    return pairs, evaluate(name, pairs, FLOAT_ROWS)


@pytest.mark.parametrize("name", FLOATS)
@pytest.mark.parametrize("row", FLOAT_ROWS)
def test_floats(row, name):
    pairs, results = float_results(name)
    with np.errstate(all="ignore"):
        expected = FLOAT_ROWS[row][1](*pairs.T).astype(pairs.dtype)
    np.testing.assert_array_equal(results[row], expected)
    assert (np.signbit(results[row]) == np.signbit(expected))[~np.isnan(expected)].all()


def test_constants_keep_every_bit():
    words = [0x7FA00001, 0xFFC12345, 0x00000001, 0x80000000]  # a signalling NaN, a payload, a denormal, -0
    declarations = "\n".join(f"%c{n} = OpConstant %float !{word}" for n, word in enumerate(words))
    body = "%v = OpCompositeConstruct %float4 %c0 %c1 %c2 %c3\n%bits = OpBitcast %int4 %v\nOpStore %out %bits"
    out = np.zeros(4, np.uint32)
    anyspv.build(kernel(body, "global_int4 out", declarations=declarations))["main"](out, global_size=1)
    assert out.tolist() == words


@pytest.mark.parametrize(
    "parts",
    [
        pytest.param({"modes": "OpExecutionMode %main ContractionOff"}, id="mode"),
        pytest.param({"annotations": "OpDecorate %square NoContraction"}, id="decoration"),
    ],
)
def test_contraction_can_be_forbidden(parts):
    body = "%x = OpLoad %float %data\n%square = OpFMul %float %x %x\n%less = OpFSub %float %square %float_1"
    body += "\nOpStore %data %less"
    assert "fmul contract" in module_text(translate_kernel(kernel(body, "global_float data"), "main").module)
    assert "fmul float" in module_text(translate_kernel(kernel(body, "global_float data", **parts), "main").module)
