"""Time the yardstick on an NVIDIA GPU beside the same kernels built by NVRTC, checking each result.

    pip install 'anyspv[cuda]' nvidia-cuda-nvrtc
    python compare.py [--device cuda:0] [--flavour O0] [KERNEL ...]

A time is the best of several launches by the GPU's own clock. Exits 1 if a result is wrong, or if anyspv is
more than 10% slower by geometric mean. `--no-gpu sm_90` only compiles both, and compares their registers.
"""

import argparse
import ctypes
import importlib
import re
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import geometric_mean

import numpy as np
from cuda.bindings import nvrtc
from cuda.pathfinder import find_nvidia_binary_utility

import anyspv
from anyspv.adapters.cuda import driver
from anyspv.adapters.cuda.kernel import CudaCompletion
from anyspv.codegen.ptx.kernel import compile_kernel
from anyspv.codegen.ptx.layout import Promises

HERE = Path(__file__).parent
YARDSTICK = HERE.parent / "yardstick"
TARGET = 1.10


def output_of(kind, program):
    _, size = getattr(nvrtc, f"nvrtcGet{kind}Size")(program)
    getattr(nvrtc, f"nvrtcGet{kind}")(program, data := bytearray(size))
    return bytes(data)


def build_with_nvrtc(architecture):
    """The machine code of kernels.cu, and the assembler's account of it."""
    _, program = nvrtc.nvrtcCreateProgram((HERE / "kernels.cu").read_bytes(), b"kernels.cu", 0, [], [])
    options = [f"--gpu-architecture={architecture}".encode(), b"--ptxas-options=-v"]
    (status,) = nvrtc.nvrtcCompileProgram(program, len(options), options)
    log = output_of("ProgramLog", program).decode(errors="replace")
    if status != nvrtc.nvrtcResult.NVRTC_SUCCESS:
        sys.exit(log)
    return output_of("CUBIN", program), log


def place(device, arg):
    if isinstance(arg, np.ndarray):
        return device.asarray(arg)
    return anyspv.Local(arg.dtype, arg.count) if hasattr(arg, "count") else arg


def anyspv_launcher(device, path, name, case, args):
    kernel = anyspv.build(path, device)[name]
    return lambda: kernel(*args, global_size=case.global_size, local_size=case.local_size).seconds


def nvrtc_launcher(device, module, name, case, args):
    context = device.adapter.context
    with context.current():
        function = driver.call("cuModuleGetFunction", module, name.encode())
    shared = sum(arg.nbytes for arg in args if isinstance(arg, anyspv.Local))
    passed = [arg for arg in args if not isinstance(arg, anyspv.Local)]
    values = [np.array(arg if isinstance(arg, np.generic) else np.uint64(arg.address)) for arg in passed]
    block = (*case.local_size, 1, 1)[:3]
    grid = [extent // size for extent, size in zip((*case.global_size, 1, 1), block, strict=False)]

    def launch():
        pointers = (ctypes.c_void_p * len(values))(*(value.ctypes.data for value in values))
        with context.current():
            events = CudaCompletion(context)
            driver.call("cuEventRecord", events.start, context.stream)
            driver.call(
                "cuLaunchKernel", function, *grid, *block, shared, context.stream, ctypes.addressof(pointers), 0
            )
            driver.call("cuEventRecord", events.end, context.stream)
        events.wait()
        return events.seconds()

    return launch


def best_seconds(launcher, device, code, name, case, launches):
    args = [place(device, arg) for arg in case.args]
    launch = launcher(device, code, name, case, args)
    launch()
    if not case.accepts(args[0].to_numpy()):
        sys.exit(f"{name}: wrong result from {launcher.__name__}")
    return min(launch() for _ in range(launches))


def compare_times(paths, device, launches):
    cases, ratios = importlib.import_module("cases"), []
    with device.adapter.context.current():
        module = driver.call("cuModuleLoadData", build_with_nvrtc(device.adapter.architecture)[0])
    print(f"{device.model}\n{'ms a launch':16}{'anyspv':>10}{'NVRTC':>10}{'ratio':>8}")
    for name, path in paths.items():
        case = getattr(cases, name)(np.random.default_rng(7))
        ours = best_seconds(anyspv_launcher, device, path, name, case, launches)
        theirs = best_seconds(nvrtc_launcher, device, module, name, case, launches)
        ratios.append(ours / theirs)
        print(f"{name:16}{ours * 1e3:10.3f}{theirs * 1e3:10.3f}{ratios[-1]:8.2f}", flush=True)
    print(f"anyspv takes {geometric_mean(ratios):.2f}x NVRTC's time (geometric mean; worst {max(ratios):.2f}x)")
    return geometric_mean(ratios) > TARGET


def registers_in(log):
    return dict(re.findall(r"entry function '(?:anyspv_)?(\w+)'.*?Used (\d+) registers", log, re.DOTALL))


def compare_registers(paths, architecture):
    theirs = registers_in(build_with_nvrtc(architecture)[1])
    print(f"{'registers':16}{'anyspv':>10}{'NVRTC':>10}")
    for name, path in paths.items():
        module = anyspv.retarget(path, f"cuda:{architecture}")
        ptx = compile_kernel(module, name, architecture, Promises(pointer_alignment=16)).code.decode()
        with tempfile.TemporaryDirectory() as folder:
            command = [find_nvidia_binary_utility("ptxas"), "-v", f"-arch={architecture}", "-o", f"{folder}/out", "-"]
            log = subprocess.run(command, input=ptx, capture_output=True, text=True, check=True).stderr
        print(f"{name:16}{registers_in(log)[name]:>10}{theirs[name]:>10}")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("kernels", nargs="*")
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--flavour", default="", choices=["", "O0", "llvm23"], help="which compiler's module")
    parser.add_argument("--launches", type=int, default=20)
    parser.add_argument("--no-gpu", metavar="ARCHITECTURE")
    options = parser.parse_args()

    sys.path.insert(0, str(YARDSTICK))
    names = options.kernels or sorted(path.stem for path in YARDSTICK.glob("kernels/*.cl"))
    paths = {name: YARDSTICK / "kernels" / ".".join(filter(None, (name, options.flavour, "spv"))) for name in names}
    try:
        if options.no_gpu:
            return compare_registers(paths, options.no_gpu)
        return compare_times(paths, anyspv.device(options.device), options.launches)
    except anyspv.Error as error:
        return str(error)


if __name__ == "__main__":
    sys.exit(main())
