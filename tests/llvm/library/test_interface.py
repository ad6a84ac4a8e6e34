"""What the translator and the code generators rely on."""

import contextlib
import itertools
import re

import llvmlite.binding as llvm
import pytest

from anyspv.errors import UnsupportedError
from anyspv.llvm.ir.model import Module
from anyspv.llvm.ir.printer import module_text
from anyspv.llvm.library import Library
from anyspv.spirv.grammar import FPRoundingMode, Op, OpenCLStd

INSTRUCTIONS = [instruction for instruction in OpenCLStd if instruction != OpenCLStd.printf]
TYPES = ["float", "<4 x half>", "i16", "i32", "<4 x i32>", "ptr addrspace(1)"]
PORTABLE = """fabs copysign sqrt fma fmuladd floor ceil trunc rint minnum maxnum smin smax umin umax abs
    ctpop ctlz cttz fshl sadd.sat uadd.sat ssub.sat usub.sat"""


@pytest.mark.parametrize("instruction", INSTRUCTIONS, ids=str)
def test_any_types_give_portable_ir_or_an_error(instruction):
    library = Library(Module())
    count = sum(slot.kind == "IdRef" for slot in instruction.slots)
    literals = [4 if slot.kind == "LiteralInteger" else 1 for slot in instruction.slots[count:]]
    for result, *parameters in itertools.product([*TYPES, "void"], *[TYPES] * count):
        with contextlib.suppress(UnsupportedError):
            library.extended(instruction, result, parameters, literals)
    text = module_text(library.module)

    assert f"@library.{instruction.name}." in text
    llvm.parse_assembly(text).verify()
    assert set(re.findall(r"@llvm\.([\w.]+)\.\w+\(", text)) <= set(PORTABLE.split())
    assert not re.search(r"\b(double|i128|frem|alloca)\b", text)


@pytest.mark.parametrize(
    ("name", "result", "parameters", "literals"),
    [
        pytest.param("exp", "i32", ["i32"], [], id="integer-for-float"),
        pytest.param("exp", "double", ["float"], [], id="other-result"),
        pytest.param("exp", "float", [], [], id="too-few"),
        pytest.param("exp", "float", ["float", "float"], [], id="too-many"),
        pytest.param("fmax", "<4 x float>", ["<4 x float>", "<2 x float>"], [], id="other-lanes"),
        pytest.param("s_abs", "i1", ["i1"], [], id="bool"),
        pytest.param("fabs", "{ float }", ["{ float }"], [], id="struct"),
        pytest.param("frexp", "float", ["float", "i32"], [], id="no-pointer"),
        pytest.param("cross", "<2 x float>", ["<2 x float>"] * 2, [], id="flat-cross"),
        pytest.param("shuffle", "<2 x i8>", ["<3 x i8>", "<2 x i8>"], [], id="shuffle-of-three"),
        pytest.param("s_upsample", "i64", ["i64", "i64"], [], id="too-wide"),
        pytest.param("vloadn", "<4 x float>", ["i64", "ptr"], [2], id="other-count"),
        pytest.param("vloadn", "<4 x float>", ["i64", "ptr"], [2**31], id="absurd-count"),
        pytest.param("vstore_half_r", "void", ["float", "i64", "ptr"], [9], id="unknown-mode"),
        pytest.param("printf", "i32", ["ptr addrspace(2)"], [], id="printf"),
    ],
)
def test_misfits_are_refused_by_name(name, result, parameters, literals):
    library = Library(Module())

    with pytest.raises(UnsupportedError, match=f"{name} is not defined for"):
        library.extended(OpenCLStd.by_name[name], result, parameters, literals)
    assert not library.module.definitions()


@pytest.mark.parametrize(
    ("op", "result", "source"),
    [
        pytest.param(Op.ConvertFToS, "i32", "i32", id="integer-source"),
        pytest.param(Op.FConvert, "i32", "float", id="integer-result"),
        pytest.param(Op.SConvert, "<2 x i8>", "<4 x i32>", id="other-lanes"),
        pytest.param(Op.IAdd, "i32", "i32", id="no-conversion"),
    ],
)
def test_misfitting_conversions_are_refused(op, result, source):
    with pytest.raises(UnsupportedError, match=op.name):
        Library(Module()).conversion(op, result, source, FPRoundingMode.RTZ, saturated=True)


def test_text_holds_each_function_asked_for_once():
    library = Library(Module())
    symbols = {library.extended(OpenCLStd.exp, type, [type]) for type in ("float", "<2 x float>", "float")}
    symbols |= {library.conversion(Op.FConvert, "half", "float", mode, False) for mode in (None, *FPRoundingMode)}

    assert len(symbols) == 7
    assert sorted(re.findall(r"define internal .*?(@[\w.]+)", module_text(library.module))) == sorted(symbols)
