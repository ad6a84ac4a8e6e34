"""Time launch-and-wait of a 256-item kernel on anyspv's devices, beside PyOpenCL on Intel's CPU runtime.

python benchmarks/launch.py [DEVICE ...]
"""

import importlib.util
import itertools
import statistics
import sys
import time
import warnings
from functools import partial
from pathlib import Path

import numpy as np

import anyspv

SAXPY = Path(__file__).parents[1] / "examples/saxpy.spv"
ITEMS, ROUNDS, LAUNCHES = 256, 5, 2000


def on_anyspv(name, convert, changes=False):
    kernel = anyspv.build(SAXPY, name)["saxpy"]
    y, x = (convert(np.zeros(ITEMS, np.float32)) for _ in "yx")
    factors = itertools.count() if changes else itertools.repeat(2)
    return lambda: kernel(y, x, next(factors) / 2, ITEMS, global_size=(ITEMS,), local_size=(64,)).wait()


def on_pyopencl(preset):
    """The queue keeps no times. With `preset` the arguments are set once, and not passed at each launch."""
    anyspv.device("opencl:intel")  # finds the driver that pip installed
    import pyopencl as cl

    warnings.simplefilter("ignore", cl.CompilerWarning)
    context = cl.Context(next(each for each in cl.get_platforms() if "Intel" in each.name).get_devices()[:1])
    queue, kernel = cl.CommandQueue(context), cl.Kernel(cl.Program(context, SAXPY.read_bytes()).build(), "saxpy")
    buffers = [cl.Buffer(context, cl.mem_flags.COPY_HOST_PTR, hostbuf=np.zeros(ITEMS, np.float32)) for _ in "yx"]
    if not preset:
        kernel.set_scalar_arg_dtypes([None, None, np.float32, np.int32])
        return lambda: kernel(queue, (ITEMS,), (64,), *buffers, 2.0, ITEMS).wait()
    kernel.set_args(*buffers, np.float32(2), np.int32(ITEMS))
    return partial(lambda *held: cl.enqueue_nd_range_kernel(queue, kernel, (ITEMS,), (64,)).wait(), context, buffers)


def main():
    launches = {"PyOpenCL on Intel's": on_pyopencl(False), "the same, arguments preset": on_pyopencl(True)}
    for name in sys.argv[1:] or ["cpu"]:
        launches[f"{name}, device arrays"] = on_anyspv(name, anyspv.device(name).asarray)
        launches[f"{name}, and a changed scalar"] = on_anyspv(name, anyspv.device(name).asarray, changes=True)
        launches[f"{name}, NumPy arrays"] = on_anyspv(name, np.asarray)
        if importlib.util.find_spec("torch"):
            launches[f"{name}, tensors"] = on_anyspv(name, importlib.import_module("torch").from_numpy)
    times = {label: [] for label in launches}
    for _ in range(ROUNDS):
        for label, launch in launches.items():
            for _ in range(LAUNCHES):
                start = time.perf_counter()
                launch()
                times[label].append(time.perf_counter() - start)
    print(f"{'microseconds':36}{'median':>8}{'best':>8}")
    for label, each in times.items():
        print(f"{label:36}{statistics.median(each) * 1e6:8.1f}{min(each) * 1e6:8.1f}")


if __name__ == "__main__":
    main()
