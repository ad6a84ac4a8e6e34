from dataclasses import replace

import numpy as np
import pytest
from support.fitting import assert_computes, fitted, results, target, uses
from support.kernels import kernel

import anyspv
from anyspv.environments.policy import apply_policy
from anyspv.spirv.grammar import Decoration, LinkageType, MemoryAccess, Op

INTS = np.array([0, -1, 2**31 - 1, -(2**31)], "i4")


def at_least(version):
    return apply_policy(anyspv.environment("all"), min_version=version)


def test_pointer_difference_counts_elements_in_both_directions():
    body = """
        %base = OpBitcast %global_array3_int %a_all_rows
        %wide = OpSConvert %long %a
        %far = OpPtrAccessChain %global_array3_int %base %wide
        %r = OpPtrDiff %int %far %base
    """
    steps = np.array([0, 1, -1, -1000, 2**31 - 1], "i4")
    assert_computes(steps, body, [steps], "pointer-arithmetic")


@pytest.mark.parametrize(("op", "expected"), [("OpPtrEqual", [0, 1, 0, 0]), ("OpPtrNotEqual", [1, 0, 1, 1])])
def test_pointer_comparison(op, expected):
    body = f"""
        %second = OpPtrAccessChain %global_int %a_all_rows %long_1
        %yes = {op} %bool %a_at %second
        %r = OpSelect %int %yes %int_1 %int_0
    """
    assert_computes(np.int32(expected), body, [INTS], "pointer-arithmetic")


def test_size_of_includes_padding():
    body = "%p = OpBitcast %global_pair %a_at\n%r = OpSizeOf %int %p"
    assert_computes(
        np.full(4, 16, "i4"), body, [INTS], "pointer-arithmetic", declarations="%pair = OpTypeStruct %long %char"
    )


def test_a_pointer_survives_a_trip_through_a_vector():
    body = "%halves = OpBitcast %int2 %a_at\n%back = OpBitcast %global_int %halves\n%r = OpLoad %int %back"
    assert_computes(INTS, body, [INTS], "pointer-bitcast", version=(1, 5))


@pytest.mark.parametrize("annotations", ["", "OpDecorate %inner2 CPacked"], ids=["same-layout", "packed"])
def test_copy_logical(annotations):
    declarations = """
        %inner1 = OpTypeStruct %char %int
        %inner2 = OpTypeStruct %char %int
        %outer1 = OpTypeStruct %int %array2_inner1
        %outer2 = OpTypeStruct %int %array2_inner2
    """
    body = """
        %before = OpCompositeInsert %outer1 %a %null_outer1 1 1 1
        %after = OpCopyLogical %outer2 %before
        %r = OpCompositeExtract %int %after 1 1 1
    """
    assert_computes(INTS, body, [INTS], "copy-logical", declarations=declarations, annotations=annotations)


@pytest.mark.parametrize(
    ("quirk", "body"),
    [
        ("missing-sizeof", "%r = OpSizeOf %int %out"),
        ("bytewise-copy-logical", "%r = OpCopyLogical %packed %null_padded"),
    ],
)
def test_a_quirk_applies_a_rule_that_the_version_does_not_ask_for(quirk, body):
    declarations = "%padded = OpTypeStruct %char %int\n%packed = OpTypeStruct %char %int"
    module = kernel(body, "global_int out", declarations=declarations, annotations="OpDecorate %packed CPacked")
    assert anyspv.retarget(module, target("1.6")) is module
    assert fitted(module, target("1.6", quirks={quirk})).opcodes.isdisjoint({Op.SizeOf, Op.CopyLogical})


@pytest.mark.parametrize("composite", ["int2", "pair", "array2_int"])
def test_select_of_a_composite(composite):
    body = f"""
        %first = OpCompositeConstruct %{composite} %int_1 %a
        %second = OpCompositeConstruct %{composite} %a %int_7
        %negative = OpSLessThan %bool %a %int_0
        %chosen = OpSelect %{composite} %negative %first %second
        %r = OpCompositeExtract %int %chosen 1
    """
    expected = np.where(INTS < 0, INTS, 7)
    assert_computes(expected, body, [INTS], "composite-select", declarations="%pair = OpTypeStruct %int %int")


@pytest.mark.parametrize(
    ("operands", "expected"),
    [
        pytest.param("Aligned 4 Aligned 2", (MemoryAccess.Aligned, 2), id="weaker-alignment"),
        pytest.param("Aligned 4 Volatile", (MemoryAccess.Aligned | MemoryAccess.Volatile, 1), id="one-side-unaligned"),
    ],
)
def test_two_memory_operands_become_one(operands, expected):
    module = kernel(f"OpCopyMemorySized %out %data %long_16 {operands}", "global_int out, global_int data")
    assert fitted(module, target()).with_opcode(Op.CopyMemorySized)[0].operands[3:] == expected
    for got in results(module, target(), "memory-operands", np.zeros(4, "i4"), INTS, global_size=1):
        assert got.tolist() == INTS.tolist()


def test_local_size_by_id():
    modes = "OpExecutionModeId %main LocalSizeId %int_2 %int_1 %int_1"
    assert fitted(kernel(modes=modes), target()).kernels["main"].required_local_size == (2, 1, 1)
    assert_computes(np.full(4, 2, "i8"), "%r = OpCopyObject %long %local_size", [], "id-modes", modes=modes)


def test_a_local_size_that_specialisation_can_change_is_not_frozen():
    module = kernel(
        modes="OpExecutionModeId %main LocalSizeId %size %int_1 %int_1",
        declarations="%size = OpSpecConstant %int 2",
        annotations="OpDecorate %size SpecId 0",
    )
    with pytest.raises(anyspv.UnsupportedError, match="anyspv specialize"):
        anyspv.retarget(module, target())
    assert fitted(anyspv.specialize(module, spec={0: 8}), target()).kernels["main"].required_local_size == (8, 1, 1)


def test_alignment_by_id():
    parts = {
        "variables": "%cell = OpVariable %private_int Function",
        "annotations": "OpDecorateId %cell AlignmentId %int_64\nOpDecorateId %a_all_rows MaxByteOffsetId %int_64",
    }
    body = "%address = OpConvertPtrToU %long %cell\n%r = OpBitwiseAnd %long %address %long_63"
    assert_computes(np.zeros(4, "i8"), body, [INTS], "id-decorations", **parts)


def test_weak_compare_exchange_is_gone_after_1_3():
    body = """
        %old = OpAtomicCompareExchangeWeak %int %a_at %int_1 %int_0 %int_0 %int_9 %int_n1
        %r = OpLoad %int %a_at
    """
    assert_computes(np.where(INTS == -1, 9, INTS), body, [INTS], "equivalents", at_least("1.4"), version=(1, 0))


def test_what_1_6_removed():
    body = """
        %apart = OpLessOrGreater %bool %a %float_0
        OpSelectionMerge %next None
        OpBranchConditional %apart %next %next
        %next = OpLabel
        %r = OpSelect %int %apart %int_1 %int_0
    """
    a = np.float32([0, -0.0, 1, np.nan])
    assert_computes(np.int32([0, 0, 1, 0]), body, [a], "equivalents equal-targets", at_least("1.6"), version=(1, 0))


@pytest.mark.parametrize(
    ("start", "env", "listed"), [((1, 0), at_least("1.4"), 2), ((1, 4), target("1.3"), 1)], ids=["up", "down"]
)
def test_the_interface_follows_the_version(start, env, listed):
    body = "OpStore %shared %gid\n%seen = OpLoad %long %shared\nOpStore %out %seen"
    parts = {"declarations": "%shared = OpVariable %local_long Workgroup", "interface": "%shared" * (start == (1, 4))}
    module = kernel(body, "global_long out", version=start, **parts)
    assert len(fitted(module, env).entry_points[0].interface) == listed
    for got in results(module, env, "version", np.ones(1, "i8"), global_size=1):
        assert got.tolist() == [0]


DOT = kernel(
    "%r = OpUDot %int %n %n PackedVectorFormat4x8Bit\nOpStore %out %r",
    "global_int out, int n",
    **uses("DotProduct", "DotProductInput4x8BitPacked"),
)


def test_a_core_feature_takes_its_extension_form_and_back():
    older = fitted(DOT, target("1.4", "+all"))
    assert (older.version, older.extensions, Op.UDot in older.opcodes) == (
        (1, 0),
        {"SPV_KHR_integer_dot_product"},
        True,
    )
    newer = fitted(older, target("1.6"))
    assert (newer.version, newer.extensions, Op.UDot in newer.opcodes) == ((1, 6), set(), True)


def test_the_version_is_the_lowest_that_suffices():
    module = kernel("%same = OpPtrEqual %bool %a %a", "global_int a", version=(1, 6))
    assert fitted(module, target("1.5")).version == (1, 4)
    assert fitted(module, replace(target("1.5"), versions=frozenset({(1, 2), (1, 5)}))).version == (1, 5)


def test_linkonce_odr():
    functions = """
        %twice = OpFunction %int None %unary
        %x = OpFunctionParameter %int
        %start = OpLabel
        %sum = OpIAdd %int %x %x
        OpReturnValue %sum
        OpFunctionEnd
    """
    parts = uses("SPV_KHR_linkonce_odr") | {
        "functions": functions,
        "declarations": "%unary = OpTypeFunction %int %int",
        "annotations": 'OpDecorate %twice LinkageAttributes "twice" LinkOnceODR',
    }
    after = fitted(kernel(**parts), target())
    assert [after.decorations_of(each).get(Decoration.LinkageAttributes) for each in after.functions] == [
        ("twice", LinkageType.Export),
        None,
    ]
    assert_computes(INTS * 2, "%r = OpFunctionCall %int %twice %a", [INTS], "linkonce-odr", **parts)


def test_replicated_composites():
    parts = uses("ReplicatedCompositesEXT", "SPV_EXT_replicated_composites")
    body = "%all = OpCompositeConstructReplicateEXT %int4 %a\n%r = OpIAdd %int4 %all %ones"
    declarations = "%ones = OpConstantCompositeReplicateEXT %int4 %int_1"
    assert_computes(
        np.repeat(INTS + 1, 4).reshape(4, 4), body, [INTS], "replicated-composites", declarations=declarations, **parts
    )
