"""The benchmark suites' launches and NumPy references, as test cases."""

import importlib.util
import sys
from functools import cache, lru_cache

import numpy as np

import anyspv
from support.outside import ROOT, YARDSTICK

SUITES = {"yardstick": YARDSTICK, "edges": YARDSTICK / "edges", "shapes": ROOT / "benchmarks/shapes"}
FLAVOURS = ("spv", "O0.spv", "llvm23.spv")
KERNELS = [(suite, path.stem) for suite, folder in SUITES.items() for path in sorted(folder.glob("kernels/*.cl"))]


def module_path(suite, name, flavour="spv"):
    return SUITES[suite] / "kernels" / f"{name}.{flavour}"


def _imported(name, path):
    spec = importlib.util.spec_from_file_location(name, path)
    sys.modules[name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(sys.modules[name])
    return sys.modules[name]


@cache
def _cases(suite):
    if "case" not in sys.modules:
        _imported("case", YARDSTICK / "case.py")
    return _imported(f"{suite}_cases", SUITES[suite] / "cases.py")


@lru_cache(maxsize=1)
def case_of(suite, name):
    return getattr(_cases(suite), name)(np.random.default_rng(7))


def gives_right_result(kernel, case):
    def placed(arg):
        if type(arg).__name__ == "Scratch":
            return anyspv.Local(arg.dtype, arg.count)
        return kernel.device.asarray(arg) if isinstance(arg, np.ndarray) else arg

    args = [placed(arg) for arg in case.args]
    kernel(*args, global_size=case.global_size, local_size=case.local_size).wait()
    return case.accepts(args[0].to_numpy())
