"""Run many random kernels, and compare each with a plain C build of the same text.

python benchmarks/differential.py FIRST_SEED COUNT [DEVICE]

On `cpu`, the default, each seed also picks an instruction set and a shape of pack. Needs clang-19 and llvm-spirv-19.
"""

import os
import signal
import sys
from pathlib import Path

os.environ["ANYSPV_CACHE"] = "0"
sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from support.cpu import random_shape
from support.random_kernels import mismatch_on_cpu, mismatch_on_driver

TIME_LIMIT = 300  # seconds for one kernel
BATCH = 25  # kernels in one process


def fault_of(seed, device):
    width, shape = random_shape(seed)
    try:
        return mismatch_on_cpu(seed, width, **shape) if device == "cpu" else mismatch_on_driver(seed, device)
    except Exception as error:
        return " ".join(f"{type(error).__name__}: {error}".split())[:400]


def run_batch(seeds, device):
    """Whether each agreed. They run in a child process, so a crash ends the batch but not the sweep."""
    results, theirs = os.pipe()
    if not (child := os.fork()):
        for seed in seeds:
            signal.alarm(TIME_LIMIT)
            if fault := fault_of(seed, device):
                print(f"seed {seed}: {fault}", flush=True)
            os.write(theirs, bytes([not fault]))
        os._exit(0)
    os.close(theirs)
    status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    os.set_blocking(results, False)
    with open(results, "rb") as pipe:
        agreed = list(pipe.read() or b"")
    if status:
        print(f"seed {seeds[len(agreed)]}: the process ended with status {status}", flush=True)
    return agreed + [False] * bool(status)


def main(first, count, device="cpu"):
    seeds, agreed = range(int(first), int(first) + int(count)), []
    while len(agreed) < len(seeds):
        agreed += run_batch(seeds[len(agreed) :][:BATCH], device)
    print(f"{sum(agreed)} of {len(seeds)} agree")
    return not all(agreed)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
