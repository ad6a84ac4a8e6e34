"""Time common OpenCL.std functions on two devices, in nanoseconds a call over all cores.

    python benchmarks/maths_throughput.py [--type double] [--devices cpu opencl:intel] [FUNCTION ...]

Each work-item sums the function over a run of arguments, so that memory plays no part. The devices take turns,
the best time of each counts, and their sums must agree. Needs the `test` extra.
"""

import argparse
import sys
import time
from pathlib import Path
from statistics import geometric_mean

import numpy as np

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from support.kernels import kernel

import anyspv

ITEMS, STEPS, ROUNDS = 1 << 15, 128, 9
COMMON = "exp exp2 log log2 sin cos tan pow tanh erf erfc atan2 rsqrt cbrt"
TWO_OPERANDS = {"atan2", "fmod", "half_powr", "hypot", "native_powr", "pow", "powr", "remainder"}
UNIT_DOMAIN = {"acos", "asin", "atanh"}

BODY = """
    %at = OpInBoundsPtrAccessChain %global_{type} %starts %gid
    %start = OpLoad %{type} %at
    OpBranch %loop
    %loop = OpLabel
    %count = OpPhi %int %int_0 %entry %next_count %loop
    %x = OpPhi %{type} %start %entry %next_x %loop
    %sum = OpPhi %{type} %{type}_0 %entry %next_sum %loop
    %value = OpExtInst %{type} %std {name} {operands}
    %next_sum = OpFAdd %{type} %sum %value
    %next_x = OpFAdd %{type} %x %{type}_0_0001
    %next_count = OpIAdd %int %count %int_1
    %more = OpULessThan %bool %next_count %steps
    OpBranchConditional %more %loop %done
    %done = OpLabel
    %sum_at = OpInBoundsPtrAccessChain %global_{type} %sums %gid
    OpStore %sum_at %next_sum
"""


def prepare(device, name, type):
    """A function that launches once and returns the seconds taken, and the array of sums."""
    operands = "%start %x" if name == "atan2" else "%x %start" if name in TWO_OPERANDS else "%x"
    parameters = f"global_{type} sums, global_{type} starts, int steps"
    module = kernel(BODY.format(type=type, name=name, operands=operands), parameters)
    launch = anyspv.build(module, device=device)["main"]
    span = (0, 0.9) if name in UNIT_DOMAIN else (1, 8) if name == "acosh" else (0.1, 6)
    starts = np.random.default_rng(0).uniform(*span, ITEMS).astype({"float": "f4", "double": "f8"}[type])
    sums, starts = device.asarray(starts), device.asarray(starts)

    def timed():
        start = time.perf_counter()
        launch(sums, starts, STEPS, global_size=ITEMS, local_size=256).wait()
        return time.perf_counter() - start

    return timed, sums


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("functions", nargs="*", default=COMMON.split(), metavar="FUNCTION")
    parser.add_argument("--type", choices=["float", "double"], default="float")
    parser.add_argument("--devices", nargs=2, default=["cpu", "opencl:intel"])
    options = parser.parse_args()

    devices, ratios = [anyspv.device(name) for name in options.devices], []
    print("| Function | {} | {} | Speed-up |\n|---|--:|--:|--:|".format(*options.devices))
    for name in options.functions:
        timers, sums = zip(*(prepare(device, name, options.type) for device in devices), strict=True)
        # Several launches in a row, because the other device's threads spin for a while after its last.
        times = [[min(timed() for _ in range(3)) for timed in timers] for _ in range(ROUNDS)]
        ours, theirs = np.min(times, axis=0) * 1e9 / (ITEMS * STEPS)
        agreeing = np.isclose(*(array.to_numpy() for array in sums), rtol=1e-2, atol=1e-1)
        assert agreeing.mean() > 0.99, f"the devices disagree on {name}"
        ratios.append(theirs / ours)
        print(f"| `{name}` | {ours:.2f} | {theirs:.2f} | {ratios[-1]:.2f} |", flush=True)
    print(f"| geometric mean | | | {geometric_mean(ratios):.2f} |")


if __name__ == "__main__":
    main()
