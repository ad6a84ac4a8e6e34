"""Run production SYCL kernels from dpnp 0.20.0 with real arguments, and compare each result with NumPy's.

    pip download --no-deps dpnp==0.20.0 && anyspv extract dpnp-*.whl -o corpus
    python benchmarks/dpnp_kernels.py corpus [--device NAME] [CASE ...]

A kernel's parameters are the members of its functor, less those that the compiler found unused. The sizes are
chosen not to divide evenly. Exits with 1 if any kernel fails.
"""

import argparse
import functools
import re
import sys
from pathlib import Path

import numpy as np

import anyspv
from anyspv import Local
from anyspv.spirv.names import display_name

COUNT, GROUP = 10_007, 64
CASES = {}

ROWS = "TwoOffsets_CombinedIndexer<Strided1DIndexer, NoOpIndexer>, NoOpIndexer"
BATCHES = "ThreeOffsets_CombinedIndexer<Strided1DIndexer, Strided1DIndexer, Strided1DIndexer>"


def case(name, kernel, *arguments):
    """Register a function that launches the kernel whose name starts so, and returns its result and NumPy's."""

    def register(function):
        CASES[name] = kernel, lambda run: function(run, *arguments)
        return function

    return register


def blocks(count, size):
    return -(-count // size)


def words(*values):
    """A struct of 64-bit members."""
    return np.array(values, np.int64).view(f"V{8 * len(values)}")[0]


def accessor(count, lanes=1):
    """A local accessor of floats, or of vectors of them: its memory and then its size."""
    return Local("f4", count * lanes), words(count)


class Run:
    """One kernel on one device."""

    def __init__(self, path, device):
        module = anyspv.load(path)
        self.device, self.rng = device, np.random.default_rng(0)
        self.kernel = anyspv.build(module, device=device)[next(iter(module.kernels))]

    def random(self, shape, dtype=np.float32):
        if np.dtype(dtype).kind == "c":
            return (self.random(shape) + 1j * self.random(shape)).astype(dtype)
        if np.dtype(dtype).kind == "i":
            return (self.rng.integers(1, 1000, shape) * self.rng.choice([-1, 1], shape)).astype(dtype)
        return self.rng.uniform(0.1, 4, shape).astype(dtype)

    def table(self, *values):
        return self.device.asarray(np.array(values, np.int64))

    def strided(self, *views):
        """The indexer that walks views of one shape in step, each counted from the start of its base."""
        offsets = [(view.ctypes.data - view.base.ctypes.data) // view.itemsize for view in views]
        strides = [stride // view.itemsize for view in views for stride in view.strides]
        return (views[0].ndim, *offsets, self.table(*views[0].shape, *strides))

    def over_items(self, count, *arguments):
        self.kernel(*arguments, global_size=count)

    def over_groups(self, count, *arguments):
        self.kernel(*arguments, global_size=count * GROUP, local_size=GROUP)


@case("add", "add_contig_kernel<float, float", np.add, "f4", 4)
@case("pow", "pow_contig_kernel<float, float", np.power, "f4", 8)
@case("floor_divide", "floor_divide_contig_kernel<int, int", np.floor_divide, "i4", 8)
@case("exp", "exp_contig_kernel<float", np.exp, "f4", 8)
@case("sin", "sin_contig_kernel<double", np.sin, "f8", 8)
@case("complex_tanh", "tanh_contig_kernel<complex<float", np.tanh, "c8", 8)
def elementwise(run, function, dtype, per_item):
    operands = [run.random(COUNT, dtype) for _ in range(function.nin)]
    out = np.zeros(COUNT, dtype)
    run.over_groups(blocks(COUNT, GROUP * per_item), *operands, out, COUNT)
    return out, function(*operands)


@case("where", "where_contig_kernel<float, bool")
def where(run):
    x, y, out = (run.random(COUNT) for _ in range(3))
    condition = run.random(COUNT) > 2
    run.over_groups(blocks(COUNT, GROUP * 8), COUNT, condition, x, y, out)
    return out, np.where(condition, x, y)


@case("clip", "clip_contig_kernel<int,")
def clip(run):
    x, limit, out = (run.random(COUNT, "i4") for _ in range(3))
    run.over_groups(blocks(COUNT, GROUP * 8), COUNT, x, -abs(limit), abs(limit), out)
    return out, np.clip(x, -abs(limit), abs(limit))


@case("add_row", "add_matrix_row_broadcast_sg_krn<float")
def add_row(run):
    matrix, row, out = run.random((101, 77)), run.random(77), run.random((101, 77))
    run.over_groups(blocks(out.size, GROUP), matrix, np.resize(row, len(row) + GROUP), out, out.size, len(row))
    return out, matrix + row


@case("hanning", "HanningFunctor<double", np.hanning)
@case("kaiser", "KaiserFunctor<double", np.kaiser, 8.5)
def window(run, function, *settings):
    out = np.zeros(COUNT)
    run.over_items(COUNT, out, COUNT, *settings)
    return out, function(COUNT, *settings)


@case("strided_multiply", "multiply_strided_kernel<float, float", np.multiply, "f4", "f4")
@case("strided_log", "log_strided_kernel<double", np.log, "f8", "f8")
@case("strided_cast", "copy_cast_generic_kernel<float, short, TwoOffsets_StridedIndexer", np.trunc, "f4", "i2")
def strided(run, function, source, result):
    views = [run.random((9, 40, 33), source)[::-1, 3::2, 1:], run.random((32, 19, 9), source).T][: function.nin]
    out = np.zeros((9, 19, 64), result)[..., ::2]
    run.over_items(out.size, *(view.base for view in (*views, out)), run.strided(*views, out))
    return out, function(*views).astype(result)


@case("transpose", "as_contig_batch_of_square_matrices_krn<float, TwoOffsets_CombinedIndexer<Strided1DIndexer")
def transpose(run):
    batch, side, tile = 3, 77, 32
    x, out = (run.random((batch, side, side)) for _ in range(2))
    tiles, indexer = blocks(side, tile), words(*(0, batch, side**2) * 2)
    run.over_groups(batch * tiles**2, tiles, indexer, side, Local("f4", tile**2), side, x, side, out)
    return out, x.transpose(0, 2, 1)


def rows_of(matrix):
    """The indexer ROWS."""
    return words(0, *matrix.shape, 0)


@case("sequential_sum", f"reduction_seq_krn<float, float, plus<float>, {ROWS}")
def sequential_sum(run):
    x, out = run.random((301, 19)), run.random(301)
    run.over_items(len(x), x, out, 0, rows_of(x), x.shape[1])
    return out, x.sum(axis=1)


@case("atomic_sum", f"reduction_over_group_with_atomics_krn<int, long, plus<long>, {ROWS}", "i4", "i8", 8)
@case("group_sum", f"reduction_over_group_temps_krn<float, float, plus<float>, {ROWS}", "f4", "f4", 157)
def group_sum(run, source, result, per_item):
    x, out = run.random((5, COUNT), source), np.zeros(5, result)
    run.over_groups(len(x) * blocks(COUNT, GROUP * per_item), x, out, 0, rows_of(x), COUNT, len(x), per_item)
    return out, x.sum(axis=1)


@case("max", f"custom_reduction_wrapper<reduction_over_group_with_atomics_krn<float, float, Maximum<float>, {ROWS}")
def maximum(run):
    x, out = run.random((5, COUNT)), np.full(5, -np.inf, "f4")
    x[3, 1234] = np.nan
    scratch = accessor(GROUP)
    run.over_groups(len(x) * blocks(COUNT, GROUP * 8), x, out, -np.inf, rows_of(x), *scratch, COUNT, len(x), 8)
    return out, x.max(axis=1)


@case(
    "argmax",
    f"custom_search_over_group_krn<float, long, Maximum<float>, minimum<long>, {ROWS}, "
    "local_accessor<float, 1>, true, true",
)
def argmax(run):
    x, out = run.random((5, COUNT)), np.zeros(5, "i8")
    identities, scratch = (-np.inf, 2**63 - 1), (accessor(GROUP))
    sizes = COUNT, len(x), blocks(COUNT, GROUP)
    run.over_groups(len(x), x, None, None, out, *identities, rows_of(x), *scratch, *sizes)
    return out, x.argmax(axis=1)


def unpacked(run, count, stride):
    """An UnpackedStridedIndexer of one dimension."""
    return 1, 0, run.table(count), run.table(stride)


@case(
    "blocked_cumsum",
    "inclusive_scan_iter_local_scan_blocked_krn<int, long, 8u, TwoOffsets_CombinedIndexer<StridedIndexer, "
    "UnpackedStridedIndexer>, StridedIndexer, UnpackedStridedIndexer, CastTransformer<int, long>, plus<long>, false",
)
def blocked_cumsum(run):
    rows, length = 7, 8 * GROUP - 5
    x, out = run.random((rows, length), "i4"), np.zeros((rows, length), "i8")
    by_row = run.strided(x[:, 0]), unpacked(run, rows, length)
    reading = x, run.strided(x[0]), 0, 1
    run.over_groups(rows, Local("i8", GROUP), 1, by_row, length, *reading, 0, out, unpacked(run, length, 1))
    return out, x.cumsum(axis=1)


@case(
    "striped_cumsum",
    "inclusive_scan_iter_local_scan_striped_krn<float, float, 8u, TwoOffsets_CombinedIndexer<UnpackedStridedIndexer, "
    "Strided1DIndexer>, UnpackedStridedIndexer, NoOpIndexer, NoOpTransformer<float>, plus<float>, false",
)
def striped_cumsum(run):
    rows, length = 7, 8 * GROUP - 5
    x, out = (run.random((rows, length)) for _ in range(2))
    by_row = unpacked(run, rows, length), (0, rows, length)
    run.over_groups(rows, Local("f4", 8 * GROUP), 1, by_row, length, x, unpacked(run, length, 1), 0, 1, 0, out)
    return out, x.cumsum(axis=1)


@case("insertion_sort", "sort_base_step_contig_krn<float, float, ExtendedRealFPLess")
def insertion_sort(run):
    x, out = (run.random((301, 13)) for _ in range(2))
    run.over_items(len(x), 1, x.shape[1], 16, out, x)
    return out, np.sort(x)


@case("merge_sort", "sort_over_work_group_contig_krn<float, float, ExtendedRealFPLess")
def merge_sort(run):
    capacity = 8 * GROUP
    x, out = (run.random((9, capacity - 11)) for _ in range(2))
    x[2, 5] = np.nan
    scratch = accessor(capacity)
    run.over_groups(len(x), 1, capacity, x.shape[1], GROUP, x, *scratch, *scratch, out)
    return out, np.sort(x)


@case(
    "radix_sort",
    "radix_sort_one_wg_krn<OneWorkGroupRadixSortKernel<float, IdentityProj>, "
    "(unsigned short)128, (unsigned short)8, (unsigned short)0",
)
def radix_sort(run):
    group, capacity, ascending, with_work_around = 128, 128 * 8, 1, 1
    x, out = (run.random((9, capacity - 11)) - 2 for _ in range(2))
    counters, exchange = Local("u2", 16 * group + 1), Local("f4", capacity)
    arguments = x.shape[1], 0, 0, x, counters, ascending, with_work_around, out, exchange
    run.kernel(*arguments, global_size=len(x) * group, local_size=group)
    return out, np.sort(x)


@case("searchsorted", "searchsorted_contig_impl_krn<float, long, true")
def searchsorted(run):
    ordered, wanted, out = np.sort(run.random(777)), run.random(COUNT), np.zeros(COUNT, "i8")
    run.over_items(COUNT, ordered, wanted, out, len(ordered))
    return out, np.searchsorted(ordered, wanted)


@case("dot", "dot_product_krn<float, float, float, plus<float>, ThreeOffsets_CombinedIndexer")
def dot(run):
    x, y, out = run.random((5, COUNT)), run.random((5, COUNT)), np.zeros(5, "f4")
    run.over_groups(len(x) * blocks(COUNT, GROUP * 8), x, y, out, words(*(0, *x.shape) * 2, 0), COUNT, len(x), 8)
    return out, np.vecdot(x, y)


def matrices(run, batch, n, k, m):
    """Two factors, their product's zeros, and the indexer BATCHES."""
    arrays = run.random((batch, n, k)), run.random((batch, k, m)), np.zeros((batch, n, m), "f4")
    return *arrays, words(*(word for array in arrays for word in (0, batch, array[0].size)))


@case("tiled_matmul", f"gemm_batch_nm_vecm_krn<float, float, float, {BATCHES}, NoOpIndexer")
def tiled_matmul(run):
    sizes = batch, n, _, m = 2, 70, 45, 53
    a, b, out, indexer = matrices(run, *sizes)
    side, depth = 8, 16  # a work-group is a square of work-items, each with 4 by 4 results
    tiles = *accessor(4 * side * depth), *accessor(side * depth, 4)
    down, across = blocks(n, 4 * side), blocks(m, 4 * side)
    run.over_groups(batch * down * across, a, b, out, *tiles, *sizes, down, side, side, depth, indexer)
    return out, a @ b


@case("long_matmul", f"gemm_batch_k_krn<float, float, float, NoOpIndexer, {BATCHES}, 4ul")
def long_matmul(run):
    batch, n, k, m = 2, 21, 700, 7
    a, b, out, indexer = matrices(run, batch, n, k, m)
    rows, depth, per_item = 16, 4, 32  # a work-group is rows by depth, and each work-item has 4 columns
    scratch = Local("f4", 4 * GROUP), *accessor(per_item * depth, 4)
    down, along = blocks(n, rows), blocks(k, per_item * depth)
    sizes = n, down, rows, k, along, depth, per_item, m, batch
    run.over_groups(batch * down * along * blocks(m, 4), a, b, out, *scratch, *sizes, indexer)
    return out, a @ b


@functools.cache
def mangled_names(corpus):
    """Each file's kernel. Reading only the head of each is far quicker than loading them all."""
    names = {}
    for path in sorted(corpus.glob("*.spv")):
        with path.open("rb") as file:
            if found := re.search(rb"_ZTS\w+", file.read(4096)):
                names[path] = found[0].decode()
    return names


def find(corpus, kernel):
    functor = kernel.partition("<")[0]
    for path, name in mangled_names(corpus).items():
        if functor in name and re.sub(r"\b(\w+::)+", "", display_name(name)).startswith(kernel):
            return path
    raise LookupError(f"{corpus} has no kernel {kernel}")


def check(corpus, device, kernel, launch):
    got, wanted = launch(Run(find(corpus, kernel), device))
    tolerance = 0 if got.dtype.kind == "i" else 64 * np.finfo(got.dtype).eps
    np.testing.assert_allclose(got, wanted, rtol=tolerance, atol=tolerance / 16)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("corpus", type=Path, help="the folder that `anyspv extract` filled")
    parser.add_argument("cases", nargs="*", metavar="CASE", help=", ".join(CASES))
    parser.add_argument("--device", type=anyspv.device, default="cpu")
    options = parser.parse_intermixed_args()

    names, matched = options.cases or list(CASES), 0
    for name in names:
        print(f"{name:20}", end="", flush=True)
        try:
            check(options.corpus, options.device, *CASES[name])
        except (anyspv.Error, AssertionError, LookupError) as error:
            print(f"FAILED {error}")
        else:
            print("matches NumPy")
            matched += 1
    print(f"{matched} of {len(names)} kernels match")
    sys.exit(matched < len(names))


if __name__ == "__main__":
    main()
