"""Derive an Environment from what an OpenCL device says, by the OpenCL SPIR-V Environment Specification."""

import re
from collections.abc import Collection
from dataclasses import dataclass, field

from anyspv.environments.model import Environment, Identity, Limits
from anyspv.environments.names import capabilities_from
from anyspv.spirv.grammar import VERSIONS, Capability, Version


@dataclass(frozen=True)
class DeviceFacts:
    """The answers to clGetDeviceInfo that decide which SPIR-V a device takes."""

    version: tuple[int, int]  # of OpenCL
    il_version: str  # CL_DEVICE_IL_VERSION, as in "SPIR-V_1.0 SPIR-V_1.1"
    # Its extensions, and its optional features as OpenCL C 3.0 names them. Before 3.0, only
    # __opencl_c_images and __opencl_c_fp64 need stating: the version decides the others.
    features: Collection[str] = ()
    embedded: bool = False
    address_bits: Collection[int] = (64,)
    # The three lists of cl_khr_spirv_queries, or None without that extension. Capabilities are numbers.
    spirv_instruction_sets: Collection[str] | None = None
    spirv_extensions: Collection[str] | None = None
    spirv_capabilities: Collection[int] | None = None
    limits: Limits = field(default_factory=Limits)
    identity: Identity = field(default_factory=Identity)
    quirks: Collection[str] = ()


_REQUIRED = "Addresses Float16Buffer Int16 Int8 Kernel Linkage Vector16"
_OPENCL_2 = (
    "__opencl_c_device_enqueue",
    "__opencl_c_generic_address_space",
    "__opencl_c_pipes",
    "__opencl_c_read_write_images",
    "__opencl_c_work_group_collective_functions",
    "__opencl_c_atomic_scope_all_devices",
)
_OPENCL_3_1 = (
    "cl_khr_subgroups",
    "cl_khr_subgroup_shuffle",
    "cl_khr_subgroup_shuffle_relative",
    "cl_khr_subgroup_rotate",
    "cl_khr_extended_bit_ops",
    "cl_khr_integer_dot_product",
)
_SUBGROUPS = ("__opencl_c_subgroups", "cl_khr_subgroups", "cl_intel_subgroups")

# Each feature with the capabilities and extensions that it brings. A "*" takes all of an extension's capabilities.
_BRINGS = {
    "__opencl_c_device_enqueue": "DeviceEnqueue",
    "__opencl_c_generic_address_space": "GenericPointer",
    "__opencl_c_pipes": "Pipes",
    "__opencl_c_work_group_collective_functions": "Groups",
    "__opencl_c_images": "ImageBasic LiteralSampler Sampled1D Image1D SampledBuffer ImageBuffer",
    "__opencl_c_read_write_images": "ImageReadWrite",
    "__opencl_c_fp64": "Float64",
    "__opencl_c_int64": "Int64",
    "__opencl_c_integer_dot_product_input_4x8bit": "DotProductInput4x8Bit",
    "__opencl_c_atomic_scope_all_devices": "",
    **dict.fromkeys(_SUBGROUPS, "Groups"),
    "cles_khr_int64": "Int64",
    "cl_khr_fp16": "Float16",
    "cl_khr_fp64": "Float64",
    "cl_khr_int64_base_atomics": "Int64Atomics",
    "cl_khr_int64_extended_atomics": "Int64Atomics",
    "cl_khr_mipmap_image": "ImageMipmap",
    "cl_khr_subgroup_named_barrier": "NamedBarrier",
    "cl_khr_subgroup_non_uniform_vote": "GroupNonUniform GroupNonUniformVote",
    "cl_khr_subgroup_ballot": "GroupNonUniformBallot",
    "cl_khr_subgroup_non_uniform_arithmetic": "GroupNonUniformArithmetic",
    "cl_khr_subgroup_shuffle": "GroupNonUniformShuffle",
    "cl_khr_subgroup_shuffle_relative": "GroupNonUniformShuffleRelative",
    "cl_khr_subgroup_clustered_reduce": "GroupNonUniformClustered",
    "cl_khr_subgroup_rotate": "SPV_KHR_subgroup_rotate*",
    "cl_khr_spirv_no_integer_wrap_decoration": "SPV_KHR_no_integer_wrap_decoration",
    "cl_khr_spirv_extended_debug_info": "",
    "cl_khr_spirv_linkonce_odr": "SPV_KHR_linkonce_odr",
    "cl_khr_extended_bit_ops": "SPV_KHR_bit_instructions*",
    "cl_khr_integer_dot_product": "SPV_KHR_integer_dot_product DotProduct DotProductInput4x8BitPacked",
    "cl_khr_expect_assume": "SPV_KHR_expect_assume*",
    "cl_khr_work_group_uniform_arithmetic": "SPV_KHR_uniform_group_instructions*",
    "cl_khr_kernel_clock": "SPV_KHR_shader_clock*",
    "cl_intel_spirv_subgroups": "SPV_INTEL_subgroups*",
    "cl_intel_required_subgroup_size": "SubgroupDispatch",
}
# By cl_ext_float_atomics. A capability covers both kinds of memory, so it takes both features.
_FLOAT_ATOMICS = {
    frozenset(f"__opencl_c_ext_fp{bits}_{space}_atomic_{operation}" for space in ("global", "local")): (
        f"AtomicFloat{bits}{name}EXT"
    )
    for bits in (16, 32, 64)
    for operation, name in (("add", "Add"), ("min_max", "MinMax"))
}
KNOWN_FEATURES = frozenset(_BRINGS)

# Drivers resolve LLVM's intrinsics, reserved names, and the mangled names of SPIR-V and Intel built-ins.
DRIVER_IMPORTS = frozenset({"llvm.*", "__*", "_Z*__spirv_*", "_Z*intel_sub_group_*"})


def _versions(il_version: str) -> frozenset[Version]:
    found = {(int(major), int(minor)) for major, minor in re.findall(r"SPIR-V_(\d)\.(\d)", il_version)}
    return frozenset(found).intersection(VERSIONS)


def _features(facts: DeviceFacts) -> set[str]:
    """The features stated, and those that the version and profile make mandatory."""
    features = set(facts.features)
    if not facts.embedded:
        features.add("__opencl_c_int64")
    if (2, 0) <= facts.version < (3, 0):
        features.update(_OPENCL_2)
    if (2, 1) <= facts.version < (3, 0):
        features.add("cl_khr_subgroups")
    if facts.version >= (3, 1):
        features.update(_OPENCL_3_1)
    if "__opencl_c_images" not in features:
        features.discard("__opencl_c_read_write_images")
    return features


def _derived(facts: DeviceFacts, features: set[str]) -> tuple[set[str], set[str]]:
    names = {word for feature in features for word in _BRINGS.get(feature, "").split()} | set(_REQUIRED.split())
    extensions = {name.rstrip("*") for name in names if name.startswith("SPV_")}
    capabilities = {name for name in names if not name.startswith("SPV_")}
    capabilities.update(*(capabilities_from(name[:-1]) for name in names if name.endswith("*")))
    for capability in (capability for needed, capability in _FLOAT_ATOMICS.items() if needed <= features):
        capabilities.add(capability)
        extensions.update(Capability.by_name[capability].extensions)
    if facts.version >= (2, 2) and features.intersection(_SUBGROUPS):
        capabilities.add("SubgroupDispatch")
    if facts.version == (2, 2):
        capabilities.add("PipeStorage")
    return capabilities, extensions


def opencl_environment(name: str, facts: DeviceFacts) -> Environment:
    """Its `versions` is empty if the device takes no SPIR-V."""
    features = _features(facts)
    capabilities, extensions = _derived(facts, features)
    sets = {"OpenCL.std", *["OpenCL.DebugInfo.100"] * ("cl_khr_spirv_extended_debug_info" in features)}
    if facts.spirv_capabilities is not None:
        capabilities = {Capability.by_value[n].name for n in facts.spirv_capabilities if n in Capability.by_value}
    subgroups = {"Subgroup"} if features.intersection(_SUBGROUPS) else set()
    work_groups = {"Workgroup"} if "__opencl_c_work_group_collective_functions" in features else set()
    all_devices = {"CrossDevice"} if "__opencl_c_atomic_scope_all_devices" in features else set()
    images = {"image", "sampler"} if "ImageBasic" in capabilities else set()
    opaque = {"opaque"} if capabilities & {"Pipes", "DeviceEnqueue"} else set()
    return Environment(
        name,
        versions=_versions(facts.il_version),
        capabilities=frozenset(capabilities),
        extensions=frozenset(extensions if facts.spirv_extensions is None else facts.spirv_extensions),
        instruction_sets=frozenset(sets if facts.spirv_instruction_sets is None else facts.spirv_instruction_sets),
        addressing=frozenset(f"Physical{bits}" for bits in facts.address_bits),
        argument_kinds=Environment.argument_kinds | images | opaque,
        # The atomics of OpenCL 1.2 reach the whole device, so every device has that scope.
        memory_scopes=frozenset({"Device", "Workgroup"} | subgroups | all_devices),
        group_scopes=frozenset(subgroups | work_groups),
        imports=DRIVER_IMPORTS,
        opencl_version=facts.version,
        limits=facts.limits,
        identity=facts.identity,
        quirks=frozenset(facts.quirks),
    )
