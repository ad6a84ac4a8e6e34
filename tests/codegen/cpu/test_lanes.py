"""The corners of running work-items in lanes: strides that break, idle lanes, records and barriers."""

import ctypes
import mmap

import numpy as np
import pytest
from support.cpu import shaped
from support.kernels import kernel
from support.outside import compile_opencl

import anyspv

GEOMETRIES = [((0, 1, 2), 1, 1), ((0, 1, 2), 8, 1), ((0, 1, 2), 32, 1), ((0, 1, 2), 4, 2)]
COUNT = 200


@pytest.fixture(params=GEOMETRIES, ids=lambda geometry: f"{geometry[1]}x{geometry[2]}")
def any_pack(request):
    with shaped(geometry=request.param):
        yield


def fenced(values):
    """A copy that ends at a page which may not be touched. Another lies before its first page."""
    pages = -(-values.nbytes // mmap.PAGESIZE)
    memory = mmap.mmap(-1, (pages + 2) * mmap.PAGESIZE)
    for page in 0, pages + 1:
        fence = ctypes.addressof(ctypes.c_char.from_buffer(memory)) + page * mmap.PAGESIZE
        assert ctypes.CDLL(None).mprotect(ctypes.c_void_p(fence), ctypes.c_size_t(mmap.PAGESIZE), 0) == 0
    array = np.frombuffer(memory, values.dtype, values.size, (pages + 1) * mmap.PAGESIZE - values.nbytes)
    array[:] = values.ravel()
    return array


@pytest.mark.parametrize(
    ("steps", "reference"),
    [
        pytest.param(
            "%b = OpUConvert %char %i\n%at = OpSConvert %int %b", lambda i: i.astype(np.int8), id="signed wrap"
        ),
        pytest.param("%b = OpUConvert %char %i\n%at = OpUConvert %int %b", lambda i: i % 256, id="unsigned wrap"),
        pytest.param("%at = OpISub %int %int_100 %i", lambda i: 100 - i, id="backwards"),
        pytest.param("%at = OpSRem %int %i %int_50", lambda i: np.fmod(i, 50), id="remainder through zero"),
        pytest.param("%at = OpSDiv %int %i %int_64", lambda i: (i / 64).astype(int), id="quotient through zero"),
        pytest.param("%at = OpShiftRightArithmetic %int %i %int_6", lambda i: i >> 6, id="shift"),
        pytest.param("%at = OpBitwiseXor %int %i %int_64", lambda i: i ^ 64, id="xor"),
        pytest.param("%at = OpBitwiseAnd %int %i %int_0xdf", lambda i: i & 0xDF, id="mask with a hole"),
        pytest.param("%at = OpExtInst %int %std s_abs %i", np.abs, id="reflection"),
        pytest.param("%at = OpExtInst %int %std s_clamp %i %int_0 %int_77", lambda i: i.clip(0, 77), id="clamp"),
        pytest.param("%at = OpIMul %int %i %int_3", lambda i: 3 * i, id="small step"),
        pytest.param("%at = OpIMul %int %i %int_n5", lambda i: -5 * i, id="large step"),
    ],
)
@pytest.mark.usefixtures("any_pack")
def test_index_that_breaks_its_stride(steps, reference):
    body = f"""
        %narrow = OpUConvert %int %gid
        %i = OpIAdd %int %narrow %start
        {steps}
        %wide = OpSConvert %long %at
        %middle = OpPtrAccessChain %global_int %table %long_2000
        %source = OpPtrAccessChain %global_int %middle %wide
        %value = OpLoad %int %source
        %target = OpPtrAccessChain %global_int %out %gid
        OpStore %target %value
    """
    run = anyspv.build(kernel(body, "global_int out, global_int table, int start"))["main"]
    for start in (-133, 0, 125):
        out = np.zeros(COUNT, np.int32)
        run(out, np.arange(-2000, 2000, dtype=np.int32), start, global_size=COUNT)
        np.testing.assert_array_equal(out, reference(np.arange(start, start + COUNT)))


@pytest.mark.parametrize("bits", [128, None])
@pytest.mark.parametrize(
    ("type_", "dtype", "step"),
    [("char", "i1", 1), ("short", "i2", 3), ("int", "i4", 1), ("int", "i4", 2), ("long", "i8", 1), ("int", "i4", 9)],
)
@pytest.mark.parametrize("count", [37, 64])
def test_nothing_past_the_last_element_is_touched(bits, type_, dtype, step, count):
    body = f"""
        %inside = OpULessThan %bool %gid %n
        OpBranchConditional %inside %work %done
        %work = OpLabel
        %index = OpIMul %long %gid %long_{step}
        %at = OpPtrAccessChain %global_{type_} %data %index
        %old = OpLoad %{type_} %at
        %new = OpIAdd %{type_} %old %{type_}_1
        OpStore %at %new
        OpBranch %done
        %done = OpLabel
    """
    before = np.arange((count - 1) * step + 1).astype(dtype)
    data = fenced(before)
    with shaped(bits=bits):
        anyspv.build(kernel(body, f"global_{type_} data, long n"), width=16)["main"](data, count, global_size=100)
    before[::step] += 1
    np.testing.assert_array_equal(data, before)


@pytest.mark.parametrize(("lanes", "size"), [(2, 2), (3, 4), (4, 4), (8, 8)])
@pytest.mark.usefixtures("any_pack")
def test_vectors_in_memory_are_shuffled_right(lanes, size):
    body = f"""
        %source = OpPtrAccessChain %global_float{lanes} %in %gid
        %value = OpLoad %float{lanes} %source
        %turned = OpVectorShuffle %float{lanes} %value %value {" ".join(str((n + 1) % lanes) for n in range(lanes))}
        %target = OpPtrAccessChain %global_float{lanes} %out %gid
        OpStore %target %turned
    """
    values = np.arange(75 * size, dtype=np.float32).reshape(75, size)
    out = fenced(np.zeros_like(values))
    run = anyspv.build(kernel(body, f"global_float{lanes} out, global_float{lanes} in"))["main"]
    run(out, fenced(values), global_size=75)
    np.testing.assert_array_equal(out.reshape(75, size)[:, :lanes], np.roll(values[:, :lanes], -1, axis=1))


@pytest.mark.parametrize("op", ["OpSDiv", "OpSRem", "OpUDiv", "OpUMod"])
@pytest.mark.parametrize(("type_", "size"), [("char", 1), ("short", 2), ("int", 4), ("long", 8)])
@pytest.mark.parametrize("width", [1, 8])
def test_division_is_exact_and_never_traps(op, type_, size, width):
    body = f"""
        %left = OpPtrAccessChain %global_{type_} %a %gid
        %right = OpPtrAccessChain %global_{type_} %b %gid
        %x = OpLoad %{type_} %left
        %y = OpLoad %{type_} %right
        %result = {op} %{type_} %x %y
        OpStore %left %result
    """
    dtype = np.dtype(f"{'i' if op[2] == 'S' else 'u'}{size}")
    low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
    values = sorted({low, low + 1, max(low, -7), max(low, -1), 0, 1, 3, high // 2, high - 1, high})
    pairs = [(x, y) for x in values for y in values]
    a, b = (np.array(side, dtype) for side in zip(*pairs, strict=True))
    anyspv.build(kernel(body, f"global_{type_} a, global_{type_} b"), width=width)["main"](a, b, global_size=len(a))
    for (x, y), got in zip(pairs, a.tolist(), strict=True):
        if y and (x, y) != (low, -1):
            quotient = abs(x) // abs(y) * (-1 if (x < 0) != (y < 0) else 1)
            assert got == (quotient if "Div" in op else x - y * quotient), (x, y)


@pytest.mark.parametrize(("source", "target"), [("half", "float"), ("float", "half"), ("double", "half")])
def test_half_converts_without_an_instruction_for_it(source, target):
    body = f"""
        %from = OpPtrAccessChain %global_{source} %in %gid
        %value = OpLoad %{source} %from
        %result = OpFConvert %{target} %value
        %to = OpPtrAccessChain %global_{target} %out %gid
        OpStore %to %result
    """
    dtypes = {"half": np.float16, "float": np.float32, "double": np.float64}
    with np.errstate(all="ignore"):
        halves = np.arange(1 << 16, dtype=np.uint16).view(np.float16).astype(dtypes[source])
        ties = (halves[:-1] + halves[1:]) / 2
        values = np.concatenate([halves, ties, np.nextafter(ties, 0), np.nextafter(ties, np.inf), halves * 1.001])
        expected = values.astype(dtypes[target])
    out = np.zeros_like(expected)
    with shaped(bits=128):
        anyspv.build(kernel(body, f"global_{target} out, global_{source} in"))["main"](
            out, values, global_size=len(out)
        )
    np.testing.assert_array_equal(out, expected)
    np.testing.assert_array_equal(np.signbit(out[expected == 0]), np.signbit(expected[expected == 0]))


@pytest.mark.usefixtures("any_pack")
def test_items_that_return_early_sit_out_later_barriers():
    source = """
        kernel void test(global int *out, int n) {
            local int tile[64];
            int lid = get_local_id(0), i = get_global_id(0);
            if (i >= n) return;
            for (int round = 0; round < 3; round++) {
                tile[lid] = out[i] + round;
                barrier(CLK_LOCAL_MEM_FENCE);
                out[i] += tile[lid / 2];
                barrier(CLK_LOCAL_MEM_FENCE);
            }
        }"""
    out, expected = np.arange(128, dtype=np.int32), np.arange(128, dtype=np.int32)
    anyspv.build(compile_opencl(source))["test"](out, 100, global_size=128, local_size=64)
    i = np.arange(100)
    for round_ in range(3):
        expected[:100] += expected[i // 64 * 64 + i % 64 // 2] + round_
    np.testing.assert_array_equal(out, expected)


@pytest.mark.parametrize("level", ["-O0", "-O2"])
@pytest.mark.usefixtures("any_pack")
def test_private_arrays_of_mixed_sizes_outlive_a_barrier(level):
    source = """
        kernel void test(global double *out, int pick) {
            double wide[6] = {0}; union { int words[4]; uchar bytes[16]; } mixed;
            int i = get_global_id(0);
            for (int n = 0; n < 4; n++) { wide[(i + n) % 6] = i + n / 4.0; mixed.words[n] = i * 0x01010101 + n; }
            barrier(CLK_LOCAL_MEM_FENCE);
            out[i] = wide[(i + pick) % 6] + wide[(i + 5) % 6] + mixed.bytes[4 * pick];
        }"""
    out = np.zeros(90)
    anyspv.build(compile_opencl(source, level))["test"](out, 3, global_size=90, local_size=45)
    np.testing.assert_array_equal(out, 2 * np.arange(90) + 3.75)


@pytest.mark.parametrize("read", ["atomic_load((local atomic_int *)&count)", "*(volatile local int *)&count"])
@pytest.mark.parametrize("width", [1, 8])
def test_each_item_keeps_what_it_read_of_a_local_counter(read, width):
    source = f"""
        kernel void test(global int *out) {{
            local int count;
            count = 0;
            barrier(CLK_LOCAL_MEM_FENCE);
            int seen = {read};
            int ticket = atomic_inc(&count);
            barrier(CLK_LOCAL_MEM_FENCE);
            out[ticket] = seen;
        }}"""
    out = np.full(64, 99, np.int32)
    anyspv.build(compile_opencl(source), width=width)["test"](out, global_size=64, local_size=64)
    assert (out <= np.arange(64)).all()


@pytest.mark.parametrize("level", ["-O0", "-O2"])
def test_a_loop_that_resembles_strlen_stays_a_loop(level):
    source = """
        size_t length_of(private char *text) { size_t n = 0; while (text[n]) n++; return n; }
        kernel void test(global int *out) {
            char text[20];
            int i = get_global_id(0);
            for (int n = 0; n < 20; n++) text[n] = n - i;
            out[i] = length_of(text);
        }"""
    out = np.zeros(20, np.int32)
    anyspv.build(compile_opencl(source, level))["test"](out, global_size=20)
    np.testing.assert_array_equal(out, np.arange(20))


def test_an_endless_loop_compiles():
    body = "OpBranch %spin\n%spin = OpLabel\nOpStore %out %gid Volatile\nOpBranch %spin"
    run = anyspv.build(kernel(body, "global_long out"), width=8)["main"]
    assert run.report["width"] == 8


def test_a_long_chain_from_a_quotient():
    steps = [f"%m{n} = OpIMul %int %x{n} %x{n}\n%x{n + 1} = OpIAdd %int %m{n} %int_{n + 1}" for n in range(1500)]
    body = ["%i = OpUConvert %int %gid", "%x0 = OpUDiv %int %i %n", *steps]
    body += ["%at = OpPtrAccessChain %global_int %out %gid", "OpStore %at %x1500"]
    out, expected = np.zeros(COUNT, np.uint32), np.arange(COUNT, dtype=np.uint32) // 30
    anyspv.build(kernel("\n".join(body), "global_int out, int n"), width=8)["main"](out, 30, global_size=COUNT)
    for n in range(1500):
        expected = expected * expected + np.uint32(n + 1)
    np.testing.assert_array_equal(out, expected)


@pytest.mark.parametrize("bits", [256, None])
@pytest.mark.parametrize(
    ("type_", "dtype", "fields"), [("uchar", "u1", 2), ("uchar", "u1", 3), ("uchar", "u1", 4), ("ushort", "u2", 2)]
)
@pytest.mark.parametrize("index", ["int", "long"])
def test_small_records_are_gathered_without_leaving_their_pages(bits, type_, dtype, fields, index):
    source = f"""kernel void k(global int *out, global const {type_} *in, global const {index} *places) {{
        {index} at = places[get_global_id(0)];
        if (at >= 0) out[get_global_id(0)] = {" + ".join(f"{n + 1} * (in + at)[{n}]" for n in range(fields))};
    }}"""
    rng = np.random.default_rng(fields)
    data = fenced(rng.integers(0, np.iinfo(dtype).max, mmap.PAGESIZE, dtype))
    last = len(data) - fields
    places = np.array(
        [*range(9), *range(last - 9, last + 1), *[-(1 << 30)] * 3, *rng.integers(0, last, 50)],
        f"i{4 if index == 'int' else 8}",
    )
    out = np.zeros(len(places), np.int32)
    with shaped(bits=bits):
        anyspv.build(text=source, width=16)["k"](out, data, places, global_size=len(places))
    expected = sum((n + 1) * data[places.clip(0) + n].astype(int) for n in range(fields))
    np.testing.assert_array_equal(out, expected * (places >= 0))


@pytest.mark.parametrize(("type_", "dtype"), [("uchar", "u1"), ("short", "i2"), ("float", "f4")])
@pytest.mark.parametrize("fields", [2, 3, 4, 5])
@pytest.mark.parametrize("geometry", [(8, 1), (16, 1), (32, 1), (16, 2)], ids=str)
def test_records_of_idle_lanes_are_left_alone(type_, dtype, fields, geometry):
    turned = "".join(f"out[{n}] = v{(n + 1) % fields};" for n in range(fields))
    source = f"""kernel void k(global {type_} *out, global const {type_} *in, global char *wanted) {{
        size_t i = get_global_id(1) * 50 + get_global_id(0);
        if (!wanted[i]) return;
        in += {fields} * i, out += {fields} * i;
        {type_} {", ".join(f"v{n} = in[{n}]" for n in range(fields))};
        {turned}
    }}"""
    rng = np.random.default_rng(fields)
    values, wanted = rng.integers(1, 100, (190, fields)).astype(dtype), rng.integers(0, 3, 200, np.int8)
    wanted[189], wanted[190:] = 1, 0
    out = fenced(np.zeros_like(values))
    with shaped(geometry=((0, 1, 2), *geometry)):
        anyspv.build(text=source)["k"](out, fenced(values), wanted, global_size=(50, 4))
    np.testing.assert_array_equal(out.reshape(values.shape), np.roll(values, -1, 1) * (wanted[:190, None] > 0))


@pytest.mark.parametrize(("type_", "dtype", "lanes"), [("uchar", "u1", 1), ("int", "i4", 1), ("float2", "f4", 2)])
@pytest.mark.parametrize("index", ["int", "long"])
@pytest.mark.parametrize("geometry", [(8, 1), (16, 1), (16, 2)], ids=str)
def test_a_tile_whose_rows_end_within_packs(type_, dtype, lanes, index, geometry):
    source = f"""kernel void k(global {type_} *out, global const {type_} *in, {index} pitch) {{
        {index} i = get_global_id(1) * 64 + get_global_id(0), x = i % 21, y = i / 21;
        if (i < 9 * 21 && i != 40) out[y * 23 + x] = in[y * pitch + x];
    }}"""
    values = np.random.default_rng(0).integers(1, 100, (9, 30, lanes)).astype(dtype)
    out, expected = np.zeros((2, 9, 23, lanes), dtype)
    with shaped(geometry=((0, 1, 2), *geometry)):
        anyspv.build(text=source)["k"](out, fenced(values.reshape(-1, lanes)[:-9]), 30, global_size=(64, 4))
    expected[:, :21] = values[:, :21]
    expected[divmod(40, 21)] = 0
    np.testing.assert_array_equal(out, expected)


@pytest.mark.parametrize(("pattern", "gathers"), [(1023, 0), (0x32F, 0), (0x3F0, 0), (0x3F7, 1)])
def test_an_index_with_bits_flipped(pattern, gathers):
    source = (
        f"kernel void k(global int *out, global int *in) {{ uint i = get_global_id(0); out[i] = in[i ^ {pattern}]; }}"
    )
    out, table = np.zeros(1024, np.int32), np.arange(1024, dtype=np.int32)
    with shaped(geometry=((0, 1, 2), 16, 1), assume="everything"):
        (run := anyspv.build(text=source)["k"])(out, table, global_size=1024)
    np.testing.assert_array_equal(out, table ^ pattern)
    assert run.report["gathers"] == gathers
