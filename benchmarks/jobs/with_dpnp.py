"""dpnp's SYCL kernels. What it hands to oneMKL runs no kernel, and is left out."""

import dpnp
import numpy as np
from timing import close, job, rng, run_all


def alike(function, *values):
    """`function` takes numpy or dpnp, then arrays."""
    given = list(map(dpnp.asarray, values))

    def work():
        result = function(dpnp, *given)
        result.sycl_queue.wait()
        return result

    return work, lambda out: close(out.asnumpy(), function(np, *values))


@job
def elementwise():
    return alike(lambda xp, a, b: xp.where(a > b, xp.maximum(a, 0.5), xp.floor(b)), *rng.random((2, 1 << 22), "f4"))


@job
def strided():
    return alike(lambda xp, a: xp.minimum(a.T, a[::-1]), rng.random((1024, 1024), "f4"))


@job
def sums():
    return alike(lambda xp, a: a.sum(axis=0) + a.max(axis=1), rng.random((2048, 2048), "f4"))


@job
def cumsum():
    return alike(lambda xp, a: xp.cumsum(a), rng.integers(0, 10, 1 << 22, "i4"))


@job
def sort():
    return alike(lambda xp, a: xp.sort(a), rng.random(1 << 19, "f4"))


@job
def unique():
    return alike(lambda xp, a: xp.unique(a), rng.integers(0, 1000, 1 << 19, "i2"))


@job
def indexing():
    return alike(lambda xp, a, at: a[at][a > 0.5], rng.random(1 << 21, "f4"), rng.integers(0, 1 << 21, 1 << 21))


run_all()
