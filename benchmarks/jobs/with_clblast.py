"""CLBlast, through its C interface, with the parameters that it chooses for a device that it does not know."""

import ctypes
from ctypes import c_float, c_int, c_size_t, c_void_p

import numpy as np
import pyopencl as cl
import pyopencl.array as cla
from timing import close, job, rng, run_all

context = cl.create_some_context(False)  # held, as Intel's runtime does not count a queue's reference
queue = cl.CommandQueue(context)
library = ctypes.CDLL("libclblast.so.1")
ROW_MAJOR, PLAIN, TRANSPOSED = c_int(101), c_int(111), c_int(112)


def routine(name, out, *arguments):
    def converted(value):
        if isinstance(value, cla.Array):
            return c_void_p(value.data.int_ptr)
        return {int: c_size_t, float: c_float}.get(type(value), lambda same: same)(value)

    def work():
        assert not library[f"CLBlast{name}"](*map(converted, arguments), ctypes.byref(c_void_p(queue.int_ptr)), None)
        queue.finish()
        return out

    return work


def arrays(*shapes):
    values = [rng.random(shape, np.float32) for shape in shapes]
    return *values, *(cla.to_device(queue, each) for each in values)


def product(n):
    a, b, _, da, db, dc = arrays((n, n), (n, n), (n, n))
    work = routine("Sgemm", dc, ROW_MAJOR, PLAIN, PLAIN, n, n, n, 1.0, da, 0, n, db, 0, n, 0.0, dc, 0, n)
    return work, lambda out: close(out.get(), a @ b)


@job
def gemm_256():
    return product(256)


@job
def gemm_1024():
    return product(1024)


def with_vector(how):
    a, x, _, da, dx, dy = arrays((4096, 4096), 4096, 4096)
    work = routine("Sgemv", dy, ROW_MAJOR, how, 4096, 4096, 1.0, da, 0, 4096, dx, 0, 1, 0.0, dy, 0, 1)
    return work, lambda out: close(out.get(), a @ x if how is PLAIN else x @ a)


@job
def gemv():
    return with_vector(PLAIN)


@job
def gemv_transposed():
    return with_vector(TRANSPOSED)


@job
def dot():
    x, y, _, dx, dy, out = arrays(1 << 23, 1 << 23, 1)
    return routine("Sdot", out, 1 << 23, out, 0, dx, 0, 1, dy, 0, 1), lambda out: close(out.get(), x.astype("f8") @ y)


@job
def transpose():
    a, _, da, db = arrays((2048, 2048), (2048, 2048))
    work = routine("Somatcopy", db, ROW_MAJOR, TRANSPOSED, 2048, 2048, 1.0, da, 0, 2048, db, 0, 2048)
    return work, lambda out: (out.get() == a.T).all()


run_all()
