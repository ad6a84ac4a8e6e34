"""Time translating beside llvm-spirv 19, its growth with size, and a cached build from source beside PoCL's.

python translation_time.py
"""

import subprocess
import sys
import tempfile
import timeit
from functools import partial
from pathlib import Path
from statistics import geometric_mean

import pyopencl as cl

import anyspv

KERNELS = sorted((Path(__file__).resolve().parent / "yardstick/kernels").glob("*.cl"))
CLANG = ["clang-19", "-c", "-emit-llvm", "--target=spir64", "-cl-std=CL2.0", "-O2", "-x", "cl", "-", "-o"]
STATEMENT = "if (x[i + {0}] > s) s = s * y[{0}] + sqrt(x[i * {0}]); else y[i + {0}] = s;"
SHAPES = {
    "kernels": lambda n: "".join(kernel(f"k{k}", 20) for k in range(n // 20)),
    "one kernel": lambda n: kernel("k", n),
}


def kernel(name, statements):
    body = "\n".join(STATEMENT.format(n) for n in range(statements))
    return f"kernel void {name}(global float *x, global float *y, float s) {{ size_t i = get_global_id(0); {body} }}\n"


def milliseconds(action):
    return 1000 * min(timeit.repeat(action, number=1, repeat=7))


def command(*words):
    return milliseconds(partial(subprocess.run, words, check=True))


def translations(text, folder):
    bitcode, output = folder / "in.bc", folder / "out.spv"
    subprocess.run([*CLANG, bitcode], input=text.encode(), check=True)
    return {
        "llvm-spirv": command("llvm-spirv-19", bitcode, "-o", output),
        "to_spirv": milliseconds(partial(anyspv.to_spirv, bitcode)),
        "anyspv translate": command("anyspv", "translate", bitcode, "-o", output),
    }


def cached_builds(text):
    (pocl,) = (platform for platform in cl.get_platforms() if "Portable" in platform.name)
    context = cl.Context(pocl.get_devices())
    return {
        "PoCL": milliseconds(lambda: cl.Program(context, text).build(cache_dir=False).all_kernels()),
        "anyspv": milliseconds(lambda: anyspv.build(text=text)),
    }


def report(label, rows):
    print(f"{label:30}", ", ".join(f"{key} {geometric_mean(row[key] for row in rows):.1f} ms" for key in rows[0]))


def main():
    report("Python's start", [{"": command(sys.executable, "-c", "pass")}])
    with tempfile.TemporaryDirectory() as folder:
        report("yardstick", [translations(path.read_text(), Path(folder)) for path in KERNELS])
        for name, shape in SHAPES.items():
            for statements in (200, 2000):
                report(f"{name}, {statements} statements", [translations(shape(statements), Path(folder))])
    report("cached build", [cached_builds(path.read_text()) for path in KERNELS])


if __name__ == "__main__":
    main()
