"""The faults that real producers write are tolerated, reported and repaired."""

import pytest
from support.kernels import kernel
from support.outside import PORTABILITY, YARDSTICK, compile_opencl, spirv_val

import anyspv
from anyspv.spirv.grammar import Op
from anyspv.spirv.validate.faults import producer_faults
from anyspv.spirv.validate.repairs import repaired


def null_event_with(spare):
    """No assembler writes operands for OpConstantNull, so they are put into the binary."""
    module = kernel(declarations="%event = OpTypeEvent\n%nothing = OpConstantNull %event")
    return bytes(
        module.rewritten(
            inst._replace(operands=spare(inst)) if inst.op == Op.ConstantNull else inst for inst in module.instructions
        )
    )


FAULTY = {
    "misplaced-merge": (
        "merge",
        kernel("""
        OpBranch %loop
        %loop = OpLabel
        OpLoopMerge %end %loop Unroll
        %again = OpIEqual %bool %int_1 %int_2
        OpBranchConditional %again %loop %end
        %end = OpLabel"""),
    ),
    "merge-is-continue": (
        "merge",
        kernel("OpBranch %a %a = OpLabel OpLoopMerge %b %b None OpBranch %b %b = OpLabel\nOpBranch %a"),
    ),
    "shared-merge": (
        "merge",
        kernel("""
        OpSelectionMerge %end None
        OpBranchConditional %true %inner %end
        %inner = OpLabel
        OpSelectionMerge %end None
        OpBranchConditional %false %end %end
        %end = OpLabel"""),
    ),
    "signed-integer": (
        "type",
        kernel(
            "OpSwitch %c %end -1 %end\n%end = OpLabel",
            declarations="%s = OpTypeInt 8 1\n%c = OpConstant %s -1",
            capabilities=["Int8"],
        ),
    ),
    "signed-and-unsigned": (
        "type",
        kernel("%y = OpBitcast %s2 %int2_1", declarations="%s = OpTypeInt 32 1\n%s2 = OpTypeVector %s 2"),
    ),
    "specialisable-part": (
        "constant",
        kernel(
            declarations="""
        %s = OpSpecConstant %int 1
        %inner = OpConstantComposite %array1_int %s
        %outer = OpConstantComposite %array1_array1_int %inner"""
        ),
    ),
    "uncast-pointers": (
        "constant",
        kernel(
            declarations="""
        %text = OpVariable %constant_array3_char UniformConstant %null_array3_char
        %table = OpConstantComposite %array1_constant_char %text
        %first = OpVariable %constant_constant_char UniformConstant %text"""
        ),
    ),
    "null-repeats-its-type": ("null", null_event_with(lambda inst: (inst.type,))),
    "late-import": (
        "order",
        kernel(
            declarations="%t = OpTypeFunction %void %int",
            annotations='OpDecorate %g LinkageAttributes "g" Import',
            functions="""
        %f = OpFunction %void None %t %a = OpFunctionParameter %int %start = OpLabel OpReturn OpFunctionEnd
        %g = OpFunction %void None %t %b = OpFunctionParameter %int OpFunctionEnd""",
        ),
    ),
    "early-block": (
        "order",
        kernel("""
        OpBranch %first
        %second = OpLabel
        %z = OpIAdd %int %y %y
        OpReturn
        %first = OpLabel
        %y = OpIAdd %int %int_1 %int_1
        OpBranch %second"""),
    ),
    "late-variable": ("order", kernel("%y = OpIAdd %int %int_1 %int_1\n%v = OpVariable %private_int Function")),
    "repeated-parent": (
        "phi",
        kernel("""
        OpSwitch %int_1 %end 1 %end
        %end = OpLabel
        %y = OpPhi %int %int_2 %entry %int_2 %entry"""),
    ),
    "narrow-stride": (
        "narrow-count",
        kernel(
            "%e = OpGroupAsyncCopy %event %int_2 %to %from %int_8 %int_1 %null_event",
            "local_int to, global_int from",
            declarations="%event = OpTypeEvent",
            capabilities=["Int64"],
        ),
    ),
    "debug-info": ("debug-info", PORTABILITY / "modules/debug_info.spv"),
}


@pytest.mark.parametrize("name", FAULTY)
def test_fault_is_reported_and_repaired(name):
    kind, source = FAULTY[name]
    module = anyspv.load(source)
    assert {fault.kind for fault in producer_faults(module)} == {kind}

    mended = anyspv.load(repaired(module))
    assert producer_faults(mended) == ()
    assert mended.kernels.keys() == module.kernels.keys()
    spirv_val(mended)


@pytest.mark.parametrize(
    "spare", [lambda inst: (inst.id,), lambda inst: (inst.type, inst.type)], ids=["another-id", "two-operands"]
)
def test_other_operands_of_a_null_are_refused(spare):
    with pytest.raises(anyspv.InvalidModuleError, match="too many operands"):
        anyspv.load(null_event_with(spare))


def test_a_variant_lists_only_its_own_variables_once_repaired():
    module = anyspv.load(PORTABILITY / "variants/linked.spv")
    assert [fault.kind for fault in producer_faults(module)] == ["interface"]
    assert [len(entry.interface) for entry in repaired(module).entry_points] == [1, 1, 1]


def test_sound_modules_have_no_faults():
    assert [path for path in YARDSTICK.glob("kernels/*.spv") if producer_faults(anyspv.load(path))] == []


def test_what_llvm_spirv_makes_of_loop_hints_images_and_debug_information():
    source = """
        kernel void k(read_only image2d_t image, global float4 *out, int n) {
            #pragma unroll 2
            for (int i = 0; i < n; i++) out[i] = read_imagef(image, (int2)(i, n));
        }"""
    module = anyspv.load(compile_opencl(source, "-g", "-O1"))
    assert "debug-info" in {fault.kind for fault in producer_faults(module)}
    spirv_val(repaired(module))
