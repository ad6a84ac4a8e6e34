"""Run other compilers' modules on `cpu` with made-up arguments, and compare with Intel's runtime.

    python producers.py FOLDER

FOLDER has a folder for each producer, with SPIR-V or LLVM IR at any depth. Each kernel runs one work-group, in
another process, as such arguments may lead it out of bounds. Exits 1 if results differ.
"""

import argparse
import os
import signal
import sys
from collections import Counter, defaultdict
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
from functools import cache
from multiprocessing import get_context
from pathlib import Path

import numpy as np

import anyspv
from anyspv.spirv.dtypes import dtype_of
from anyspv.spirv.grammar import ExecutionMode

BUFFER_BYTES, LOCAL_BYTES = 4 << 20, 16 << 10
NUMBERS = (32, 1, 0)  # for every scalar argument; the next is tried after a fault
TIME_LIMIT = 20  # seconds
OUTCOMES = AGREES, RUNS, FAULTS, DIFFERS = "agrees", "runs", "faults on these arguments", "DIFFERS"


def buffer(held, rng):
    if held is not None and held.scalar.kind == "float":
        return (rng.integers(1, 64, BUFFER_BYTES // held.scalar.size) / 16).astype(dtype_of(held.scalar))
    if held is not None and held.scalar.size >= 4:  # perhaps indices
        return rng.integers(0, 2, BUFFER_BYTES // 8).view(np.uint8)
    return rng.integers(0x3F00, 0x4000, BUFFER_BYTES // 2, np.uint16).view(np.uint8)  # near 1, as floats of any size


def value(type_, number, new_buffer):
    if type_.kind == "pointer":
        return new_buffer(type_.pointee)
    if type_.members:
        return tuple(value(member, number, new_buffer) for member in type_.members * (type_.count or 1))
    return 1 if type_.kind == "bool" else number


def launch(module, name, number, device):
    signature, rng, buffers = module.kernels[name], np.random.default_rng(0), []

    def new_buffer(held):
        buffers.append(anyspv.device(device).asarray(buffer(held, rng)))
        return buffers[-1]

    arguments = [
        anyspv.Local(np.uint8, LOCAL_BYTES) if each.kind == "local" else value(each.type, number, new_buffer)
        for each in signature.parameters
    ]
    largest = module.execution_modes.get(signature.function, {}).get(ExecutionMode.MaxWorkgroupSizeINTEL)
    size = signature.required_local_size or largest or NUMBERS[0]
    signal.alarm(TIME_LIMIT)  # which ends the process
    try:
        anyspv.build(module, device)[name](*arguments, global_size=size, local_size=size).wait()
    finally:
        signal.alarm(0)
    return [each.to_numpy() for each in buffers]


def agree(ours, theirs):
    """Floats that are given as bytes may differ in their last bits, so bytes may differ here and there."""
    if ours.dtype.kind == "f":
        return np.allclose(ours, theirs, rtol=max(1e-4, 4 * np.finfo(ours.dtype).eps), atol=1e-5, equal_nan=True)
    return (ours != theirs).sum() <= 16


def silence():
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)


@cache
def worker(device):
    return ProcessPoolExecutor(1, get_context("spawn"), silence)


def apart(module, name, number, device):
    """None if the launch crashes, hangs or traps."""
    try:
        return worker(device).submit(launch, module, name, number, device).result()
    except BrokenExecutor:
        worker.cache_clear()
    except anyspv.KernelFault:
        pass
    return None


def outcome(module, name):
    for number in NUMBERS:
        if (ours := apart(module, name, number, "cpu")) is not None:
            break
    else:
        return FAULTS
    try:
        theirs = apart(module, name, number, "opencl:intel")
    except anyspv.Error:
        return RUNS
    return RUNS if theirs is None else AGREES if all(map(agree, ours, theirs)) else DIFFERS


def judge(path):
    try:
        module = anyspv.load(path)
        anyspv.check(module, anyspv.device("cpu")).require(everything=True)
        return max((outcome(module, name) for name in module.kernels), key=OUTCOMES.index, default="no kernel")
    except anyspv.Error as error:
        return f"refused: {error.cause[:110]}"


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    folder, counts = parser.parse_args().folder, defaultdict(Counter)
    for path in filter(Path.is_file, sorted(folder.rglob("*"))):
        language = "SPIR-V" if path.suffix.startswith(".spv") else "LLVM IR"
        counts[path.relative_to(folder).parts[0], language][verdict := judge(path)] += 1
        print(path, verdict, file=sys.stderr, flush=True)
    for (producer, language), own in counts.items():
        print(f"{producer}, {language}: {own.total()}", *(f"{n:6} {text}" for text, n in own.most_common()), sep="\n")
    return any(DIFFERS in own for own in counts.values())


if __name__ == "__main__":
    sys.exit(main())
