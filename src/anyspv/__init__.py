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
    from anyspv.runtime.arguments import Local
    from anyspv.runtime.arrays import DeviceArray
    from anyspv.runtime.device import Device
    from anyspv.runtime.discovery import device, devices
    from anyspv.runtime.images import Image, Sampler
    from anyspv.runtime.kernel import Event, Kernel
    from anyspv.runtime.program import Program, build
    from anyspv.runtime.tuning import tune
    from anyspv.spirv.module import Module
    from anyspv.toolchain.operations import check, link, retarget, specialize
    from anyspv.toolchain.sources import load
    from anyspv.toolchain.translate import to_llvm, to_spirv

_HOMES = {
    "Environment": "environments.model",
    "environment": "environments.sources",
    "check": "toolchain.operations",
    "retarget": "toolchain.operations",
    "Device": "runtime.device",
    "DeviceArray": "runtime.arrays",
    "Event": "runtime.kernel",
    "Image": "runtime.images",
    "Sampler": "runtime.images",
    "Kernel": "runtime.kernel",
    "Local": "runtime.arguments",
    "Program": "runtime.program",
    "build": "runtime.program",
    "tune": "runtime.tuning",
    "device": "runtime.discovery",
    "devices": "runtime.discovery",
    "Module": "spirv.module",
    "link": "toolchain.operations",
    "load": "toolchain.sources",
    "to_llvm": "toolchain.translate",
    "to_spirv": "toolchain.translate",
    "specialize": "toolchain.operations",
}

__all__ = [
    "ArgumentError",
    "Device",
    "DeviceArray",
    "DeviceError",
    "Environment",
    "Error",
    "Event",
    "Image",
    "InvalidModuleError",
    "Kernel",
    "KernelFault",
    "Local",
    "Module",
    "Program",
    "Sampler",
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
    "tune",
]

if not TYPE_CHECKING:

    def __getattr__(name):
        if name not in _HOMES:
            raise AttributeError(f"module 'anyspv' has no attribute {name!r}")
        value = globals()[name] = getattr(importlib.import_module(f"anyspv.{_HOMES[name]}"), name)
        return value


def load_ipython_extension(shell: object) -> None:
    """For `%load_ext anyspv`."""
    importlib.import_module("anyspv.cli.notebook").add_magic(shell)


def __dir__() -> list[str]:
    return __all__
