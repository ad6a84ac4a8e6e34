"""The programs of kernels.cl: for GPUs, with 8-bit images, short vectors, local memory and atomics; then for CPUs."""

from pathlib import Path

import numpy as np
import pyopencl as cl
import pyopencl.array as cla
from timing import close, job, rng, run_all

context = cl.create_some_context(False)  # held, as Intel's runtime does not count a queue's reference
queue = cl.CommandQueue(context)
SOURCE = Path(__file__).with_name("kernels.cl").read_text()


def launcher(name, size, local, out, *arguments, zeroed=False):
    """The build counts in the first run."""
    out, kernels = cla.to_device(queue, out), []
    given = [cla.to_device(queue, each).data if np.ndim(each) else each for each in arguments]

    def work():
        kernels[:] = kernels or cl.Program(queue.context, SOURCE).build(f"-D{name.upper()}").all_kernels()
        if zeroed:
            out.fill(0)
        kernels[0](queue, size, local, out.data, *given).wait()
        return out

    return work


@job
def sobel():
    picture = rng.integers(0, 256, (2048, 2048), np.uint8)
    p = np.pad(picture.astype(int), 1, "edge")
    down, across = p[:-2] + 2 * p[1:-1] + p[2:], p[:, :-2] + 2 * p[:, 1:-1] + p[:, 2:]
    expected = np.minimum(abs(down[:, 2:] - down[:, :-2]) + abs(across[2:] - across[:-2]), 255)
    work = launcher("sobel", (2048, 2048), (16, 16), picture * 0, picture, np.int32(2048), np.int32(2048))
    return work, lambda out: (out.get() == expected).all()


@job
def blend():
    top, bottom = rng.integers(0, 256, (2, 1 << 22, 4), np.uint8)
    alpha = top[:, 3:] / 255
    work = launcher("blend", (1 << 22,), None, top * 0, top, bottom)
    return work, lambda out: abs(out.get() - (top * alpha + bottom * (1 - alpha))).max() < 0.51


@job
def threshold():
    values = rng.integers(0, 256, 1 << 24, np.uint8)
    work = launcher("threshold", (1 << 20,), None, values * 0, values, np.uint8(99))
    return work, lambda out: (out.get() == (values > 99) * 255).all()


@job
def local_histogram():
    values = rng.integers(0, 256, 1 << 24, np.uint8)
    work = launcher("local_histogram", (1 << 14,), (256,), np.zeros(256, "u4"), values, np.int32(1 << 22), zeroed=True)
    return work, lambda out: (out.get() == np.bincount(values)).all()


@job
def private_histogram():
    values = rng.integers(0, 64, (4096, 2048), np.uint8)
    work = launcher("private_histogram", (4096,), (64,), np.zeros((4096, 64), "u4"), values, np.int32(2048))
    return work, lambda out: (out.get()[5] == np.bincount(values[5])).all()


@job
def float_scatter():
    places, weights = rng.integers(0, 4096, 1 << 20, np.int32), rng.random(1 << 20, np.float32)
    work = launcher("float_scatter", (1 << 20,), (256,), np.zeros(4096, "f4"), places // 64 * 64, weights, zeroed=True)
    return work, lambda out: close(out.get(), np.bincount(places // 64 * 64, weights, 4096))


@job
def tiled_bodies():
    bodies = rng.random((4096, 4), np.float32)
    apart = bodies[:, :3] - bodies[7, :3]
    expected = (apart * (bodies[:, 3] * ((apart**2).sum(1) + 0.01) ** -1.5)[:, None]).sum(0)
    work = launcher("tiled_bodies", (4096,), (256,), bodies * 0, bodies, cl.LocalMemory(256 * 16))
    return work, lambda out: close(out.get()[7, :3], expected)


@job
def transform():
    points, matrix = rng.random((1 << 21, 4), np.float32), rng.random((4, 4), np.float32)
    expected = points @ matrix.T
    work = launcher("transform", (1 << 21,), None, points * 0, points, matrix)
    return work, lambda out: close(out.get(), expected / np.linalg.norm(expected, axis=1, keepdims=True))


@job
def fourier():
    samples = rng.random(2048, np.float32)
    work = launcher("fourier", (2048,), (64,), np.zeros(2048, "c8"), samples, np.int32(2048))
    return work, lambda out: close(out.get(), np.fft.fft(samples), 0.01)


@job
def column_sums():
    matrix, vector = rng.random((2048, 2048), np.float32), rng.random(2048, np.float32)
    work = launcher("column_sums", (2048,), (32,), vector * 0, matrix, vector, np.int32(2048))
    return work, lambda out: close(out.get(), vector @ matrix + matrix @ vector)


@job
def chunk_counts():
    values, count = rng.integers(0, 1000, 1 << 22, np.int32), queue.device.max_compute_units
    chunk = values.size // count
    work = launcher("chunk_counts", (count,), (1,), np.zeros(count, "u4"), values, np.uint32(chunk), np.int32(50))
    return work, lambda out: out.get().sum() == (values[: count * chunk] < 50).sum()


@job
def merges():
    values = rng.integers(0, 1 << 30, 1 << 20, np.int32)
    runs, kernels = cla.to_device(queue, np.sort(values.reshape(-1, 64)).ravel()), []
    spares = [cla.empty_like(runs) for _ in range(2)]

    def work():
        kernels[:] = kernels or cl.Program(queue.context, SOURCE).build("-DMERGES").all_kernels()
        source = runs
        for level in range(6, 20):
            target = spares[level % 2]
            kernels[0](queue, (values.size >> level + 1,), None, target.data, source.data, np.uint32(1 << level)).wait()
            source = target
        return source

    return work, lambda out: (out.get() == np.sort(values)).all()


run_all()
