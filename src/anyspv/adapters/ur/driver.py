"""List Unified Runtime's devices, ask what they take, and call their compilers."""

import contextlib
import ctypes
import os
from ctypes import byref, c_char_p, c_size_t, c_void_p
from dataclasses import replace
from functools import cache, cached_property

from anyspv.adapters.opencl_common import facts
from anyspv.adapters.opencl_common.compiler import Target
from anyspv.adapters.opencl_common.installed import pip_drivers_visible, pip_library
from anyspv.adapters.ur import api, level_zero
from anyspv.adapters.ur.api import Backend, DeviceInfo, PlatformInfo, library
from anyspv.environments.model import Environment
from anyspv.errors import DeviceError

_ICD_LOADER = "OpenCL.dll" if os.name == "nt" else "libOpenCL.so.1"


@cache
def _icd_loader() -> ctypes.CDLL:
    """Unified Runtime opens it by name, and so finds this one once it is loaded."""
    return ctypes.CDLL(pip_library("intel-opencl-rt", _ICD_LOADER) or _ICD_LOADER)


def _within_the_api(env: Environment) -> Environment:
    """Unified Runtime can make neither a depth image nor an image of a buffer, so those are emulated."""
    quirks = env.quirks | {"missing-depth-images"} if "ImageBasic" in env.capabilities else env.quirks
    return replace(env, capabilities=env.capabilities - {"SampledBuffer", "ImageBuffer"}, quirks=quirks)


class URDevice:
    def __init__(self, platform: int, handle: int) -> None:
        self.handle = handle
        name, version, backend = (api.answer(library().PlatformGetInfo, platform, info) for info in PlatformInfo)
        self._backend = int.from_bytes(backend, "little")
        driver = f"{facts.text_of(version)} {facts.text_of(self.raw(DeviceInfo.DRIVER_VERSION))}"
        options = self._opencl().build_options(facts.text_of(name)) if self._backend == Backend.OPENCL else ""
        self.target = Target(facts.text_of(name), facts.text_of(self.raw(DeviceInfo.NAME)), driver, options)

    def raw(self, info: DeviceInfo) -> bytes:
        """Empty if the back end does not know the query."""
        try:
            return api.answer(library().DeviceGetInfo, self.handle, info)
        except DeviceError:
            return b""

    def number(self, info: DeviceInfo) -> int:
        return int.from_bytes(self.raw(info), "little")

    def _opencl(self) -> facts.DeviceInfo:
        return facts.DeviceInfo(_icd_loader(), api.created(library().DeviceGetNativeHandle, self.handle))

    def why_unusable(self) -> str:
        if self._backend not in tuple(Backend):
            return "only the OpenCL and Level Zero back ends of Unified Runtime take SPIR-V"
        if self._backend == Backend.OPENCL and (reason := facts.why_unusable(self._opencl(), self.target.platform)):
            return reason
        if not self.number(DeviceInfo.USM_DEVICE_SUPPORT):
            return "it has no unified shared memory; the device opencl needs none"
        return ""

    def environment(self) -> Environment:
        if self._backend == Backend.OPENCL:
            return _within_the_api(facts.environment_of(self._opencl(), self.target.platform))
        return level_zero.environment_of(f"{self.target.device} ({self.target.platform})", self.raw)

    @cached_property
    def context(self) -> int:
        return api.created(library().ContextCreate, 1, byref(c_void_p(self.handle)), None)

    def _built(self, program: int) -> int:
        ur = library()
        try:
            ur.ProgramBuild(self.context, program, self.target.options.encode())
        except DeviceError as error:
            with contextlib.suppress(DeviceError):
                log = api.answer(ur.ProgramGetBuildInfo, program, self.handle, api.PROGRAM_BUILD_INFO_LOG)
                error.cause += f"\n{facts.text_of(log)}"
            ur.ProgramRelease(program)
            raise
        return program

    def program_from_spirv(self, spirv: bytes) -> int:
        return self._built(api.created(library().ProgramCreateWithIL, self.context, spirv, len(spirv), None))

    def program_from_binary(self, binary: bytes) -> int:
        lists = byref(c_void_p(self.handle)), byref(c_size_t(len(binary))), byref(c_char_p(binary))
        return self._built(api.created(library().ProgramCreateWithBinary, self.context, 1, *lists, None))


@cache
def listed() -> list[URDevice]:
    ur, found = library(), []
    facts.correct_drivers()
    with pip_drivers_visible():
        with contextlib.suppress(OSError):  # Level Zero works without it
            _icd_loader()
        ur.LoaderInit(0, None)
        for adapter in api.handles(ur.AdapterGet):
            with contextlib.suppress(DeviceError):  # a back end whose driver is absent must not hide the others
                for platform in api.handles(ur.PlatformGet, adapter):
                    found += [
                        URDevice(platform, each) for each in api.handles(ur.DeviceGet, platform, api.DEVICE_TYPE_ALL)
                    ]
    return [device for device in found if device.target.platform != facts.OWN_PLATFORM]


def _binary_of(program: int) -> bytes:
    binary = ctypes.create_string_buffer(api.number(library().ProgramGetInfo, program, api.PROGRAM_INFO_BINARY_SIZES))
    binaries = c_void_p(ctypes.addressof(binary))
    library().ProgramGetInfo(program, api.PROGRAM_INFO_BINARIES, ctypes.sizeof(binaries), byref(binaries), None)
    return binary.raw


def build_binary(target: Target, spirv: bytes, kernels: list[str]) -> bytes:
    """Runs in the worker process. It also loads the binary, to be sure that the caller can."""
    ur = library()
    if (device := next((each for each in listed() if each.target == target), None)) is None:
        raise target.missing()
    try:
        with contextlib.ExitStack() as releases:
            releases.callback(ur.ProgramRelease, compiled := device.program_from_spirv(spirv))
            binary = _binary_of(compiled)
            releases.callback(ur.ProgramRelease, loaded := device.program_from_binary(binary))
            for name in kernels:
                ur.KernelRelease(api.created(ur.KernelCreate, loaded, name.encode(errors="surrogateescape")))
    except DeviceError as error:
        raise DeviceError(f"the driver refused the module: {error.cause}") from None
    return binary
