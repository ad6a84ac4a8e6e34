"""Launch and build many times on a device, and watch memory, threads and file descriptors. Needs psutil.

    python benchmarks/soak.py DEVICE [--launches 100000] [--builds 1000] [--distinct 1000]

Each phase is measured from the end of its first fifth, when pools and caches have filled.
Exits 1 if a result is wrong, if threads or descriptors grow, or if memory grows by more than --slack MiB.
"""

import argparse
import gc
import os
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import psutil

import anyspv
from anyspv.spirv.disassembler import disassemble

SAXPY = Path(__file__).parents[1] / "examples/saxpy.spv"
ITEMS = 256


def resources():
    gc.collect()
    process = psutil.Process()
    return np.array([process.memory_info().rss / 2**20, process.num_threads(), process.num_fds()])


def launcher(device):
    """Takes turns at device arrays with and without waiting, NumPy arrays, and a new device array."""
    kernel, ones = anyspv.build(SAXPY, device)["saxpy"], np.ones(ITEMS, np.float32)
    y, x = device.zeros(ITEMS, np.float32), device.asarray(ones)

    def step(number):
        source = device.asarray(ones) if number % 4 == 3 else ones if number % 4 == 2 else x
        event = kernel(y, source, 1, ITEMS, global_size=ITEMS)
        if number % 4 == 1:
            event.wait()
        if number % 1000 == 999:
            assert (y.to_numpy() == number + 1).all()

    return step


def builder(device, distinct):
    """Builds and runs `distinct` modules in turn, which differ in their kernel's name."""
    text, ones = disassemble(anyspv.load(SAXPY)), np.ones(ITEMS, np.float32)

    def step(number):
        name, y = f"saxpy{number % distinct}", ones.copy()
        program = anyspv.build(text.replace('"saxpy"', f'"{name}"', 1).encode(), device)
        program[name](y, ones, 2, ITEMS, global_size=ITEMS)
        assert (y == 3).all()

    return step


def soak(label, step, count, slack):
    start = time.perf_counter()
    for number in range(count):
        if number == count // 5:
            before = resources()
        step(number)
    memory, threads, descriptors = resources() - before
    growth = f"{memory:+.1f} MiB from {before[0]:.0f}, {threads:+.0f} threads, {descriptors:+.0f} descriptors"
    print(f"{count} {label} in {time.perf_counter() - start:.0f} s: {growth}", flush=True)
    return memory <= slack and threads <= 0 and descriptors <= 0


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("device")
    parser.add_argument("--launches", type=int, default=100_000)
    parser.add_argument("--builds", type=int, default=1000)
    parser.add_argument("--distinct", type=int, default=1000, help="with fewer, the other builds come from the cache")
    parser.add_argument("--slack", type=float, default=16)
    options = parser.parse_args()

    device = anyspv.device(options.device)
    with tempfile.TemporaryDirectory() as folder:
        os.environ["ANYSPV_CACHE"] = folder
        phases = (
            ("launches", launcher(device), options.launches),
            ("builds", builder(device, options.distinct), options.builds),
        )
        flat = [soak(*phase, options.slack) for phase in phases if phase[2]]
    return not all(flat)


if __name__ == "__main__":
    sys.exit(main())
