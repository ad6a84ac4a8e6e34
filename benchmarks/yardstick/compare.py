"""Time the same SPIR-V kernels on anyspv and on OpenCL peers, side by side, checking each result.

    python compare.py [--runners anyspv:cpu pocl intel] [--flavour O0] [--suite DIR] [KERNEL ...]

Every runner works in a process of its own, one at a time, in alternating rounds. A time is the
best launch-to-completion wall time with the data already on the device. `anyspv:NAME` runs
anyspv on its device NAME; any other runner is the OpenCL platform whose name contains it.
"""

import argparse
import importlib
import json
import multiprocessing
import os
import sys
import time
import warnings
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
from pathlib import Path
from statistics import geometric_mean

import numpy as np
from case import Scratch

PLATFORM_NAMES = {"pocl": "portable computing language", "platform": "anyspv"}


def on_anyspv(device_name, module, name, case):
    import anyspv

    device = anyspv.device(device_name)

    def place(arg):
        if isinstance(arg, Scratch):
            return anyspv.Local(arg.dtype, arg.count)
        return device.asarray(arg) if isinstance(arg, np.ndarray) else arg

    args = [place(arg) for arg in case.args]

    def build():
        kernel = anyspv.build(module, device=device)[name]
        return lambda: kernel(*args, global_size=case.global_size, local_size=case.local_size).wait()

    return build, args[0].to_numpy


def on_opencl(platform_name, module, name, case):
    import pyopencl as cl

    warnings.simplefilter("ignore", cl.CompilerWarning)
    wanted = PLATFORM_NAMES.get(platform_name, platform_name)
    platform = next((p for p in cl.get_platforms() if wanted in p.name.lower()), None)
    if platform is None:
        raise LookupError(f"no OpenCL platform named {platform_name}")
    context = cl.Context(platform.get_devices()[:1])
    queue = cl.CommandQueue(context)

    def place(arg):
        if isinstance(arg, Scratch):
            return cl.LocalMemory(np.dtype(arg.dtype).itemsize * arg.count)
        if isinstance(arg, np.ndarray):
            return cl.Buffer(context, cl.mem_flags.COPY_HOST_PTR, hostbuf=arg)
        return arg

    args = [place(arg) for arg in case.args]

    def build():
        kernel = cl.Kernel(cl.Program(context, module.read_bytes()).build(), name)
        kernel.set_args(*args)
        return lambda: cl.enqueue_nd_range_kernel(queue, kernel, case.global_size, case.local_size).wait()

    def result():
        out = np.empty_like(case.args[0])
        cl.enqueue_copy(queue, out, args[0])
        return out

    return build, result


def measure(runner, module, name, case, launches):
    """Return (seconds from module to first result, best seconds per launch)."""
    kind, _, device = runner.partition(":")
    build, result = on_anyspv(device, module, name, case) if kind == "anyspv" else on_opencl(kind, module, name, case)
    start = time.perf_counter()
    launch = build()
    launch()
    first = time.perf_counter() - start
    if not case.accepts(result()):
        raise ValueError("wrong result")
    times = []
    for _ in range(launches):
        start = time.perf_counter()
        launch()
        times.append(time.perf_counter() - start)
    return first, min(times)


def attempt(*args):
    try:
        return measure(*args)
    except Exception as error:  # a driver's exception may not survive pickling
        return f"{type(error).__name__}: {error}".splitlines()[0][:70]


def isolated(*args):
    """Return measure(*args) from a fresh process, or a line saying why it failed."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        try:
            return pool.submit(attempt, *args).result()
        except BrokenExecutor:
            return "ended the process"


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("kernels", nargs="*")
    parser.add_argument("--runners", nargs="+", default=["anyspv:cpu", "pocl", "intel"])
    parser.add_argument("--suite", type=Path, default=Path(__file__).parent, help="holds cases.py and kernels/")
    parser.add_argument("--flavour", default="", choices=["", "O0", "llvm23"], help="which compiler's module")
    parser.add_argument("--rounds", type=int, default=2)
    parser.add_argument("--launches", type=int, default=7)
    parser.add_argument("--json", type=Path, help="also write {kernel: {runner: [first, best] or failure}}")
    options = parser.parse_args()

    os.environ.update(PYOPENCL_NO_CACHE="1", POCL_KERNEL_CACHE="0", ANYSPV_CACHE="0")  # cold builds for all
    sys.path.insert(0, str(options.suite))
    cases = importlib.import_module("cases")
    names = options.kernels or sorted(path.stem for path in options.suite.glob("kernels/*.cl"))
    table = {}
    print(f"{'ms a launch (first)':20}" + "".join(f"{runner:>22}" for runner in options.runners))
    for name in names:
        case = getattr(cases, name)(np.random.default_rng(7))
        module = options.suite / "kernels" / ".".join(filter(None, (name, options.flavour, "spv")))
        rounds = [
            [isolated(runner, module, name, case, options.launches) for runner in options.runners]
            for _ in range(options.rounds)
        ]
        row = table[name] = {}
        for runner, results in zip(options.runners, zip(*rounds, strict=True), strict=True):
            failure = next((r for r in results if isinstance(r, str)), None)
            row[runner] = failure or [min(column) for column in zip(*results, strict=True)]
        cells = (c if isinstance(c, str) else f"{c[1] * 1e3:.2f} ({c[0] * 1e3:.0f})" for c in row.values())
        print(f"{name:20}" + "".join(f" {cell:>21}" for cell in cells), flush=True)

    if options.json:
        options.json.write_text(json.dumps(table))
    ours, *peers = options.runners
    for peer in peers:
        pairs = [(row[peer], row[ours]) for row in table.values()]
        ratios = [
            theirs[1] / mine[1] for theirs, mine in pairs if not isinstance(theirs, str) and not isinstance(mine, str)
        ]
        if ratios:
            method = f"geometric mean of {len(ratios)}; worst {min(ratios):.2f}x"
            print(f"{ours} is {geometric_mean(ratios):.2f}x as fast as {peer} ({method})")
    return any(isinstance(row[ours], str) for row in table.values())


if __name__ == "__main__":
    sys.exit(main())
