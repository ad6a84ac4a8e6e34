"""One SPIR-V kernel binary, every device.

Names load on first use, so that reading and checking modules needs neither NumPy nor LLVM.
"""

import importlib
from typing import TYPE_CHECKING

from anyspv.errors import ArgumentError, DeviceError, Error, InvalidModuleError, KernelFault, UnsupportedError
from anyspv.version import __version__

if TYPE_CHECKING:
    from anyspv.spirv.loader import load
    from anyspv.spirv.module import Module

_HOMES = {
    "Module": "spirv.module",
    "load": "spirv.loader",
}

__all__ = [
    "ArgumentError",
    "DeviceError",
    "Error",
    "InvalidModuleError",
    "KernelFault",
    "Module",
    "UnsupportedError",
    "__version__",
    "load",
]

if not TYPE_CHECKING:

    def __getattr__(name):
        if name not in _HOMES:
            raise AttributeError(f"module 'anyspv' has no attribute {name!r}")
        value = globals()[name] = getattr(importlib.import_module(f"anyspv.{_HOMES[name]}"), name)
        return value


def __dir__() -> list[str]:
    return __all__
