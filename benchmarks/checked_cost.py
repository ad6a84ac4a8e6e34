"""Run kernels in checked mode from their source, beside the unchecked code at width 1 or beside Oclgrind.

    python checked_cost.py [--oclgrind liboclgrind-rt-icd.so] [--suite shapes] [KERNEL ...]

A time is the best of two launches, with the data already on the device. Exits 1 on a wrong result; a fault in a correct
kernel raises. Oclgrind looks for races and unwritten values too. It is slow, so both then run a part of each range.
"""

import argparse
import os
import runpy
import sys
import tempfile
import time
from pathlib import Path
from statistics import geometric_mean

import numpy as np

import anyspv

HERE = Path(__file__).parent
PART = 64


def timed(launch):
    start = time.perf_counter()
    launch()
    return time.perf_counter() - start


def on_cpu(source, case, size, **options):
    device = anyspv.device("cpu")

    def place(arg):
        if isinstance(arg, np.ndarray):
            return device.asarray(arg)
        return anyspv.Local(arg.dtype, arg.count) if hasattr(arg, "count") else arg

    kernel, args = anyspv.build(source, device, **options)[source.stem], list(map(place, case.args))

    def launch():
        kernel(*args, global_size=size, local_size=case.local_size)

    launch()
    if size == case.global_size and not case.accepts(args[0].to_numpy()):
        sys.exit(f"{source.stem} gives a wrong result with {options}")
    return min(timed(launch) for _ in range(2))


def on_oclgrind(source, case, size):
    import pyopencl as cl

    context = cl.Context(cl.get_platforms()[0].get_devices())
    queue, kernel = cl.CommandQueue(context), cl.Kernel(cl.Program(context, source.read_text()).build(), source.stem)

    def place(arg):
        if isinstance(arg, np.ndarray):
            return cl.Buffer(context, cl.mem_flags.COPY_HOST_PTR, hostbuf=arg)
        return cl.LocalMemory(np.dtype(arg.dtype).itemsize * arg.count) if hasattr(arg, "count") else arg

    args = list(map(place, case.args))
    return timed(lambda: kernel(queue, size, case.local_size, *args).wait())


def part_of(case):
    *others, last = case.global_size
    step = case.local_size[-1] if case.local_size else 1
    return (*others, max(last // PART // step, 1) * step)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("kernels", nargs="*")
    parser.add_argument("--suite", type=Path, default=HERE / "yardstick", help="holds cases.py and kernels/")
    parser.add_argument("--oclgrind", metavar="LIBRARY")
    options, ratios = parser.parse_args(), []

    sys.path.insert(0, str(HERE / "yardstick"))
    cases = runpy.run_path(options.suite / "cases.py")
    with tempfile.TemporaryDirectory() as vendors:
        Path(vendors, "oclgrind.icd").write_text(f"{options.oclgrind}\n")
        os.environ.update(OCL_ICD_VENDORS=vendors, OCLGRIND_DATA_RACES="1", OCLGRIND_UNINITIALIZED="1")
        print(f"{'ms a launch':20}{'checked':>10}{'Oclgrind' if options.oclgrind else 'width 1':>10}{'ratio':>8}")
        for name in options.kernels or sorted(path.stem for path in options.suite.glob("kernels/*.cl")):
            source, case = options.suite / f"kernels/{name}.cl", cases[name](np.random.default_rng(7))
            size = part_of(case) if options.oclgrind else case.global_size
            checked = on_cpu(source, case, size, checked=True)
            other = on_oclgrind(source, case, size) if options.oclgrind else on_cpu(source, case, size, width=1)
            ratios.append(other / checked if options.oclgrind else checked / other)
            print(f"{name:20}{checked * 1e3:10.2f}{other * 1e3:10.2f}{ratios[-1]:8.1f}", flush=True)
    print(f"geometric mean {geometric_mean(ratios):.1f}, from {min(ratios):.1f} to {max(ratios):.1f}")


if __name__ == "__main__":
    main()
