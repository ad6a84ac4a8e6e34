"""`anyspv translate` and its functions."""

import re
from functools import cache

import numpy as np
import pytest
from support.cli import run_cli
from support.kernels import kernel
from support.outside import PORTABILITY, YARDSTICK, spirv_val

import anyspv
from anyspv.spirv.grammar import Decoration, Op

USM = "SPV_INTEL_usm_storage_classes"
SAXPY = YARDSTICK / "kernels/saxpy.spv"
SAMPLE = b"""
target triple = "spir64-unknown-unknown"
%pair = type { i32, i32 }

define internal spir_func %pair @both(i32 %a) {
  %first = insertvalue %pair { i32 0, i32 5 }, i32 %a, 0
  ret %pair %first
}

define spir_kernel void @sample(ptr addrspace(5) %device, ptr addrspace(6) dereferenceable(4) %host, i24 %odd) {
entry:
  %global = addrspacecast ptr addrspace(5) %device to ptr addrspace(1)
  %back = addrspacecast ptr addrspace(1) %global to ptr addrspace(5)
  %generic = addrspacecast ptr addrspace(6) %host to ptr addrspace(4)
  %n = load i32, ptr addrspace(4) %generic
  %made = call spir_func %pair @both(i32 %n)
  %five = extractvalue %pair %made, 1
  %wide = sext i24 %odd to i32
  switch i32 %n, label %other [ i32 1, label %join  i32 2, label %join ]
other:
  br label %join
join:
  %chosen = phi i32 [ %five, %entry ], [ %five, %entry ], [ 0, %other ]
  %sum = add nsw i32 %chosen, %wide
  store i32 %sum, ptr addrspace(5) %back
  ret void
}
"""


@cache
def sample():
    return anyspv.load(SAMPLE)


def check_sample(module):
    out = np.zeros(1, np.int32)
    anyspv.build(module)["sample"](out, np.array([2], np.int32), 0xFFFFFE, global_size=1)
    assert out[0] == 3
    spirv_val(module)


def decorations(module):
    return {inst.operands[1] for inst in module.with_opcode(Op.Decorate)}


@pytest.mark.parametrize(
    ("policy", "version", "extensions", "hints"),
    [
        pytest.param({}, (1, 0), set(), set(), id="default"),
        pytest.param({"max_version": "1.0"}, (1, 0), set(), set(), id="1.0"),
        pytest.param({"max_version": "1.3"}, (1, 1), set(), {"MaxByteOffset"}, id="up-to-1.3"),
        pytest.param({"max_version": "1.6"}, (1, 4), set(), {"MaxByteOffset", "NoSignedWrap"}, id="up-to-1.6"),
        pytest.param({"min_version": "1.2"}, (1, 2), set(), {"MaxByteOffset"}, id="from-1.2"),
        pytest.param({"version": "1.5"}, (1, 5), set(), {"MaxByteOffset", "NoSignedWrap"}, id="exactly-1.5"),
        pytest.param(
            {"extensions": "+all,-" + USM},
            (1, 0),
            {"SPV_KHR_no_integer_wrap_decoration"},
            {"NoSignedWrap"},
            id="extension",
        ),
    ],
)
def test_policy(policy, version, extensions, hints):
    module = anyspv.to_spirv(sample(), **policy)
    kept = {hint.name for hint in decorations(module) & {Decoration.MaxByteOffset, Decoration.NoSignedWrap}}
    assert (module.version, module.extensions, kept) == (version, extensions, hints)
    check_sample(module)


@pytest.mark.parametrize(
    ("extensions", "storage", "casts", "spaces"),
    [
        pytest.param(f"+{USM}", ["global_device", "global_host"], 2, ["5", "6"], id="on"),
        pytest.param((), ["global", "global"], 0, ["1", "1"], id="off"),
    ],
)
def test_usm_in_both_directions(extensions, storage, casts, spaces):
    module = anyspv.to_spirv(sample(), extensions=extensions)
    assert [str(parameter.type).split()[0] for parameter in module.kernels["sample"].parameters[:2]] == storage
    used = {inst.op for inst in module.with_opcode(Op.PtrCastToCrossWorkgroupINTEL, Op.CrossWorkgroupCastToPtrINTEL)}
    assert len(used) == casts
    text = anyspv.to_llvm(module).decode()
    assert re.findall(r"addrspace\((\d)\)", re.search("spir_kernel.*", text)[0]) == spaces
    assert f"!{{i32 {spaces[0]}, i32 {spaces[1]}, i32 0}}" in text
    if casts:
        with pytest.raises(anyspv.UnsupportedError, match=f"--spirv-ext=\\+{USM}"):
            anyspv.to_llvm(module, extensions=f"-{USM}")
    else:
        assert anyspv.to_llvm(module, extensions=f"-{USM}").decode() == text


def test_a_round_trip_through_files_keeps_results(tmp_path):
    (tmp_path / "a.spv").write_bytes(bytes(sample()))
    assert run_cli("translate", "-r", tmp_path / "a.spv", "-spirv-target-env=SPV-IR").status == 0
    assert run_cli("translate", tmp_path / "a.bc", "-o", tmp_path / "b.spvasm", f"--spirv-ext=+{USM}").status == 0
    assert USM in (tmp_path / "b.spvasm").read_text()
    check_sample(anyspv.load(tmp_path / "b.spvasm"))


def test_spec_constants_are_set_as_llvm_spirv_sets_them():
    module = kernel(
        "OpStore %out %f\nOpStore %count %i",
        "global_float out, global_int count",
        declarations="%f = OpSpecConstant %float 1\n%i = OpSpecConstant %int 1",
        annotations="OpDecorate %f SpecId 4\nOpDecorate %i SpecId 9",
    )
    text = run_cli("translate", "-S", "--spec-const=4:f32:0x40000000 9:i32:7", stdin=bytes(module)).out
    assert "store float 0x4000000000000000" in text
    assert "store i32 7" in text
    assert "id = 9, size in bytes = 4, type = i32" in run_cli("translate", "--spec-const-info", stdin=bytes(module)).out
    assert "is i32, not i8" in run_cli("translate", "-S", "--spec-const=9:i8:7", stdin=bytes(module)).err


def test_printf_takes_strings_in_both_directions(capsys):
    text = b"""target triple = "spirv64"
    @format = private addrspace(2) constant [7 x i8] c"%s %d\\0A\\00"
    @word = private addrspace(2) constant [3 x i8] c"hi\\00"
    declare spir_func i32 @printf(ptr addrspace(2), ...)
    define spir_kernel void @say() {
      call spir_func i32 (ptr addrspace(2), ...) @printf(ptr addrspace(2) @format, ptr addrspace(2) @word, i32 -4)
      ret void
    }"""
    anyspv.build(anyspv.to_llvm(anyspv.to_spirv(text), target_env="SPV-IR"))["say"](global_size=1)
    assert capsys.readouterr().out == "hi -4\n"


@pytest.mark.parametrize(
    ("data", "address", "expected"),
    [
        pytest.param(
            "[3 x i16] [i16 5, i16 6, i16 7]", "([3 x i16], ptr addrspace(1) @data, i64 0, i64 2)", 7, id="array"
        ),
        pytest.param("{i16, i16, i16} {i16 5, i16 6, i16 7}", "(i8, ptr addrspace(1) @data, i64 2)", 6, id="struct"),
        pytest.param("i64 196609", "(i16, ptr addrspace(1) @data, i32 1)", 3, id="scalar"),
    ],
)
def test_an_initialiser_points_into_a_variable(data, address, expected):
    text = ir(
        "%at = load ptr addrspace(1), ptr addrspace(1) @at\n"
        "%x = load i16, ptr addrspace(1) %at\nstore i16 %x, ptr addrspace(1) %p"
    )
    text += f"\n@data = addrspace(1) global {data}".encode()
    text += f"\n@at = addrspace(1) global ptr addrspace(1) getelementptr {address}".encode()
    module, out = anyspv.to_spirv(text), np.zeros(1, np.int16)
    anyspv.build(anyspv.to_llvm(module))["k"](out, global_size=1)
    assert out[0] == expected
    spirv_val(module)


def test_a_kernel_may_call_a_kernel():
    caller = b"define spir_kernel void @outer(ptr addrspace(1) %p) {\ncall spir_kernel void @k(ptr addrspace(1) %p)"
    module, out = (
        anyspv.to_spirv(ir("store i32 7, ptr addrspace(1) %p") + caller + b"\nret void\n}"),
        np.zeros(1, np.int32),
    )
    anyspv.build(module)["outer"](out, global_size=1)
    assert (out[0], set(module.kernels)) == (7, {"k", "outer"})
    spirv_val(module)


def test_names_stay_text():
    text = anyspv.to_llvm(kernel(name='a\\"() {\\\\}')).decode()
    assert '@"a\\22() {\\5C}"' in text


def ir(body, triple="spir64"):
    return (
        f'target triple = "{triple}"\ndefine spir_kernel void @k(ptr addrspace(1) %p) {{\n{body}\nret void\n}}'.encode()
    )


@pytest.mark.parametrize(
    ("arguments", "stdin", "status", "words"),
    [
        pytest.param([], ir("%x = frob"), 1, "line 3:6", id="syntax"),
        pytest.param([], b"BC\xc0\xde" + bytes(40), 1, "LLVM bitcode, but not valid", id="corrupt"),
        pytest.param([], ir("", "x86_64"), 1, "for 'x86_64'", id="target"),
        pytest.param([], ir("") + b'\nmodule asm "nop"', 1, "no module-level assembly", id="assembly"),
        pytest.param(
            [], ir('call void asm sideeffect "nop", ""()'), 1, "--spirv-ext=+SPV_INTEL_inline_assembly", id="flag"
        ),
        pytest.param(["-r"], ir(""), 2, "not SPIR-V", id="direction"),
        pytest.param([SAXPY, "-o", "out.spv"], b"", 2, ".bc or .ll", id="suffix"),
        pytest.param([SAXPY, "-o", "-", "--spirv-target-env=CL9"], b"", 2, "CL9", id="target-env"),
        pytest.param([PORTABILITY / "refused/unknown_extension.spv", "-o", "-"], b"", 1, "is unknown", id="unknown"),
        pytest.param(
            [PORTABILITY / "modules/version_1_6.spv", "-o", "-", "--spirv-max-version=1.2"], b"", 1, "1.6", id="version"
        ),
    ],
)
def test_refusals(arguments, stdin, status, words):
    done = run_cli("translate", *arguments, stdin=stdin)
    assert (done.status, done.data) == (status, b"")
    assert words in done.err
