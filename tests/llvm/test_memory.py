"""Aggregates, variables, pointers, calls and control flow, run on `cpu`."""

import numpy as np
import pytest
from support.kernels import kernel

import anyspv
from anyspv.llvm.ir.printer import module_text
from anyspv.llvm.kernel import translate_kernel

PAIR = "%pair = OpTypeStruct %char %int\n%three = OpConstantComposite %pair %char_1 %int_3"
SETS_FIELD = """
    %set = OpFunction %void None %set_type
    %copy = OpFunctionParameter %private_pair
    %set_entry = OpLabel
    OpStore %copy %null_pair
    OpReturn
    OpFunctionEnd
"""


def imported(name, result, *parameters):
    lines = [f"%parameter{n} = OpFunctionParameter %{kind}" for n, kind in enumerate(parameters)]
    return {
        "annotations": f'OpDecorate %callee LinkageAttributes "{name}" Import',
        "declarations": f"%callee_type = OpTypeFunction %{result} " + " ".join(f"%{kind}" for kind in parameters),
        "functions": "\n".join([f"%callee = OpFunction %{result} None %callee_type", *lines, "OpFunctionEnd"]),
    }


# Each body gets the id as %n and gives %r, both ints.
CASES = {
    "aggregate phis swap": (
        """%own = OpCompositeInsert %pair %n %three 1
        OpBranch %loop
        %loop = OpLabel
        %a = OpPhi %pair %own %entry %b %loop
        %b = OpPhi %pair %three %entry %a %loop
        %i = OpPhi %int %int_0 %entry %next %loop
        %next = OpIAdd %int %i %int_1
        %again = OpULessThan %bool %i %n
        OpBranchConditional %again %loop %done
        %done = OpLabel
        %r = OpCompositeExtract %int %a 1""",
        {"declarations": PAIR},
        [0, 3, 2, 3],
    ),
    "a loaded struct is a copy": (
        """%v = OpVariable %private_pair Function %three
        %old = OpLoad %pair %v
        OpStore %v %null_pair
        %odd = OpIEqual %bool %n %int_1
        %chosen = OpSelect %pair %odd %null_pair %old
        %r = OpCompositeExtract %int %chosen 1""",
        {"declarations": PAIR, "version": (1, 4)},
        [3, 0, 3, 3],
    ),
    "a ByVal call gets a copy": (
        """%v = OpVariable %private_pair Function %three
        %nothing = OpFunctionCall %void %set %v
        %at = OpAccessChain %private_int %v %int_1
        %r = OpLoad %int %at""",
        {
            "declarations": f"{PAIR}\n%set_type = OpTypeFunction %void %private_pair",
            "functions": SETS_FIELD,
            "annotations": "OpDecorate %copy FuncParamAttr ByVal",
        },
        [3] * 4,
    ),
    "a struct is returned": (
        "%made = OpFunctionCall %pair %make %three %n\n%r = OpCompositeExtract %int %made 1",
        {
            "declarations": f"{PAIR}\n%make_type = OpTypeFunction %pair %pair %int",
            "functions": """%make = OpFunction %pair None %make_type
            %given = OpFunctionParameter %pair
            %more = OpFunctionParameter %int
            %make_entry = OpLabel
            %had = OpCompositeExtract %int %given 1
            %sum = OpIAdd %int %had %more
            %changed = OpCompositeInsert %pair %sum %given 1
            OpReturnValue %changed
            OpFunctionEnd""",
        },
        [3, 4, 5, 6],
    ),
    "a logical copy repacks": (
        """%v = OpVariable %private_packed Function
        %moved = OpCopyLogical %packed %three
        OpStore %v %moved
        %bytes = OpBitcast %private_char %v
        %at = OpPtrAccessChain %private_char %bytes %n
        %byte = OpLoad %char %at
        %r = OpUConvert %int %byte""",
        {"declarations": f"{PAIR}\n%packed = OpTypeStruct %char %int", "annotations": "OpDecorate %packed CPacked"},
        [1, 3, 0, 0],
    ),
    "a huge array is loaded and stored whole": (
        """%v = OpVariable %private_array100000_int Function %null_array100000_int
        %w = OpVariable %private_array100000_int Function
        %last = OpISub %int %int_99999 %n
        %to = OpAccessChain %private_int %v %last
        OpStore %to %int_5
        %all = OpLoad %array100000_int %v
        OpStore %w %all
        %at = OpAccessChain %private_int %w %int_99998
        %r = OpLoad %int %at""",
        {},
        [0, 5, 0, 0],
    ),
    "several cases go to one phi": (
        """OpSwitch %n %other 0 %join 2 %join 7 %other
        %other = OpLabel
        OpBranch %join
        %never = OpLabel
        OpBranch %join
        %join = OpLabel
        %r = OpPhi %int %int_8 %entry %int_9 %other %int_1 %never""",
        {},
        [8, 9, 8, 9],
    ),
    "an index is signed": (
        """%end = OpAccessChain %constant_int %table %int_3
        %back = OpSNegate %int %n
        %at = OpPtrAccessChain %constant_int %end %back
        %r = OpLoad %int %at""",
        {
            "declarations": """%values = OpConstantComposite %array4_int %int_1 %int_2 %int_3 %int_4
            %table = OpVariable %constant_array4_int UniformConstant %values"""
        },
        [4, 3, 2, 1],
    ),
    "an initialiser points into another variable": (
        "%start = OpLoad %constant_int %holder\n%at = OpPtrAccessChain %constant_int %start %n\n%r = OpLoad %int %at",
        {
            "declarations": """%values = OpConstantComposite %array5_int %int_1 %int_2 %int_3 %int_4 %int_5
            %table = OpVariable %constant_array5_int UniformConstant %values
            %second = OpSpecConstantOp %constant_int InBoundsAccessChain %table %int_1
            %holder = OpVariable %global_constant_int CrossWorkgroup %second"""
        },
        [2, 3, 4, 5],
    ),
    "a local variable has an initialiser": (
        "%r = OpAtomicIAdd %int %shared %int_2 %int_0 %int_0",
        {"declarations": "%shared = OpVariable %local_int Workgroup %int_7"},
        [7] * 4,
    ),
    "a checked cast knows the space": (
        """%v = OpVariable %private_int Function
        %first = OpIEqual %bool %n %int_0
        %mine = OpPtrCastToGeneric %generic_int %v
        %ours = OpPtrCastToGeneric %generic_int %out
        %either = OpSelect %generic_int %first %mine %ours
        %back = OpGenericCastToPtrExplicit %global_int %either CrossWorkgroup
        %same = OpPtrEqual %bool %back %out
        %r = OpSelect %int %same %int_1 %int_0""",
        {},
        [0, 1, 1, 1],
    ),
    "Booleans are stored": (
        """%v = OpVariable %private_bool2 Function
        %odd = OpIEqual %bool %n %int_1
        %both = OpCompositeConstruct %bool2 %true %odd
        OpStore %v %both
        %at = OpAccessChain %private_bool %v %int_1
        %b = OpLoad %bool %at
        %r = OpSelect %int %b %int_1 %int_0""",
        {},
        [0, 1, 0, 0],
    ),
    "a built-in is reached through a pointer": (
        """%at = OpAccessChain %input_long %ids %int_0
        %wide = OpLoad %long %at
        %r = OpUConvert %int %wide""",
        {
            "declarations": "%ids = OpVariable %input_long3 Input",
            "annotations": 'OpDecorate %ids LinkageAttributes "__spirv_BuiltInLocalInvocationId" Import',
            "interface": "%ids",
        },
        [0, 1, 2, 3],
    ),
    "compare-exchange returns the old value": (
        """%at = OpPtrAccessChain %global_int %out %gid
        OpAtomicStore %at %int_1 %int_4 %int_2
        %old = OpAtomicCompareExchange %int %at %int_1 %int_8 %int_2 %int_30 %n
        %new = OpAtomicLoad %int %at %int_1 %int_16
        %r = OpIAdd %int %old %new""",
        {},
        [4, 4, 32, 4],
    ),
    "an LLVM intrinsic is imported": (
        "%r = OpFunctionCall %int %callee %n %int_2",
        imported("llvm.usub.sat.i32", "int", "int", "int"),
        [0, 0, 0, 1],
    ),
    "get_fence is imported": (
        "%any = OpPtrCastToGeneric %generic_int %out\n%r = OpFunctionCall %int %callee %any",
        imported("_Z9get_fencePU3AS4v", "int", "generic_int"),
        [2] * 4,
    ),
    "an OpenCL C function is imported": (
        "%r = OpFunctionCall %int %callee %n %int_n1",
        imported("_Z3minjj", "int", "int", "int"),
        [0, 1, 2, 3],
    ),
}


def module_of(case):
    body, parts, _ = CASES[case]
    lines = body.splitlines()
    at = sum("OpVariable" in line for line in lines)
    ending = ["%out_at = OpPtrAccessChain %global_int %out %gid", "OpStore %out_at %r"]
    return kernel(
        "\n".join([*lines[:at], "%n = OpUConvert %int %gid", *lines[at:], *ending]), "global_int out", **parts
    )


@pytest.mark.parametrize("case", CASES)
def test_results(case):
    out = np.full(4, -1, np.int32)
    anyspv.build(module_of(case))["main"](out, global_size=4, local_size=4)
    assert out.tolist() == CASES[case][2]


@pytest.mark.parametrize("case", CASES)
def test_portable_form_is_valid(case):
    assert b"spir_kernel void @main(" in anyspv.to_llvm(module_of(case))


def test_three_lanes_need_no_alignment_and_spare_the_fourth():
    body = "%at = OpPtrAccessChain %global_float3 %data %gid\nOpStore %at %float3_2 Aligned 16"
    data = np.zeros(4 * 8 + 1, np.float32)[1:]
    anyspv.build(kernel(body, "global_float3 data"))["main"](data, global_size=8)
    assert data.tolist() == [2, 2, 2, 0] * 8


def test_program_variables_last_between_launches():
    body = "%old = OpAtomicIIncrement %int %count %int_1 %int_0\nOpStore %out %old"
    program = anyspv.build(
        kernel(body, "global_int out", declarations="%count = OpVariable %global_int CrossWorkgroup %int_40")
    )
    out = np.zeros(1, np.int32)
    for expected in (40, 41):
        program["main"](out, global_size=1)
        assert out[0] == expected


def test_positions_name_the_instruction_and_its_line():
    body = "OpLine %file 7 3\n%x = OpLoad %int %out\nOpNoLine\n%q = OpUDiv %int %int_9 %x\nOpStore %out %q Volatile"
    code = translate_kernel(kernel(body, "global_int out", modes='%file = OpString "a.cl"'), "main", positions=True)
    found = [(position.instruction.op.name, position.file, position.line) for position in code.positions]
    assert found == [("OpLoad", "a.cl", 7), ("OpUDiv", "", 0), ("OpStore", "", 0)]
    assert "@anyspv.position(i32 2)\n  store volatile" in module_text(code.module)


def doubling_calls(levels):
    call = "%c{n}_{k} = OpFunctionCall %void %f{next}"
    bodies = ["\n".join(call.format(n=n, k=k, next=n + 1) for k in range(2)) for n in range(levels)] + [""]
    return "\n".join(
        f"%f{n} = OpFunction %void None %main_type\n%l{n} = OpLabel\n{body}\nOpReturn\nOpFunctionEnd"
        for n, body in enumerate(bodies)
    )


@pytest.mark.parametrize(
    ("body", "parts", "words"),
    [
        pytest.param("%r = OpFunctionCall %int %callee", imported("helper", "int"), "'helper'", id="import"),
        pytest.param(
            "%r = OpFunctionCall %int %callee", imported("llvm.x86.rdtsc", "int"), "llvm.x86.rdtsc", id="intrinsic"
        ),
        pytest.param(
            "%r = OpFunctionCall %char %callee %char_1",
            imported("llvm.bswap.i8", "char", "char"),
            "bswap",
            id="ill-typed",
        ),
        pytest.param("%v = OpVariable %private_array2000000000_int Function", {}, "1 GiB", id="size"),
        pytest.param("%r = OpUndef %queue", {"declarations": "%queue = OpTypeQueue"}, "OpTypeQueue", id="type"),
        pytest.param(
            "OpStore %count %int_1",
            {
                "declarations": "%count = OpVariable %global_int CrossWorkgroup",
                "modes": 'OpEntryPoint Kernel %f0 "start"\nOpExecutionMode %f0 Initializer',
                "functions": doubling_calls(0),
            },
            "initialiser kernels",
            id="initialiser",
        ),
        pytest.param("OpControlBarrier %int_1 %int_1 %int_0", {}, "scope is Device", id="scope"),
        pytest.param("%r = OpFunctionCall %void %f0", {"functions": doubling_calls(40)}, "inlined", id="inlining"),
    ],
)
def test_refusals_name_the_cause_and_the_place(body, parts, words):
    with pytest.raises(anyspv.UnsupportedError, match=words) as caught:
        translate_kernel(kernel(body, **parts), "main")
    assert " Op" in caught.value.place
