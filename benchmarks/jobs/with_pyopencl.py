"""PyOpenCL's own algorithms. Their builds count in the first run."""

from functools import cache

import numpy as np
import pyopencl as cl
import pyopencl.array as cla
from pyopencl import algorithm, bitonic_sort, clmath, clrandom, scan
from timing import close, job, rng, run_all

context = cl.create_some_context(False)
queue = cl.CommandQueue(context)


def finished(result):
    queue.finish()
    return result


def both(values):
    return values, cla.to_device(queue, values)


@job
def radix_sort():
    keys, given = both(rng.integers(0, 1 << 16, 1 << 20, np.int32))
    sort = cache(lambda: algorithm.RadixSort(context, "int *keys", "keys[i]", ["keys"]))
    return lambda: finished(sort()(given, key_bits=16)[0][0]), lambda out: (out.get() == np.sort(keys)).all()


@job
def bitonic():
    keys, given = both(rng.random((1, 1 << 18), np.float32))
    sort = bitonic_sort.BitonicSort(context)
    return lambda: finished(sort(given.copy(), axis=1)[0]), lambda out: (out.get() == np.sort(keys)).all()


@job
def prefix_sum():
    (values, given), out = both(rng.integers(0, 10, 1 << 23, np.int32)), cla.empty(queue, 1 << 23, np.int32)
    kernel = cache(lambda: scan.InclusiveScanKernel(context, np.int32, "a+b", "0"))
    return lambda: finished(kernel()(given, out)), lambda _: (out.get() == np.cumsum(values)).all()


@job
def copy_if():
    values, given = both(rng.integers(0, 1000, 1 << 22, np.int32))
    kept = values[values > 300]

    def work():
        return finished(algorithm.copy_if(given, "ary[i] > 300")[0])

    return work, lambda out: (out.get()[: len(kept)] == kept).all()


@job
def reductions():
    values, given = both(rng.random(1 << 23, np.float32))
    expected = [values.sum(dtype="f8"), values.max(), (values * values).sum(dtype="f8")]
    return lambda: [cla.sum(given).get(), cla.max(given).get(), cla.dot(given, given).get()], lambda out: close(
        out, expected
    )


@job
def random_normal():
    source = clrandom.PhiloxGenerator(context, seed=1)
    return lambda: finished(source.normal(queue, 1 << 22, np.float32)), lambda out: abs(out.get().std() - 1) < 0.01


@job
def array_maths():
    values, given = both(rng.random(1 << 22, np.float32))
    expected = np.exp(-values * values) * np.sin(3 * values) + 1
    return lambda: finished(clmath.exp(-given * given) * clmath.sin(3 * given) + 1), lambda out: close(
        out.get(), expected
    )


@job
def copies():
    values, given = both(rng.random(1 << 24, np.float32))
    back = np.empty_like(values)

    def work():
        given.set(values)
        cla.zeros_like(given)
        return given.copy().get(ary=back)

    return work, lambda out: (out == values).all()


run_all()
