"""Measure what docs/performance.md reports, on a quiet machine with PoCL and Intel's runtime installed.

    python benchmarks/performance.py [--chart docs/performance.svg] [--rounds 3] [KERNEL ...]

It times as yardstick/compare.py does, each runner in a fresh process, and prints Markdown. The chart needs matplotlib.
"""

import argparse
import os
import runpy
import sys
from pathlib import Path
from statistics import geometric_mean
from unittest.mock import patch

import numpy as np

from anyspv.server.installing import vendors_folder

HERE = Path(__file__).resolve().parent
sys.path.insert(0, str(HERE / "yardstick"))
from compare import isolated  # noqa: E402

SUITES = ("yardstick", "shapes")
COMPUTE_BOUND = ("mandelbrot", "mix_hash", "mri_q", "nbody")
LAUNCHES = 7


def measure(module, case, rounds):
    """Column -> the seconds of a launch, at best in alternating rounds."""
    name = module.stem
    columns = {
        "cpu": ("anyspv:cpu", module, {}),
        "intel": ("intel", module, {}),
        "pocl": ("pocl", module, {}),
        "O0": ("anyspv:cpu", module.with_suffix(".O0.spv"), {}),
        "llvm23": ("anyspv:cpu", module.with_suffix(".llvm23.spv"), {}),
        "platform": ("platform", module, {"OCL_ICD_VENDORS": str(vendors_folder())}),
        "cpu, AVX2": ("anyspv:cpu", module, {"ANYSPV_PROCESSOR": "avx2"}),
        "intel, AVX2": ("intel", module, {"CL_CONFIG_CPU_TARGET_ARCH": "core-avx2"}),
    }
    if name in COMPUTE_BOUND:
        columns["one thread"] = ("anyspv:cpu", module, {"ANYSPV_THREADS": "1"})
    results = {column: [] for column in columns}
    for _ in range(rounds):
        for column, (runner, path, settings) in columns.items():
            with patch.dict(os.environ, settings):
                if isinstance(result := isolated(runner, path, name, case, LAUNCHES), str):
                    sys.exit(f"{name} on {runner}: {result}")
            results[column].append(result[1])
    return {column: min(times) for column, times in results.items()}


def ratio(row, top, bottom):
    return row[top] / row[bottom]


def print_summary(suites):
    rows = {name: row for table in suites.values() for name, row in table.items()}

    def line(what, values, worst):
        name = worst(values, key=values.get)
        print(f"| {what} | {geometric_mean(values.values()):.2f} | {values[name]:.2f} ({name}) |")

    print("\n| Ratio | Geometric mean | Worst |\n|---|--:|---|")
    for suite, table in suites.items():
        line(f"Speed against Intel's runtime, {suite}", {n: ratio(r, "intel", "cpu") for n, r in table.items()}, min)
    avx2 = {n: ratio(r, "intel, AVX2", "cpu, AVX2") for n, r in rows.items()}
    line("Speed against Intel's runtime, with both held to AVX2", avx2, min)
    faster = {n: min(ratio(r, "intel", "cpu"), ratio(r, "pocl", "cpu")) for n, r in rows.items()}
    line("Speed against the faster of Intel's runtime and PoCL", faster, min)
    for flavour in ("O0", "llvm23"):
        line(
            f"Time of the {flavour} flavour against the default",
            {n: ratio(r, flavour, "cpu") for n, r in rows.items()},
            max,
        )
    line(
        "Time through the OpenCL platform against the Python API",
        {n: ratio(r, "platform", "cpu") for n, r in rows.items()},
        max,
    )
    if scaling := {n: ratio(r, "one thread", "cpu") for n, r in rows.items() if "one thread" in r}:
        line("Speed of all threads against one, compute-bound kernels", scaling, min)


def draw(rows, path):
    import matplotlib.pyplot as plt

    plt.rcParams["svg.fonttype"] = "none"
    names = sorted(rows, key=lambda name: ratio(rows[name], "intel", "cpu"))
    figure, axes = plt.subplots(figsize=(7, 0.22 * len(names) + 1), layout="constrained")
    for peer, label, marker in (("intel", "against Intel's runtime", "o"), ("pocl", "against PoCL", "x")):
        axes.plot([ratio(rows[name], peer, "cpu") for name in names], names, marker, label=label)
    axes.axvline(1, color="black", linewidth=0.8)
    axes.set(xscale="log", xlabel="times as fast as the peer")
    axes.set_xticks(ticks := (1, 2, 5, 10, 20, 50), [f"{tick}" for tick in ticks])
    axes.grid(alpha=0.3)
    axes.legend(loc="upper left")
    figure.savefig(path, metadata={"Date": None, "Creator": None})


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("kernels", nargs="*")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--chart", type=Path)
    options = parser.parse_args()

    os.environ.update(PYOPENCL_NO_CACHE="1", POCL_KERNEL_CACHE="0", ANYSPV_CACHE="0")
    print("| Kernel | `cpu` | Intel | PoCL |\n|---|--:|--:|--:|")
    suites = {}
    for suite in SUITES:
        cases = runpy.run_path(HERE / suite / "cases.py")
        for source in sorted((HERE / suite).glob("kernels/*.cl")):
            if (name := source.stem) in (options.kernels or [name]):
                row = measure(source.with_suffix(".spv"), cases[name](np.random.default_rng(7)), options.rounds)
                suites.setdefault(suite, {})[name] = row
                cells = [f"{row[column] * 1e3:.2f}" for column in ("cpu", "intel", "pocl")]
                print(f"| {name} | {' | '.join(cells)} |", flush=True)
    print_summary(suites)
    if options.chart:
        draw({name: row for table in suites.values() for name, row in table.items()}, options.chart)


if __name__ == "__main__":
    main()
