import numpy as np
import pytest
from support.devices import open_device
from support.fitting import assert_computes, fitted, results, target, uses
from support.kernels import kernel, kernel_text
from support.outside import PORTABILITY

import anyspv
from anyspv.spirv.grammar import MemoryAccess, Op

INTS = np.array([0, -1, 2**31 - 2, -(2**31)], "i4")
PLUS_ONE = "%r = OpIAdd %int %a %int_1"
LOOP = """
    OpBranch %head
    %head = OpLabel
    %r = OpIAdd %int %a %int_1
    %again = OpIEqual %bool %r %a
    {}
    OpBranchConditional %again %head %done
    %done = OpLabel
"""
ALIASING = uses("MemoryAccessAliasingINTEL", "SPV_INTEL_memory_access_aliasing") | {
    "declarations": """
        %domain = OpAliasDomainDeclINTEL
        %scope = OpAliasScopeDeclINTEL %domain
        %scopes = OpAliasScopeListDeclINTEL %scope
    """
}
SCOPED_LOAD = "%v = OpLoad %int %a_at Volatile|Aligned|AliasScopeINTELMask|NoAliasINTELMask 4 %scopes %scopes\n"

HINTS = {
    "aliasing": ("aliasing", SCOPED_LOAD + "%r = OpIAdd %int %v %int_1", ALIASING),
    "expect": (
        "expect-assume",
        "OpAssumeTrueKHR %true\n%v = OpExpectKHR %int %a %int_0\n"
        "%w = OpExpectKHR %int %v %int_0\n%r = OpIAdd %int %w %int_1",
        uses("ExpectAssumeKHR", "SPV_KHR_expect_assume"),
    ),
    "fast-math": (
        "fast-math",
        "%f = OpFAdd %float %float_0_5 %float_0_5\n%one = OpConvertFToS %int %f\n%r = OpIAdd %int %a %one",
        uses("FPFastMathModeINTEL", "SPV_INTEL_fp_fast_math_mode")
        | {"annotations": "OpDecorate %f FPFastMathMode NotNaN|AllowContractFastINTEL|AllowReassocINTEL"},
    ),
    "optnone": (
        "optnone",
        "%one = OpFunctionCall %int %slow\n%r = OpIAdd %int %a %one",
        uses("OptNoneINTEL", "SPV_INTEL_optnone")
        | {
            "declarations": "%nullary = OpTypeFunction %int",
            "functions": "%slow = OpFunction %int DontInline|OptNoneINTEL %nullary\n"
            "%start = OpLabel\nOpReturnValue %int_1\nOpFunctionEnd",
        },
    ),
    "wrap": ("wrap-flags", PLUS_ONE, {"annotations": "OpDecorate %r NoSignedWrap"}),
    "cache": (
        "cache-hints",
        PLUS_ONE,
        uses("CacheControlsINTEL", "SPV_INTEL_cache_controls")
        | {"annotations": "OpDecorate %a_at CacheControlLoadINTEL 0 UncachedINTEL"},
    ),
    "loop-operands": (
        "loop-hints",
        LOOP.format("OpLoopMerge %done %head Unroll|DependencyLength|PartialCount 3 2"),
        {},
    ),
    "unstructured-loop": (
        "loop-hints",
        LOOP.format("OpLoopControlINTEL 1"),
        uses("UnstructuredLoopControlsINTEL", "SPV_INTEL_unstructured_loop_controls"),
    ),
    "fpga-loop": (
        "fpga-hints",
        LOOP.format("OpLoopMerge %done %head InitiationIntervalINTEL 2"),
        uses("FPGALoopControlsINTEL", "SPV_INTEL_fpga_loop_controls"),
    ),
    "fpga-register": (
        "fpga-hints",
        "%v = OpFPGARegINTEL %int %a\n%r = OpIAdd %int %v %int_1",
        uses("FPGARegINTEL", "SPV_INTEL_fpga_reg"),
    ),
    "string-decoration": ("annotations", PLUS_ONE, {"annotations": 'OpDecorateString %a_all_rows UserSemantic "rows"'}),
    "kernel-attribute": (
        "annotations",
        PLUS_ONE,
        uses("KernelAttributesINTEL", "SPV_INTEL_kernel_attributes")
        | {"modes": "OpExecutionMode %main MaxWorkDimINTEL 1"},
    ),
}


@pytest.mark.parametrize(("rule", "body", "parts"), HINTS.values(), ids=HINTS)
def test_dropping_a_hint_keeps_the_result(rule, body, parts):
    assert_computes(INTS + 1, body, [INTS], rule, **parts)


def test_an_error_bound_goes_only_if_opencl_keeps_it_anyway():
    def bounded(ulp):
        return uses("FPMaxErrorINTEL", "SPV_INTEL_fp_max_error") | {
            "annotations": f"OpDecorate %r FPMaxErrorDecorationINTEL {ulp}"
        }

    body = "%r = OpFDiv %float %a %float_4"
    assert_computes(np.float32([0.25, -np.inf]), body, [np.float32([1, -np.inf])], "max-error", **bounded(2.5))
    with pytest.raises(anyspv.UnsupportedError, match="within 1 ULP"):
        anyspv.retarget(kernel(body, "float a", **bounded(1.0)), target())


def test_the_other_memory_operands_stay():
    after = fitted(kernel(SCOPED_LOAD, "global_int a_at", **ALIASING), target())
    assert after.with_opcode(Op.Load)[0].operands[1:] == (MemoryAccess.Volatile | MemoryAccess.Aligned, 4)


def test_a_hint_is_not_worth_a_newer_version():
    module = kernel(
        PLUS_ONE, "int a", annotations="OpDecorate %r NoSignedWrap", **uses("SPV_KHR_no_integer_wrap_decoration")
    )
    assert fitted(module, target("1.6"), "wrap-flags").version == (1, 0)


def texel_reader(sign):
    return kernel(
        f"%texel = OpImageRead %int4 %picture %int2_0 {sign}\nOpStore %out %texel",
        "global_int4 out, image picture",
        declarations="%image = OpTypeImage %void 2D 0 0 0 0 Unknown ReadOnly",
        **uses("ImageBasic"),
    )


@pytest.mark.parametrize("sign", ["SignExtend", "ZeroExtend"])
def test_the_sign_of_a_texel(sign):
    assert fitted(texel_reader(sign), target(), "image-signs").with_opcode(Op.ImageRead)[0].operands[2:] == (0,)


@pytest.mark.parametrize(
    ("sign", "texel"),
    [
        pytest.param("SignExtend", np.array([-128, -1, 0, 127], "i1"), id="signed"),
        pytest.param("ZeroExtend", np.array([128, 255, 0, 127], "u1"), id="unsigned"),
    ],
)
def test_the_format_of_an_image_extends_its_texels_alike(sign, texel):
    module = texel_reader(sign)
    for version in (module, fitted(module, target(), "image-signs")):
        got = np.zeros(4, "i4")
        anyspv.build(version, open_device("opencl:intel"))["main"](got, texel.reshape(1, 1, 4), global_size=1)
        assert got.tolist() == texel.tolist()


def test_non_semantic_instructions_go():
    text = kernel_text("%note = OpExtInst %void %vendor 7 %n\nOpStore %out %n", "global_int out, int n")
    module = anyspv.load(
        text.replace("OpMemoryModel", '%vendor = OpExtInstImport "NonSemantic.Vendor"\nOpMemoryModel').encode()
    )
    assert Op.ExtInst not in fitted(module, target()).opcodes
    for got in results(module, target(), "debug-info", np.zeros(1, "i4"), -5, global_size=1):
        assert got.tolist() == [-5]


def test_lines_outlive_the_debug_instructions():
    after = fitted(anyspv.load(PORTABILITY / "modules/debug_info.spv"), anyspv.environment("opencl2.1"))
    assert [inst.operands[0] for inst in after.with_opcode(Op.ExtInstImport, Op.String)] == ["OpenCL.std", "./saxpy.cl"]
    assert Op.Line in after.opcodes
