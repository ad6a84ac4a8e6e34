"""One SPIR-V kernel binary, every device.

Names load on first use, so that reading and checking modules needs neither NumPy nor LLVM.
"""

import importlib
from typing import TYPE_CHECKING

from anyspv.errors import ArgumentError, DeviceError, Error, InvalidModuleError, KernelFault, UnsupportedError
from anyspv.version import __version__

if TYPE_CHECKING:
    from anyspv.environments.model import Environment
    from anyspv.environments.sources import environment
    from anyspv.llvm.translate import load, to_llvm, to_spirv
    from anyspv.runtime.arguments import Local
    from anyspv.runtime.arrays import DeviceArray
    from anyspv.runtime.device import Device
    from anyspv.runtime.discovery import device, devices
    from anyspv.runtime.kernel import Kernel
    from anyspv.runtime.launcher import Event
    from anyspv.runtime.program import Program, build
    from anyspv.spirv.module import Module
    from anyspv.transforms.link import link
    from anyspv.transforms.retarget import check, retarget
    from anyspv.transforms.specialize import specialize

_HOMES = {
    "Environment": "environments.model",
    "environment": "environments.sources",
    "check": "transforms.retarget",
    "retarget": "transforms.retarget",
    "Device": "runtime.device",
    "DeviceArray": "runtime.arrays",
    "Event": "runtime.launcher",
    "Kernel": "runtime.kernel",
    "Local": "runtime.arguments",
    "Program": "runtime.program",
    "build": "runtime.program",
    "device": "runtime.discovery",
    "devices": "runtime.discovery",
    "Module": "spirv.module",
    "link": "transforms.link",
    "load": "llvm.translate",
    "to_llvm": "llvm.translate",
    "to_spirv": "llvm.translate",
    "specialize": "transforms.specialize",
}

__all__ = [
    "ArgumentError",
    "Device",
    "DeviceArray",
    "DeviceError",
    "Environment",
    "Error",
    "Event",
    "InvalidModuleError",
    "Kernel",
    "KernelFault",
    "Local",
    "Module",
    "Program",
    "UnsupportedError",
    "__version__",
    "build",
    "check",
    "device",
    "devices",
    "environment",
    "link",
    "load",
    "retarget",
    "specialize",
    "to_llvm",
    "to_spirv",
]

if not TYPE_CHECKING:

    def __getattr__(name):
        if name not in _HOMES:
            raise AttributeError(f"module 'anyspv' has no attribute {name!r}")
        value = globals()[name] = getattr(importlib.import_module(f"anyspv.{_HOMES[name]}"), name)
        return value


def __dir__() -> list[str]:
    return __all__
