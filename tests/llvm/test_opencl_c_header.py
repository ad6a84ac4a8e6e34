"""What our header predefines, with clang's own as the judge."""

import re

import numpy as np
import pytest
from support.outside import run_tool, tool
from support.source import built

import anyspv
from anyspv.llvm.opencl_c import clang
from anyspv.llvm.opencl_c.options import parse_options

STANDARDS = ["CL1.0", "CL1.1", "CL1.2", "CL2.0", "CL3.0", "CLC++2021"]
NOT_IN_THE_SPECIFICATION = r"CLK_AVC_\w+|DBL_RADIX|MAX_WORK_DIM|CLK_\w+_EXT"
NOT_CONSTANT = r"NAN|NULL|CLK_NULL_\w+"


def ours(text, standard, *more, program=None):
    options = parse_options([f"-cl-std={standard}"])
    return clang.run(clang.plan(text.encode(), "<text>", options, anyspv.environment("all"), program), *more)


def clangs(text, standard, *more):
    return run_tool("clang-19", "-x", "cl", "--target=spir64", f"-cl-std={standard}", *more, "-", data=text.encode())


@pytest.mark.parametrize("standard", STANDARDS)
def test_constants_have_the_values_and_types_that_clang_gives_them(standard):
    listing = clangs("", standard, "-E", "-dM").decode()
    names = re.findall(r"#define ([A-Z]\w+) ", listing) + re.findall(
        r"\bmemory_(?:order|scope)_\w+", clangs("", standard, "-E").decode()
    )
    names = [
        name for name in sorted(set(names)) if not re.fullmatch(f"{NOT_IN_THE_SPECIFICATION}|{NOT_CONSTANT}", name)
    ]
    assert len(names) > 100
    text = "#pragma OPENCL EXTENSION cl_khr_fp16 : enable\n#pragma OPENCL EXTENSION cl_khr_fp64 : enable\n"
    text += "".join(
        f"constant __typeof__({name}) is_{name} = {name};\n"
        for name in names
        if standard != "CL1.0" or "memory" not in name
    )
    flags = ["-S", "-emit-llvm", "-O0", "-Xclang", "-femit-all-decls", "-o", "-"]
    mine, theirs = (
        ours(text, standard, "-Wno-unused-command-line-argument", *flags, program=tool("clang-19"))[0],
        clangs(text, standard, *flags),
    )
    assert re.findall(rb"(?m)^@.*", mine) == re.findall(rb"(?m)^@.*", theirs) != []


@pytest.mark.parametrize("standard", STANDARDS)
def test_no_function_like_macro_is_missing(standard):
    pattern = rb"#define ([a-zA-Z]\w+|__kernel_exec)\("
    theirs = set(re.findall(pattern, clangs("", standard, "-E", "-dM")))
    assert theirs - set(re.findall(pattern, ours("", standard, "-E", "-dM")[0])) == set() != theirs


EVERY_VERSION = """
kernel_exec(1, float4) void k(global float4 *p, global int *i, local float *l, read_only image2d_t picture) {
    const sampler_t nearest = CLK_NORMALIZED_COORDS_FALSE | CLK_ADDRESS_CLAMP | CLK_FILTER_NEAREST;
    float whole;
    *p = read_imagef(picture, nearest, as_int2((ulong)get_global_id(0))) * fract(*l, &whole) + vload4(0, l);
    barrier(CLK_LOCAL_MEM_FENCE);
    atom_add(i, convert_int_sat(whole));
}
"""
FROM_2_0 = """
global atomic_int counter = ATOMIC_VAR_INIT(1);
void more(global int *i, read_only pipe int in, global atomic_float *sum) {
    atomic_fetch_add_explicit(&counter, work_group_reduce_add(*i), memory_order_relaxed, memory_scope_device);
    atomic_fetch_add(sum, sub_group_shuffle(1.0f, get_sub_group_local_id()));
    reserve_id_t none = CLK_NULL_RESERVE_ID;
    clk_event_t event = CLK_NULL_EVENT;
    capture_event_profiling_info(event, CLK_PROFILING_COMMAND_EXEC_TIME, i);
    printf("%d %v2hlf", read_pipe(in, i) + is_valid_reserve_id(none) + (i == NULL), (float2)M_PI_F);
#ifndef __cplusplus
    if (get_default_queue() != CLK_NULL_QUEUE)
        enqueue_kernel(get_default_queue(), CLK_ENQUEUE_FLAGS_NO_WAIT, ndrange_1D(1), ^{ *i = CLK_SUCCESS; });
#endif
}
"""


@pytest.mark.parametrize("program", [None, "clang-15", "clang-19", "clang-23"])
@pytest.mark.parametrize("standard", STANDARDS)
def test_the_built_in_functions_find_their_types(standard, program):
    text = EVERY_VERSION + FROM_2_0 * (standard > "CL2")
    assert (
        ours(
            text,
            standard,
            "-Wall",
            "-Wextra",
            "-fsyntax-only",
            "-Qunused-arguments",
            "-Wno-unused",
            program=program and tool(program),
        )[1]
        == ""
    )


def test_nan_can_initialise_a_constant():
    built("constant float c = NAN; kernel void k(global float *p) { *p = c; }")(out := np.zeros(1, "f"), global_size=1)
    assert np.isnan(out[0])


def test_half_needs_its_pragma():
    with pytest.raises(anyspv.InvalidModuleError, match="half"):
        anyspv.load(text="kernel void k() { half h; }")


def in_sub_groups(body, values):
    """The results of one work-group, with a row for each sub-group."""
    c_type = {
        "int8": "char",
        "uint8": "uchar",
        "int16": "short",
        "uint16": "ushort",
        "uint32": "uint",
        "uint64": "ulong",
    }[values.dtype.name]
    text = f"""__attribute__((intel_reqd_sub_group_size(8))) kernel void k(global {c_type} *p) {{
        size_t i = get_global_id(0), lane = get_sub_group_local_id(); {body};
    }}"""
    values = values.copy()
    anyspv.build(text=text, options="-cl-std=CL1.2")["k"](values, global_size=8, local_size=8)
    return values


@pytest.mark.parametrize("dtype", [np.int8, np.uint8, np.int16, np.uint16])
def test_intels_narrow_collectives(dtype):
    x, bounds = np.array([100, 90, -3, 7, 120, -128, 5, 1]).astype(dtype), np.iinfo(dtype)
    expected = {
        "reduce_add(p[i])": [x.sum(dtype=dtype)] * 8,
        "scan_inclusive_max(p[i])": np.maximum.accumulate(x),
        "scan_exclusive_min(p[i])": [bounds.max, *np.minimum.accumulate(x)[:-1]],
        "scan_exclusive_max(p[i])": [bounds.min, *np.maximum.accumulate(x)[:-1]],
        "broadcast(p[i], 2)": [x[2]] * 8,
        "shuffle(p[i], 7 - lane)": x[::-1],
        "shuffle_down(p[i], p[i], 3)": np.roll(x, -3),
    }
    assert {call: list(in_sub_groups(f"p[i] = intel_sub_group_{call}", x)) for call in expected} == {
        call: list(values) for call, values in expected.items()
    }


@pytest.mark.parametrize(
    ("dtype", "suffix"),
    [(np.uint32, ""), (np.uint32, "_ui"), (np.uint8, "_uc"), (np.uint16, "_us"), (np.uint64, "_ul")],
)
def test_intels_block_reads_and_writes(dtype, suffix):
    body = f"intel_sub_group_block_write{suffix}2(p, intel_sub_group_block_read{suffix}2(p).yx)"
    assert list(in_sub_groups(body, np.arange(16, dtype=dtype))) == [*range(8, 16), *range(8)]


def test_as_type_keeps_the_bits():
    out = np.zeros(2, np.uint32)
    built("kernel void k(global uint2 *out) { *out = as_uint2((short4){1, 2, 3, 4}); out->y += as_uint(1.0f); }")(
        out, global_size=1
    )
    assert list(out) == [0x20001, 0x40003 + 0x3F800000]
