"""The `cuda` devices, through NVIDIA's cuda-bindings."""

from functools import partial

from anyspv.adapters.base import Found
from anyspv.adapters.cuda import driver
from anyspv.environments.cuda import OLDEST

_MAX_NAME_BYTES = 256


def _found(ordinal: int) -> Found:
    from anyspv.adapters.cuda.adapter import CudaAdapter

    device = driver.call("cuDeviceGet", ordinal)
    name = driver.call("cuDeviceGetName", _MAX_NAME_BYTES, device).partition(b"\0")[0].decode(errors="replace")
    major, minor = (driver.device_attribute(device, f"COMPUTE_CAPABILITY_{part}") for part in ("MAJOR", "MINOR"))
    too_old = f"its compute capability is {major}.{minor}, and anyspv needs {OLDEST[0]}.{OLDEST[1]}"
    opener = partial(CudaAdapter, ordinal, device, major, minor)
    return Found("NVIDIA CUDA", name, opener, too_old if (major, minor) < OLDEST else "")


def discover() -> list[Found]:
    driver.call("cuInit", 0)
    return [_found(ordinal) for ordinal in range(driver.call("cuDeviceGetCount"))]
