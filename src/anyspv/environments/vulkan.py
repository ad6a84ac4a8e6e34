"""What anyspv runs on a Vulkan device: the Kernel modules that it can turn into shaders for it."""

from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

from anyspv.environments import translated
from anyspv.environments.model import Environment, Limits
from anyspv.environments.names import choose

REQUIRED = frozenset(
    {"bufferDeviceAddress", "shaderInt64", "vulkanMemoryModel", "shaderSignedZeroInfNanPreserveFloat32"}
)
DOUBLES = frozenset({"shaderFloat64", "shaderSignedZeroInfNanPreserveFloat64"})
LONG_ATOMICS = frozenset({"shaderBufferInt64Atomics", "shaderSharedInt64Atomics"})
SUBGROUPS = "subgroupOperations"  # basic, arithmetic, ballot and shuffle. Without them a sub-group is one work-item.
LAVAPIPE = "lavapipe"  # shaders then avoid two faults of that driver
MOLTENVK, AMD = "moltenvk", "amd"
# Metal scans only sums and products, and has neither sub-group operations nor most atomics on 64 bits.
NOT_ON_MOLTENVK = LONG_ATOMICS | {SUBGROUPS}
# Metal's atomics are relaxed, whatever the shader says.
_QUIRKS = {LAVAPIPE: "guarded-barriers", MOLTENVK: "relaxed-atomics"}

LEAST_PUSH_CONSTANT_BYTES = 128
LEAST_LIMITS = Limits(max_work_group_size=128, max_local_size=(128, 128, 64), local_memory_bytes=16384)

VULKAN_PROFILES = ("vulkan1.2", "vulkan1.3")

_EXTRAS = {"fp64": DOUBLES, "int64_atomics": LONG_ATOMICS}
_NEEDS = {
    "Float64": DOUBLES,
    "Int64Atomics": LONG_ATOMICS,
    "AtomicFloat64AddEXT": DOUBLES | LONG_ATOMICS,
    "AtomicFloat64MinMaxEXT": DOUBLES | LONG_ATOMICS,
}


class Features(NamedTuple):
    """What a shader may rely on.

    `names` are those of Vulkan's features and properties; SUBGROUPS; LAVAPIPE, MOLTENVK or AMD; and
    `exact.OPERATION.TYPE` for each of fma, fdiv and sqrt that the device rounds correctly in float or double, although
    Vulkan does not promise it.
    """

    names: frozenset[str]
    push_constant_bytes: int = LEAST_PUSH_CONSTANT_BYTES


def vulkan_environment(name: str, features: frozenset[str], limits: Limits) -> Environment:
    # Several drivers have long atomics on buffers alone. A kernel that has them on local memory is refused by name.
    lacking = {name for name, needs in _NEEDS.items() if not needs - {"shaderSharedInt64Atomics"} <= features}
    return replace(
        translated.ENVIRONMENT,
        name=name,
        capabilities=translated.CAPABILITIES - lacking - {"AsmINTEL"},
        extensions=translated.EXTENSIONS - {"SPV_INTEL_inline_assembly"},
        dialect="vulkan",
        limits=limits,
        quirks=frozenset(quirk for maker, quirk in _QUIRKS.items() if maker in features),
    )


def features_for(capabilities: frozenset[str], limits: Limits) -> Features:
    """The least that a device has if it takes these capabilities."""
    names = REQUIRED.union(*(needs for capability, needs in _NEEDS.items() if capability in capabilities))
    return Features(names if limits.subgroup_sizes == (1,) else names | {SUBGROUPS})


def vulkan_profile(name: str, extras: Iterable[str] = ()) -> Environment:
    """What every such device that anyspv can use will run. Vulkan 1.3 promises a kernel no more than 1.2 does."""
    chosen = [choose(extra, _EXTRAS, "feature of a Vulkan profile") for extra in extras]
    features = REQUIRED.union(*(_EXTRAS[extra] for extra in chosen))
    return vulkan_environment("+".join([name, *chosen]), features, LEAST_LIMITS)


ANY_VULKAN = vulkan_environment("vulkan", REQUIRED | DOUBLES | LONG_ATOMICS, Limits())
"""For compiling ahead of time: each shader then lists the features that it needs."""
