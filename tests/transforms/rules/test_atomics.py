import numpy as np
import pytest
from support.elementwise import type_name
from support.fitting import assert_computes, assert_same, fitted, results, target, uses
from support.kernels import kernel

import anyspv
from anyspv.spirv.grammar import Op, Scope


def declared(op, dtype):
    width = 8 * np.dtype(dtype).itemsize
    source = {"modes": "OpSource OpenCL_C 200000"}  # without it, drivers look for the atomics of OpenCL 1.2
    if op == "Add":
        half = ["SPV_EXT_shader_atomic_float16_add"] * (width == 16)
        return uses(f"AtomicFloat{width}AddEXT", "SPV_EXT_shader_atomic_float_add", *half) | source
    return uses(f"AtomicFloat{width}MinMaxEXT", "SPV_EXT_shader_atomic_float_min_max") | source


@pytest.mark.parametrize(
    ("dtype", "without"),
    [("f2", []), ("f2", ["Float16"]), ("f4", []), ("f8", [])],
    ids=["half", "no-half", "float", "double"],
)
def test_contending_additions_all_count(dtype, without):
    totals = np.array([5, 0, 0, -7], dtype)  # two halves share each word, and the outer ones must not change
    name = type_name(totals)
    body = f"""
        %odd = OpBitwiseAnd %long %gid %long_1
        %index = OpIAdd %long %odd %long_1
        %at = OpInBoundsPtrAccessChain %global_{name} %totals %index
        %old = OpAtomicFAddEXT %{name} %at %int_1 %int_0 %{name}_0_5
    """
    module = kernel(body, f"global_{name} totals", **declared("Add", dtype))
    for got in results(module, target(without=without), "float-atomics", totals, global_size=2048, local_size=64):
        assert got.tolist() == [5, 512, 512, -7]


NAN, INF = np.nan, np.inf
# Memory, operand, minimum, maximum.
EXTREMES = {
    "ordered": (1, 2, 1, 2),
    "negative": (-1, -2, -2, -1),
    "negative zero": (1, -0.0, -0.0, 1),
    "NaN operand": (3, NAN, 3, 3),
    "NaN in memory": (NAN, 3, 3, 3),
    "two NaNs": (NAN, NAN, NAN, NAN),
    "infinities": (INF, -INF, -INF, INF),
}


@pytest.mark.parametrize("dtype", ["f2", "f4", "f8"])
@pytest.mark.parametrize("op", ["Min", "Max"])
def test_extremes_store_the_winner_and_return_the_old_value(op, dtype):
    memory, operand, least, greatest = (np.array(column, dtype) for column in zip(*EXTREMES.values(), strict=True))
    name = type_name(memory)
    body = f"""
        %old = OpAtomicF{op}EXT %{name} %a_at %int_1 %int_0 %b
        %new = OpLoad %{name} %a_at
        %r = OpCompositeConstruct %{name}2 %old %new
    """
    expected = np.stack([memory, least if op == "Min" else greatest], axis=1)
    assert_computes(expected, body, [memory, operand], "float-atomics", **declared(op, dtype))


def test_local_memory_through_a_generic_pointer_with_a_computed_scope():
    body = """
        OpStore %shared %float_0
        OpControlBarrier %int_2 %int_2 %int_0x110
        %anywhere = OpPtrCastToGeneric %generic_float %shared
        %scope = OpIAdd %int %int_1 %int_1
        %old = OpAtomicFAddEXT %float %anywhere %scope %int_0 %a
        OpControlBarrier %int_2 %int_2 %int_0x110
        %r = OpLoad %float %shared
    """
    a = np.arange(16, dtype="f4")
    parts = declared("Add", "f4") | {"declarations": "%shared = OpVariable %local_float Workgroup"}
    assert_computes(np.repeat(np.float32([28, 92]), 8), body, [a], "float-atomics", local_size=8, **parts)


def test_doubles_need_64_bit_integer_atomics():
    module = kernel(
        "%old = OpAtomicFAddEXT %double %data %int_1 %int_0 %double_1", "global_double data", **declared("Add", "f8")
    )
    with pytest.raises(anyspv.UnsupportedError, match="Int64Atomics"):
        anyspv.retarget(module, "opencl2.1+fp64")


@pytest.mark.parametrize(("scope", "becomes"), [("Subgroup", "Workgroup"), ("CrossDevice", "Device")])
def test_a_missing_memory_scope(scope, becomes):
    body = f"%old = OpAtomicIAdd %int %count %int_{Scope.by_name[scope]:d} %int_0 %int_1"
    module, env = kernel(body, "global_int count"), anyspv.environment("opencl1.2")
    after = fitted(module, env, "memory-scopes")
    assert after.integer(after.with_opcode(Op.AtomicIAdd)[0].operands[1]) == Scope.by_name[becomes]
    for got in results(module, env, "memory-scopes", np.zeros(1, "i4"), global_size=4, local_size=4):
        assert_same(got, np.int32([4]))
