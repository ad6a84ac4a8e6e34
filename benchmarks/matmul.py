"""Time the yardstick's matrix products on cpu beside NumPy's BLAS, on the same float32 matrices.

python benchmarks/matmul.py [SIZE ...]
"""

import sys
import time
import timeit
from functools import partial
from pathlib import Path

import numpy as np

import anyspv

KERNELS = Path(__file__).parent / "yardstick/kernels"
NAMES, SIZES, ROUNDS, RUNS = ("matmul", "matmul_tiled"), (768, 1024, 1536, 2048), 4, 7
SPINNING_SECONDS = 0.2  # OpenBLAS's threads hold the cores for a while after a call


def seconds(work):
    time.sleep(SPINNING_SECONDS)
    return min(timeit.repeat(work, number=1, repeat=RUNS))


def speeds(n):
    """Each kernel's, as a multiple of NumPy's, by the best of alternating rounds."""
    a, b = np.random.default_rng(7).random((2, n, n), np.float32)
    place = anyspv.device("cpu").asarray
    expected, results = np.zeros_like(a), {name: place(np.zeros_like(a)) for name in NAMES}
    works = [partial(np.matmul, a, b, out=expected)]
    for name, result in results.items():
        kernel = anyspv.build(KERNELS / f"{name}.spv", "cpu")[name]
        works.append(partial(kernel, result, place(a), place(b), n, global_size=(n, n), local_size=(16, 16)))
    theirs, *ours = np.min([[seconds(work) for work in works] for _ in range(ROUNDS)], axis=0)
    for result in results.values():
        np.testing.assert_allclose(result.to_numpy(), expected, rtol=1e-4)
    return theirs / ours


def main():
    print(f"| Size | {' | '.join(NAMES)} |\n|---|--:|--:|")
    for n in map(int, sys.argv[1:] or SIZES):
        print(f"| {n}² | {' | '.join(f'{speed:.2f}' for speed in speeds(n))} |", flush=True)


if __name__ == "__main__":
    main()
