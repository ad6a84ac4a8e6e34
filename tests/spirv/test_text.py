"""Assembly text, alone and against spirv-as and spirv-dis."""

import codecs
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.kernels import kernel, kernel_text
from support.outside import PORTABILITY, YARDSTICK, conformance_files, run_tool

import anyspv
from anyspv.spirv.assembler import assemble
from anyspv.spirv.disassembler import disassemble
from anyspv.spirv.instruction import Id
from anyspv.spirv.literals import FloatFormat
from anyspv.spirv.module import Module


def canonical(module):
    """The version and instructions, with ids numbered as they first appear."""
    numbers = {}
    renumbered = [
        inst.renamed(lambda old: numbers.setdefault(old, Id(len(numbers) + 1))) for inst in module.instructions
    ]
    return module.version, renumbered


def spirv_as(text, version="1.0"):
    data = text.encode("utf-8", "surrogateescape")
    return Module.from_binary(run_tool("spirv-as", "--target-env", f"spv{version}", "-o", "-", "-", data=data))


LITERALS = {
    "decimal": ("OpTypeInt 32 0", "4294967295", 0xFFFFFFFF),
    "hexadecimal": ("OpTypeInt 32 0", "0xDeadBeef", 0xDEADBEEF),
    "octal": ("OpTypeInt 32 0", "010", 8),
    "negative": ("OpTypeInt 32 1", "-2147483648", 0x80000000),
    "sign-extended": ("OpTypeInt 8 1", "-1", 0xFFFFFFFF),
    "sign-extended-hexadecimal": ("OpTypeInt 16 1", "0x8000", 0xFFFF8000),
    "zero-extended": ("OpTypeInt 8 0", "255", 0xFF),
    "long": ("OpTypeInt 64 0", "18446744073709551615", (1 << 64) - 1),
    "negative-long": ("OpTypeInt 64 1", "-5", (1 << 64) - 5),
    "float": ("OpTypeFloat 32", "0.1", 0x3DCCCCCD),
    "whole-float": ("OpTypeFloat 32", "16777217", 0x4B800000),
    "no-double-rounding": ("OpTypeFloat 32", "1.00000005960464477539062500001", 0x3F800001),
    "negative-zero": ("OpTypeFloat 32", "-0.0", 0x80000000),
    "subnormal": ("OpTypeFloat 32", "1e-45", 1),
    "largest": ("OpTypeFloat 32", "3.40282347e+38", 0x7F7FFFFF),
    "hexadecimal-float": ("OpTypeFloat 32", "-0x1.8p-1", 0xBF400000),
    "infinity": ("OpTypeFloat 32", "0x1p+128", 0x7F800000),
    "nan-payload": ("OpTypeFloat 32", "-0x1.0002p+128", 0xFF800100),
    "double": ("OpTypeFloat 64", "0.1", 0x3FB999999999999A),
    "subnormal-double": ("OpTypeFloat 64", "0x1p-1074", 1),
    "half-truncates": ("OpTypeFloat 16", "1.0009", 0x3C00),
    "subnormal-half": ("OpTypeFloat 16", "0x1p-24", 1),
    "half-nan": ("OpTypeFloat 16", "0x1.8p+16", 0x7E00),
    "bfloat16": ("OpTypeFloat 16 BFloat16KHR", "1.5", 0x3FC0),
    "float8": ("OpTypeFloat 8 Float8E4M3EXT", "448", 0x7E),
}
OURS_ALONE = {
    "negative-without-sign": ("OpTypeInt 8 0", "-1", 0xFF),
    "inf": ("OpTypeFloat 32", "-inf", 0xFF800000),
    "nan": ("OpTypeFloat 64", "NaN", 0x7FF8 << 48),
    "underflow": ("OpTypeFloat 64", "1e-999999999", 0),
}


@pytest.mark.parametrize("name", LITERALS | OURS_ALONE)
def test_literal(name):
    declaration, text, bits = (LITERALS | OURS_ALONE)[name]
    module = assemble(f"%t = {declaration}\n%c = OpConstant %t {text}")
    assert module.instructions[1].operands == (bits,)
    assert assemble(disassemble(module)).instructions[1].operands == (bits,)


def test_literals_interchange_with_khronos():
    cases = enumerate(LITERALS.values())
    text = "\n".join(f"%t{n} = {declared}\n%c{n} = OpConstant %t{n} {literal}" for n, (declared, literal, _) in cases)
    ours = assemble(text, version=(1, 0))
    assert canonical(spirv_as(text)) == canonical(spirv_as(disassemble(ours))) == canonical(ours)
    theirs = run_tool("spirv-dis", "--raw-id", "--no-header", "-", data=bytes(ours)).decode()
    assert disassemble(ours, friendly_names=False).endswith(theirs)


@given(
    st.sampled_from([(16, 5), (16, 8), (32, 8), (64, 11), (8, 4)]), st.integers(0, (1 << 64) - 1), st.integers(0, 63)
)
def test_every_float_survives_text(shape, bits, shift):
    form = FloatFormat(*shape)
    bits = (bits >> shift) % (1 << form.width)
    assert form.parse(form.show(bits)) == bits


SYNTAX = r"""
    OpCapability Kernel ; a comment, with "a quote
    %file = OpString "semi;colon \"quoted\" back\\slash \n
    second line"
    OpName %long "7"   OpName %wide "7"
    %long = OpTypeInt 64 0
    %wide
      = OpTypeInt 32 0
    %x = OpLoad %long %p Aligned|Volatile|MakePointerVisible 8 %wide
    %y = OpSpecConstantOp %long CompositeExtract %x 1 2
    OpSwitch %x %a 0x100000000 %b 1 %a
    OpStore %p !0x3 !2 16
    OpDecorate %x FPMaxErrorDecorationINTEL 2.5
    OpCapability !6
    OpNop
    !0x20011 !4
"""


def test_syntax():
    module = assemble(SYNTAX, version=(1, 0))
    assert module.instructions[1].operands == ('semi;colon "quoted" back\\slash n\n    second line',)
    assert [inst.op.name for inst in module.instructions[-3:]] == ["OpCapability", "OpNop", "OpCapability"]
    assert canonical(assemble(disassemble(module))) == canonical(module)
    assert canonical(spirv_as(SYNTAX)) == canonical(spirv_as(disassemble(module))) == canonical(module)


def test_strings_that_are_not_utf8_keep_their_bytes():
    data = kernel_text(name="X").encode().replace(b'"X"', b'"caf\xe9"')
    again = disassemble(anyspv.load(data)).encode("utf-8", "surrogateescape")
    assert b"caf\xe9\0" in bytes(anyspv.load(again))


def test_unnamed_values_in_debug_information_are_written_raw():
    text = '%d = OpExtInstImport "OpenCL.DebugInfo.100"\n%p = OpExtInst %v %d DebugTypePointer %t !0xFFFFFFFF !0'
    module = assemble(text)
    assert disassemble(module).endswith("!4294967295 !0\n")
    assert canonical(spirv_as(disassemble(module))) == canonical(module)


def test_numbered_ids_keep_their_numbers():
    module = assemble("%void = OpTypeVoid\n%1 = OpTypeBool\n%40 = OpTypeEvent\n%99999999 = OpTypeQueue")
    assert [inst.id for inst in module.instructions] == [2, 1, 40, 3]
    assert module.header.bound == 41


def test_names_stay_short_however_types_nest():
    nested = [f"%{n + 1} = OpTypeArray %{n} %{n}" for n in range(1, 200)]
    assert len(disassemble(assemble("\n".join(["%1 = OpTypeBool", *nested])))) < 100_000


@pytest.mark.parametrize(
    ("text", "version"),
    [
        pytest.param(kernel_text(), (1, 0), id="plain"),
        pytest.param("; SPIR-V\n; Version: 1.3\n" + kernel_text(), (1, 3), id="stated"),
        pytest.param(kernel_text() + "; Version: 1.3", (1, 0), id="later-comment"),
        pytest.param(kernel_text("%e = OpPtrEqual %bool %p %p", "global_int p"), (1, 4), id="opcode"),
        pytest.param(kernel_text("OpLoopMerge %a %b PeelCount 2"), (1, 4), id="mask-flag"),
        pytest.param(kernel_text(capabilities=["DotProduct"]), (1, 6), id="capability"),
        pytest.param(
            kernel_text(capabilities=["DotProduct"], extensions=["SPV_KHR_integer_dot_product"]), (1, 0), id="extension"
        ),
        pytest.param(kernel_text("%s = OpSelect %int2 %true %int2_1 %int2_2"), (1, 4), id="scalar-condition"),
        pytest.param(kernel_text("OpCopyMemory %p %p Volatile Volatile", "global_int p"), (1, 4), id="two-masks"),
        pytest.param(
            kernel_text("%b = OpGroupNonUniformBroadcast %int %int_3 %n %n", "int n"), (1, 5), id="dynamic-lane"
        ),
        pytest.param(
            kernel_text(declarations="%v = OpVariable %local_int Workgroup", interface="%v"), (1, 4), id="interface"
        ),
    ],
)
def test_version(text, version):
    assert assemble(text).version == version
    assert assemble(text, version=(1, 2)).version == (1, 2)


@pytest.mark.parametrize(
    "save",
    [
        pytest.param(lambda data: data.replace(b"\n", b"\r\n"), id="crlf"),
        pytest.param(lambda data: data.replace(b"\n", b"\r"), id="cr"),
        pytest.param(lambda data: codecs.BOM_UTF8 + data, id="bom"),
        pytest.param(lambda data: b"\n\n" + data.replace(b"\n", b" \n\n\t").rstrip(), id="blank-lines"),
        pytest.param(lambda data: data.replace(b" = ", b"="), id="tight"),
    ],
)
def test_text_as_editors_save_it(save, tmp_path):
    text = "; Version: 1.2\n" + kernel_text("OpStore %p %gid ; why", "global_long p")
    (tmp_path / "k.spvasm").write_bytes(save(text.encode()))
    assert anyspv.load(tmp_path / "k.spvasm") == assemble(text)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("OpRetrun", "OpRetrun is not an instruction.*did you mean OpReturn"),
        ("opreturn", "did you mean OpReturn"),
        ("OpCapability kernel", "did you mean Kernel"),
        ("OpCapability", "lacks an operand of kind Capability"),
        ("OpCapability Kernel Addresses", "no more operands"),
        ("OpStore %a %b Aligned", "lacks an operand"),
        ("OpStore %a b", "expected an id"),
        ("OpTypeBool", "needs a result"),
        ("%a = OpReturn", "has no result"),
        ("%a = OpUndef", "needs a result type"),
        ("%a =", "no instruction follows"),
        ("%int = OpTypeBool", "already defined on line 1"),
        ('OpName %a "open', "never ends"),
        ("OpName %a bare", "double quotes"),
        ('OpName %a "\0"', "NUL"),
        ("%a = OpConstant %int 4294967296", "does not fit in 32 bits"),
        ("%a = OpConstant %int -2147483649", "does not fit in 32 bits"),
        ("%a = OpConstant %int 1.5", "not an integer"),
        ("%a = OpConstant %half 1e5", "too large"),
        ("%a = OpConstant %half 1,5", "not a floating-point number"),
        ("%a = OpConstant %nothing 1", "no integer or float type"),
        ("%a = OpExtInst %int %int sin %a", "OpExtInstImport"),
        ("%a = OpSpecConstantOp %int Return", "cannot hold"),
        pytest.param("%a = OpConstant %int " + "9" * 5000, "not an integer", id="endless-number"),
        pytest.param('OpName %a "' + "x" * 300_000 + '"', "at most 65535", id="endless-string"),
    ],
)
def test_mistake_is_named_with_its_line(line, message):
    with pytest.raises(anyspv.InvalidModuleError, match=r"(?s)k\.spvasm, line 3\n.*" + message):
        assemble(f"%int = OpTypeInt 32 0\n%half = OpTypeFloat 16\n{line}", "k.spvasm")


def test_validation_errors_in_text_give_the_line():
    text = kernel_text("%x = OpIAdd %int %int_1 %float_1")
    line = text.splitlines().index("%x = OpIAdd %int %int_1 %float_1") + 1
    with pytest.raises(anyspv.InvalidModuleError, match=f"line {line}: .*OpIAdd"):
        anyspv.load(text.encode())


@given(st.lists(st.sampled_from([*sorted(set(re.split(r"\s+", SYNTAX))), "\n", "OpConstant", "OpExtInst", "!"])))
def test_any_jumble_of_tokens_assembles_or_is_refused(tokens):
    try:
        module = assemble(" ".join(tokens))
    except anyspv.Error as error:
        assert ", line " in error.place or ", word " in error.place
    else:
        assert Module.from_binary(bytes(module)).instructions == module.instructions


@pytest.mark.parametrize(
    "path",
    [PORTABILITY / f"modules/{name}.spv" for name in ("debug_info", "function_variants", "untyped_pointers")]
    + [YARDSTICK / "kernels/option_price.llvm23.spv", YARDSTICK / "edges/kernels/every_scalar.O0.spv"],
    ids=lambda path: path.stem,
)
def test_real_modules_interchange_with_khronos(path):
    module = anyspv.load(path)
    assert assemble(disassemble(module, friendly_names=False)).instructions == module.instructions
    assert canonical(spirv_as(disassemble(module), "1.6"))[1] == canonical(module)[1]
    assert canonical(assemble(run_tool("spirv-dis", path).decode())) == canonical(module)


def test_conformance_files():
    files = conformance_files() or pytest.skip("needs the Khronos conformance files")
    assert len(files) == 243
    for path, version in files:
        ours = assemble(path.read_text(), str(path), tuple(map(int, version.split("."))))
        assert canonical(ours) == canonical(spirv_as(path.read_text(), version)), path
        assert canonical(assemble(disassemble(ours))) == canonical(ours), path
        assert assemble(path.read_text()).version <= ours.version, path
        assert anyspv.load(ours).kernels or ours.exports, path


def test_the_kernel_helper_writes_valid_modules():
    module = kernel("%p = OpPtrAccessChain %global_half4 %out %gid_y\nOpStore %p %half4_n0_5", "global_half4 out")
    assert run_tool("spirv-val", "--target-env", "opencl1.2", "-", data=bytes(module)) == b""
