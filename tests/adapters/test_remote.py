"""Drivers in a process of their own. The tests of every device also run on one, since Vulkan is kept apart here."""

import os
import subprocess
import sys

import pytest
from support.devices import open_device
from support.outside import ROOT

SCRIPT = """
import sys, numpy as np, anyspv
for name in sys.argv[1:]:
    saxpy, y = anyspv.build("examples/saxpy.spv", name)["saxpy"], np.ones(5_000_000, np.float32)
    saxpy(y, np.arange(len(y), dtype=np.float32), 2.0, len(y), global_size=len(y))
    assert (y == 2 * np.arange(len(y)) + 1).all()
"""


def run_python(*arguments, **settings):
    done = subprocess.run(
        [sys.executable, *arguments], cwd=ROOT, env=os.environ | settings, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout[-6000:] + done.stderr[-3000:]
    return done.stdout


@pytest.mark.parametrize(
    "names", [("opencl:portable", "vulkan"), ("vulkan", "opencl:portable", "ur:intel")], ids=" then ".join
)
def test_drivers_with_their_own_llvm_work_in_either_order(names):
    for name in names:
        open_device(name)
    # The drivers' caches would spare them from generating code, which is when they crash.
    run_python("-c", SCRIPT, *names, ANYSPV_SEPARATE="", MESA_SHADER_CACHE_DISABLE="true", POCL_KERNEL_CACHE="0")


def test_a_driver_alone_stays_in_the_process():
    open_device("vulkan")
    script = SCRIPT + "print('separate_process' in saxpy.report)"
    assert run_python("-c", script, "cpu", "vulkan", ANYSPV_SEPARATE="") == "False\n"


def test_the_end_of_the_process_is_a_device_error():
    open_device("opencl:intel")
    ending = """
saxpy.device.adapter._link._process._child.kill()
for _ in range(2):
    try:
        saxpy(y, y, 2.0, 1, global_size=1)
    except anyspv.DeviceError as error:
        print(error.cause)
"""
    printed = run_python("-c", SCRIPT + ending, "opencl:intel", ANYSPV_SEPARATE="OpenCL, ur")
    assert printed == "its driver, in another process, crashed (Killed)\n" * 2
