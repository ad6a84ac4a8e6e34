"""Our OpenCL platform: through PyOpenCL in this process, and from C programs."""

import os
import runpy
import subprocess
import sys
from functools import cache
from pathlib import Path

import pytest

from anyspv.adapters.opencl_common.installed import pip_library
from support.outside import ROOT, missing

NATIVE = ROOT / "native"
EXEC = [sys.executable, "-m", "anyspv", "exec"]


def pyopencl():
    """tests/conftest.py has added the platform to the others."""
    if sys.platform != "linux":
        pytest.skip("the platform is for Linux")
    return pytest.importorskip("pyopencl")


@cache
def _context(name):
    for platform in pyopencl().get_platforms():
        if name in platform.name.lower():
            return pyopencl().Context(platform.get_devices())
    return missing(f"the OpenCL platform {name}")


def new_queue(name="anyspv", **settings):
    return pyopencl().CommandQueue(_context(name), **settings)


@cache
def native_build():
    return runpy.run_path(str(NATIVE / "build.py"))


def c_program(source, folder):
    """Linked with Khronos's loader, as anyone's program is."""
    loader = pip_library("intel-opencl-rt", "libOpenCL.so.1") or missing("an OpenCL loader")
    program = Path(folder, Path(source).stem)
    compiler = [sys.executable, "-m", "ziglang", "cc", "-O2", *native_build()["FLAGS"], "-Werror"]
    subprocess.run([*compiler, source, loader, "-lm", "-o", program], check=True)
    return program


def run_on_platform(*words, status=0, **settings):
    if isinstance(words[0], Path):  # a C program, whose loader is from Intel's wheel and needs its neighbours
        settings["LD_LIBRARY_PATH"] = os.path.join(sys.prefix, "lib")
    done = subprocess.run([*EXEC, *map(str, words)], env=os.environ | settings, capture_output=True, text=True)
    assert done.returncode == status, done.stdout + done.stderr
    return done
