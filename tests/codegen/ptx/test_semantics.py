"""What the code for NVPTX computes, run on this processor with CUDA's threads and warp operations simulated."""

import struct

import numpy as np
import pytest
from support.cuda import ptxas, simulate
from support.kernels import kernel

import anyspv
from anyspv.codegen.ptx.backend import emit_ptx
from anyspv.codegen.ptx.kernel import kernel_source
from anyspv.codegen.ptx.layout import Promises

DTYPES = {"char": np.int8, "short": np.int16, "int": np.int32, "long": np.int64, "float": np.float32, "double": float}
GROUPS = ["Groups", "GroupNonUniformArithmetic", "GroupNonUniformBallot", "GroupNonUniformShuffle"]


def source_of(module, libdevice=None):
    return kernel_source(module, "main", "sm_90", Promises(), libdevice)


def addresses(*arrays):
    return struct.pack(f"{len(arrays)}Q", *(array.ctypes.data for array in arrays))


def in_place(type_, body, **parts):
    """A kernel in which `body` turns %x into %y, for the element at the linear local id."""
    return kernel(
        f"""%row = OpIMul %long %lid_y %local_size
            %index = OpIAdd %long %row %lid
            %at = OpPtrAccessChain %global_{type_} %data %index
            %x = OpLoad %{type_} %at
            {body}
            OpStore %at %y""",
        f"global_{type_} data",
        capabilities=GROUPS,
        **parts,
    )


@pytest.mark.parametrize("most", [(99, 99, 99), (2, 1, 1)], ids=["one-launch", "split"])
def test_ids_are_those_of_the_whole_range(most):
    names = [f"{name}_{axis}" for name in ("gid", "lid", "group_id", "global_size", "group_count") for axis in "xyz"]
    lines = ["%first = OpAtomicIAdd %long %out %int_1 %int_0 %long_15"]
    for n, name in enumerate(names, 1):
        lines += [f"%n{n} = OpIAdd %long %first %long_{n}", f"%at{n} = OpPtrAccessChain %global_long %out %n{n}"]
        lines.append(f"OpStore %at{n} %{name}")
    size, local, offset, out = (6, 2, 4), (2, 1, 2), (1 << 40, 5, 7), np.zeros(1 + 48 * 15, np.int64)

    simulate(source_of(kernel("\n".join(lines), "global_long out")), addresses(out), size, local, offset, most)

    ids = np.array(list(np.ndindex(size)))
    expected = np.hstack([ids + offset, ids % local, ids // local, [size] * 48, [(3, 2, 2)] * 48])
    assert sorted(out[1:].reshape(-1, 15).tolist()) == expected.tolist()


def test_a_narrow_last_column_of_blocks_completes_the_range():
    body = """%row = OpIMul %long %gid_y %global_size
              %index = OpIAdd %long %row %gid
              %at = OpPtrAccessChain %global_int %out %index
              %old = OpAtomicIIncrement %int %at %int_1 %int_0"""
    out = np.zeros(29, np.int32)

    simulate(source_of(kernel(body, "global_int out")), addresses(out), (7, 4, 1), (3, 2, 1), most=(1, 1, 1))

    assert out.tolist() == [1] * 28 + [0]


@pytest.mark.parametrize(
    ("type_", "instruction", "expected"),
    [
        ("int", "OpGroupIAdd %int %int_3 InclusiveScan %x", np.cumsum),
        ("long", "OpGroupSMin %long %int_3 Reduce %x", lambda x: [x.min()] * len(x)),
        ("char", "OpGroupSMax %char %int_3 InclusiveScan %x", np.maximum.accumulate),
        ("double", "OpGroupFAdd %double %int_3 ExclusiveScan %x", lambda x: np.cumsum(x) - x),
        ("float", "OpGroupFMax %float %int_3 Reduce %x", lambda x: [x.max()] * len(x)),
        ("short", "OpGroupBroadcast %short %int_3 %x %int_5", lambda x: [x[5]] * len(x)),
    ],
    ids=["scan", "reduce-64-bits", "scan-8-bits", "exclusive-double", "reduce-float", "broadcast-16-bits"],
)
def test_a_warp_is_a_subgroup_and_the_last_may_be_short(type_, instruction, expected):
    data = (np.random.default_rng(1).integers(-99, 99, 39) * ((1 << 33) + 1)).astype(DTYPES[type_])
    wanted = [*expected(data[:32].copy()), *expected(data[32:].copy())]

    simulate(source_of(in_place(type_, f"%y = {instruction}")), addresses(data), (13, 3, 1), (13, 3, 1))

    assert data.tolist() == wanted


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("%y = OpGroupNonUniformIAdd %int %int_3 InclusiveScan %x", np.cumsum),
        ("%y = OpGroupNonUniformBitwiseXor %int %int_3 Reduce %x", np.bitwise_xor.reduce),
        ("%y = OpGroupNonUniformBroadcastFirst %int %int_3 %x", lambda x: x[0]),
    ],
    ids=["scan", "reduce", "first"],
)
def test_idle_lanes_take_no_part(body, expected):
    guard = """%takes_part = OpSGreaterThan %bool %x %int_0
               OpBranchConditional %takes_part %active %idle
               %idle = OpLabel
               OpReturn
               %active = OpLabel"""
    data = np.random.default_rng(2).integers(-50, 99, 32, np.int32)
    data[[0, 31]] = -1
    wanted = data.copy()
    wanted[data > 0] = expected(data[data > 0])

    simulate(source_of(in_place("int", f"{guard}\n{body}", version=(1, 3))), addresses(data), (32, 1, 1), (32, 1, 1))

    assert data.tolist() == wanted.tolist()


def test_a_work_group_scan_crosses_warps():
    data = np.arange(70, dtype=np.int32)
    module = in_place("int", "%y = OpGroupIAdd %int %int_2 InclusiveScan %x")

    simulate(source_of(module), addresses(data), (70, 1, 1), (70, 1, 1))

    assert data.tolist() == np.arange(70).cumsum().tolist()


@pytest.mark.parametrize("count", [4, 20000], ids=["static", "beyond-48-KiB"])
def test_local_variables_and_arguments_do_not_overlap(count):
    places = {"last": f"OpAccessChain %local_int %tile %int_{count - 1}", "second": "OpCopyObject %local_int %b"}
    places |= {"first": "OpAccessChain %local_int %tile %int_0", "end": "OpPtrAccessChain %local_int %a %long_32"}
    places |= {"start": "OpCopyObject %local_int %a"}
    lines = [f"%{name} = {how}\nOpStore %{name} %int_{n + 1}" for n, (name, how) in enumerate(places.items())]
    for n, name in enumerate(places):
        lines += [f"%v{n} = OpLoad %int %{name}", f"%at{n} = OpPtrAccessChain %global_int %out %long_{n}"]
        lines.append(f"OpStore %at{n} %v{n}")
    tile = f"%tile = OpVariable %local_array{count}_int Workgroup"
    module = kernel("\n".join(lines), "global_int out, local_int a, local_int b", declarations=tile)
    out = np.zeros(5, np.int32)

    simulate(source_of(module), addresses(out) + struct.pack("2Q", 33 * 4, 4), (1, 1, 1), (1, 1, 1))

    assert out.tolist() == [1, 2, 3, 4, 5]


def test_every_kind_of_argument_arrives():
    module = kernel(
        """%a = OpSConvert %long %small
           %lane = OpCompositeExtract %short %vector 2
           %b = OpSConvert %long %lane
           %target = OpCompositeExtract %global_long %record 1
           %c = OpConvertFToS %long %real
           %d = OpLoad %long %table
           %all = OpCompositeConstruct %long4 %a %b %c %d
           %wide = OpBitcast %global_long4 %target
           OpStore %wide %all""",
        "char small, nothing empty, short3 vector, pair record, float real, constant_long table",
        declarations="%pair = OpTypeStruct %char %global_long\n%nothing = OpTypeStruct",
    )
    out, table = np.zeros(4, np.int64), np.array([44])
    block = bytearray(module.kernels["main"].block_size)
    values = [("b", -11), ("",), ("3h", 0, 0, 22), ("bQ", 0, out.ctypes.data), ("f", 33), ("Q", table.ctypes.data)]
    for parameter, (form, *numbers) in zip(module.kernels["main"].parameters, values, strict=True):
        struct.pack_into(form, block, parameter.offset, *numbers)

    simulate(source_of(module), bytes(block), (1, 1, 1), (1, 1, 1))

    assert out.tolist() == [-11, 22, 33, 44]


def test_libdevice_gets_each_lane_and_operand_in_order():
    source = source_of(in_place("float2", "%y = OpExtInst %float2 %std pow %x %float2_3"), libdevice="anywhere")
    data = np.array([2, 5], np.float32)

    simulate(source, addresses(data), (1, 1, 1), (1, 1, 1))

    assert "@__nv_powf(" in source.text
    assert data.tolist() == [8, 125]


def test_constant_data_that_spells_llvm_is_left_alone():
    text = b"ptr addrspace(3) @anyspv.kernel( = atomicrmw add seq_cst "
    module = kernel(
        """%from = OpAccessChain %constant_char %text %gid
           %letter = OpLoad %char %from
           %to = OpPtrAccessChain %global_char %out %gid
           OpStore %to %letter""",
        "global_char out",
        declarations=f"""%letters = OpConstantComposite %array{len(text)}_char {" ".join(f"%char_{c}" for c in text)}
                         %text = OpVariable %constant_array{len(text)}_char UniformConstant %letters""",
    )
    out = np.zeros(len(text), np.uint8)

    simulate(source_of(module), addresses(out), (len(text), 1, 1), (len(text), 1, 1))

    assert out.tobytes() == text


SUM = "sub_group_non_uniform_reduce_add"
DIVERGENT = {
    "after-a-branch": f"if (x & 1) x = {SUM}(x); else x = -{SUM}(x); x += {SUM}(x);",
    "one-way-only": f"if (x % 3) {{ if (x & 1) x += {SUM}(1); x += {SUM}(100); }} x += {SUM}(x);",
    "each-trip": f"for (int n = x % 5; n > 0; n--) {{ if (x & n) continue; x += {SUM}(n); }} x += {SUM}(x);",
    "nested-loops": f"for (int n = x % 3; n >= 0; n--) for (int m = x % 4; m > n; m--) x += {SUM}(m); x += {SUM}(1);",
    "two-calls": "if (x & 2) x = helper(x); else x = helper(x + 1); x = helper(x);",
    "past-a-barrier": f"if (x & 1) x = {SUM}(x); barrier(CLK_LOCAL_MEM_FENCE); if (x & 2) x = {SUM}(x);",
    "some-leave": f"if (x % 7 == 0) return; if (x & 1) x = {SUM}(x); x += {SUM}(1);",
}


@pytest.mark.parametrize("body", DIVERGENT.values(), ids=DIVERGENT)
def test_lanes_meet_as_the_control_flow_says(body, tmp_path):
    """The stand-in lets lanes drift apart as far as PTX allows. `cpu` runs them in step."""
    text = f"""__attribute__((noinline)) int helper(int x) {{ if (x % 3) x += {SUM}(x); return x + {SUM}(1); }}
        __attribute__((intel_reqd_sub_group_size(32))) kernel void k(global int *data) {{
            int x = data[get_global_id(0)]; {body} data[get_global_id(0)] = x;
        }}"""
    data = np.random.default_rng(3).integers(0, 99, 40, np.int32)
    module = anyspv.load(text=text, options="-O0")
    anyspv.build(module)["k"](wanted := data.copy(), global_size=40, local_size=40)

    source = kernel_source(anyspv.retarget(module, "cuda:sm_90"), "k", "sm_90", Promises(), None)
    simulate(source, addresses(data), (40, 1, 1), (40, 1, 1))

    assert data.tolist() == wanted.tolist()
    ptx = emit_ptx(source.text, "k", "sm_90", None)
    assert "activemask" not in ptx
    ptxas(ptx, "sm_90", tmp_path)
