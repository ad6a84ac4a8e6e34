"""What the platform says of itself, as far as that follows from the compiler. native/build.py makes it a C header."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import replace

from anyspv.adapters.cpu import LIMITS
from anyspv.adapters.opencl_common.facts import POCL_REMAT, Info
from anyspv.codegen.cpu.plan import SUBGROUP_SIZE
from anyspv.environments import translated
from anyspv.environments.model import Environment
from anyspv.environments.names import with_implied
from anyspv.llvm import printing
from anyspv.llvm.data import MAX_OBJECT_BYTES
from anyspv.spirv.grammar import VERSIONS, Capability
from anyspv.spirv.images import ORDERS, TYPES, types_of
from anyspv.version import __version__

EXTENSIONS = [
    "cl_khr_byte_addressable_store",
    "cl_khr_fp16",
    "cl_khr_fp64",
    "cl_khr_global_int32_base_atomics",
    "cl_khr_global_int32_extended_atomics",
    "cl_khr_local_int32_base_atomics",
    "cl_khr_local_int32_extended_atomics",
    "cl_khr_int64_base_atomics",
    "cl_khr_int64_extended_atomics",
    "cl_ext_float_atomics",
    "cl_khr_3d_image_writes",
    "cl_khr_depth_images",
    "cl_khr_extended_bit_ops",
    "cl_khr_integer_dot_product",
    "cl_khr_subgroup_extended_types",
    "cl_khr_subgroup_non_uniform_vote",
    "cl_khr_subgroup_ballot",
    "cl_khr_subgroup_non_uniform_arithmetic",
    "cl_khr_subgroup_shuffle",
    "cl_khr_subgroup_shuffle_relative",
    "cl_khr_subgroup_clustered_reduce",
    "cl_khr_subgroup_rotate",
    "cl_intel_required_subgroup_size",
]
"""Those that OpenCL C has a macro for."""

API_EXTENSIONS = [
    "cl_khr_icd",
    "cl_khr_il_program",
    "cl_khr_spirv_queries",
    "cl_khr_image2d_from_buffer",
    "cl_khr_create_command_queue",
    "cl_khr_spirv_no_integer_wrap_decoration",
    "cl_khr_spirv_linkonce_odr",
    "cl_intel_unified_shared_memory",
]

FEATURES = [
    f"__opencl_c_{name}"
    for name in [
        "3d_image_writes",
        "atomic_order_acq_rel",
        "atomic_order_seq_cst",
        "atomic_scope_device",
        "atomic_scope_all_devices",
        "fp64",
        "generic_address_space",
        "images",
        "int64",
        "program_scope_global_variables",
        "read_write_images",
        "subgroups",
        "work_group_collective_functions",
        "integer_dot_product_input_4x8bit",
        "integer_dot_product_input_4x8bit_packed",
    ]
] + [
    f"__opencl_c_ext_fp{bits}_{space}_atomic_{operation}"
    for bits in (16, 32, 64)
    for space in ("global", "local")
    for operation in ("add", "min_max", *["load_store"] * (bits == 16))
]

# Capabilities of which specialising or retargeting gives every instruction, each with those that it needs for that.
_GIVEN = {
    """
    BFloat16ConversionINTEL BFloat16TypeKHR BFloat16DotProductKHR BitInstructions CacheControlsINTEL
    DotProduct DotProductInputAll DotProductInput4x8Bit DotProductInput4x8BitPacked ExpectAssumeKHR FloatControls2
    FunctionVariantsINTEL SpecConditionalINTEL MemoryAccessAliasingINTEL OptNoneEXT ReplicatedCompositesEXT
    UnstructuredLoopControlsINTEL UntypedPointersKHR USMStorageClassesALTERA
    AtomicFloat32AddEXT AtomicFloat32MinMaxEXT
    """: "Int64",
    "AtomicFloat64AddEXT AtomicFloat64MinMaxEXT": "Float64 Int64Atomics",
}
_GIVEN_EXTENSIONS = ("SPV_KHR_linkonce_odr", "SPV_KHR_no_integer_wrap_decoration", "SPV_KHR_non_semantic_info")
# Only our own platform can hand a kernel the descriptor that an emulated image needs.
_IMAGES = "ImageBasic ImageReadWrite LiteralSampler Sampled1D Image1D SampledBuffer ImageBuffer"
_EXTENSION_VERSIONS = {"cl_khr_integer_dot_product": (2, 0)}


def taken_by(env: Environment) -> tuple[list[str], list[str], list[int]]:
    """The answers of cl_khr_spirv_queries, for a device that modules are fitted to."""
    met = (names for names, needs in _GIVEN.items() if env.capabilities.issuperset(needs.split()))
    given = [Capability.by_name[name] for names in met for name in names.split()]
    extensions = env.extensions.union(_GIVEN_EXTENSIONS, *(each.extensions for each in given))
    names = env.capabilities.union(*(with_implied(each.name) for each in given))
    sets = env.instruction_sets | translated.INSTRUCTION_SETS  # those for debugging are dropped
    return sorted(sets), sorted(extensions), sorted({int(Capability.by_name[name]) for name in names})


def _versioned(names: Iterable[str], usual: tuple[int, int]) -> str:
    versions = ((name, *_EXTENSION_VERSIONS.get(name, usual)) for name in names)
    return ", ".join(f'{{VERSION({major}, {minor}), "{name}"}}' for name, major, minor in versions)


def _formats() -> Iterator[str]:
    for name, order in ORDERS.items():
        stored = ", ".join(str("RGBA".index(component)) for component in order.stored)
        for type_ in map(TYPES.__getitem__, types_of(name)):
            channels = f"{len(order.stored)}, {{{stored}}}, {int(order.srgb)}"
            yield f"{{{{CL_R + {order.code}, CL_SNORM_INT8 + {type_.code}}}, {channels}, {type_.bits // 8}}}"


def c_tables() -> str:
    extensions, own = EXTENSIONS + API_EXTENSIONS, translated.ENVIRONMENT
    implied = frozenset().union(*map(with_implied, [*own.capabilities, *_IMAGES.split()]))
    sets, spirv_extensions, capabilities = taken_by(replace(own, capabilities=implied))
    macros = {
        "PACKAGE_VERSION": json.dumps(__version__),
        "EXTENSIONS": json.dumps(" ".join(extensions)),
        "VERSIONED_EXTENSIONS": _versioned(extensions, (1, 0)),
        "VERSIONED_FEATURES": _versioned(FEATURES, (3, 0)),
        "ILS": json.dumps(" ".join(f"SPIR-V_{major}.{minor}" for major, minor in VERSIONS)),
        "VERSIONED_ILS": ", ".join(_versioned(["SPIR-V"], version) for version in VERSIONS),
        "SPIRV_INSTRUCTION_SETS": ", ".join(map(json.dumps, sets)),
        "SPIRV_EXTENSIONS": ", ".join(map(json.dumps, spirv_extensions)),
        "SPIRV_CAPABILITIES": ", ".join(map(str, capabilities)),
        "DRIVER_QUERIES": ", ".join(str(int(info)) for info in Info),
        "POCL_SETTING": json.dumps(POCL_REMAT),
        "IMAGE_FORMATS": ", ".join(_formats()),
        "MAX_WORK_GROUP_SIZE": LIMITS.max_work_group_size,
        "MAX_LOCAL_BYTES": LIMITS.local_memory_bytes,
        "SUBGROUP_SIZE": SUBGROUP_SIZE,
        "SUBGROUP_SIZES": ", ".join(map(str, LIMITS.subgroup_sizes or ())),
        "MAX_VARIABLE_BYTES": MAX_OBJECT_BYTES,
        **{f"PRINT_{name}": getattr(printing, name) for name in ("HEADER_BYTES", "CAPACITY", "BUFFER_BYTES")},
        **{f"PRINT_{name}": getattr(printing, name) for name in ("TRAP_START", "TRAPPED")},
    }
    return "".join(f"#define {name} {value}\n" for name, value in macros.items())
