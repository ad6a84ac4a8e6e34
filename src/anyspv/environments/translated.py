"""The SPIR-V that anyspv's own translator takes. The Environments of the devices built on it start from these."""

from dataclasses import replace
from typing import Final

from anyspv.environments.model import Environment
from anyspv.spirv.grammar import VERSIONS, Capability

_CAPABILITIES = """
    Addresses Kernel Linkage GenericPointer Vector16 Int8 Int16 Int64 Int64Atomics Float16 Float16Buffer Float64
    Groups SubgroupDispatch GroupUniformArithmeticKHR UniformDecoration BitInstructions FMAKHR
    GroupNonUniform GroupNonUniformVote GroupNonUniformArithmetic GroupNonUniformBallot GroupNonUniformShuffle
    GroupNonUniformShuffleRelative GroupNonUniformClustered GroupNonUniformRotateKHR
    SubgroupShuffleINTEL SubgroupBufferBlockIOINTEL SubgroupBufferPrefetchINTEL
    AtomicFloat16AddEXT AtomicFloat32AddEXT AtomicFloat64AddEXT
    AtomicFloat16MinMaxEXT AtomicFloat32MinMaxEXT AtomicFloat64MinMaxEXT
    UntypedPointersKHR USMStorageClassesINTEL ExpectAssumeKHR FPFastMathModeINTEL MemoryAccessAliasingINTEL
    OptNoneEXT UnstructuredLoopControlsINTEL AsmINTEL
"""
CAPABILITIES: Final = frozenset(Capability.by_name[name].name for name in _CAPABILITIES.split())
EXTENSIONS: Final = frozenset(
    {
        "SPV_ALTERA_usm_storage_classes",
        "SPV_EXT_optnone",
        "SPV_EXT_shader_atomic_float16_add",
        "SPV_EXT_shader_atomic_float_add",
        "SPV_EXT_shader_atomic_float_min_max",
        "SPV_INTEL_fp_fast_math_mode",
        "SPV_INTEL_inline_assembly",
        "SPV_INTEL_memory_access_aliasing",
        "SPV_INTEL_optnone",
        "SPV_INTEL_subgroup_buffer_prefetch",
        "SPV_INTEL_subgroups",
        "SPV_INTEL_unstructured_loop_controls",
        "SPV_INTEL_usm_storage_classes",
        "SPV_KHR_bit_instructions",
        "SPV_KHR_expect_assume",
        "SPV_KHR_fma",
        "SPV_KHR_linkonce_odr",
        "SPV_KHR_no_integer_wrap_decoration",
        "SPV_KHR_non_semantic_info",
        "SPV_KHR_relaxed_extended_instruction",
        "SPV_KHR_subgroup_rotate",
        "SPV_KHR_uniform_group_instructions",
        "SPV_KHR_untyped_pointers",
    }
)
TRAPS: Final = ("llvm.trap", "llvm.debugtrap", "llvm.ubsantrap")  # retargeting turns each into a return
TRAP_SYMBOL: Final = "anyspv.trap"  # which it first calls, to tell the host
IMAGE_FAULT_SYMBOL: Final = "anyspv.outside_image"  # takes a coordinate, the extent and the axis; for checked mode
OWN_EXPORTS: Final = "anyspv.own-exports"  # stands for any variable that the importing module exports too
IMPORTS: Final = frozenset({"llvm.*", "__spirv_BuiltIn*", TRAP_SYMBOL, OWN_EXPORTS})
_DEBUG_SETS = frozenset({"DebugInfo", "OpenCL.DebugInfo.100", "SPIRV.debug"})
INSTRUCTION_SETS: Final = _DEBUG_SETS | {
    "OpenCL.std",
    "NonSemantic.Shader.DebugInfo.100",
    "NonSemantic.Shader.DebugInfo.200",
}
ENVIRONMENT: Final = Environment(
    "cpu", frozenset(VERSIONS), CAPABILITIES, EXTENSIONS, INSTRUCTION_SETS, imports=IMPORTS
)


def is_debug_set(name: str) -> bool:
    """Whether a set's instructions can be left out."""
    return name in _DEBUG_SETS or name.startswith("NonSemantic.")


def for_checking(env: Environment) -> Environment:
    return replace(env, imports=env.imports | {IMAGE_FAULT_SYMBOL})
