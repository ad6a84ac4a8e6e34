"""Loops at which packs take turns, prefetches, and the accesses and divisions that test for a quick way."""

import numpy as np
import pytest
from support.cli import run_cli
from support.cpu import INSTRUCTION_SETS, shaped

import anyspv

every_instruction_set = pytest.mark.parametrize("bits", INSTRUCTION_SETS)
rng = np.random.default_rng(0)

PRODUCT = """kernel void k(global int *c, global const int *a, global const int *b, int rows, int columns, int depth) {
    int x = get_global_id(0), y = get_global_id(1), z = get_global_id(2), sum = z;
    if (x >= columns || y >= rows) return;
    for (int n = 0; n < depth; n++) sum += a[y * depth + n] * b[n * 1024 + x];
    c[(z * rows + y) * columns + x] = sum;
}"""
COLUMNS = """kernel void k(global int *out, global int *table, global const int *ends) {
    int x = get_global_id(0), sum = 0, n = 0;
    if (x % 7 == 3) return;
    for (; n < 300 && n != ends[x]; n++) table[n * 1024 + x] = sum += table[n * 1024 + x];
    for (int m = 299; m >= 0; m--) sum ^= table[m * 1024 + x] + n;
    out[x] = sum;
}"""


def launched(source, *arguments, bits, geometry=None, **sizes):
    with shaped(bits, geometry, assume="everything"):
        (kernel,) = anyspv.build(text=source).values()
        kernel(*arguments, **sizes)
        return kernel.report


@every_instruction_set
@pytest.mark.parametrize("geometry", [None, ((0, 1, 2), 8, 4), ((0, 2, 1), 16, 2)], ids=str)
@pytest.mark.parametrize(("size", "used"), [((512, 64, 1), (512, 64)), ((300, 37, 3), (291, 35))], ids=str)
def test_a_product_in_turns(bits, geometry, size, used):
    (columns, rows), depth = used, 333
    a, b = rng.integers(-99, 99, (rows, depth), "i4"), rng.integers(-99, 99, (depth, 1024), "i4")
    c = np.zeros((size[2], rows, columns), "i4")

    report = launched(PRODUCT, c, a, b, rows, columns, depth, bits=bits, geometry=geometry, global_size=size)

    assert report["barrier_regions"] == 2
    np.testing.assert_array_equal(c, a @ b[:, :columns] + np.arange(size[2])[:, None, None])


@every_instruction_set
@pytest.mark.parametrize(("count", "width"), [(1, 16), (33, 4), (33, 16), (1000, 32)])
def test_loops_that_lanes_leave_in_different_turns(bits, count, width):
    table, ends = rng.integers(-99, 99, (300, 1024), "i4"), rng.integers(0, 400, count, "i4")
    out, expected, sums = np.zeros(count, "i4"), table.copy(), np.zeros(count, "i4")
    for x in (x for x in range(count) if x % 7 != 3):
        end = min(ends[x], 300)
        expected[:end, x] = np.cumsum(table[:end, x])
        sums[x] = np.bitwise_xor.reduce(expected[:, x] + end) ^ (expected[end - 1, x] if end else 0)

    report = launched(COLUMNS, out, table, ends, bits=bits, geometry=((0, 1, 2), width, 1), global_size=count)

    assert report["barrier_regions"] > 1 or count == 1
    np.testing.assert_array_equal(out, sums)
    np.testing.assert_array_equal(table, expected)


@pytest.mark.parametrize(("size", "prefetches"), [("1024", False), ("4194304", True)])
def test_only_a_large_range_is_prefetched(size, prefetches):
    source = b"kernel void k(global float *a) { a[get_global_id(0)] *= 2; }"
    done = run_cli("compile", "-", "--for", "cpu:avx2", "--global", size, "-o", "-", stdin=source)
    assert ("prefetcht" in done.out) == prefetches


@every_instruction_set
@pytest.mark.parametrize("steps", [(1, 1), (0, 1), (1, 2), (3, 1), (-1, -1)], ids=str)
def test_strides_found_in_memory(bits, steps):
    source = """kernel void k(global int *out, global const int *in, global const long *steps, long middle) {
        long i = get_global_id(0);
        if (i % 5) out[middle + i * steps[1]] = in[middle + i * steps[0]];
        out[middle + 400 + i * steps[1]] = in[middle + i * steps[0]] + 1;
    }"""
    values, out, expected, i = rng.integers(1, 999, 1200, "i4"), *np.zeros((2, 1200), "i4"), np.arange(100)
    expected[(300 + i * steps[1])[i % 5 > 0]] = values[300 + i * steps[0]][i % 5 > 0]
    expected[700 + i * steps[1]] = values[300 + i * steps[0]] + 1

    launched(source, out, values, np.int64(steps), 300, bits=bits, geometry=((0, 1, 2), 16, 1), global_size=100)

    np.testing.assert_array_equal(out, expected)


@every_instruction_set
@pytest.mark.parametrize("dtype", ["i8", "u8"])
def test_long_division_of_small_and_large_numbers(bits, dtype):
    source = """kernel void k(global T *q, global T *r) {
        size_t i = get_global_id(0);
        T a = q[i], b = r[i];
        q[i] = a / b, r[i] = a % b;
    }""".replace("T", "long" if dtype == "i8" else "ulong")
    limits = np.repeat([1 << 8, 1 << 31, (1 << 31) + 9, 1 << 33, 1 << 62], 64)
    a, b = (rng.integers(low, limits >> shift).astype(dtype) for low, shift in ((0, 0), (1, 4)))
    a[64:80], a[160:176] = (1 << 31) - 1, 1 << 31
    signs = np.where((np.arange(len(a)) % 64 == 63) & (dtype == "i8"), -1, 1).astype(dtype)
    q, r = a * signs, b.copy()

    launched(source, q, r, bits=bits, geometry=((0, 1, 2), 16, 1), global_size=len(a))

    np.testing.assert_array_equal([q, r], [a // b * signs, a % b * signs])


@every_instruction_set
def test_a_choice_between_arrays_is_no_gather(bits):
    source = """kernel void k(global int *out, global const int *a, global const int *b) {
        size_t i = get_global_id(0);
        out[i] = (out[i] ? a : b)[i];
    }"""
    out, a, b = (
        np.arange(99, dtype="i4") % 3 * (np.arange(99) < 50),
        np.arange(50, dtype="i4"),
        -np.arange(99, dtype="i4"),
    )
    out, expected = out.astype("i4"), np.where(out, np.resize(a, 99), b)

    assert launched(source, out, a, b, bits=bits, geometry=((0, 1, 2), 16, 1), global_size=99)["gathers"] == 0
    np.testing.assert_array_equal(out, expected)


@pytest.mark.parametrize("type_", ["float", "double", "float2"])
def test_the_sine_and_cosine_of_one_angle(type_):
    source = """kernel void k(global T *c, global T *s) {
        size_t i = get_global_id(0);
        T x = c[i];
        c[i] = cos(x), s[i] = sin(x);
    }"""
    angles = np.array(
        [0, -0.0, 1e-30, 1.5707964, -3, 1e5, 1e30, *rng.normal(0, 50, 57)], "f8" if type_ == "double" else "f4"
    )
    c, s = angles.copy(), np.empty_like(angles)

    anyspv.build(text=source, options=f"-DT={type_}")["k"](c, s, global_size=32 if type_ == "float2" else 64)

    for found, function in ((c, np.cos), (s, np.sin)):
        np.testing.assert_array_max_ulp(found, function(angles.astype("f8")).astype(angles.dtype), 4)


# The index passes the end of its type between two rows of a pack, or between two lanes.
WRAPPING = """kernel void k(global int *out, global const int *table, global const uint *start) {
    uint x = get_global_id(0), y = get_global_id(1);
    out[y * 32 + x] = table[(ulong)((long)(TYPE)(*start + y * ROW + x * LANE) + (1L << 33)) % 1021];
}"""


@every_instruction_set
@pytest.mark.parametrize(("row", "lane"), [(100, 1), (-100, 1), (100, -1), (100, 0), (900_000_000, 1)])
@pytest.mark.parametrize(("type_", "dtype", "end"), [("int", "i4", 1 << 31), ("uint", "u4", 1 << 32)])
def test_an_index_that_wraps_between_rows(bits, row, lane, type_, dtype, end):
    table, out, (y, x) = rng.integers(0, 1 << 20, 1021, "i4"), np.zeros((16, 32), "i4"), np.mgrid[:16, :32]
    source = f"#define TYPE {type_}\n#define ROW ({row})\n#define LANE ({lane})\n{WRAPPING}"
    with shaped(bits, ((0, 1, 2), 8, 4), assume="everything"):
        (kernel,) = anyspv.build(text=source).values()
        for start in end + np.array([-250, 250, -305, 5]):
            kernel(out, table, np.array([start]).astype("u4"), global_size=(32, 16))
            index = (start + y * row + x * lane).astype(dtype).astype("i8")
            np.testing.assert_array_equal(out, table[(index + (1 << 33)) % 1021])


@pytest.mark.parametrize(
    ("statement", "gathers"),
    [
        ("volatile int i = get_global_id(0);", 0),
        ("volatile int i = 0; i += get_global_id(0);", 1),
        ("volatile int bits = as_int(get_global_id(0) * 1.0f); int i = as_float(bits);", 1),
    ],
)
def test_only_an_index_is_taken_out_of_a_volatile_variable(statement, gathers):
    source = f"kernel void k(global int *out) {{ {statement} out[i] = get_global_id(0); }}"
    out = np.zeros(256, "i4")

    report = launched(source, out, bits=256, geometry=((0, 1, 2), 8, 1), global_size=256)

    assert report["gathers"] == gathers
    np.testing.assert_array_equal(out, np.arange(256))
