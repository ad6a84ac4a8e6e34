import numpy as np
import pytest
from support.elementwise import type_name
from support.fitting import assert_computes, results, target, uses
from support.kernels import kernel

import anyspv
from anyspv.spirv.grammar import Op

LANES = 8
EIGHT = {"modes": f"OpExecutionMode %main SubgroupSize {LANES}", "local_size": LANES}
ROWS = (np.arange(16, dtype="u4") * 0x9E3779B1 + 0x80000001).reshape(2, LANES)
LANE = np.arange(LANES)

INTEL = uses("SubgroupDispatch", "SubgroupShuffleINTEL", "SubgroupBufferBlockIOINTEL", "SPV_INTEL_subgroups")
CORE = ["SubgroupDispatch", "GroupNonUniformBallot", "GroupNonUniformShuffle", "GroupNonUniformShuffleRelative"]
SHUFFLES = ["GroupNonUniformShuffle", "GroupNonUniformShuffleRelative"]
TARGETS = {
    "shuffle": target("1.3"),
    "broadcasts": target("1.1"),
    "ballots": target("1.3", without=[*SHUFFLES, "Groups"]),
}
FROM_THE_END = "%own = OpUConvert %int %lid\n%back = OpISub %int %int_7 %own\n"


@pytest.mark.parametrize("by", TARGETS)
@pytest.mark.parametrize(
    ("text", "expected"),
    [
        pytest.param("OpSubgroupShuffleINTEL %int %a %back", ROWS[:, ::-1], id="index"),
        pytest.param("OpSubgroupShuffleXorINTEL %int %a %int_5", ROWS[:, LANE ^ 5], id="xor"),
        pytest.param("OpSubgroupShuffleDownINTEL %int %a %b %int_3", np.hstack([ROWS, ~ROWS])[:, LANE + 3], id="down"),
        pytest.param("OpSubgroupShuffleUpINTEL %int %a %b %int_3", np.hstack([ROWS, ~ROWS])[:, LANE + 5], id="up"),
    ],
)
def test_intel_shuffles(text, expected, by):
    inputs = [ROWS.ravel(), ~ROWS.ravel()]
    assert_computes(
        expected.ravel(), f"{FROM_THE_END}%r = {text}", inputs, "intel-shuffles", TARGETS[by], **INTEL, **EIGHT
    )


@pytest.mark.parametrize(("dtype", "shape"), [("f4", (16, 2)), ("f8", (16,)), ("i2", (16,))])
def test_a_shuffle_of_any_type(dtype, shape):
    a = (np.arange(np.prod(shape)) * -3.25).astype(dtype).reshape(shape)
    body = f"%r = OpSubgroupShuffleDownINTEL %{type_name(a)} %a %a %int_1"
    expected = a[(np.arange(16) & 8) + (np.arange(16) + 1) % 8]
    assert_computes(expected, body, [a], "intel-shuffles", TARGETS["shuffle"], **INTEL, **EIGHT)


def test_block_reads_and_writes_are_a_sub_group_apart():
    body = """
        %pair = OpSubgroupBlockReadINTEL %int2 %data
        %swapped = OpVectorShuffle %int2 %pair %pair 1 0
        OpSubgroupBlockWriteINTEL %out %swapped
    """
    module = kernel(body, "global_int out, global_int data", modes=EIGHT["modes"], **INTEL)
    for got in results(module, target("1.1"), "intel-block-io", np.zeros_like(ROWS), ROWS, global_size=8, local_size=8):
        assert got.tolist() == ROWS[::-1].tolist()


@pytest.mark.parametrize(
    ("text", "env", "source"),
    [
        pytest.param("Broadcast %int %int_3 %a %b", target("1.4"), LANE * 0 + 6, id="dynamic-broadcast"),
        pytest.param("Broadcast %int %int_3 %a %b", target("1.1"), LANE * 0 + 6, id="broadcast-before-1.3"),
        pytest.param(
            "Shuffle %int %int_3 %a %back", target("1.1", "-all,+SPV_INTEL_subgroups"), LANE[::-1], id="to-intel"
        ),
        pytest.param("ShuffleXor %int %int_3 %a %int_3", TARGETS["ballots"], LANE ^ 3, id="xor"),
        pytest.param("RotateKHR %int %int_3 %a %int_3", target("1.3"), (LANE + 3) % 8, id="rotate"),
        pytest.param(
            "RotateKHR %int %int_3 %a %int_3 %int_4", target("1.3"), LANE // 4 * 4 + (LANE + 3) % 4, id="cluster"
        ),
    ],
)
def test_non_uniform_shuffles(text, env, source):
    declared = uses(*CORE, *["GroupNonUniformRotateKHR", "SPV_KHR_subgroup_rotate"] * ("Rotate" in text))
    body, inputs = f"{FROM_THE_END}%r = OpGroupNonUniform{text}", [ROWS.ravel(), np.full(16, 6, "u4")]
    assert_computes(ROWS[:, source].ravel(), body, inputs, "shuffles", env, **declared, **EIGHT)


@pytest.mark.parametrize(
    ("text", "lane"), [("Broadcast %int %int_3 %a %int_6", 6), ("BroadcastFirst %int %int_3 %a", 0)]
)
def test_broadcasts_that_a_driver_cannot_build(text, lane):
    body, env = f"%r = OpGroupNonUniform{text}", target("1.3", quirks={"missing-broadcast"})
    assert_computes(
        np.repeat(ROWS[:, lane], LANES), body, [ROWS.ravel()], "missing-broadcast", env, **uses(*CORE), **EIGHT
    )


def guarded(condition, value, before="", op="Shuffle %int %int_3 {} %int_1"):
    """A shuffle of `value` behind a branch."""
    body = f"""
        %cell = OpVariable %private_int Function
        %own = OpUConvert %int %lid
        {before}
        %go = OpULessThan %bool {condition} %int_4
        OpBranchConditional %go %inside %after
        %inside = OpLabel
        %r = OpGroupNonUniform{op.format(value)}
        %at = OpInBoundsPtrAccessChain %global_int %out %gid
        OpStore %at %r
        OpBranch %after
        %after = OpLabel
    """
    return kernel(body, "global_int out, int n", **uses("GroupNonUniformShuffle", "GroupNonUniformArithmetic"))


def through_memory(value):
    return f"OpStore %cell {value}\n%loaded = OpLoad %int %cell"


@pytest.mark.parametrize(
    ("module", "refused"),
    [
        pytest.param(guarded("%n", "%own"), False, id="all-get-there"),
        pytest.param(guarded("%loaded", "%own", through_memory("%n")), False, id="all-get-there-unoptimised"),
        pytest.param(guarded("%own", "%n"), False, id="same-value-in-all"),
        pytest.param(guarded("%own", "%own"), True, id="some-get-there"),
        pytest.param(guarded("%loaded", "%loaded", through_memory("%own")), True, id="some-get-there-unoptimised"),
    ],
)
def test_a_shuffle_that_needs_the_whole_sub_group(module, refused):
    assert anyspv.check(module, target()).ok != refused


@pytest.mark.parametrize(("bound", "refused"), [("%n", False), ("%own", True)], ids=["same-count", "count-by-lane"])
@pytest.mark.parametrize("place", ["inner", "outer", "after"])
def test_a_shuffle_in_nested_loops_needs_the_same_count_in_all(place, bound, refused):
    """Only the outer loop's count may differ."""
    shuffle = {place: "%r = OpGroupNonUniformShuffle %int %int_3 %own %int_1"}.get
    body = f"""
        %own = OpUConvert %int %lid
        %repeat = OpIEqual %bool %n %int_9
        OpBranch %inner
        %inner = OpLabel
        %i = OpPhi %int %int_0 %entry %i %inner %next %outer
        {shuffle("inner", "")}
        OpBranchConditional %repeat %inner %outer
        %outer = OpLabel
        {shuffle("outer", "")}
        %next = OpIAdd %int %i %int_1
        %more = OpULessThan %bool %next {bound}
        OpBranchConditional %more %inner %after
        %after = OpLabel
        {shuffle("after", "")}
    """
    module = kernel(body, "int n", **uses("GroupNonUniformShuffle"))
    assert anyspv.check(module, target()).ok != (refused and place != "after")


def test_an_input_known_only_by_its_linkage_name_may_differ_between_lanes():
    module = kernel(
        "%lane = OpLoad %int %input\n%r = OpGroupNonUniformShuffle %int %int_3 %lane %int_1",
        declarations="%input = OpVariable %input_int Input",
        annotations='OpDecorate %input LinkageAttributes "__spirv_BuiltInSubgroupLocalInvocationId" Import',
        interface="%input",
        **uses("GroupNonUniformShuffle"),
    )
    assert Op.GroupBroadcast in anyspv.retarget(module, target()).opcodes


def test_a_value_chosen_by_a_divergent_branch_is_not_the_same_in_every_lane():
    before = """
        %first = OpIEqual %bool %own %int_1
        OpBranchConditional %first %one %joined
        %one = OpLabel
        OpBranch %joined
        %joined = OpLabel
        %chosen = OpPhi %int %int_5 %entry %int_6 %one
    """
    for got in results(
        guarded("%n", "%chosen", before), target(), "shuffles", np.zeros(4, "i4"), 0, global_size=4, local_size=4
    ):
        assert got.tolist() == [6] * 4


UNIFORM = uses("SubgroupDispatch", "Groups", "GroupUniformArithmeticKHR", "SPV_KHR_uniform_group_instructions")
FOLDS = {
    "IMul": (np.multiply, ROWS | 1, 1),
    "FMul": (np.multiply, np.float32([[1, -2, 0.5, 3, 1, -1, 4, 2], [2, 2, -0.0, 2, 1, 1, 1, 1]]), 1),
    "BitwiseAnd": (np.bitwise_and, ~(np.uint64(1) << (ROWS % 64)), 2**64 - 1),
    "BitwiseOr": (np.bitwise_or, np.uint32(1) << (ROWS % 32), 0),
    "BitwiseXor": (np.bitwise_xor, ROWS, 0),
}


def folded(function, rows, identity, operation):
    scanned = function.accumulate(rows, axis=1, dtype=rows.dtype)
    if operation == "ExclusiveScan":
        return np.hstack([np.full((2, 1), identity, rows.dtype), scanned[:, :-1]]).ravel()
    return scanned.ravel() if operation == "InclusiveScan" else np.repeat(scanned[:, -1], LANES)


@pytest.mark.parametrize(
    ("name", "operation", "scope", "version"),
    [
        *((name, "ExclusiveScan", 2, "1.1") for name in FOLDS),
        ("IMul", "Reduce", 2, "1.1"),
        ("BitwiseXor", "InclusiveScan", 3, "1.1"),
        ("FMul", "Reduce", 3, "1.3"),
    ],
)
def test_uniform_folds(name, operation, scope, version):
    function, rows, identity = FOLDS[name]
    body = f"%r = OpGroup{name}KHR %{type_name(rows.ravel())} %int_{scope} {operation} %a"
    expected = folded(function, rows, identity, operation)
    assert_computes(expected, body, [rows.ravel()], "uniform-groups", target(version), **UNIFORM, **EIGHT)


@pytest.mark.parametrize("operation", ["Reduce", "ExclusiveScan"])
@pytest.mark.parametrize(
    ("name", "function"), [("And", np.bitwise_and), ("Or", np.bitwise_or), ("Xor", np.bitwise_xor)]
)
def test_uniform_logic(name, function, operation):
    rows = np.int32([[1, 1, 0, 1, 1, 0, 0, 1], [name == "And"] * 8])
    body = f"""
        %vote = OpINotEqual %bool %a %int_0
        %yes = OpGroupLogical{name}KHR %bool %int_2 {operation} %vote
        %r = OpSelect %int %yes %int_1 %int_0
    """
    expected = folded(function, rows, name == "And", operation)
    assert_computes(expected, body, [rows.ravel()], "uniform-groups", target("1.1"), **UNIFORM, **EIGHT)


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        pytest.param(
            "%r = OpGroupNonUniformIAdd %int %int_3 ExclusiveScan %a",
            folded(np.add, ROWS, 0, "ExclusiveScan"),
            id="sum",
        ),
        pytest.param(
            "%r = OpGroupNonUniformBitwiseXor %int %int_3 Reduce %a",
            folded(np.bitwise_xor, ROWS, 0, "Reduce"),
            id="xor",
        ),
        pytest.param("%r = OpGroupNonUniformBroadcastFirst %int %int_3 %a", np.repeat(ROWS[:, 0], LANES), id="first"),
        pytest.param(
            "%me = OpGroupNonUniformElect %bool %int_3\n%r = OpSelect %int %me %a %int_0",
            (ROWS * (LANE == 0)).ravel(),
            id="elect",
        ),
    ],
)
def test_non_uniform_collectives_that_all_reach(body, expected):
    declared = uses(*CORE, "GroupNonUniformArithmetic")
    assert_computes(expected, body, [ROWS.ravel()], "non-uniform-collectives", target("1.1"), **declared, **EIGHT)


def test_a_non_uniform_sum_that_only_some_reach_is_refused():
    module = guarded("%own", "%own", op="IAdd %int %int_3 Reduce {}")
    with pytest.raises(anyspv.UnsupportedError, match="whole sub-group"):
        anyspv.retarget(module, target())


def test_a_scan_runs_through_a_three_dimensional_group_in_linear_order():
    body = """
        %y = OpIMul %long %gid_y %long_3
        %z = OpIMul %long %gid_z %long_6
        %yz = OpIAdd %long %y %z
        %rank = OpIAdd %long %gid %yz
        %bit = OpShiftLeftLogical %long %long_1 %rank
        %r = OpGroupBitwiseOrKHR %long %int_2 InclusiveScan %bit
        %at = OpInBoundsPtrAccessChain %global_long %out %rank
        OpStore %at %r
    """
    module, size = kernel(body, "global_long out", **UNIFORM), (3, 2, 2)
    for got in results(module, target(), "uniform-groups", np.zeros(12, "i8"), global_size=size, local_size=size):
        assert got.tolist() == [2 ** (n + 1) - 1 for n in range(12)]
