"""Make the macros that OpenCL C predefines true of one environment. For SPIR, clang defines all that it knows."""

from functools import lru_cache

from anyspv.environments.model import Environment


def _float_atomics(bits: int, *operations: str) -> str:
    return " ".join(
        f"__opencl_c_ext_fp{bits}_{space}_atomic_{op}" for space in ("global", "local") for op in operations
    )


_SUBGROUPS = """
    cl_khr_subgroups __opencl_c_subgroups __opencl_subgroup_builtins
    cl_khr_subgroup_non_uniform_vote cl_khr_subgroup_non_uniform_arithmetic cl_khr_subgroup_shuffle
    cl_khr_subgroup_shuffle_relative cl_khr_subgroup_rotate
"""
_IMAGES = """
    __IMAGE_SUPPORT__ __opencl_c_images cl_khr_3d_image_writes __opencl_c_3d_image_writes cl_khr_depth_images
    __opencl_depth_image_builtins
"""
_INTEL_SUBGROUPS = "cl_intel_subgroups cl_intel_subgroups_char cl_intel_subgroups_short cl_intel_subgroups_long"
# No environment tells of these, or their functions are undeclared or have no translation.
_UNTOLD = """
    cles_khr_int64 cl_khr_gl_msaa_sharing cl_khr_srgb_image_writes __opencl_c_ext_image_raw10_raw12
    __opencl_c_ext_image_unorm_int_2_101010 __opencl_c_ext_image_unsigned_10x6_12x4_14x2
    cl_amd_media_ops cl_amd_media_ops2 cl_arm_integer_dot_product_int8 cl_arm_integer_dot_product_accumulate_int8
    cl_arm_integer_dot_product_accumulate_int16 cl_arm_integer_dot_product_accumulate_saturate_int8
    cl_intel_bfloat16_conversions cl_intel_subgroup_buffer_prefetch cl_intel_subgroup_local_block_io
    cl_khr_kernel_clock __opencl_c_kernel_clock_scope_device __opencl_c_kernel_clock_scope_work_group
    __opencl_c_kernel_clock_scope_sub_group __cl_clang_function_pointers
"""

# Macros, with all that they need: capabilities, scopes of collectives, or the memory scope CrossDevice.
# The others hold everywhere, if only because a retargeting rule emulates what they stand for.
NEEDS = {
    name: frozenset(needs.split())
    for names, needs in {
        "cl_khr_fp64 __opencl_c_fp64": "Float64",
        "__opencl_c_int64": "Int64",
        "cl_khr_int64_base_atomics cl_khr_int64_extended_atomics": "Int64Atomics",
        _float_atomics(64, "add", "min_max"): "Float64 Int64Atomics",
        _float_atomics(16, "load_store"): "AtomicFloat16AddEXT",
        "__opencl_c_atomic_scope_all_devices": "CrossDevice",
        "__opencl_c_work_group_collective_functions": "Groups Workgroup",
        "__opencl_c_generic_address_space": "GenericPointer",
        "__opencl_c_pipes": "GenericPointer Pipes",
        "__opencl_c_device_enqueue": "GenericPointer DeviceEnqueue",
        _SUBGROUPS: "Groups Subgroup",
        "cl_khr_subgroup_extended_types": "GroupNonUniformArithmetic",
        "cl_khr_subgroup_ballot": "GroupNonUniformBallot",
        "cl_khr_subgroup_clustered_reduce": "GroupNonUniformClustered",
        "cl_khr_subgroup_named_barrier": "NamedBarrier",
        "cl_intel_required_subgroup_size": "SubgroupDispatch",
        "cl_intel_split_work_group_barrier": "SplitBarrierINTEL",
        _IMAGES: "ImageBasic",
        "__opencl_c_read_write_images": "ImageReadWrite",
        "cl_khr_mipmap_image cl_khr_mipmap_image_writes": "ImageMipmap",
        _INTEL_SUBGROUPS: "Groups Subgroup SubgroupShuffleINTEL SubgroupBufferBlockIOINTEL",
        "__anyspv_image_block_io": "ImageBasic SubgroupImageBlockIOINTEL",
        "cl_intel_device_side_avc_motion_estimation": "types that our header lacks",
        _UNTOLD: "untold",
    }.items()
    for name in names.split()
}
# These change the language itself, so clang is told of them. OpenCL C 2.0 always has generic pointers.
_SWITCHED_OFF = {
    "Float64": "-cl_khr_fp64,-__opencl_c_fp64",
    "GenericPointer": "-__opencl_c_generic_address_space,-__opencl_c_pipes,-__opencl_c_device_enqueue",
}
_LEAST_VARIABLE_BYTES = 64 << 10  # that a device with program-scope variables allows


# What we define wherever it is true, as some releases of clang leave it to the header: in any version of OpenCL C,
# from 2.0, and in 2.0 alone. The names that end in "builtins" make clang declare those functions.
_ALWAYS = f"""
    {_INTEL_SUBGROUPS} __anyspv_image_block_io cl_intel_required_subgroup_size __opencl_c_int64
    __opencl_depth_image_builtins cl_khr_subgroups
    cl_khr_subgroup_extended_types cl_khr_subgroup_non_uniform_vote cl_khr_subgroup_ballot cl_khr_subgroup_rotate
    cl_khr_subgroup_non_uniform_arithmetic cl_khr_subgroup_shuffle cl_khr_subgroup_shuffle_relative
    cl_khr_subgroup_clustered_reduce cl_khr_extended_bit_ops __opencl_subgroup_builtins
    cl_khr_integer_dot_product __opencl_c_integer_dot_product_input_4x8bit
    __opencl_c_integer_dot_product_input_4x8bit_packed
"""
_FROM_2_0 = f"""
    __opencl_c_atomic_scope_device __opencl_c_atomic_scope_all_devices __opencl_c_work_group_collective_functions
    cl_ext_float_atomics {_float_atomics(16, "add", "min_max", "load_store")}
    {_float_atomics(32, "add", "min_max")} {_float_atomics(64, "add", "min_max")}
"""
_IN_2_0 = """
    __opencl_c_atomic_order_acq_rel __opencl_c_atomic_order_seq_cst __opencl_c_device_enqueue __opencl_c_pipes
    __opencl_c_generic_address_space __opencl_c_images __opencl_c_read_write_images
    __opencl_c_program_scope_global_variables
"""


@lru_cache(maxsize=64)
def device_options(env: Environment, version: int, given: frozenset[str]) -> tuple[str, ...]:
    """clang's options for `version` of OpenCL C, such as 120. They leave alone the macros that the user has `given`."""
    has = env.capabilities | env.group_scopes | (env.memory_scopes & {"CrossDevice"})
    has |= {"ImageBasic", "ImageReadWrite"} if "Int64" in has else set()  # by the rule that emulates them
    has |= {"untold"} if "*" in env.imports else set()  # such an environment stands for every consumer
    false = {name for name, needs in NEEDS.items() if not needs <= has}
    if version == 200:
        false.discard("__opencl_c_generic_address_space")
    names = f"{_ALWAYS} {_FROM_2_0 * (version >= 200)} {_IN_2_0 * (version == 200)}".split()
    if version < 200 or "__opencl_c_generic_address_space" in false:
        names.append("__opencl_c_named_address_space_builtins")
    true = {
        **{name: 1 for name in names if name not in false},
        **({} if "Int64" in has else {"__EMBEDDED_PROFILE__": 1}),
        "__OPENCL_VERSION__": 100 * env.opencl_version[0] + 10 * env.opencl_version[1],
        "CL_DEVICE_MAX_GLOBAL_VARIABLE_SIZE": _LEAST_VARIABLE_BYTES,
    }
    lacking = [names for capability, names in _SWITCHED_OFF.items() if capability not in has]
    return (
        *(["-Xclang", f"-cl-ext={','.join(lacking)}"] if lacking else []),
        *(f"-U{name}" for name in sorted(false) if name not in given),
        *(f"-D{name}={value}" for name, value in true.items() if name not in given),
    )
