import itertools

import numpy as np
import pytest
from support.elementwise import type_name
from support.fitting import assert_computes, uses

DOT = uses("DotProduct", "DotProductInput4x8BitPacked", "DotProductInputAll", "SPV_KHR_integer_dot_product")
BITS = uses("BitInstructions", "SPV_KHR_bit_instructions")
WORDS = [0, 1, 0x7F7F7F7F, 0x80808080, 0xFFFFFFFF, 0x807F01FF, 0x7FFFFFFF, 0x80000000]


def columns(rows, *dtypes):
    return [np.array(column, dtype) for column, dtype in zip(zip(*rows, strict=True), dtypes, strict=True)]


def signed(value, width):
    return value - (value >> (width - 1) << width)


def clamped(value, width, is_signed):
    low = -(1 << width - 1) if is_signed else 0
    return min(max(value, low), low + (1 << width) - 1) % (1 << width)


@pytest.mark.parametrize("kind", ["S", "U", "SU"])
@pytest.mark.parametrize("saturates", [False, True], ids=["plain", "saturating"])
def test_packed_dot_product(kind, saturates):
    def dot(a, b, accumulator):
        left, right = (
            np.frombuffer(word.to_bytes(4, "little"), "i1" if sign == "S" else "u1")
            for word, sign in ((a, kind[0]), (b, kind[-1]))
        )
        total = int(left.astype(int) @ right.astype(int))
        if not saturates:
            return total % 2**32
        return clamped(total + (accumulator if kind == "U" else signed(accumulator, 32)), 32, kind != "U")

    rows = list(itertools.product(WORDS, repeat=3))
    operands = "AccSat %int %a %b %c" if saturates else " %int %a %b"
    body = f"%r = Op{kind}Dot{operands} PackedVectorFormat4x8Bit"
    assert_computes(
        np.array([dot(*row) for row in rows], "u4"), body, columns(rows, "u4", "u4", "u4"), "dot-product", **DOT
    )


def test_dot_product_widens_each_lane_before_multiplying():
    a = np.array([[-32768, -32768], [32767, -1], [0, 5]], "i2")
    b = np.array([[65535, 65535], [65535, 65535], [7, 7]], "u2")
    expected = (a.astype("i8") * b).sum(axis=1)
    assert_computes(expected, "%r = OpSUDot %long %a %b", [a, b], "dot-product", **DOT)


@pytest.mark.parametrize("width", [8, 32, 64])
@pytest.mark.parametrize("op", ["Insert", "SExtract", "UExtract"])
def test_bit_fields_from_empty_to_whole(op, width):
    def field(base, insert, offset, count):
        mask = (1 << count) - 1
        if op == "Insert":
            return base & ~(mask << offset) | (insert & mask) << offset
        value = base >> offset & mask
        return signed(value, count) % 2**width if op == "SExtract" and count else value

    values = [0, 2**width - 1, 1 << width - 1, 0xA5C3_96F0_1234_5678 % 2**width]
    places = [(0, 0), (width, 0), (0, width), (width - 1, 1), (0, 1), (3, 4), (1, width - 1)]
    rows = [(base, insert, *place) for base in values for insert in values for place in places]
    dtype = f"u{width // 8}"
    expected = np.array([field(*row) for row in rows], dtype)
    body = f"%r = OpBitField{op} %{type_name(expected)} %a {'%b' * (op == 'Insert')} %c %d"
    assert_computes(expected, body, columns(rows, dtype, dtype, "u4", "u4"), "bit-instructions", **BITS)


def test_a_bit_field_applies_to_every_lane():
    a = np.array([[0xF0, 0x70], [0x80, 0xFFFFFF0F]], "u4")
    body = "%r = OpBitFieldSExtract %int2 %a %int_4 %int_4"
    assert_computes(np.array([[-1, 7], [-8, 0]], "i4"), body, [a], "bit-instructions", **BITS)


@pytest.mark.parametrize("width", [8, 16, 32, 64])
def test_bit_reverse(width):
    values = [0, 1, 2**width - 1, 1 << width - 1, 0xA5C3_96F0_1234_5678 % 2**width, 6]
    a = np.array(values, f"u{width // 8}").reshape(-1, 2)
    expected = np.array([int(f"{value:0{width}b}"[::-1], 2) for value in values], a.dtype).reshape(-1, 2)
    assert_computes(expected, f"%r = OpBitReverse %{type_name(a)} %a", [a], "bit-instructions", **BITS)


@pytest.mark.parametrize(
    ("op", "reference"),
    [
        ("UAverageINTEL", lambda a, b: (a + b) // 2),
        ("UAverageRoundedINTEL", lambda a, b: (a + b + 1) // 2),
        ("IAverageINTEL", lambda a, b: (signed(a, 32) + signed(b, 32)) // 2),
        ("AbsISubINTEL", lambda a, b: abs(signed(a, 32) - signed(b, 32))),
        ("USubSatINTEL", lambda a, b: max(a - b, 0)),
        ("IAddSatINTEL", lambda a, b: clamped(signed(a, 32) + signed(b, 32), 32, True)),
    ],
)
def test_intel_integer_functions(op, reference):
    rows = list(itertools.product(WORDS, repeat=2))
    expected = np.array([reference(*row) % 2**32 for row in rows], "u4")
    declared = uses("IntegerFunctions2INTEL", "SPV_INTEL_shader_integer_functions2")
    assert_computes(expected, f"%r = Op{op} %int %a %b", columns(rows, "u4", "u4"), "library-calls", **declared)


BFLOAT = uses("BFloat16ConversionINTEL", "SPV_INTEL_bfloat16_conversion")


def test_float_to_bfloat16():
    cases = {
        "exact": (0x3F800000, 0x3F80),
        "tie to even, down": (0x3F808000, 0x3F80),
        "tie to even, up": (0x3F818000, 0x3F82),
        "just above a tie": (0x3F808001, 0x3F81),
        "overflows": (0x7F7FFFFF, 0x7F80),
        "negative zero": (0x80000000, 0x8000),
        "subnormal": (0x00018000, 0x0002),
        "infinity": (0xFF800000, 0xFF80),
        "NaN with only low bits": (0x7F800001, 0x7FC0),
        "NaN that would carry": (0x7FFFFFFF, 0x7FFF),
    }
    bits, expected = columns(cases.values(), "u4", "u2")
    assert_computes(expected, "%r = OpConvertFToBF16INTEL %short %a", [bits.view("f4")], "bfloat16", **BFLOAT)


def test_bfloat16_to_float():
    a = np.array([[0x3F80, 0x8000], [0x7F80, 0x0001], [0x7FC0, 0xC2F7]], "u2")
    expected = np.array([[1, -0.0], [np.inf, 2.0**-133], [np.nan, -123.5]], "f4")
    assert_computes(expected, "%r = OpConvertBF16ToFINTEL %float2 %a", [a], "bfloat16", **BFLOAT)
