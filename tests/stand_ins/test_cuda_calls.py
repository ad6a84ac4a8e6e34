"""The CUDA adapter and NVIDIA's own bindings, on a stand-in for the driver that checks each call."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

PROGRAMS = Path(__file__).with_name("programs")
EXPECTED = """\
4x1x1 blocks of 128x2x1, 80000 shared, given 3 and 7
[7 3]
1x65535x1 blocks of 1x1x1, 16 shared, given 7 and 9
1x4465x1 blocks of 1x1x1, 16 shared, given 9 and 9
[9 3]
DeviceError cuMemAlloc failed with CUDA_ERROR_OUT_OF_MEMORY
1x1x1 blocks of 1x1x1, 16 shared, given 7 and -1
KernelFault a kernel stopped with CUDA_ERROR_LAUNCH_FAILED
"""


@pytest.mark.skipif(sys.platform != "linux", reason="the stand-in is for Linux")
def test_the_calls_of_a_users_program(tmp_path):
    compiler = [sys.executable, "-m", "ziglang", "cc", "-O1", "-Wall", "-Wextra", "-Werror", "-shared", "-fPIC"]
    naming = ["-Wl,-soname,libcuda.so.1", "-o", tmp_path / "libcuda.so.1"]
    subprocess.run([*compiler, PROGRAMS / "libcuda.c", *naming], check=True)

    settings = os.environ | {"LD_LIBRARY_PATH": str(tmp_path)}
    done = subprocess.run([sys.executable, PROGRAMS / "on_cuda.py"], env=settings, capture_output=True, text=True)

    assert (done.returncode, done.stderr, done.stdout) == (0, "", EXPECTED)
