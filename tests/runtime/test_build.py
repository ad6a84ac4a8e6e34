import logging
import pickle
import subprocess
import sys

import numpy as np
import pytest
from support.devices import BOTH_WAYS, device_fixture, open_device
from support.examples import EXAMPLES, example
from support.kernels import kernel
from support.outside import PORTABILITY

import anyspv

device = device_fixture(BOTH_WAYS)

SAXPY = EXAMPLES / "saxpy.spv"
UNKNOWN_EXTENSION = PORTABILITY / "refused/unknown_extension.spv"
TUNABLE = kernel(
    "OpStore %out %level",
    "global_int out",
    declarations="%level = OpSpecConstant %int 1",
    annotations='OpName %level "level"\nOpDecorate %level SpecId 3',
)
HALF_RUNNABLE = kernel(
    "OpStore %out %int_9",
    "global_int out",
    interface='\nOpEntryPoint Kernel %other "other"',
    annotations='OpDecorate %absent LinkageAttributes "absent" Import',
    declarations="%nothing = OpTypeFunction %void",
    functions="""
        %absent = OpFunction %void None %nothing
        OpFunctionEnd
        %other = OpFunction %void None %nothing
        %start = OpLabel
        %call = OpFunctionCall %void %absent
        OpReturn
        OpFunctionEnd
    """,
)


def stored_by(main):
    out = np.zeros(1, np.int32)
    main(out, global_size=1)
    return out[0]


@pytest.mark.parametrize(("spec", "expected"), [(None, 1), ({3: 5}, 5), ({"level": np.int8(-6)}, -6)])
def test_spec(spec, expected):
    assert stored_by(anyspv.build(TUNABLE, spec=spec)["main"]) == expected


def test_one_kernel_does_not_block_another(device):
    program = anyspv.build(HALF_RUNNABLE, device)
    assert list(program) == ["main", "other"]
    assert stored_by(program["main"]) == 9
    with pytest.raises(anyspv.UnsupportedError, match="absent"):
        program["other"]


@pytest.mark.parametrize(
    ("modules", "spec", "expected"),
    [
        pytest.param([UNKNOWN_EXTENSION, TUNABLE, SAXPY], {3: 4}, 4, id="skips-what-cannot-run"),
        pytest.param([HALF_RUNNABLE, TUNABLE], {3: 4}, 4, id="prefers-a-whole-module"),
        pytest.param([UNKNOWN_EXTENSION, HALF_RUNNABLE], None, 9, id="takes-part-of-one"),
    ],
)
def test_first_module_that_fits(modules, spec, expected):
    program = anyspv.build(modules, spec=spec)
    assert stored_by(program["main"]) == expected
    assert [verdict.applies for verdict in program.variant.verdicts] == [False, True]
    assert program.variant.verdicts[0].reason in program.variant.reason


def test_program_tells_its_variant():
    program, y = anyspv.build(PORTABILITY / "variants/linked.spv"), np.zeros(5, np.float32)
    program["saxpy"](y, np.ones(4, np.float32), 2, 4, global_size=4)
    has_avx2 = "avx2" in program.device.environment.identity.features
    assert (y[4], "avx2" in program.variant.name) == (2 if has_avx2 else 1, has_avx2)
    assert anyspv.build(SAXPY).variant is None


@pytest.mark.parametrize(
    ("module", "options", "error", "message"),
    [
        pytest.param([], {}, anyspv.ArgumentError, "empty", id="no-modules"),
        pytest.param([UNKNOWN_EXTENSION] * 2, {}, anyspv.UnsupportedError, "none of the 2", id="none-fits"),
        pytest.param([TUNABLE], {"spec": {"lvl": 1}}, anyspv.ArgumentError, "'level'", id="unknown-constant"),
        pytest.param(SAXPY, {"spec": [1]}, anyspv.ArgumentError, "dict", id="spec-is-a-list"),
        pytest.param(SAXPY, {"width": 3}, anyspv.ArgumentError, "power of two", id="width"),
        pytest.param(SAXPY, {"time_limit": 1}, anyspv.ArgumentError, "checked", id="limit-unchecked"),
        pytest.param(SAXPY, {"time_limit": 0, "checked": True}, anyspv.ArgumentError, "above 0", id="no-time"),
        pytest.param(SAXPY, {"device": "gpu"}, anyspv.DeviceError, "no kind of device", id="unknown-kind"),
        pytest.param(SAXPY, {"device": "cpu:1"}, anyspv.DeviceError, "choose one of: cpu", id="unknown-index"),
        pytest.param(SAXPY, {"device": 0}, anyspv.ArgumentError, "neither", id="not-a-name"),
    ],
)
def test_build_is_refused(module, options, error, message):
    with pytest.raises(error, match=message):
        anyspv.build(module, **options)


def test_checked_mode_never_falls_back():
    with pytest.raises(anyspv.UnsupportedError, match="cpu only"):
        anyspv.build(SAXPY, open_device("opencl:intel"), checked=True)


def test_program_is_a_mapping():
    program = anyspv.build(SAXPY, width=1)
    assert program["saxpy"] is program["axp"]
    assert program["saxpy"].report["width"] == 1
    assert program.get("daxpy") is None
    with pytest.raises(anyspv.ArgumentError, match="saxpy"):
        program["daxpy"]


def test_device_by_name(device, monkeypatch):
    for name in device.name, f" {device.name.upper()}", f"{device.kind}:{device.model}":
        assert anyspv.device(name).model == device.model
    monkeypatch.setenv("ANYSPV_DEVICE", device.name)
    assert anyspv.device() is device is pickle.loads(pickle.dumps(device))
    assert device in anyspv.devices()


def test_kernel_pickles_and_builds_once(caplog):
    data = pickle.dumps(anyspv.build(TUNABLE, spec={3: 8})["main"])
    assert bytes(TUNABLE) in data
    with caplog.at_level(logging.INFO, "anyspv.runtime"):
        caplog.clear()
        copies = [pickle.loads(data) for _ in range(3)]
        assert not caplog.records  # a scheduler unpickles it too, and may lack the device
        assert [stored_by(copy) for copy in copies] == [8, 8, 8]
    assert len(caplog.records) == 1
    assert stored_by(pickle.loads(pickle.dumps(anyspv.build(TUNABLE)))["main"]) == 1


def test_pickle_holds_every_variant():
    module = anyspv.load(PORTABILITY / "variants/linked.spv")
    assert bytes(module) in pickle.dumps(anyspv.build(module)["saxpy"])


def test_kernel_repr():
    assert repr(example("saxpy")) == "<Kernel saxpy(global float* y, global float* x, float a, int n) on cpu>"


def test_cpu_loads_no_driver():
    script = "import anyspv, sys; anyspv.device('cpu').environment; print(*sys.modules)"
    loaded = set(subprocess.check_output([sys.executable, "-c", script], text=True).split())
    assert "anyspv.adapters.cpu" in loaded
    assert not loaded & {"pyopencl", "anyspv.adapters.ur", "numpy", "llvmlite"}


def test_a_modules_kernels_name_the_nearest_to_a_typo():
    kernels = anyspv.load(text="kernel void saxpy() {} kernel void blur() {}").kernels
    with pytest.raises(KeyError, match=r"did you mean:\n +saxpy$"):
        kernels["saxpi"]
    assert kernels.get("saxpi") is None
