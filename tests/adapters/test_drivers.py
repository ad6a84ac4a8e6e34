"""The `opencl` and `ur` adapters, on real drivers."""

import logging
import os
import subprocess
import sys

import numpy as np
import pytest
from support.cli import run_cli_process
from support.devices import device_fixture, open_device
from support.examples import EXAMPLES, example
from support.kernels import kernel
from support.outside import PORTABILITY, YARDSTICK, missing

import anyspv
from anyspv.adapters.base import Options
from anyspv.adapters.opencl_common import facts
from anyspv.adapters.opencl_common.installed import pip_library, remedy_for_no_driver
from anyspv.adapters.ur import level_zero
from anyspv.runtime.device import Device
from anyspv.spirv.parsing import parse

device = device_fixture(["opencl:intel", "opencl:portable", "ur:intel"])


def saxpy_works(program):
    y, x = np.ones(64, np.float32), np.arange(64, dtype=np.float32)
    program["saxpy"](y, x, 2, 60, global_size=64, local_size=32)
    return np.array_equal(y[:60], 2 * x[:60] + 1)


def test_environment(device):
    env = device.environment
    assert {(1, 0), (1, 4)} <= env.versions
    assert {"Kernel", "Float64", "GenericPointer"} <= env.capabilities
    assert "SPV_EXT_shader_atomic_float_add" in env.extensions
    assert env.identity == anyspv.device("cpu").environment.identity


@pytest.mark.parametrize("name", ["untyped_pointers", "version_1_6"])
def test_module_that_the_driver_refuses_runs_after_retargeting(device, name):
    program = anyspv.build(PORTABILITY / f"modules/{name}.spv", device)
    assert program.report.verdict == "runs after retargeting"
    assert saxpy_works(program)


def test_atomic_on_a_generic_pointer(device):
    body = "%p = OpPtrCastToGeneric %generic_int %count\n%old = OpAtomicIAdd %int %p %int_1 %int_0 %int_2"
    count = np.zeros(1, np.int32)
    anyspv.build(kernel(body, "global_int count"), device)["main"](count, global_size=8)
    assert count == 16


def test_each_work_item_owns_its_struct(device):
    out = np.zeros(40, np.int64)
    padded_struct = anyspv.build(YARDSTICK / "edges/kernels/padded_struct.spv", device)["padded_struct"]
    padded_struct(out, (3, 1 << 40, (11, -2), (1, 2, 3)), (50, 8), global_size=40, local_size=20)
    assert np.array_equal(out, 29 + (1 << 40) + np.arange(40))


@pytest.mark.parametrize("name", ["opencl:intel", "ur:intel"])
def test_compiler_that_exits_does_not_take_us_along(name):
    device, unfitted = open_device(name), parse((PORTABILITY / "refused/unknown_extension.spv").read_bytes())
    with pytest.raises(anyspv.DeviceError, match=r"(?s)driver.*SPV_"):
        device.adapter.load(unfitted, Options())
    assert saxpy_works(anyspv.build(EXAMPLES / "saxpy.spv", device))


def test_time_limit_and_cache(monkeypatch, tmp_path):
    device = open_device("opencl:intel")
    monkeypatch.setenv("ANYSPV_CACHE", str(tmp_path))
    anyspv.build(EXAMPLES / "saxpy.spv", device)
    monkeypatch.setenv("ANYSPV_BUILD_TIMEOUT", "0.001")
    assert saxpy_works(anyspv.build(EXAMPLES / "saxpy.spv", device))
    with pytest.raises(anyspv.DeviceError, match="did not finish"):
        anyspv.build(EXAMPLES / "smooth.spv", device)


def test_kernel_that_the_driver_fails_on_does_not_block_another(caplog):
    module = kernel(
        "OpStore %out %int_9",
        "global_int out",
        interface='\nOpEntryPoint Kernel %other "other"',
        annotations='OpDecorate %absent LinkageAttributes "__absent" Import',  # a name that a driver might supply
        declarations="%nothing = OpTypeFunction %void",
        functions="%absent = OpFunction %void None %nothing\nOpFunctionEnd\n%other = OpFunction %void None %nothing\n"
        "%start = OpLabel\n%call = OpFunctionCall %void %absent\nOpReturn\nOpFunctionEnd",
    )
    with caplog.at_level(logging.WARNING):
        program, out = anyspv.build(module, open_device("opencl:intel")), np.zeros(1, np.int32)
    program["main"](out, global_size=1)
    assert out == 9
    with pytest.raises(anyspv.DeviceError, match="__absent"):
        program["other"]


def test_misaligned_slice_is_refused(device):
    y = device.zeros(64, np.uint8)
    with pytest.raises(anyspv.ArgumentError, match="multiple of 4"):
        example("saxpy", device)(y[1:], y, 2, 4, global_size=4)


def test_device_without_shared_virtual_memory(monkeypatch):
    from anyspv.adapters.opencl import discover

    index, real = open_device("opencl:intel").index, facts.DeviceInfo.raw
    monkeypatch.setattr(
        facts.DeviceInfo, "raw", lambda self, info: b"" if info == facts.Info.SVM_CAPABILITIES else real(self, info)
    )
    device = Device("opencl", index, discover()[index])
    saxpy, y = anyspv.build(EXAMPLES / "saxpy.spv", device)["saxpy"], device.zeros(68, np.float32)
    saxpy(y[64:], np.ones(4, np.float32), 2, 4, global_size=4)
    assert y[63:].to_numpy().tolist() == [0, 2, 2, 2, 2]
    with pytest.raises(anyspv.ArgumentError, match="starts at byte 4"):
        saxpy(y[1:], y, 2, 4, global_size=4)
    with pytest.raises(anyspv.UnsupportedError, match="no shared virtual memory"):
        anyspv.build(EXAMPLES / "particles.spv", device)["advance"]((1, (0, 0), y, y), global_size=1)


def test_device_without_spirv_is_listed_with_the_reason(monkeypatch):
    from anyspv.adapters.opencl import discover

    open_device("opencl")
    real = facts.DeviceInfo.raw
    monkeypatch.setattr(
        facts.DeviceInfo, "raw", lambda self, info: b"" if info == facts.Info.IL_VERSION else real(self, info)
    )
    with pytest.raises(anyspv.DeviceError, match="takes no SPIR-V"):
        anyspv.build(EXAMPLES / "saxpy.spv", Device("opencl", 0, discover()[0]))


def test_level_zero_environment_from_real_answers():
    """Level Zero needs an Intel GPU, but its queries are Unified Runtime's, which a CPU answers too."""
    device = open_device("ur:intel")
    env = level_zero.environment_of("gpu", device.adapter.device.raw)
    assert (env.dialect, env.versions) == ("level-zero", device.environment.versions)
    assert env.limits.max_local_size == device.environment.limits.max_local_size
    assert {"Float64", "SubgroupDispatch", "GroupNonUniformBallot", "GroupNonUniformShuffle"} <= env.capabilities


@pytest.mark.parametrize("kind", ["opencl", "ur"])
def test_pip_drivers_need_no_environment_variables(kind):
    if not pip_library("intel-opencl-rt", "libintelocl.so"):
        missing("the intel extra")
    env = {name: value for name, value in os.environ.items() if not name.startswith(("OCL_", "LD_"))}
    command = ["run", EXAMPLES / "saxpy.spv", "--device", f"{kind}:intel", "--global", "2", "ones", "ones", "2", "2"]
    assert "[3. 3.]" in subprocess.check_output([sys.executable, "-m", "anyspv", *command], env=env, text=True)


def test_opencl_needs_no_home(tmp_path):
    (tmp_path / "file").touch()
    nowhere = str(tmp_path / "file/home")
    open_device("opencl:intel")
    line = ["run", EXAMPLES / "saxpy.spv", "--device", "opencl:intel", "--global", "2", "ones", "ones", "2", "2"]
    done = run_cli_process(*line, "--json", env=os.environ | {"HOME": nowhere, "XDG_CACHE_HOME": nowhere})
    assert (done.status, done.err) == (0, "")
    assert done.json["changed"][0]["values"] == [3, 3]


@pytest.mark.parametrize(
    ("vendors", "installed", "advice"),
    [("/nowhere", "lib", "unset OCL_ICD_VENDORS"), ("", "lib", "before any other use"), ("", None, "pip install")],
    ids=["hidden-by-a-variable", "listed-too-early", "absent"],
)
def test_remedy_for_no_driver(vendors, installed, advice, monkeypatch):
    monkeypatch.setenv("OCL_ICD_VENDORS", vendors)
    monkeypatch.delenv("OCL_ICD_FILENAMES", raising=False)
    monkeypatch.setattr("anyspv.adapters.opencl_common.installed.pip_library", lambda *names: installed)
    assert advice in remedy_for_no_driver()
