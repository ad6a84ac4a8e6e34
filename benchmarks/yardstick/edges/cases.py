"""Small launches on which SPIR-V runtimes are known to go wrong."""

import numpy as np
from case import Case, Scratch

i32, i64 = np.int32, np.int64


def every_scalar(rng):
    scalars = (
        np.int8(-7),
        np.int16(-300),
        i32(70_000),
        i64(-(1 << 40)),
        np.float16(1.5),
        np.float32(0.25),
        np.float64(1e100),
    )
    float3 = np.array((1, 2, 3, 0), "f4,f4,f4,f4")[()]
    return Case((np.zeros(8), *scalars, float3), (1,), (1,), np.array([*map(float, scalars), 3]))


def padded_struct(rng):
    tail = np.dtype([("count", i32), ("flag", np.int8)], align=True)
    record = np.dtype([("tag", np.int8), ("big", i64), ("tail", tail), ("few", np.int16, 3)], align=True)
    r, t = np.array((3, 1 << 40, (11, -2), (1, 2, 3)), record)[()], np.array((50, 8), tail)[()]
    return Case((np.zeros(40, i64), r, t), (40,), (20,), 3 + (1 << 40) - 22 + 6 + 42 + np.arange(40))


def guarded_barriers(rng):
    rounds, period = 7, 3
    out = np.tile(np.arange(24), (4, 1))
    for group, r, s in np.ndindex(4, rounds, 2):
        if (r + s + group) % period == 0:
            out[group] += np.roll(out[group], -1)
    return Case((np.zeros(96, i32), i32(rounds), i32(period)), (96,), (24,), out)


def idle_lanes(rng):
    divisor, table = rng.integers(0, 3, 100, i32), np.arange(10, dtype=i32)
    index = np.where(divisor, rng.integers(0, 10, 100), 1 << 44)
    out = np.where(divisor, 1000 // np.maximum(divisor, 1) + index, -1)
    return Case((np.zeros(100, i32), divisor, index, table), (100,), (25,), out)


def tangled_loop(rng):
    def walk(i):
        n, steps, skip = i + 1, 0, i & 1
        while True:
            if not skip:
                n, steps = n // 2, steps + 3
            steps, skip = {0: steps + 1, 3: steps + 1, 1: steps * 2}.get(n % 5, steps), False
            if n <= 1:
                return steps

    return Case((np.zeros(192, i32),), (192,), (64,), np.array([walk(i) for i in range(192)]))


def generic_pointers(rng):
    data = rng.integers(0, 9, 4, i32)
    out = [(np.roll([2, 3, 5, 7], lid), 100 * np.arange(4), data)[lid % 3][: 1 + lid % 4].sum() for lid in range(32)]
    return Case((np.zeros(64, i32), data, Scratch(i32, 32)), (64,), (32,), np.tile(out, 2))


def group_collectives(rng):
    x = rng.integers(-50, 50, (3, 40), i32)
    out = x.cumsum(axis=1) - x.sum(axis=1, keepdims=True) + x[:, 5:6]
    return Case((np.zeros_like(x), x), (120,), (40,), out)
