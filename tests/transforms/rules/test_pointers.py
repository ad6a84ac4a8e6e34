"""Untyped pointers, the USM storage classes, and structs passed by value."""

import numpy as np
import pytest
from support.fitting import assert_computes, fitted, results, target, uses
from support.kernels import kernel, kernel_text
from support.outside import YARDSTICK

import anyspv
from anyspv.spirv.grammar import Op

INTS = np.array([0, -1, 2**31 - 1, -(2**31)], "i4")
UNTYPED = uses("UntypedPointersKHR", "GenericPointer", "SPV_KHR_untyped_pointers")
TYPES = """
    %any_global = OpTypeUntypedPointerKHR CrossWorkgroup
    %any_private = OpTypeUntypedPointerKHR Function
    %any_local = OpTypeUntypedPointerKHR Workgroup
    %any_generic = OpTypeUntypedPointerKHR Generic
    %record = OpTypeStruct %char %array2_int
    %shared = OpUntypedVariableKHR %any_local Workgroup %array4_int
"""
VARIABLES = """
    %cell = OpUntypedVariableKHR %any_private Function %record
    %word = OpUntypedVariableKHR %any_private Function %int %int_3
"""
SOURCE = "%source = OpBitcast %any_global %a_at\n"
UNTYPED_CASES = {
    "member-of-a-variable": """
        %member = OpUntypedInBoundsAccessChainKHR %any_private %record %cell %int_1 %int_1
        OpStore %member %a
        %by_bytes = OpUntypedPtrAccessChainKHR %any_private %char %cell %long_8
        %r = OpLoad %int %by_bytes
    """,
    "another-type-than-was-stored": "%f = OpLoad %float %source\n%r = OpBitcast %int %f",
    "variable-as-a-value": """
        %negative = OpSLessThan %bool %a %int_0
        %either = OpSelect %any_private %negative %cell %word
        OpStore %either %a
        %anywhere = OpPtrCastToGeneric %any_generic %either
        %r = OpLoad %int %anywhere
    """,
    "local-variable-as-a-value": """
        %anywhere = OpPtrCastToGeneric %any_generic %shared
        %own = OpUntypedPtrAccessChainKHR %any_generic %int %anywhere %gid
        OpStore %own %a
        %r = OpLoad %int %own
    """,
    "atomic": "%r = OpAtomicIAdd %int %source %int_1 %int_0 %int_1",
    "copy": "OpCopyMemorySized %word %source %long_4\n%r = OpLoad %int %word",
    "copy-to-typed": "OpCopyMemory %r_at %source\n%r = OpLoad %int %r_at",
    "vload": "%v = OpExtInst %short2 %std vloadn %long_0 %source 2\n%r = OpBitcast %int %v",
    "second-result": """
        %fraction = OpExtInst %float %std frexp %float_0_5 %word
        %zero = OpLoad %int %word
        %r = OpIAdd %int %a %zero
    """,
    "async-copy": """
        %rows = OpBitcast %any_global %a_all_rows
        %event = OpUntypedGroupAsyncCopyKHR %event_type %int_2 %shared %rows %int_4 %long_4 %long_1 %null_event_type
        OpStore %events %event
        %listed = OpPtrCastToGeneric %any_generic %events
        OpGroupWaitEvents %int_2 %int_1 %listed
        %own = OpUntypedAccessChainKHR %any_local %array4_int %shared %gid
        %r = OpLoad %int %own
    """,
}


@pytest.mark.parametrize("body", UNTYPED_CASES.values(), ids=UNTYPED_CASES)
def test_untyped_pointers(body):
    parts = {
        "declarations": TYPES + "%event_type = OpTypeEvent",
        "variables": VARIABLES + "%events = OpUntypedVariableKHR %any_private Function %event_type",
    }
    assert_computes(INTS, SOURCE + body, [INTS], "untyped-pointers", local_size=4, **parts, **UNTYPED)


def test_an_untyped_built_in():
    declarations = "%any_input = OpTypeUntypedPointerKHR Input\n%ids = OpUntypedVariableKHR %any_input Input %long3"
    parts = {
        "declarations": declarations,
        "annotations": "OpDecorate %ids BuiltIn LocalInvocationId",
        "interface": "%ids",
    }
    body = "%x = OpUntypedInBoundsAccessChainKHR %any_input %long3 %ids %int_0\n%r = OpLoad %long %x"
    assert_computes(np.arange(4) % 2, body, [], "untyped-pointers", local_size=2, **parts, **UNTYPED)


USM = """
    %plain = OpPtrCastToCrossWorkgroupINTEL %global_int %data
    %again = OpCrossWorkgroupCastToPtrINTEL %host_int %plain
    %at = OpInBoundsPtrAccessChain %host_int %again %gid
    %v = OpLoad %int %at
    %to = OpInBoundsPtrAccessChain %global_int %out %gid
    OpStore %to %v
"""
USM_NAMES = ["SPV_INTEL_usm_storage_classes", "SPV_ALTERA_usm_storage_classes"]


def usm_module(name):
    return anyspv.load(kernel_text(USM, "global_int out, device_int data").replace(USM_NAMES[0], name).encode())


@pytest.mark.parametrize("name", USM_NAMES)
def test_usm_pointers_become_one_global_pointer_type(name):
    after = fitted(usm_module(name), target())
    out, data = after.kernels["main"].parameters
    assert out.type is data.type
    for got in results(usm_module(name), target(), "usm-storage", np.zeros(4, "i4"), INTS, global_size=4):
        assert got.tolist() == INTS.tolist()


@pytest.mark.parametrize("offered", USM_NAMES)
@pytest.mark.parametrize("name", USM_NAMES)
def test_usm_stays_under_the_name_that_the_target_knows(name, offered):
    after = fitted(usm_module(name), target(extensions=f"-all,+{offered}"))
    assert after.extensions == {offered}
    assert Op.PtrCastToCrossWorkgroupINTEL in after.opcodes


@pytest.mark.parametrize(
    "cast",
    [
        pytest.param("OpGenericCastToPtr %device_int %data", id="generic-cast-of-a-global-pointer"),
        pytest.param("OpCrossWorkgroupCastToPtrINTEL %local_int %data", id="to-local"),
        pytest.param("OpCrossWorkgroupCastToPtrINTEL %device_float %data", id="to-another-pointee"),
        pytest.param("OpPtrCastToCrossWorkgroupINTEL %global_int %data", id="from-global"),
    ],
)
def test_a_wrong_usm_cast_is_invalid(cast):
    with pytest.raises(anyspv.InvalidModuleError, match=cast.split()[0].removesuffix("INTEL")):
        anyspv.retarget(kernel(f"%p = {cast}", "global_int data, device_int other"), target())


SHARES = target(quirks=frozenset({"shared-byval"}))


def by_value(change):
    body = f"""
        %member = OpInBoundsAccessChain %private_long %given %int_1
        {change}
        %v = OpLoad %long %member
        %at = OpInBoundsPtrAccessChain %global_long %out %gid
        OpStore %at %v
    """
    parts = {"declarations": "%pair = OpTypeStruct %char %long", "annotations": "OpDecorate %given FuncParamAttr ByVal"}
    return kernel(body, "global_long out, private_pair given", **parts)


def test_each_work_item_gets_its_own_struct():
    module = by_value("%old = OpLoad %long %member\n%new = OpIAdd %long %old %gid\nOpStore %member %new")
    for got in results(module, SHARES, "shared-byval", np.zeros(8, "i8"), (1, 100), global_size=8, local_size=8):
        assert got.tolist() == list(range(100, 108))


def test_a_struct_that_is_only_read_is_left_alone():
    assert anyspv.check(by_value(""), SHARES).verdict == "runs as is"


def test_a_struct_whose_address_escapes_is_copied():
    fitted(by_value("%address = OpConvertPtrToU %long %member"), SHARES, "shared-byval")


@pytest.mark.parametrize("flavour", ["spv", "O0.spv"])
def test_the_copy_is_made_in_real_compilers_output(flavour):
    fitted(anyspv.load(YARDSTICK / f"edges/kernels/padded_struct.{flavour}"), SHARES, "shared-byval")
