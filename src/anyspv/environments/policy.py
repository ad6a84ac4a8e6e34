"""llvm-spirv's flags for versions and extensions, as edits to an environment."""

import re
from collections.abc import Iterable
from dataclasses import replace

from anyspv.environments.model import Environment
from anyspv.environments.names import (
    KNOWN_EXTENSIONS,
    POLICY_NAME,
    capabilities_from,
    choose,
    parse_version,
    spellings,
    version_range,
)
from anyspv.errors import ArgumentError
from anyspv.spirv.grammar import VERSIONS

# Releases of llvm-spirv know these, and build scripts name them. No module that we write or read can use one.
_OUTSIDE_THE_GRAMMAR = """
    SPV_AMD_weak_linkage SPV_EXT_image_raw10_raw12 SPV_EXT_ocp_microscaling_types SPV_INTEL_16bit_atomics
    SPV_INTEL_arithmetic_fence SPV_INTEL_bfloat16_arithmetic SPV_INTEL_complex_float_mul_div SPV_INTEL_device_barrier
    SPV_INTEL_fast_composite SPV_INTEL_float4 SPV_INTEL_fp_conversions SPV_INTEL_global_variable_decorations
    SPV_INTEL_hw_thread_queries SPV_INTEL_joint_matrix SPV_INTEL_long_constant_composite SPV_INTEL_optimization_hints
    SPV_INTEL_predicated_io SPV_INTEL_rounded_divide_sqrt SPV_INTEL_shader_atomic_bfloat16 SPV_INTEL_sigmoid
    SPV_INTEL_subgroup_matrix_multiply_accumulate_float4 SPV_INTEL_subgroup_matrix_multiply_accumulate_float8
    SPV_INTEL_subgroup_requirements SPV_INTEL_subgroup_scaled_matrix_multiply_accumulate
    SPV_INTEL_tensor_float32_rounding SPV_INTEL_token_type
"""


def _with_extensions(env: Environment, lists: Iterable[str]) -> Environment:
    """Allowing an extension brings its capabilities. Forbidding one leaves them, as a later version may have them."""
    extensions, capabilities = set(env.extensions), set(env.capabilities)
    for item in (item for text in lists for item in re.split(r"[,;\s]+", text) if item):
        if item[0] not in "+-":
            raise ArgumentError(
                f"{item[:80]!r} has no sign", place="--spirv-ext", remedy="write +NAME to allow it, or -NAME"
            )
        known = KNOWN_EXTENSIONS | env.extensions
        if item[1:] not in known and item[1:] in _OUTSIDE_THE_GRAMMAR.split():
            continue
        name = choose(item[1:], known | {"all"}, "extension")
        if item[0] == "+":
            added = known if name == "all" else {name}
            extensions |= added
            capabilities.update(*map(capabilities_from, added))
        else:
            extensions -= known if name == "all" else spellings(name)
    return replace(env, extensions=frozenset(extensions), capabilities=frozenset(capabilities))


def apply_policy(
    env: Environment,
    *,
    max_version: str | None = None,
    min_version: str | None = None,
    version: str | None = None,
    extensions: Iterable[str] = (),
) -> Environment:
    """`extensions` are lists such as "+A,-B,+all", applied left to right. Versions can only narrow the range."""
    lowest = max(parse_version(text) for text in (min_version, version, "1.0") if text is not None)
    highest = min([parse_version(text) for text in (max_version, version) if text is not None], default=VERSIONS[-1])
    versions = frozenset(each for each in env.versions if lowest <= each <= highest)
    if not versions:
        remedy = f"ask for a version that {env.name} takes: {version_range(env.versions)}"
        raise ArgumentError("the version options leave no version of SPIR-V", remedy=remedy)
    edited = replace(_with_extensions(env, extensions), versions=versions)
    if edited == env:
        return env
    return replace(edited, name=POLICY_NAME if env.name == "all" else f"{env.name} under {POLICY_NAME}")
