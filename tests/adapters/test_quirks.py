"""Valid kernels that a driver is known to get wrong give right results on it, and their rewrites do on `cpu`."""

import re
from dataclasses import replace

import numpy as np
import pytest
from support.devices import NAMES, device_fixture, open_device
from support.kernels import kernel
from support.outside import compile_opencl, spirv_val
from support.random_kernels import mismatch_on_driver, random_case
from support.source import built, llvm_ir

import anyspv
from anyspv.environments.model import KNOWN_QUIRKS
from anyspv.spirv.disassembler import disassemble
from anyspv.spirv.grammar import MemorySemantics
from anyspv.transforms.flow.meetings import guarded_barrier_branches, nested_barrier_branches
from anyspv.transforms.flow.tangles import tangled_functions
from anyspv.transforms.retarget.quirks import orders_of

device = device_fixture()
driver = device_fixture(["opencl:intel", "opencl:portable", "ur:intel"])

LEVELS = ["-O0", "-O2"]
WAIT = "barrier(CLK_LOCAL_MEM_FENCE);"


def with_every_quirk(module):
    """As retargeted for a device that is otherwise `cpu`."""
    fitted = anyspv.retarget(module, replace(anyspv.device("cpu").environment, quirks=frozenset(KNOWN_QUIRKS)))
    spirv_val(fitted)
    return fitted


def agree(source, level, device, *arguments, **sizes):
    """Whether the kernel changes its arrays as it does on `cpu`, both on the device and once rewritten."""
    module, outcomes = anyspv.load(compile_opencl(source, level)), []
    for program in anyspv.build(module), anyspv.build(with_every_quirk(module)), anyspv.build(module, device):
        copies = [each.copy() if isinstance(each, np.ndarray) else each for each in arguments]
        program["k"](*copies, **sizes)
        outcomes.append([each.tolist() for each in copies if isinstance(each, np.ndarray)])
    return outcomes[0] == outcomes[1] == outcomes[2]


@pytest.mark.parametrize("level", LEVELS)
def test_loops_with_several_entries(driver, level):
    source = """
    __attribute__((noinline)) int knot(int n, int way) {
        if (way == 1) goto b;
        if (way == 2) goto c;
        a: n = 3 * n + 1;
        b: n += 2; if (n % 5 == 0) goto a;
        c: n ^= 1; if (n % 7 == 0) goto b; if (n < 1000) goto a;
        return n;
    }
    kernel void k(global int *out) {
        int i = get_global_id(0), n = i;
        if (i & 1) goto inside;
        while (n < 5000) { n += i; inside: n += knot(i, i % 3); }
        out[i] = n;
    }"""
    assert tangled_functions(module := anyspv.load(compile_opencl(source, level)))
    assert not tangled_functions(with_every_quirk(module))
    assert agree(source, level, driver, np.zeros(32, "i4"), global_size=32)


def test_reading_a_ballots_bits():
    calls = (
        "ballot_bit_count ballot_inclusive_scan ballot_exclusive_scan ballot_find_lsb ballot_find_msb inverse_ballot"
    )
    stores = "".join(f"*out++ = sub_group_{name}(bits);" for name in calls.split())
    module = anyspv.load(
        text=f"""__attribute__((intel_reqd_sub_group_size(64))) kernel void k(global uint *out, global uint4 *in) {{
        uint4 bits = in[get_global_id(0)];
        out += 7 * get_global_id(0);
        {stores} *out = sub_group_ballot_bit_extract(bits, bits.w % 64);
    }}"""
    )
    given, outs = np.random.default_rng(0).integers(1, 1 << 32, (64, 4), "u4"), np.zeros((2, 64, 7), "u4")
    given[::3, 0] = given[1::3, 1] = 0
    for out, version in zip(outs, (module, with_every_quirk(module)), strict=True):
        anyspv.build(version)["k"](out, given, global_size=64, local_size=64)
    assert outs[0].any() and outs[0].tolist() == outs[1].tolist()


EXCHANGE = f"ring[me] = me * 10 + trip; {WAIT} total += ring[(me + 1) % 16]; {WAIT}"
GUARDED = {
    "own-length": f"for (int trip = 0; trip < n + me; trip++) {{ if (trip < n) {{ {EXCHANGE} }} total += trip; }}",
    "break": f"for (int trip = 0;; trip++) {{ if (trip < n) {{ {EXCHANGE} }} else if (trip > me) break; total++; }}",
    "nested": f"""for (int outer = 0; outer < 2 + me % 3; outer++)
        for (int trip = 0; trip < n + me % 2; trip++) if (trip < n && outer < 2) {{ {EXCHANGE} }} else total *= 3;""",
    "call": "for (int trip = 0; trip < n + me; trip++) total += exchange(ring, me, trip, trip < n);",
    "collective": "for (int trip = 0; trip < n + me; trip++) total += trip < n ? work_group_reduce_add(me + trip) : 1;",
}


def guarded(statements):
    return f"""
    __attribute__((noinline)) int exchange(local int *ring, int me, int trip, int all) {{
        int total = trip;
        if (all) {{ {EXCHANGE} }}
        return total;
    }}
    kernel void k(global int *out, int n) {{
        local int ring[16];
        int me = get_local_id(0), total = 0;
        {statements}
        out[get_global_id(0)] = total;
    }}"""


@pytest.mark.parametrize("level", LEVELS)
@pytest.mark.parametrize("shape", GUARDED)
def test_barriers_on_some_trips_of_a_loop_of_its_own_length(device, shape, level):
    assert agree(guarded(GUARDED[shape]), level, device, np.zeros(32, "i4"), 2, global_size=32, local_size=16)


@pytest.mark.parametrize("level", LEVELS)
@pytest.mark.parametrize(
    "statements",
    [
        pytest.param(f"for (int trip = 0; trip < n; trip++) {{ if (me < trip) total++; {EXCHANGE} }}", id="uniform"),
        pytest.param(f"if (me >= n) return; int trip = 0; {EXCHANGE}", id="early-return"),
        pytest.param(f"for (int trip = me; trip < n; trip += 16) {{ {EXCHANGE} }}", id="strided"),
    ],
)
def test_barriers_that_all_must_reach_are_left_alone(statements, level):
    assert not guarded_barrier_branches(anyspv.load(compile_opencl(guarded(statements), level)))


# Each sets `r` in part of the work-group. `lane` and `group` are those of sub-groups.
PARTIAL = {
    "some-sub-groups": "if (group == 1) r = sub_group_reduce_add(value);",
    "trips-by-sub-group": "for (int i = 0; i <= group; i++) r += sub_group_scan_inclusive_add(value + i);",
    "some-lanes": "if (lane % 3 == 0) r = sub_group_shuffle(value, 3);",
    "private-array": "int keep[4] = {0, 1, 1, 0}; keep[n] = lane & 1; if (keep[2]) r = sub_group_ballot(value & 4).x;",
    "generic-pointer": "int own = lane; if (is_odd(&own)) r = sub_group_shuffle(value, 1) + sub_group_ballot(1).x;",
    "trips-by-lane": "for (int i = 0; i < lane % 4; i++) if ((lane + i) & 1) r = r * 256 + sub_group_ballot(1).x;",
    "arithmetic": "if (lane > 2) r = sub_group_non_uniform_reduce_min(value)"
    "+ sub_group_non_uniform_scan_inclusive_add(1);",
    "votes": "if (lane > 2) r = sub_group_elect() + 2 * sub_group_non_uniform_all(lane > 1)"
    "+ sub_group_broadcast_first(value);",
    "then-a-barrier": f"if (group) r = sub_group_broadcast(value, 2); shared[group * 8 + lane] = r;"
    f"{WAIT} r += shared[9];",
}  # fmt: skip


@pytest.mark.parametrize("level", LEVELS)
@pytest.mark.parametrize("shape", PARTIAL)
def test_sub_group_instructions_in_part_of_a_work_group(shape, level):
    source = f"""
    __attribute__((noinline)) int is_odd(int *p) {{ return *p & 1; }}
    __attribute__((intel_reqd_sub_group_size(8))) kernel void k(global int *out, int n) {{
        local int shared[24];
        int lane = get_sub_group_local_id(), group = get_sub_group_id(), value = out[get_global_linear_id()], r = 0;
        {PARTIAL[shape]}
        out[get_global_linear_id()] = r;
    }}"""
    values = np.random.default_rng(0).integers(1, 100, 48).astype("i4")
    assert agree(source, level, open_device("opencl:portable"), values, 2, global_size=(8, 6), local_size=(8, 3))


@pytest.mark.parametrize("seed", range(200, 212))
def test_random_kernels_keep_their_results_when_rewritten(seed):
    case = next(each for n in range(50) if "subgroups" in (each := random_case(seed + 1000 * n)).features)
    module = with_every_quirk(anyspv.load(case.module("-O0" if seed % 2 else "source")))
    assert case.mismatch(anyspv.build(module)["k"]) is None


@pytest.mark.parametrize("seed", range(4, 8))
def test_random_kernels_on_each_device(device, seed):
    assert mismatch_on_driver(seed, device) is None


NEGATIONS = ["-w", "w * -1", "w / -1", "-0.0f - w", "-fabs(w)", "w * sign", "times(w, -1)", "fma(w, sign, (T)-0.0f)"]


@pytest.mark.parametrize("level", LEVELS)
@pytest.mark.parametrize("type_", ["float", "double"])
def test_a_negation_that_outlives_a_barrier(type_, level):
    steps = "".join(
        f"{{ T w = in[i] + {n}, m = {form}; int whole = m; out[{n} * 64 + i] = m * 3; {WAIT}"
        f"out[{n} * 64 + i] += m * in[i] + whole; {WAIT} }}\n"
        for n, form in enumerate(NEGATIONS)
    )
    source = f"""static T times(T a, T b) {{ return a * b; }}
    kernel void k(global T *out, global const T *in) {{
        size_t i = get_global_id(0);
        int two = 2;
        T sign = 1 - two;
        {steps}
    }}"""
    arrays = np.zeros(64 * len(NEGATIONS), type_[0]), np.arange(2, 66, dtype=type_[0])
    source = re.sub(r"\bT\b", type_, source)
    assert agree(source, level, open_device("opencl:intel"), *arrays, global_size=64, local_size=64)


def test_products_of_loaded_values_are_left_alone():
    source = f"""kernel void k(global float *p) {{
        float s = 0;
        for (int i = 1; i < 9; i++) {{ s += p[i] * p[i - 1] * 2; {WAIT} }}
        *p = s;
    }}"""
    env = replace(anyspv.device("cpu").environment, quirks=frozenset({"shared-negation"}))
    assert all(anyspv.check(compile_opencl(source, level), env).verdict == "runs as is" for level in LEVELS)


@pytest.mark.parametrize("level", LEVELS)
def test_a_choice_of_private_addresses_after_a_barrier(driver, level):
    source = f"""kernel void k(global int *out, int n) {{
        int id = get_global_id(0);
        char p[8], *q = p;
        for (int j = 0; j < 8; j++) p[j] = id + j;
        if (get_group_id(0) != n) {{ p[id % 8] ^= id; {WAIT} {WAIT} }} else if (n & 1) q = p + out[id] % 8;
        int first = *q;
        for (int trip = 0; trip < n; trip++) q = p + (p[trip] & 7);
        {WAIT}
        out[id] = first * 256 + *q;
    }}"""
    assert agree(source, level, driver, np.arange(192, dtype="i4"), 3, global_size=192, local_size=48)


@pytest.mark.parametrize("by_pointer", [True, False], ids=["byval", "direct"])
@pytest.mark.parametrize(
    ("type_", "value"),
    [
        ("[1 x i8]", (77,)),
        ("[3 x i32]", (77, 1, 2)),
        ("[2 x [2 x i64]]", ((77, 1), (2, 3))),
        ("[1 x {i32, i8}]", ((77, 1),)),
        ("{i32, i8}", (77, 1)),
        ("i32", 77),
    ],
)
def test_any_value_arrives(device, type_, value, by_pointer):
    direct = f"{type_} %v", f"%p = alloca {type_}\nstore {type_} %v, ptr %p"
    parameter, prologue = (f"ptr byval({type_}) %p", "") if by_pointer else direct
    text = f"""define spir_kernel void @k({parameter}, ptr addrspace(1) %out, i8 %n) {{
        {prologue}
        %first = load i8, ptr %p
        %sum = add i8 %first, %n
        store i8 %sum, ptr addrspace(1) %out
        ret void
    }}"""
    out = np.zeros(1, np.uint8)
    anyspv.build(llvm_ir(text), device)["k"](value, out, 9, global_size=1)
    assert out[0] == 86


@pytest.mark.parametrize("language", ["", "Unknown 0", "OpenCL_C 102000", "Zig 0", "SYCL 2020", "GLSL 450"])
@pytest.mark.parametrize("built_in", ["LocalInvocationIndex", "GlobalLinearId"])
def test_the_source_language_changes_nothing(driver, language, built_in):
    module = kernel(
        "%i = OpLoad %long %index\n%at = OpPtrAccessChain %global_long %out %gid\nOpStore %at %i",
        "global_long out",
        declarations="%index = OpVariable %input_long Input",
        annotations=f"OpDecorate %index BuiltIn {built_in}",
        modes=language and f"OpSource {language}",
        interface="%index",
    )
    out = np.zeros(8, np.int64)
    anyspv.build(module, driver)["main"](out, global_size=8, local_size=8)
    assert out.tolist() == list(range(8))


@pytest.mark.parametrize("target_env", ["CL1.2", "CL2.0", "SPV-IR"])
@pytest.mark.parametrize("version", ["1.2", "2.0", "3.0"])
def test_the_language_survives_llvm_ir(version, target_env):
    module = anyspv.to_spirv(b"kernel void k(global int *p) { *p = 1; }", options=[f"-cl-std=CL{version}"])
    again = anyspv.to_spirv(anyspv.to_llvm(module, target_env=target_env))
    assert f"OpSource OpenCL_C {version.replace('.', '0')}000" in disassemble(again)


def private_array(count, waits):
    return f"""kernel void k(global int *o, int n) {{
        int p[{count}];
        for (int i = 0; i < n; i++) p[i] = i ^ get_global_id(0);
        {WAIT * waits}
        o[get_global_id(0)] = p[o[get_global_id(0)]];
    }}"""


@pytest.mark.parametrize("name", ["opencl:portable", "ur:portable", "opencl:intel"])
@pytest.mark.parametrize(("count", "waits"), [(100_000, False), (100_000, True), (1000, True)])
def test_large_private_arrays_get_small_work_groups(name, count, waits):
    run, out = built(private_array(count, waits), open_device(name)), np.full(4096, 5, "i4")
    run(out, 100, global_size=4096)
    np.testing.assert_array_equal(out, 5 ^ np.arange(4096))
    with pytest.raises(anyspv.ArgumentError, match="work-groups of at most"):
        run(out, 100, global_size=4096, local_size=4096)


@pytest.mark.parametrize(("name", "count"), [("opencl:portable", 1 << 27), ("vulkan", 200_000)])
def test_a_private_array_that_cannot_fit_is_refused(name, count):
    with pytest.raises(anyspv.UnsupportedError, match="private"):
        built(private_array(count, True), open_device(name))(np.zeros(1, "i4"), 1, global_size=1)


READ = "total ^= ring[(me + 5) % 16];"
NESTING = {
    f"switch (n) {{ case 2: {WAIT} case 3: {READ} }}": True,
    f"if (n > 1) {{ if (n & 1) {WAIT} {READ} }}": True,
    f"if (n > 1) {{ {WAIT} {READ} }}": False,
    f"if (n > 1) for (int trip = 0; trip < n; trip++) {{ {WAIT} {READ} }}": False,
}


@pytest.mark.parametrize("statements", NESTING)
def test_a_conditional_barrier_within_another_condition(device, statements):
    source = f"""kernel void k(global int *out, int n) {{
        local int ring[16];
        int me = get_local_id(0), total = 64 * me;
        ring[me] = me; {WAIT} {statements} {WAIT} out[me] = total;
    }}"""
    assert bool(nested_barrier_branches(anyspv.load(compile_opencl(source, "-O0")))) == NESTING[statements]
    assert all(agree(source, "-O0", device, np.zeros(16, np.int32), n, global_size=16, local_size=16) for n in (2, 3))


@pytest.mark.parametrize("seed", [67, 212], ids=["crashed", "was wrong"])
def test_pocl_with_nested_barriers(seed):
    open_device("opencl:portable")
    assert mismatch_on_driver(seed, "opencl:portable") is None


@pytest.mark.parametrize("level", LEVELS)
@pytest.mark.parametrize(
    "between", [WAIT, "for (int j = 0; j < n; j++) own += out[8 + j] * j;"], ids=["barrier", "loop"]
)
@pytest.mark.parametrize("device", [*NAMES, "ur:portable"], indirect=True)
def test_a_loaded_value_survives_a_store_to_its_place(device, between, level):
    source = f"""kernel void k(global int *data, global int *out, int n) {{
        int i = get_global_id(0), old = data[i], own = 0;
        data[i] = 7; {between} out[i] = old + own;
    }}"""
    data, out = np.full(8, 2, np.int32), np.zeros(16, np.int32)
    anyspv.build(compile_opencl(source, level), device)["k"](data, out, 3, global_size=8)
    assert (data.tolist(), out[:8].tolist()) == ([7] * 8, [2] * 8)


def test_a_driver_is_told_of_the_arrays_that_stored_pointers_lead_to(monkeypatch):
    from anyspv.adapters.opencl import memory

    intel, told = open_device("opencl:intel"), []
    source = "kernel void k(global int *out, global ulong *list) { *out = *(global int *)*list; }"
    far, out = intel.asarray(np.int32([7])), np.zeros(1, "i4")
    monkeypatch.setattr(memory.loader, "clSetKernelExecInfo", lambda *arguments: told.extend(arguments[-1]))
    anyspv.build(text=source, device=intel)["k"](out, intel.asarray(np.uint64([far.address])), global_size=1)
    assert out[0] == 7 and far.address in told


@pytest.mark.parametrize("level", LEVELS)
def test_orders_that_a_device_lacks_become_fences(driver, level):
    source = """kernel void k(global atomic_int *counts, global int *out) {
        int i = get_global_id(0), expected = 0;
        atomic_fetch_add(counts, i);
        atomic_store_explicit(counts + 1 + i, i, memory_order_release, memory_scope_device);
        atomic_work_item_fence(CLK_GLOBAL_MEM_FENCE, memory_order_seq_cst, memory_scope_device);
        atomic_compare_exchange_strong(counts + 1 + i, &expected, 7);
        out[i] = atomic_load_explicit(counts + 1 + i, memory_order_acquire, memory_scope_device) + expected;
    }"""
    fitted = with_every_quirk(anyspv.load(compile_opencl(source, level)))
    orders = [(inst.op.name[2:], orders_of(fitted, inst)) for inst in fitted.instructions if is_ordered(inst)]
    assert {order for name, order in orders if name.startswith("Atomic")} == {0}
    assert {order for name, order in orders if name == "MemoryBarrier"} == {MemorySemantics.AcquireRelease}
    assert [name for name, _ in orders][-2:] == ["AtomicLoad", "MemoryBarrier"]
    assert agree(source, level, driver, np.zeros(33, "i4"), np.zeros(32, "i4"), global_size=32)


def is_ordered(inst):
    return inst.op.category in ("Atomic", "Barrier")
