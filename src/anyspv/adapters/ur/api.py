"""The part of Unified Runtime 0.12 that anyspv uses, bound with ctypes."""

import ctypes
import os
from collections.abc import Callable
from ctypes import byref, c_bool, c_int32, c_size_t, c_uint32, c_void_p
from enum import IntEnum
from functools import cache
from typing import Any

from anyspv.adapters.opencl_common.installed import pip_library
from anyspv.errors import DeviceError

_LIBRARY = "ur_loader.dll" if os.name == "nt" else "libur_loader.so.0"


class Backend(IntEnum):
    LEVEL_ZERO = 1
    OPENCL = 2


class PlatformInfo(IntEnum):
    NAME = 1
    VERSION = 3
    BACKEND = 6


class DeviceInfo(IntEnum):
    TYPE = 0
    VENDOR_ID = 1
    MAX_WORK_ITEM_SIZES = 5
    MAX_WORK_GROUP_SIZE = 6
    HALF_FP_CONFIG = 8
    DOUBLE_FP_CONFIG = 9
    MAX_MEM_ALLOC_SIZE = 28
    MAX_PARAMETER_SIZE = 41
    LOCAL_MEM_SIZE = 51
    IL_VERSION = 65
    NAME = 66
    DRIVER_VERSION = 68
    EXTENSIONS = 72
    SUB_GROUP_SIZES_INTEL = 82
    USM_DEVICE_SUPPORT = 84
    USM_SYSTEM_SHARED_SUPPORT = 87
    ATOMIC_64 = 99
    IP_VERSION = 113


class ArgumentType(IntEnum):
    VALUE = 0
    POINTER = 1
    MEMORY_OBJECT = 2
    LOCAL = 3
    SAMPLER = 4


DEVICE_TYPE_ALL, DEVICE_TYPE_GPU, DEVICE_TYPE_CPU = 2, 3, 4
STRUCTURE_TYPE_QUEUE_PROPERTIES, STRUCTURE_TYPE_KERNEL_ARG_PROPERTIES = 14, 0x5000
QUEUE_FLAG_PROFILING_ENABLE = 1 << 1
PROGRAM_INFO_BINARY_SIZES, PROGRAM_INFO_BINARIES = 5, 6
PROGRAM_BUILD_INFO_LOG = 2
KERNEL_GROUP_INFO_WORK_GROUP_SIZE, KERNEL_GROUP_INFO_LOCAL_MEM_SIZE = 1, 3
KERNEL_EXEC_INFO_USM_INDIRECT_ACCESS = 0
PROFILING_INFO_COMMAND_START, PROFILING_INFO_COMMAND_END = 2, 3
STRUCTURE_TYPE_IMAGE_DESC, STRUCTURE_TYPE_SAMPLER_DESC = 1, 13
MEMORY_ACCESS, MEMORY_COPY_HOST = {"read_write": 1 << 0, "write_only": 1 << 1, "read_only": 1 << 2}, 1 << 5
IMAGE_TYPES = {(2, False): 0, (3, False): 1, (2, True): 2, (1, False): 3, (1, True): 4}  # by dimensions, and if arrayed
CHANNEL_ORDERS = {"A": 0, "R": 1, "RG": 2, "RA": 3, "RGBA": 5, "BGRA": 6, "ARGB": 7, "ABGR": 8}
CHANNEL_ORDERS |= {"Intensity": 9, "Luminance": 10, "sRGBA": 14}


class QueueProperties(ctypes.Structure):
    _fields_ = (("stype", c_uint32), ("next", c_void_p), ("flags", c_uint32))


class KernelArgument(ctypes.Structure):
    """ur_exp_kernel_arg_properties_t. Its union is one pointer, which a memory object's flags follow."""

    _fields_ = (
        ("stype", c_uint32),
        ("next", c_void_p),
        ("type", c_uint32),
        ("index", c_uint32),
        ("size", c_size_t),
        ("value", c_void_p),
        ("flags", c_uint32),
    )


class ImageDescription(ctypes.Structure):
    _fields_ = (
        ("stype", c_uint32),
        ("next", c_void_p),
        ("type", c_uint32),
        *((name, c_size_t) for name in ("width", "height", "depth", "layers", "row_pitch", "slice_pitch")),
        ("levels", c_uint32),
        ("samples", c_uint32),
    )


class SamplerDescription(ctypes.Structure):
    _fields_ = (
        ("stype", c_uint32),
        ("next", c_void_p),
        ("normalized", c_bool),
        ("addressing", c_uint32),
        ("filter", c_uint32),
    )


class Rectangle(ctypes.Structure):
    """An offset or a region."""

    _fields_ = tuple((axis, ctypes.c_uint64) for axis in "xyz")


# Parameters by letter: pointer or handle, 32-bit integer, size_t, bool, rectangle.
_TYPES = {"p": c_void_p, "u": c_uint32, "s": c_size_t, "b": c_bool, "r": Rectangle}
_FUNCTIONS = {
    "LoaderInit": "up",
    "AdapterGet": "upp",
    "PlatformGet": "pupp",
    "PlatformGetInfo": "puspp",
    "DeviceGet": "puupp",
    "DeviceGetInfo": "puspp",
    "DeviceGetNativeHandle": "pp",
    "ContextCreate": "uppp",
    "QueueCreate": "pppp",
    "QueueFinish": "p",
    "QueueFlush": "p",
    "USMDeviceAlloc": "ppppsp",
    "USMFree": "pp",
    "EnqueueUSMMemcpy": "pbppsupp",
    "MemImageCreate": "pupppp",
    "EnqueueMemImageRead": "ppbrrsspupp",
    "MemRelease": "p",
    "SamplerCreate": "ppp",
    "SamplerRelease": "p",
    "ProgramCreateWithIL": "ppspp",
    "ProgramCreateWithBinary": "puppppp",
    "ProgramBuild": "ppp",
    "ProgramGetInfo": "puspp",
    "ProgramGetBuildInfo": "ppuspp",
    "ProgramRelease": "p",
    "KernelCreate": "ppp",
    "KernelGetGroupInfo": "ppuspp",
    "KernelSetExecInfo": "puspp",
    "KernelRelease": "p",
    "EventWait": "up",
    "EventGetProfilingInfo": "puspp",
    "EventRelease": "p",
}
# Releases that all call themselves 0.12 launch in different ways, which only their symbols tell apart.
_LAUNCH_WITH_ARGUMENTS = {"EnqueueKernelLaunchWithArgsExp": "ppupppuppupp"}
_LAUNCH_AFTER_SETTING = {
    "KernelSetArgValue": "puspp",
    "KernelSetArgLocal": "pusp",
    "KernelSetArgPointer": "pupp",
    "KernelSetArgMemObj": "pupp",
    "KernelSetArgSampler": "pupp",
    "EnqueueKernelLaunch": "ppupppupupp",
}


class Library:
    """Has a method for each function above, which raises DeviceError if the call fails."""

    def __init__(self, path: str) -> None:
        self._native = ctypes.CDLL(path)
        self.launches_with_arguments = hasattr(self._native, "urEnqueueKernelLaunchWithArgsExp")
        launching = _LAUNCH_WITH_ARGUMENTS if self.launches_with_arguments else _LAUNCH_AFTER_SETTING
        for name, letters in (_FUNCTIONS | launching).items():
            function = getattr(self._native, f"ur{name}")
            function.argtypes, function.errcheck = [_TYPES[letter] for letter in letters], self._check
            setattr(self, name, function)

    def __getattr__(self, name: str) -> Callable[..., Any]:
        raise AttributeError(name)

    def _check(self, status: int, function: Any, arguments: object) -> None:
        if status:
            name = ctypes.create_string_buffer(128)
            self._native.urPrintResult(c_int32(status), name, c_size_t(len(name)), byref(c_size_t()))
            raise DeviceError(
                f"{function.__name__} failed: {name.value.decode()}",
                place="Unified Runtime",
                remedy="use less memory, update the driver, or use the device cpu",
            )


@cache
def library() -> Library:
    try:
        return Library(pip_library("intel-cmplr-lib-ur", _LIBRARY) or _LIBRARY)
    except (OSError, AttributeError) as error:
        cause = f"Unified Runtime 0.12 cannot be loaded: {error}"
        raise DeviceError(cause, place="ur", remedy="pip install 'anyspv[intel]'") from None


def created(function: Callable[..., Any], *arguments: Any) -> int:
    """The handle that a function returns through its last parameter."""
    handle = c_void_p()
    function(*arguments, byref(handle))
    return handle.value or 0


def handles(function: Callable[..., Any], *arguments: Any) -> list[int]:
    """The result of a function that is called once for the count and once for the list."""
    count = c_uint32()
    function(*arguments, 0, None, byref(count))
    found = (c_void_p * count.value)()
    if count.value:
        function(*arguments, count, found, None)
    return list(found)


def answer(function: Callable[..., Any], *arguments: Any) -> bytes:
    """The result of a Get...Info function."""
    size = c_size_t()
    function(*arguments, 0, None, byref(size))
    data = ctypes.create_string_buffer(size.value)
    if size.value:
        function(*arguments, size, data, None)
    return data.raw


def number(function: Callable[..., Any], *arguments: Any) -> int:
    """The result of a Get...Info function that gives 64 bits."""
    value = ctypes.c_uint64()
    function(*arguments, ctypes.sizeof(value), byref(value), None)
    return value.value
