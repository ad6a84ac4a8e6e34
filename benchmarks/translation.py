"""Send the yardstick, its edges and the portability modules through the translator, and check every result.

    python translation.py [--clangs clang-15 clang-19] [--runners anyspv:cpu pocl] [KERNEL ...]

Each kernel is compiled by each clang at -O0 and -O2 and translated; that module must pass spirv-val and run on
every runner. It then goes to LLVM IR and back, once through anyspv and once through llvm-spirv, and runs on the
first. The name "portability" stands for those modules. Exits 1 on any failure.
"""

import argparse
import runpy
import subprocess
import sys
import tempfile
from itertools import cycle, product
from pathlib import Path

import numpy as np

import anyspv

HERE = Path(__file__).resolve().parent
sys.path[:0] = [str(HERE / "yardstick"), str(HERE / "portability")]
from compare import attempt  # noqa: E402
from matrix import FirstSixty  # noqa: E402
from retarget_sweep import complaint  # noqa: E402

TARGET_ENVS = cycle(["CL1.2", "CL2.0", "SPV-IR"])
SHARES_STRUCTS = ("pocl", "padded_struct")  # its own fault, with any translator's module


def output_of(*command, data=b""):
    return subprocess.run(command, input=data, stdout=subprocess.PIPE, check=True).stdout


def failures(label, module, name, case, runners):
    problems = [] if label.endswith("llvm-spirv") else [complaint(module)]
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "module.spv")
        path.write_bytes(bytes(module))
        results = {
            runner: attempt(runner, path, name, case, 1) for runner in runners if (runner, name) != SHARES_STRUCTS
        }
    problems += [f"{runner}: {result}" for runner, result in results.items() if isinstance(result, str)]
    print(f"{label:60}{'; '.join(filter(None, problems)) or 'ok'}", flush=True)
    return any(problems)


def round_trips(label, module, name, case, runner):
    target_env = next(TARGET_ENVS)
    text = anyspv.to_llvm(module, target_env=target_env)
    theirs = output_of("llvm-spirv-19", "--spirv-ext=+all,-SPV_INTEL_optnone", data=output_of("llvm-as-19", data=text))
    modules = {"anyspv": anyspv.to_spirv(text, extensions="+all"), "llvm-spirv": anyspv.load(theirs)}
    return sum(
        failures(f"{label}, {target_env}, back by {by}", back, name, case, [runner]) for by, back in modules.items()
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("kernels", nargs="*")
    parser.add_argument("--clangs", nargs="+", default=["clang-15", "clang-19"])
    parser.add_argument("--runners", nargs="+", default=["anyspv:cpu", "pocl"])
    options = parser.parse_args()
    failed = 0
    for source in sorted((HERE / "yardstick").rglob("*.cl")):
        if options.kernels and source.stem not in options.kernels:
            continue
        case = runpy.run_path(source.parents[1] / "cases.py")[source.stem](np.random.default_rng(7))
        for clang, level in product(options.clangs, ["-O0", "-O2"]):
            label = f"{source.stem} {clang} {level}"
            module = anyspv.to_spirv(
                output_of(clang, "-c", "-emit-llvm", "--target=spir64", "-cl-std=CL2.0", level, source, "-o", "-")
            )
            failed += failures(label, module, source.stem, case, options.runners)
            failed += round_trips(label, module, source.stem, case, options.runners[0])
    if not options.kernels or "portability" in options.kernels:
        x = np.arange(64, dtype=np.float32)
        case = FirstSixty((np.ones_like(x), x, np.float32(2), np.int32(60)), (64,), (32,), 2 * x[:60] + 1)
        for path in sorted((HERE / "portability/modules").glob("*.spv")):
            module = anyspv.specialize(path, anyspv.device("cpu").environment)
            failed += round_trips(path.stem, module, "saxpy", case, options.runners[0])
    print(f"{failed} failed")
    return bool(failed)


if __name__ == "__main__":
    sys.exit(main())
