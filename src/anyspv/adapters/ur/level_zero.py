"""The Environment of a Level Zero device: the specification's, narrowed by what the device reports."""

import dataclasses
import re
from collections.abc import Callable

from anyspv.adapters.opencl_common.facts import text_of
from anyspv.adapters.ur.api import DEVICE_TYPE_GPU, DeviceInfo
from anyspv.environments.host import intel_gpu_identity
from anyspv.environments.model import Environment, Identity, Limits
from anyspv.environments.opencl import KNOWN_FEATURES
from anyspv.environments.profiles import profile

_INTEL = 0x8086
_EXTENDED_SUBGROUPS = [
    f"cl_khr_subgroup_{name}"
    for name in (
        "non_uniform_vote",
        "ballot",
        "non_uniform_arithmetic",
        "shuffle",
        "shuffle_relative",
        "clustered_reduce",
    )
]
_OPTIONAL = {
    "Float16": DeviceInfo.HALF_FP_CONFIG,
    "Float64": DeviceInfo.DOUBLE_FP_CONFIG,
    "Int64Atomics": DeviceInfo.ATOMIC_64,
}


def environment_of(name: str, raw: Callable[[DeviceInfo], bytes]) -> Environment:
    """`raw` is urDeviceGetInfo."""

    def number(info: DeviceInfo) -> int:
        return int.from_bytes(raw(info), "little")

    listed = KNOWN_FEATURES.intersection(text_of(raw(DeviceInfo.EXTENSIONS)).split())
    # Unified Runtime never tells of ZE_extension_subgroups. Intel's compiler has all of it.
    implied = _EXTENDED_SUBGROUPS if number(DeviceInfo.VENDOR_ID) == _INTEL else []
    base = profile("+".join(["level-zero", *sorted(listed.union(implied))]))
    present = {capability for capability, info in _OPTIONAL.items() if number(info)}
    newest = max(
        map(int, re.findall(r"SPIR-V_1\.(\d)", text_of(raw(DeviceInfo.IL_VERSION)))), default=0
    )  # it lists no others
    is_gpu = number(DeviceInfo.TYPE) == DEVICE_TYPE_GPU
    return dataclasses.replace(
        base,
        name=name,
        versions=frozenset((1, minor) for minor in range(newest + 1)),
        capabilities=base.capabilities.difference(_OPTIONAL) | present,
        limits=Limits(
            max_work_group_size=number(DeviceInfo.MAX_WORK_GROUP_SIZE),
            max_local_size=tuple(memoryview(raw(DeviceInfo.MAX_WORK_ITEM_SIZES)).cast("P")),
            local_memory_bytes=number(DeviceInfo.LOCAL_MEM_SIZE),
            argument_bytes=number(DeviceInfo.MAX_PARAMETER_SIZE),
            subgroup_sizes=tuple(memoryview(raw(DeviceInfo.SUB_GROUP_SIZES_INTEL)).cast("I")) or None,
        ),
        identity=intel_gpu_identity(number(DeviceInfo.IP_VERSION)) if is_gpu else Identity(),
    )
