"""Measure the worst error of each OpenCL.std float function, in ULP, beside the specification's bound.

    python benchmarks/accuracy.py [--device NAME] [--no-denormals] [--count N] [FUNCTION ...]

Without a device, each figure is the worse of two runs of the library alone: with and without fused multiply-add.
A function of one half sees every half. Prints a Markdown table, and exits with 1 if a bound is exceeded.
Needs the `test` extra, as it shares its references with the tests.
"""

import argparse
import sys
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from support import accuracy

import anyspv

BATCH = 1 << 20


def is_denormal(values, dtype):
    with np.errstate(invalid="ignore"):
        return (values != 0) & (np.abs(values) < np.finfo(dtype).smallest_normal)


def measure(name, dtype, count, device, denormals):
    """The worst error and where it is."""
    found = []
    for seed, done in enumerate(range(0, count, BATCH), start=1):
        operands = accuracy.arguments(name, dtype, accuracy.affordable(name, dtype, min(BATCH, count - done)), seed)
        wanted = accuracy.expected(name, operands)
        if not denormals:
            normal = ~np.vstack([is_denormal(values, dtype) for values in (*operands, wanted)]).any(axis=0)
            operands, wanted = [operand[normal] for operand in operands], wanted[..., normal]
        for fuse in (True,) if device else (True, False):
            found.append(accuracy.worst(name, operands, accuracy.computed(name, operands, fuse, device), wanted))
    return max(found)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("functions", nargs="*", metavar="FUNCTION")
    parser.add_argument("--device", type=anyspv.device, help="run real kernels on this device")
    parser.add_argument("--no-denormals", action="store_true", help="leave them out, for a device that flushes them")
    parser.add_argument("--count", type=int, default=BATCH, help="random arguments for each function and type")
    options = parser.parse_args()
    if unknown := set(options.functions) - set(accuracy.CASES):
        parser.error(f"no reference for {', '.join(unknown)}; choose from {', '.join(accuracy.CASES)}")

    failures = []
    print("| Function | Bound, half | half | Bound | float | double |\n|---|--:|--:|--:|--:|--:|")
    for name in options.functions or accuracy.CASES:
        cells = dict.fromkeys(accuracy.TYPES, "")
        for dtype in accuracy.types_of(name):
            try:
                error, where = measure(name, dtype, options.count, options.device, not options.no_denormals)
            except anyspv.UnsupportedError:
                continue
            cells[dtype] = f"{error:.2f}"
            if error > accuracy.bound(name, dtype):
                failures.append(f"{dtype}: {where}")
        case, (half, single, double) = accuracy.CASES[name], cells.values()
        print(f"| `{name}` | {half and case.half_bound} | {half} | {case.bound} | {single} | {double} |", flush=True)
    sys.exit("\n".join(failures) or None)


if __name__ == "__main__":
    main()
