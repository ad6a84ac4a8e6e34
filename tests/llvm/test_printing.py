import ctypes
import itertools
import math
import struct
import sys

import pytest
from support.kernels import kernel

import anyspv
from anyspv.llvm import printing


def rendered(text, *arguments):
    words = [printing.STRING_TAG]
    words += [int.from_bytes(struct.pack("<d", x), "little") if isinstance(x, float) else x % 2**64 for x in arguments]
    size = 8 * (1 + len(words))
    return printing.render(struct.pack(f"<IIQ{len(words)}Q", size, 0, size, *words), [text])


@pytest.mark.skipif(sys.platform != "linux", reason="the reference is the C library's printf")
@pytest.mark.parametrize("letter", ["d", "hhd", "hu", "lu", "o", "x", "lX", "c", "f", "E", "g", "G", "a", "A"])
def test_conversions_match_the_c_library(letter):
    floats = [0.0, -0.0, 1.5, -123.456, 0.99999, 1e-5, 1e100, math.inf, math.nan]
    values = floats if letter in "fEgGaA" else [65] if letter == "c" else [0, 8, -1, 200, 70000, -(2**31)]
    buffer, snprintf = ctypes.create_string_buffer(400), ctypes.CDLL(None).snprintf
    for flags, size, value in itertools.product(["", "-", "+", " 0", "#", "#0"], ["", "12", ".0", "14.3"], values):
        text = f"[%{flags}{size}{letter}]"
        snprintf(buffer, 400, text.encode(), (ctypes.c_double if values is floats else ctypes.c_long)(value))
        assert rendered(text, value) == buffer.value.decode(), (text, value)


@pytest.mark.parametrize(
    ("text", "arguments", "expected"),
    [
        pytest.param("%4.1v2hlf|%#v3hhx", (1.0, 2.5, 1, -1, 16), " 1.0, 2.5|0x1,0xff,0x10", id="vectors"),
        pytest.param("100%% %y", (), "100% %y", id="no-conversion"),
        pytest.param("%d %d", (1,), "1 %d", id="too-few"),
    ],
)
def test_formats(text, arguments, expected):
    assert rendered(text, *arguments) == expected


def literals(**texts):
    lines = []
    for name, text in texts.items():
        array = f"array{len(text.encode()) + 1}_char"
        lines += [
            f"%{name}_text = OpConstantComposite %{array} " + " ".join(f"%char_{c}" for c in text.encode() + b"\0"),
            f"%{name}_variable = OpVariable %constant_{array} UniformConstant %{name}_text",
            f"%{name} = OpSpecConstantOp %constant_char Bitcast %{name}_variable",
        ]
    return "\n".join(lines)


def test_a_kernel_prints_vectors_and_strings_chosen_at_run_time(capsys):
    body = """%first = OpIEqual %bool %gid %long_0
    %word = OpSelect %constant_char %first %yes %no
    %status = OpExtInst %int %std printf %format %gid %word %yes %float2_1_5"""
    module = kernel(body, declarations=literals(format="%ld %-4s|%.1s %v2hlg\n", yes="yes", no="né"))
    anyspv.build(module)["main"](global_size=2)
    assert sorted(capsys.readouterr().out.splitlines()) == ["0 yes |y 1.5,1.5", "1 né  |y 1.5,1.5"]


def test_a_full_buffer_is_reported(capsys):
    body = "%status = OpExtInst %int %std printf %format" + " %long16_1" * 4
    records = -(-printing.CAPACITY // (8 * 66))
    anyspv.build(kernel(body, declarations=literals(format="x")), width=1)["main"](global_size=records + 100)
    printed, note = capsys.readouterr().out.split("\n", 1)
    assert printed == "x" * records
    assert "is lost" in note
