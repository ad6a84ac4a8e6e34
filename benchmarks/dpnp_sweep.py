"""Compile a seeded sample of real modules for each target, and have that target's own tool judge the code.

    pip download --no-deps dpnp==0.20.0 && anyspv extract dpnp-*.whl -o dpnp
    python dpnp_sweep.py dpnp [--targets cpu vulkan cuda] [--sample 300] [--seed 0] [--part 0:50]

A module counts as valid if all its kernels are. It is refused if anyspv says by name what it cannot do.
Anything else is a failure, and the exit status is then 1.
"""

import argparse
import os
import random
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import anyspv
from anyspv.cli.batch import module_paths
from anyspv.toolchain.operations import specialize


def judge(command, code):
    done = subprocess.run(command, input=code, capture_output=True, check=False)
    if done.returncode:
        raise RuntimeError(f"{Path(command[0]).name}: {(done.stdout + done.stderr).decode(errors='replace')}")


def fitted(module, environment):
    env = anyspv.environment(environment)
    module = specialize(module, env, defaults=True)
    return anyspv.retarget(module, env, kernels=list(module.kernels))


def for_cpu(module):
    widths = [kernel.report["width"] for kernel in anyspv.build(module, device="cpu").values()]
    return {"kernels": len(widths), "vectorised": sum(width > 1 for width in widths)}


def for_vulkan(module):
    from anyspv.codegen.vulkan.shader import compile_shader
    from anyspv.environments.vulkan import ANY_VULKAN

    module = fitted(module, ANY_VULKAN)
    for name in module.kernels:
        judge(["spirv-val", "--target-env", "vulkan1.2", "-"], compile_shader(module, name).code)


def for_cuda(module, architecture="sm_90"):
    from cuda.pathfinder import find_nvidia_binary_utility

    from anyspv.codegen.ptx.kernel import compile_kernel

    module = fitted(module, f"cuda:{architecture}")
    with tempfile.TemporaryDirectory() as folder:
        ptxas = [find_nvidia_binary_utility("ptxas"), f"-arch={architecture}", "-o", f"{folder}/out.cubin", "-"]
        for name in module.kernels:
            judge(ptxas, compile_kernel(module, name, architecture).code)


TARGETS = {
    "cpu": for_cpu,
    "vulkan": for_vulkan,
    "cuda": for_cuda,
}


def verdict(compile_for, path, counts):
    try:
        counts.update(compile_for(anyspv.load(path)))
    except anyspv.UnsupportedError as error:
        return "refused", error.cause
    except Exception as error:
        return "failed", f"{type(error).__name__}: {error}"
    return "valid", ""


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("paths", nargs="+")
    parser.add_argument("--targets", nargs="+", choices=TARGETS, default=list(TARGETS))
    parser.add_argument("--sample", type=int, default=300)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--part", default=":", help="a slice of the sample, as START:END")
    options = parser.parse_args()

    os.environ["ANYSPV_CACHE"] = "0"
    paths = module_paths(options.paths)
    paths = random.Random(options.seed).sample(paths, min(options.sample, len(paths)))
    paths = paths[slice(*(int(end) if end else None for end in options.part.split(":")))]
    failures = 0
    for target in options.targets:
        counts, start = Counter(), time.perf_counter()
        for path in paths:
            outcome, cause = verdict(TARGETS[target], path, counts)
            counts[outcome] += 1
            if cause:
                print(f"{target} {outcome} {Path(path).name}: {' '.join(cause.split())[:300]}", flush=True)
        tally = ", ".join(f"{counts[outcome]} {outcome}" for outcome in ("valid", "refused", "failed"))
        tally += f"; {counts['vectorised']} of {counts['kernels']} kernels vectorised" * ("kernels" in counts)
        print(f"{target}: of {len(paths)} modules, {tally}, in {time.perf_counter() - start:.0f} s")
        failures += counts["failed"]
    return bool(failures)


if __name__ == "__main__":
    sys.exit(main())
