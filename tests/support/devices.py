"""Run a test on each device that anyspv supports, skipping those that this machine lacks."""

import pytest

import anyspv
from support.apart import IN_PROCESS
from support.outside import missing

DRIVERS = [
    "opencl:intel",
    "opencl:portable",
    "ur:intel",
    "vulkan",
    "cuda",
]
NAMES = ["cpu", *DRIVERS]
BOTH_WAYS = [*NAMES, pytest.param("vulkan", id=IN_PROCESS)]  # for tests/runtime


def open_device(name):
    try:
        return anyspv.device(name)
    except anyspv.DeviceError as error:
        if name == "cuda":  # no machine is required to have a GPU
            pytest.skip(f"needs an NVIDIA GPU ({error.cause})")
        return missing(f"the device {name} ({error.cause})")


def device_fixture(names=NAMES):
    """Write `device = device_fixture()` in a test module; each test that takes `device` then runs once for each."""

    @pytest.fixture(scope="module", params=names)
    def device(request):
        return open_device(request.param)

    return device
