"""Run the yardstick in checked mode beside the unchecked code at width 1, checking each result.

    python checked_cost.py [--flavour O0] [--suite yardstick/edges] [KERNEL ...]

A time is the best of a few launches, with the data already on the device. Exits 1 on a wrong result; a fault
in a correct kernel raises.
"""

import argparse
import importlib
import sys
from pathlib import Path
from statistics import geometric_mean

import numpy as np

import anyspv

YARDSTICK = Path(__file__).parent / "yardstick"


def best_seconds(module, name, case, launches, **options):
    """None if the result is wrong."""
    device = anyspv.device("cpu")

    def place(arg):
        if isinstance(arg, np.ndarray):
            return device.asarray(arg)
        return anyspv.Local(arg.dtype, arg.count) if hasattr(arg, "count") else arg

    kernel, args = anyspv.build(module, device, **options)[name], [place(arg) for arg in case.args]
    sizes = {"global_size": case.global_size, "local_size": case.local_size}
    first = kernel(*args, **sizes).seconds
    if not case.accepts(args[0].to_numpy()):
        return None
    return min([first, *(kernel(*args, **sizes).seconds for _ in range(launches - 1))])


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("kernels", nargs="*")
    parser.add_argument("--suite", type=Path, default=YARDSTICK, help="holds cases.py and kernels/")
    parser.add_argument("--flavour", default="", choices=["", "O0", "llvm23"], help="which compiler's module")
    parser.add_argument("--launches", type=int, default=3)
    options = parser.parse_args()

    sys.path[:0] = [str(options.suite), str(YARDSTICK)]
    cases, ratios, wrong = importlib.import_module("cases"), [], False
    print(f"{'ms a launch':20}{'width 1':>10}{'checked':>10}{'ratio':>8}")
    for name in options.kernels or sorted(path.stem for path in options.suite.glob("kernels/*.cl")):
        case = getattr(cases, name)(np.random.default_rng(7))
        module = anyspv.load(options.suite / "kernels" / ".".join(filter(None, (name, options.flavour, "spv"))))
        plain, checked = (
            best_seconds(module, name, case, options.launches, **how) for how in ({"width": 1}, {"checked": True})
        )
        if plain is None or checked is None:
            print(f"{name:20}wrong result {'at width 1' if plain is None else 'when checked'}")
            wrong = True
            continue
        ratios.append(checked / plain)
        print(f"{name:20}{plain * 1e3:10.2f}{checked * 1e3:10.2f}{ratios[-1]:8.1f}", flush=True)
    if ratios:
        print(
            f"checking costs {geometric_mean(ratios):.1f}x (geometric mean of {len(ratios)}; worst {max(ratios):.1f}x)"
        )
    return wrong


if __name__ == "__main__":
    sys.exit(main())
