"""List OpenCL's devices, and call their compilers."""

import contextlib
import ctypes
import os
import sys
import warnings
from collections.abc import Iterator
from ctypes import c_size_t, c_uint32, c_void_p
from functools import cache
from typing import Any

import platformdirs
import pyopencl as cl

from anyspv.adapters.opencl_common.compiler import Target
from anyspv.adapters.opencl_common.facts import OWN_PLATFORM, DeviceInfo, correct_drivers
from anyspv.adapters.opencl_common.installed import pip_drivers_visible, remedy_for_no_driver
from anyspv.errors import DeviceError

_GET_DEVICE_INFO = 3  # its place in a dispatch table
_REMEDY = "use less memory, update the driver, or use the device cpu"


def _can_keep_a_cache() -> bool:
    try:
        return os.access(platformdirs.user_cache_dir("pytools", "pytools", ensure_exists=True), os.W_OK)
    except OSError:
        return False


# PyOpenCL cannot make a kernel if its own cache fails to open, as in a container with no home folder.
if not _can_keep_a_cache():
    cl._PYOPENCL_NO_CACHE = True


def _check(status: Any, function: Any, arguments: object) -> Any:
    if status:
        raise DeviceError(f"{function.__name__} failed with status {status}", place="OpenCL", remedy=_REMEDY)


# PyOpenCL lacks some queries, clSetKernelExecInfo and copies of 1D images, and takes 20 microseconds to set an
# argument from bytes. A library's symbols include those of the ICD loader that it links to.
loader = ctypes.CDLL("OpenCL" if sys.platform == "win32" else cl._cl.__file__)
for _function in loader.clSetKernelArg, loader.clSetKernelExecInfo:
    _function.argtypes, _function.errcheck = (c_void_p, c_uint32, c_size_t, c_void_p), _check
for _function, _place in (
    (loader.clEnqueueCopyBufferToImage, (c_size_t, c_void_p, c_void_p)),
    (loader.clEnqueueCopyImageToBuffer, (c_void_p, c_void_p, c_size_t)),
):
    _function.argtypes, _function.errcheck = (*[c_void_p] * 3, *_place, c_uint32, c_void_p, c_void_p), _check


def failure(error: cl.Error, place: str) -> DeviceError:
    return DeviceError(str(error), place=place, remedy=_REMEDY)


@contextlib.contextmanager
def reported(place: str) -> Iterator[None]:
    try:
        yield
    except cl.Error as error:
        raise failure(error, place) from None


def info_of(device: cl.Device) -> DeviceInfo:
    return DeviceInfo(loader, device.int_ptr)


@cache
def listed() -> list[tuple[Target, cl.Device]]:
    correct_drivers()
    try:
        with pip_drivers_visible():
            platforms = cl.get_platforms()
    except cl.Error as error:
        remedy = remedy_for_no_driver()
        raise DeviceError(f"there is no OpenCL driver ({error})", place="opencl", remedy=remedy) from None
    found = []
    for platform in (each for each in platforms if each.name != OWN_PLATFORM):
        with contextlib.suppress(cl.Error):  # a driver whose hardware is absent must not hide the others
            for device in platform.get_devices():
                driver = f"{platform.version} {device.driver_version}"
                found.append(
                    (
                        Target(
                            platform.name.strip(),
                            device.name.strip(),
                            driver,
                            info_of(device).build_options(platform.name.strip()),
                        ),
                        device,
                    )
                )
    return found


def library_of(index: int) -> str:
    """The file of a device's driver. By cl_khr_icd, a handle points to a table of the driver's functions."""
    table = ctypes.cast(listed()[index][1].int_ptr, ctypes.POINTER(ctypes.POINTER(c_void_p)))[0]
    found = (ctypes.c_char_p * 4)()  # a Dl_info
    if not ctypes.CDLL(None).dladdr(c_void_p(table[_GET_DEVICE_INFO]), found):
        raise DeviceError("its driver's library cannot be found", place=f"opencl:{index}", remedy="use OPENCL_LAYERS")
    return os.fsdecode(found[0] or b"")


def built(program: cl.Program, target: Target) -> cl.Program:
    with warnings.catch_warnings(action="ignore", category=cl.CompilerWarning):  # drivers log their successes too
        program.build(target.options)
    return program


@cache
def _context(target: Target) -> cl.Context:
    if (device := dict(listed()).get(target)) is None:
        raise target.missing()
    return cl.Context([device])


def build_binary(target: Target, spirv: bytes, kernels: list[str]) -> bytes:
    """Runs in the worker process. It also loads the binary, to be sure that the caller can."""
    try:
        context = _context(target)
        (binary,) = built(cl.Program(context, spirv), target).binaries
        program = built(cl.Program(context, context.devices, [binary]), target)
        for name in kernels:
            cl.Kernel(program, name)
    except cl.Error as error:
        raise DeviceError(f"the driver refused the module: {error}") from None
    return bytes(binary)
