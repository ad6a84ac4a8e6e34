"""Group instructions on `cpu`, with a last sub-group that is partial, against their definitions."""

from functools import cache
from itertools import accumulate
from typing import NamedTuple

import numpy as np
import pytest
from support.kernels import kernel

import anyspv

LOCAL_SIZE, GROUPS = 70, 2
VALUES = np.random.default_rng(5).integers(-50, 50, LOCAL_SIZE * GROUPS).astype(np.int32)
CAPABILITIES = [
    *("Groups", "SubgroupDispatch", "GroupNonUniformRotateKHR", "SubgroupShuffleINTEL", "SubgroupBufferBlockIOINTEL"),
    *(
        f"GroupNonUniform{name}"
        for name in ("", "Vote", "Ballot", "Arithmetic", "Clustered", "Shuffle", "ShuffleRelative")
    ),
]


class Item(NamedTuple):
    """One work-item's view. `active` maps the lanes that take part to their values."""

    x: int
    index: int
    group: list
    lane: int
    size: int
    active: dict

    def before(self):
        return [x for lane, x in self.active.items() if lane < self.lane]


def truth(code):
    return f"%_t = {code}; %_r = OpSelect %int %_t %int_1 %int_0"


def via(kind, convert, back, code):
    return f"%_x = {convert} %{kind} %x; %_y = {code}; %_r = {back} %int %_y"


def mask(name):
    return f"%_m = OpLoad %int4 %{name}; %_r = OpGroupNonUniformBallotBitCount %int %int_3 Reduce %_m"


BALLOT = "%_b = OpGroupNonUniformBallot %int4 %int_3 %positive; "
# A reference gives None where any value will do.
UNIFORM = {
    "sum": ("OpGroupIAdd %int %int_2 Reduce %x", lambda i: sum(i.group)),
    "inclusive": ("OpGroupSMax %int %int_2 InclusiveScan %x", lambda i: max(i.group[: i.index + 1])),
    "exclusive": ("OpGroupSMin %int %int_2 ExclusiveScan %x", lambda i: min([2**31 - 1, *i.group[: i.index]])),
    "exclusive-doubles": (
        via("double", "OpConvertSToF", "OpConvertFToS", "OpGroupFAdd %double %int_2 ExclusiveScan %_x"),
        lambda i: sum(i.group[: i.index]),
    ),
    "any": (truth("OpGroupAny %bool %int_2 %positive"), lambda i: 1),
    "all": (truth("OpGroupAll %bool %int_2 %positive"), lambda i: 0),
    "broadcast": ("OpGroupBroadcast %int %int_2 %x %long_69", lambda i: i.group[69]),
    "sub-group-scan": ("OpGroupSMax %int %int_3 ExclusiveScan %x", lambda i: max([-(2**31), *i.before()])),
    "sub-group-bytes": (
        via("char", "OpSConvert", "OpUConvert", "OpGroupUMin %char %int_3 Reduce %_x"),
        lambda i: min(x % 256 for x in i.active.values()),
    ),
    "size": ("OpLoad %int %SubgroupSize", lambda i: len(i.active)),
    "count": ("OpLoad %int %NumSubgroups", lambda i: -(-LOCAL_SIZE // i.size)),
    "mask-above": (mask("SubgroupGtMask"), lambda i: len(i.active) - i.lane - 1),
    "mask-through": (mask("SubgroupLeMask"), lambda i: i.lane + 1),
    "xor": ("OpGroupNonUniformShuffleXor %int %int_3 %x %int_1", lambda i: i.active.get(i.lane ^ 1)),
    "up": ("OpGroupNonUniformShuffleUp %int %int_3 %x %int_2", lambda i: i.active.get(i.lane - 2)),
    "rotate": ("OpGroupNonUniformRotateKHR %int %int_3 %x %int_3", lambda i: i.active.get((i.lane + 3) % i.size)),
    "window-down": (
        "OpSubgroupShuffleDownINTEL %int %x %int_99 %int_1",
        lambda i: i.active.get(i.lane + 1) if i.lane + 1 < i.size else 99,
    ),
    "window-up": (
        "OpSubgroupShuffleUpINTEL %int %int_99 %x %int_1",
        lambda i: i.active[i.lane - 1] if i.lane else 99 if len(i.active) == i.size else None,
    ),
    "block-read": (
        "%_v = OpSubgroupBlockReadINTEL %int2 %values; %_r = OpCompositeExtract %int %_v 1",
        lambda i: VALUES[i.size + i.lane],
    ),
}
DIVERGENT = {
    "elect": (truth("OpGroupNonUniformElect %bool %int_3"), lambda i: not i.before()),
    "first": ("OpGroupNonUniformBroadcastFirst %int %int_3 %x", lambda i: next(iter(i.active.values()))),
    "equal": (truth("OpGroupNonUniformAllEqual %bool %int_3 %x"), lambda i: len(set(i.active.values())) == 1),
    "vote": (truth("OpGroupNonUniformAll %bool %int_3 %positive"), lambda i: min(i.active.values()) > 0),
    "idle-sum": ("OpGroupNonUniformIAdd %int %int_3 ExclusiveScan %x", lambda i: sum(i.before())),
    "idle-max": ("OpGroupNonUniformSMax %int %int_3 ExclusiveScan %x", lambda i: max([-(2**31), *i.before()])),
    "parity": (
        truth("OpGroupNonUniformLogicalXor %bool %int_3 Reduce %positive"),
        lambda i: sum(x > 0 for x in i.active.values()) % 2,
    ),
    "cluster": (
        "OpGroupNonUniformIAdd %int %int_3 ClusteredReduce %x %int_4",
        lambda i: sum(x for lane, x in i.active.items() if lane // 4 == i.lane // 4) if i.size >= 4 else None,
    ),
    "ballot-scan": (
        BALLOT + "%_r = OpGroupNonUniformBallotBitCount %int %int_3 ExclusiveScan %_b",
        lambda i: sum(x > 0 for x in i.before()),
    ),
    "ballot-last": (
        BALLOT + "%_r = OpGroupNonUniformBallotFindMSB %int %int_3 %_b",
        lambda i: max((lane for lane, x in i.active.items() if x > 0), default=None),
    ),
    "ballot-of-a-whole-sub-group": (
        "%_b = OpCompositeConstruct %int4 %x %x %x %x\n%_r = OpGroupNonUniformBallotBitCount %int %int_3 Reduce %_b",
        lambda i: (i.x % (1 << 32) * ((1 << 32) + 1) % (1 << i.size)).bit_count(),
    ),
    "inverse-ballot": (BALLOT + truth("OpGroupNonUniformInverseBallot %bool %int_3 %_b"), lambda i: i.x > 0),
}
ROWS = UNIFORM | DIVERGENT
BUILT_INS = {"SubgroupSize": "int", "NumSubgroups": "int", "SubgroupGtMask": "int4", "SubgroupLeMask": "int4"}


def group_module(size):
    lines = ["%at = OpPtrAccessChain %global_int %values %gid; %x = OpLoad %int %at"]
    lines.append("%positive = OpSGreaterThan %bool %x %int_0; %rest = OpSRem %int %x %int_3")
    for row, (name, (code, _)) in enumerate(ROWS.items()):
        if name == "elect":
            lines.append(
                "%joins = OpINotEqual %bool %rest %int_0; OpBranchConditional %joins %some %end; %some = OpLabel"
            )
        code = code if "%_r =" in code else f"%_r = {code}"
        code += f"; %_i = OpIAdd %long %gid %long_{row * len(VALUES)}; %_p = OpPtrAccessChain %global_int %out %_i"
        lines.append(f"{code}; OpStore %_p %_r".replace("%_", f"%row{row}_"))
    return kernel(
        "\n".join([*lines, "OpBranch %end; %end = OpLabel"]).replace(";", "\n"),
        "global_int out, global_int values",
        declarations="\n".join(f"%{name} = OpVariable %input_{kind} Input" for name, kind in BUILT_INS.items()),
        annotations="\n".join(f"OpDecorate %{name} BuiltIn {name}" for name in BUILT_INS),
        interface=" ".join(f"%{name}" for name in BUILT_INS),
        modes=f"OpExecutionMode %main SubgroupSize {size}",
        capabilities=CAPABILITIES,
        extensions=["SPV_KHR_subgroup_rotate", "SPV_INTEL_subgroups"],
    )


@cache
def results(size):
    out = np.zeros((len(ROWS), len(VALUES)), np.int32)
    anyspv.build(group_module(size))["main"](out, VALUES, global_size=len(VALUES), local_size=LOCAL_SIZE)
    return dict(zip(ROWS, out.tolist(), strict=True))


@pytest.mark.parametrize("size", [1, 8, 64])
@pytest.mark.parametrize("row", ROWS)
def test_collectives(row, size):
    for at, (x, got) in enumerate(zip(VALUES.tolist(), results(size)[row], strict=True)):
        index, lane = at % LOCAL_SIZE, at % LOCAL_SIZE % size
        group = VALUES[at - index :][:LOCAL_SIZE].tolist()
        active = {n: value for n, value in enumerate(group[index - lane :][:size]) if row in UNIFORM or value % 3}
        if lane in active:
            assert ROWS[row][1](Item(x, index, group, lane, size, active)) in (got, None), at


def test_the_largest_work_group_of_the_smallest_sub_groups():
    body = """%at = OpPtrAccessChain %global_long %out %gid
    %sum = OpGroupIAdd %long %int_2 InclusiveScan %gid
    OpStore %at %sum"""
    module = kernel(
        body, "global_long out", modes="OpExecutionMode %main SubgroupSize 1", capabilities=CAPABILITIES[:2]
    )
    out = np.zeros(4096, np.int64)
    anyspv.build(module)["main"](out, global_size=4096, local_size=4096)
    assert out.tolist() == list(accumulate(range(4096)))


def test_async_copies_stride_on_the_global_side():
    body = """%events = OpVariable %private_event Function
    %in = OpGroupAsyncCopy %event %int_2 %scratch %values %long_10 %long_3 %null_event
    OpStore %events %in
    OpGroupWaitEvents %int_2 %int_1 %events
    %back = OpGroupAsyncCopy %event %int_2 %out %scratch %long_10 %long_2 %null_event
    OpStore %events %back
    OpGroupWaitEvents %int_2 %int_1 %events"""
    module = kernel(body, "global_int out, global_int values, local_int scratch", declarations="%event = OpTypeEvent")
    out = np.zeros(20, np.int32)
    anyspv.build(module)["main"](out, VALUES, anyspv.Local(np.int32, 10), global_size=4, local_size=4)
    assert out[::2].tolist() == VALUES[:30:3].tolist()
    assert not out[1::2].any()
