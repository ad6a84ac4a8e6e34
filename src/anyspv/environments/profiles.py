"""Named environments. A profile holds only what its specification promises on every device."""

import re
from dataclasses import replace
from functools import cache

from anyspv.environments.cuda import cuda_profile
from anyspv.environments.model import Environment
from anyspv.environments.names import KNOWN_EXTENSIONS, choose, with_implied
from anyspv.environments.opencl import KNOWN_FEATURES, DeviceFacts, opencl_environment
from anyspv.environments.vulkan import VULKAN_PROFILES, vulkan_profile
from anyspv.spirv.grammar import INSTRUCTION_SETS, VERSIONS, Capability

# Each OpenCL version, with the newest SPIR-V that a device must take if it takes any.
_OPENCL = {(1, 2): 0, (2, 0): 0, (2, 1): 0, (2, 2): 2, (3, 0): 0, (3, 1): 4}
_LEVEL_ZERO_FEATURES = (
    "__opencl_c_generic_address_space",
    "__opencl_c_work_group_collective_functions",
    "__opencl_c_atomic_scope_all_devices",
    "cl_intel_subgroups",
    "cl_intel_spirv_subgroups",
    "cl_intel_required_subgroup_size",
)


def _facts(version: tuple[int, int], newest: int, embedded: bool = False) -> DeviceFacts:
    il_version = " ".join(f"SPIR-V_1.{minor}" for minor in range(newest + 1))
    return DeviceFacts(version, il_version, embedded=embedded, address_bits=(32, 64))


_FACTS = {
    f"opencl{major}.{minor}{'-embedded' * embedded}": _facts((major, minor), newest, embedded)
    for (major, minor), newest in _OPENCL.items()
    for embedded in (False, True)
} | {"level-zero": replace(_facts((1, 2), 2), features=_LEVEL_ZERO_FEATURES, address_bits=(64,))}

PROFILE_NAMES = (*_FACTS, *VULKAN_PROFILES, "all")


@cache
def everything() -> Environment:
    """All that anyspv knows a kernel to be able to use."""
    return Environment(
        "all",
        versions=frozenset(VERSIONS),
        capabilities=frozenset(each.name for each in Capability if "Matrix" not in with_implied(each.name)),
        extensions=KNOWN_EXTENSIONS,
        instruction_sets=frozenset(name for name in INSTRUCTION_SETS if not name.startswith(("GLSL", "NonSemantic"))),
        addressing=frozenset({"Physical32", "Physical64"}),
        argument_kinds=Environment.argument_kinds | {"opaque"},
        imports=frozenset({"*"}),
    )


def _loose(name: str) -> str:
    return re.sub(r"[-_\s]", "", name.lower())


_BY_LOOSE_NAME = {_loose(name): name for name in PROFILE_NAMES}
_SHORT_FEATURES = {re.sub(r"^(cl_khr|cles_khr|__opencl_c)_", "", name): name for name in sorted(KNOWN_FEATURES)}


def is_profile(text: str) -> bool:
    return _loose(text.partition("+")[0]) in _BY_LOOSE_NAME or cuda_profile(text) is not None


def profile(text: str) -> Environment:
    """A profile by name, in any letter case. Optional features follow it, as in "opencl3.0+fp64+cl_khr_subgroups"."""
    if cuda := cuda_profile(text):
        return cuda
    base, *extras = text.split("+")
    name = _BY_LOOSE_NAME.get(_loose(base)) or choose(base, PROFILE_NAMES, "profile")
    if name in VULKAN_PROFILES:
        return vulkan_profile(name, extras)
    chosen = [choose(extra, KNOWN_FEATURES | _SHORT_FEATURES.keys(), "OpenCL extension or feature") for extra in extras]
    if name == "all":
        return everything()
    features = (*_FACTS[name].features, *(_SHORT_FEATURES.get(feature, feature) for feature in chosen))
    env = opencl_environment("+".join([name, *chosen]), replace(_FACTS[name], features=features))
    if name == "level-zero":
        return replace(
            env, dialect="level-zero", opencl_version=(3, 0), memory_scopes=env.memory_scopes | {"Invocation"}
        )
    return env
