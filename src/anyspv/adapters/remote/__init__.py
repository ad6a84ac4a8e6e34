"""Keep a driver in a process of its own, where it cannot share one with another.

Two releases of LLVM that GCC built as shared libraries cannot work in one process: the dynamic linker merges their
"unique" symbols, whatever the flags of dlopen, and the second to generate code crashes. conda-forge's PoCL and
lavapipe are such a pair.
"""

import ctypes
import os
import re
from pathlib import Path

KINDS = ("opencl", "ur", "vulkan")

_MERGED_SYMBOL = "_ZN4llvm20RegisterRegAllocBaseINS_16RegisterRegAllocEE8RegistryE"
_RTLD_DL_SYMENT, _STB_GNU_UNIQUE = 1, 10


def _merges_symbols(library: str) -> bool:
    try:
        symbol = ctypes.c_char.in_dll(ctypes.CDLL(library, os.RTLD_NOLOAD), _MERGED_SYMBOL)
        describe = ctypes.CDLL(None).dladdr1
    except (OSError, ValueError, AttributeError):  # only glibc has such symbols, and only it has dladdr1
        return False
    entry = ctypes.POINTER(ctypes.c_ubyte)()  # an Elf64_Sym, whose fifth byte holds the binding
    describe(ctypes.byref(symbol), (ctypes.c_void_p * 4)(), ctypes.byref(entry), _RTLD_DL_SYMENT)
    return bool(entry) and entry[4] >> 4 == _STB_GNU_UNIQUE


def is_needed(kind: str) -> bool:
    """Whether ANYSPV_SEPARATE names this kind of device, or loading its drivers here could end in that crash."""
    if kind not in KINDS:
        return False
    if kind in re.split(r"\W+", os.environ.get("ANYSPV_SEPARATE", "").lower()):
        return True
    try:
        mapped = os.fsdecode(Path("/proc/self/maps").read_bytes())
    except OSError:
        return False
    # OpenCL and Unified Runtime load the same drivers, so for them only Vulkan's are a danger.
    if kind != "vulkan" and "/libvulkan" not in mapped:
        return False
    return any(map(_merges_symbols, set(re.findall(r"/.*/libLLVM[-.][^/\n]*$", mapped, re.MULTILINE))))
