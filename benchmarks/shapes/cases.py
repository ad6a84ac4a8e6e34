"""Inputs and NumPy references for kernels/: everyday shapes of GPU code, tuned for no device.

python benchmarks/yardstick/compare.py --suite benchmarks/shapes
"""

import numpy as np
from case import Case, Scratch
from numpy.lib.stride_tricks import sliding_window_view

f32, i32, u32 = np.float32, np.int32, np.uint32


def round_up(count, step):
    return -(-count // step) * step


def stencil3d(rng):
    nx, ny, nz = 256, 258, 130
    now, out = rng.random((nz, ny, nx), f32), np.zeros((nz, ny, nx), f32)
    inner = (slice(1, -1),) * 3
    out[inner] = 0.4 * now[inner] + 0.1 * sum(np.roll(now, by, axis)[inner] for by in (-1, 1) for axis in range(3))
    args = (np.zeros_like(now), now, f32(0.4), f32(0.1), i32(nx), i32(ny), i32(nz))
    return Case(args, (nx, ny - 2, nz - 2), (64, 4, 1), out, 1e-5)


def hotspot(rng):
    n, step, rx, ry, rz = 2048, 0.1, 1.5, 2.5, 40
    here, power = 70 + 20 * rng.random((n, n), f32), rng.random((n, n), f32)
    edged = np.pad(here, 1, mode="edge")
    across, down = edged[1:-1, :-2] + edged[1:-1, 2:] - 2 * here, edged[:-2, 1:-1] + edged[2:, 1:-1] - 2 * here
    out = here + step * (power + across / rx + down / ry + (80 - here) / rz)
    args = (np.zeros_like(here), here, power, i32(n), i32(n), *map(f32, (step, rx, ry, rz)))
    return Case(args, (n, n), (16, 16), out, 1e-5)


def gemm(rng):
    m, n, depth = 400, 440, 360
    a, b, c = (rng.random(shape, f32) for shape in ((m, depth), (depth, n), (m, n)))
    args = (c, a, b, f32(1.5), f32(0.5), i32(m), i32(n), i32(depth))
    return Case(args, (round_up(n, 32), m), (32, 8), 1.5 * a @ b + 0.5 * c, 1e-4)


def syrk(rng):
    n, depth = 320, 240
    a, c = rng.random((n, depth), f32), rng.random((n, n), f32)
    return Case((c, a, f32(1.5), i32(n), i32(depth)), (n, n), (32, 8), c + 1.5 * a @ a.T, 1e-4)


def gemv(rng):
    rows, cols = 4000, 3000
    a, x = rng.random((rows, cols), f32), rng.random(cols, f32)
    return Case((np.zeros(rows, f32), a, x, i32(rows), i32(cols)), (round_up(rows, 128),), (128,), a @ x, 1e-4)


def transpose(rng):
    width, height = 2500, 1800
    image = rng.random((height, width), f32)
    args = (np.zeros((width, height), f32), image, u32(width), u32(height))
    return Case(args, (round_up(width, 16), round_up(height, 16)), (16, 16), image.T)


def kmeans(rng):
    count, clusters, features = 200_000, 12, 20
    # Small whole numbers, so that rounding cannot change which centre is nearest.
    points, centres = (rng.integers(0, 64, shape).astype(f32) for shape in ((features, count), (clusters, features)))
    nearest = np.argmin([((points - centre[:, None]) ** 2).sum(axis=0) for centre in centres], axis=0)
    args = (np.zeros(count, i32), points, centres, i32(count), i32(clusters), i32(features))
    return Case(args, (round_up(count, 256),), (256,), nearest)


def bfs(rng):
    count = 300_000
    degrees = rng.integers(1, 12, count)
    nodes = np.stack([np.cumsum(degrees) - degrees, degrees], axis=1).astype(i32)
    edges = rng.integers(0, count, degrees.sum(), i32)
    visited = rng.random(count) < 0.4
    frontier = visited & (rng.random(count) < 0.5)
    cost = np.where(frontier, 5, np.where(visited, 4, -1)).astype(i32)
    reached, out = edges[np.repeat(frontier, degrees)], cost.copy()
    out[reached[~visited[reached]]] = 6
    flags = (frontier.astype(np.int8), visited.astype(np.int8), np.zeros(count, np.int8))
    return Case((cost, nodes, edges, *flags, i32(count)), (round_up(count, 256),), (256,), out)


def pathfinder(rng):
    cols, rows, size = 120_000, 16, 256
    start, wall = rng.integers(0, 10, cols, i32), rng.integers(0, 10, (rows, cols), i32)
    cost = start
    for row in wall:
        edged = np.pad(cost, 1, mode="edge")
        cost = np.minimum(np.minimum(edged[:-2], cost), edged[2:]) + row
    groups = -(-cols // (size - 2 * rows))
    args = (np.zeros(cols, i32), start, wall, i32(cols), i32(rows), Scratch(i32, size))
    return Case(args, (groups * size,), (size,), cost)


def mri_q(rng):
    voxels, count = 1 << 15, 384
    position, samples = rng.random((3, voxels), f32) - f32(0.5), rng.uniform(-16, 16, (count, 4)).astype(f32)
    samples[:, 3] = rng.random(count)
    phase = 2 * np.pi * samples[:, :3].astype(float) @ position
    q = np.stack([samples[:, 3] @ np.cos(phase), samples[:, 3] @ np.sin(phase)], axis=1)
    return Case((np.zeros((voxels, 2), f32), *position, samples, i32(count)), (voxels,), (256,), q, 2e-3)


def softmax(rng):
    rows, cols = 4096, 1000
    x = 2 * rng.standard_normal((rows, cols), f32)
    powers = np.exp(x - x.max(axis=1, keepdims=True))
    out = powers / powers.sum(axis=1, keepdims=True)
    return Case((np.zeros_like(x), x, i32(cols), Scratch(f32, 128)), (rows * 128,), (128,), out, 1e-6)


def layer_norm(rng):
    rows, cols = 4096, 768
    x, gain, bias = rng.standard_normal((rows, cols), f32), rng.random(cols, f32), rng.random(cols, f32)
    out = (x - x.mean(axis=1, keepdims=True)) / np.sqrt(x.var(axis=1, keepdims=True) + 1e-5) * gain + bias
    return Case((np.zeros_like(x), x, gain, bias, i32(cols), f32(1e-5)), (rows * 128,), (128,), out, 1e-4)


def conv2d(rng):
    ins, outs, n, size = 16, 32, 56, 3
    image, bias = rng.standard_normal((ins, n, n), f32), rng.standard_normal(outs, f32)
    weights = rng.standard_normal((outs, ins, size, size), f32)
    windows = sliding_window_view(np.pad(image, ((0, 0), (1, 1), (1, 1))), (size, size), axis=(1, 2))
    out = np.maximum(np.einsum("cyxij,ocij->oyx", windows, weights) + bias[:, None, None], 0)
    args = (np.zeros_like(out, order="C"), image, weights, bias, *map(i32, (ins, outs, n, n, size)))
    return Case(args, (round_up(out.size, 256),), (256,), out, 1e-4)


def gelu(rng):
    x = 2 * rng.standard_normal(4_000_000, f32)
    out = 0.5 * x * (1 + np.tanh(0.7978845608 * (x + 0.044715 * x * x * x)))
    return Case((np.zeros_like(x), x, i32(x.size)), (1 << 20,), (256,), out, 1e-5)


def bitonic(rng):
    n, distance, run = 1 << 23, 64, 1024
    keys, index = rng.integers(0, 1 << 32, n, u32), np.arange(n)
    partner = keys[index ^ distance]
    takes_less = (index & distance == 0) == (index & run == 0)
    out = np.where(takes_less, np.minimum(keys, partner), np.maximum(keys, partner))
    return Case((keys, u32(distance), u32(run)), (n,), (256,), out)


def grey(rng):
    width, height = 3840, 2160
    rgb = rng.integers(0, 256, (height, width, 3), np.uint8)
    out = (rgb @ np.array([77, 150, 29], i32) + 128) >> 8
    return Case((np.zeros((height, width), np.uint8), rgb, i32(width), i32(height)), (width, height), (16, 16), out)


def median(rng):
    width, height = 640, 480
    image = rng.random((height, width), f32)
    out = np.median(sliding_window_view(np.pad(image, 1, mode="edge"), (3, 3)), axis=(2, 3))
    return Case((np.zeros_like(image), image, i32(width), i32(height)), (width, height), (16, 16), out)
