"""Ask an OpenCL device which SPIR-V it takes. Goes through ctypes, because bindings lag behind the queries."""

import ctypes
import os
import re
from ctypes import byref, c_size_t, c_uint32, c_void_p
from dataclasses import replace
from enum import IntEnum
from typing import Literal

from anyspv.environments import host
from anyspv.environments.model import Environment, Identity, Limits
from anyspv.environments.opencl import DeviceFacts, opencl_environment

OWN_PLATFORM = "anyspv"  # its device is `cpu`, so no other kind lists it


class Info(IntEnum):
    """cl_device_info"""

    TYPE = 0x1000
    VENDOR_ID = 0x1001
    MAX_WORK_GROUP_SIZE = 0x1004
    MAX_WORK_ITEM_SIZES = 0x1005
    ADDRESS_BITS = 0x100D
    IMAGE_SUPPORT = 0x1016
    MAX_PARAMETER_SIZE = 0x1017
    LOCAL_MEM_SIZE = 0x1023
    AVAILABLE = 0x1027
    COMPILER_AVAILABLE = 0x1028
    NAME = 0x102B
    PROFILE = 0x102E
    VERSION = 0x102F
    EXTENSIONS = 0x1030
    SVM_CAPABILITIES = 0x1053
    IL_VERSION = 0x105B
    ATOMIC_MEMORY_CAPABILITIES = 0x1063
    ATOMIC_FENCE_CAPABILITIES = 0x1064
    NON_UNIFORM_WORK_GROUP_SUPPORT = 0x1065
    OPENCL_C_FEATURES = 0x106F
    SPIRV_EXTENDED_INSTRUCTION_SETS_KHR = 0x12B9
    SPIRV_EXTENSIONS_KHR = 0x12BA
    SPIRV_CAPABILITIES_KHR = 0x12BB
    COMPUTE_CAPABILITY_MAJOR_NV = 0x4000
    COMPUTE_CAPABILITY_MINOR_NV = 0x4001
    SUB_GROUP_SIZES_INTEL = 0x4108
    IP_VERSION_INTEL = 0x4250


_TYPE_CPU, _TYPE_GPU = 1 << 1, 1 << 2
_ORDER_ACQ_REL, _ORDER_SEQ_CST = 1 << 1, 1 << 2
_AMD, _NVIDIA, _INTEL = 0x1002, 0x10DE, 0x8086
_NAME_VERSION_BYTES = 4 + 64  # a cl_name_version is a number, then a name
POCL = "Portable Computing Language"
POCL_REMAT = "POCL_PREGION_VALUE_REMAT"
# Known miscompilations by platform name, each of which has a retargeting rule.
_COMMON_QUIRKS = ("shared-byval", "missing-sizeof", "bytewise-copy-logical")
_CPU_QUIRKS = {
    "Intel": (*_COMMON_QUIRKS, "shared-negation", "private-pointer-phi", "struct-arguments", "source-language"),
    POCL: (
        *_COMMON_QUIRKS,
        "converged-subgroups",
        "guarded-barriers",
        "nested-barriers",
        "missing-broadcast",
        "missing-ballot-bits",
    ),
}
# No capability tells of these.
_IMAGE_EXTENSIONS = {"cl_khr_depth_images": "missing-depth-images", "cl_khr_3d_image_writes": "missing-3d-writes"}


class DeviceInfo:
    """clGetDeviceInfo on one device. A query that it does not know gives an empty answer."""

    def __init__(self, loader: ctypes.CDLL, handle: int) -> None:
        self._query, self._handle = loader.clGetDeviceInfo, handle
        self._query.argtypes = [c_void_p, c_uint32, c_size_t, c_void_p, c_void_p]

    def raw(self, info: Info) -> bytes:
        size = c_size_t()
        if self._query(self._handle, info, 0, None, byref(size)):
            return b""
        answer = ctypes.create_string_buffer(size.value)
        return b"" if self._query(self._handle, info, size, answer, None) else answer.raw

    def number(self, info: Info) -> int:
        return int.from_bytes(self.raw(info), "little")

    def numbers(self, info: Info, code: Literal["P", "I"] = "P") -> tuple[int, ...]:
        return tuple(memoryview(self.raw(info)).cast(code))

    def text(self, info: Info) -> str:
        return text_of(self.raw(info))

    def texts(self, info: Info) -> list[str]:
        return [text_of(ctypes.string_at(address)) for address in self.numbers(info)]

    @property
    def version(self) -> tuple[int, int]:
        found = re.search(r"(\d+)\.(\d+)", self.text(Info.VERSION))
        return (int(found[1]), int(found[2])) if found else (1, 2)

    def build_options(self, platform: str) -> str:
        """Without a language version, Intel's runtime has no built-ins for generic pointers."""
        options = [f"-cl-std=CL{min(self.version[0], 3)}.0"] * (self.version >= (2, 0))
        # PoCL's cache goes by the options but not by the setting, and may hold code that was made without it.
        return " ".join(options + [f"-D{POCL_REMAT}=0"] * (platform == POCL))

    @property
    def is_cpu(self) -> bool:
        return bool(self.number(Info.TYPE) & _TYPE_CPU)


def text_of(raw: bytes) -> str:
    return raw.partition(b"\0")[0].decode(errors="replace").strip()


def why_unusable(info: DeviceInfo, platform: str) -> str:
    """Empty if the device can run SPIR-V kernels."""
    if "SPIR-V" not in info.text(Info.IL_VERSION):
        other = "; the device cuda reaches NVIDIA GPUs" if "NVIDIA" in platform else ""
        return f"its driver takes no SPIR-V (it reports no IL version){other}"
    if not info.number(Info.AVAILABLE) or not info.number(Info.COMPILER_AVAILABLE):
        return "its driver reports that the device, or its compiler, is not available"
    if info.number(Info.ADDRESS_BITS) != 64:
        return f"it has {info.number(Info.ADDRESS_BITS)}-bit addresses, and anyspv runs 64-bit kernels"
    return ""


def _identity(info: DeviceInfo) -> Identity:
    if info.is_cpu:
        return host.host_identity()
    if not info.number(Info.TYPE) & _TYPE_GPU:
        return Identity()
    vendor, major = info.number(Info.VENDOR_ID), info.number(Info.COMPUTE_CAPABILITY_MAJOR_NV)
    if vendor == _INTEL:
        return host.intel_gpu_identity(info.number(Info.IP_VERSION_INTEL))
    if vendor == _AMD:
        return host.amd_gpu_identity(info.text(Info.NAME))
    if vendor == _NVIDIA and major:
        return host.nvidia_identity(major, info.number(Info.COMPUTE_CAPABILITY_MINOR_NV))
    return Identity(category="gpu")


def _features(info: DeviceInfo) -> set[str]:
    listed = info.raw(Info.OPENCL_C_FEATURES)
    features = {text_of(listed[at + 4 : at + _NAME_VERSION_BYTES]) for at in range(0, len(listed), _NAME_VERSION_BYTES)}
    if info.number(Info.IMAGE_SUPPORT):
        features.add("__opencl_c_images")
    return features.union(info.text(Info.EXTENSIONS).split())


def _missing_orders(info: DeviceInfo) -> set[str]:
    """OpenCL 2 has them all."""
    if info.version < (3, 0):
        return {"relaxed-atomics"} if info.version < (2, 0) else set()
    atomics, fences = map(info.number, (Info.ATOMIC_MEMORY_CAPABILITIES, Info.ATOMIC_FENCE_CAPABILITIES))
    has = {"relaxed-atomics": atomics & _ORDER_ACQ_REL, "missing-seq-cst": atomics & fences & _ORDER_SEQ_CST}
    return {quirk for quirk, bit in has.items() if not bit}


def _quirks(info: DeviceInfo, platform: str) -> set[str]:
    features = _features(info)
    is_optional = "__opencl_c_images" in features and info.version[0] != 2
    missing = {quirk for extension, quirk in _IMAGE_EXTENSIONS.items() if is_optional and extension not in features}
    known = (quirks for name, quirks in _CPU_QUIRKS.items() if name in platform and info.is_cpu)
    # The specification leaves such loops to each driver, and only one is known to be right.
    return missing.union(
        _missing_orders(info), *known, () if "Intel" in platform and info.is_cpu else ["tangled-loops"]
    )


def environment_of(info: DeviceInfo, platform: str) -> Environment:
    version = info.version
    features = _features(info)
    asks = "cl_khr_spirv_queries" in features
    subgroup_sizes = info.numbers(Info.SUB_GROUP_SIZES_INTEL)  # PoCL says "any" by counting up from 0
    facts = DeviceFacts(
        version=version,
        il_version=info.text(Info.IL_VERSION),
        features=features,
        embedded=info.text(Info.PROFILE) == "EMBEDDED_PROFILE",
        spirv_instruction_sets=info.texts(Info.SPIRV_EXTENDED_INSTRUCTION_SETS_KHR) if asks else None,
        spirv_extensions=info.texts(Info.SPIRV_EXTENSIONS_KHR) if asks else None,
        spirv_capabilities=info.numbers(Info.SPIRV_CAPABILITIES_KHR, "I") if asks else None,
        limits=Limits(
            max_work_group_size=info.number(Info.MAX_WORK_GROUP_SIZE),
            max_local_size=info.numbers(Info.MAX_WORK_ITEM_SIZES)[:3],
            local_memory_bytes=info.number(Info.LOCAL_MEM_SIZE),
            argument_bytes=info.number(Info.MAX_PARAMETER_SIZE),
            subgroup_sizes=subgroup_sizes if subgroup_sizes and all(subgroup_sizes) else None,
            non_uniform_work_groups=bool(info.number(Info.NON_UNIFORM_WORK_GROUP_SUPPORT))
            or (2, 0) <= version < (3, 0),
        ),
        identity=_identity(info),
        quirks=_quirks(info, platform),
    )
    env = opencl_environment(f"{info.text(Info.NAME)} ({platform})", facts)
    return replace(env, argument_kinds=env.argument_kinds - {"opaque"})  # no launch of ours can pass a pipe or a queue


def correct_drivers() -> None:
    """Before any is asked to compile. PoCL would repeat a load after a barrier or a loop, past stores to its place.

    The setting must last, because PoCL compiles again at a launch.
    """
    os.environ[POCL_REMAT] = "0"
