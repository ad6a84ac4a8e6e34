"""What OpenCL C calls SPIR-V's instructions, and what a mangled name says."""

import re
from typing import NamedTuple

from anyspv.environments.translated import TRAPS
from anyspv.spirv.grammar import BuiltIn, GroupOperation, MemorySemantics, Op, Scope

PER_DIMENSION = {
    "get_global_id": BuiltIn.GlobalInvocationId,
    "get_local_id": BuiltIn.LocalInvocationId,
    "get_group_id": BuiltIn.WorkgroupId,
    "get_global_offset": BuiltIn.GlobalOffset,
    "get_global_size": BuiltIn.GlobalSize,
    "get_local_size": BuiltIn.WorkgroupSize,
    "get_enqueued_local_size": BuiltIn.EnqueuedWorkgroupSize,
    "get_num_groups": BuiltIn.NumWorkgroups,
}
MASKS = {
    f"get_sub_group_{name.lower()}_mask": BuiltIn.by_name[f"Subgroup{name}Mask"]
    for name in ("Eq", "Ge", "Gt", "Le", "Lt")
}
WORK_ITEM = {
    **PER_DIMENSION,
    **MASKS,
    "get_work_dim": BuiltIn.WorkDim,
    "get_global_linear_id": BuiltIn.GlobalLinearId,
    "get_local_linear_id": BuiltIn.LocalInvocationIndex,
    "get_sub_group_size": BuiltIn.SubgroupSize,
    "get_max_sub_group_size": BuiltIn.SubgroupMaxSize,
    "get_num_sub_groups": BuiltIn.NumSubgroups,
    "get_enqueued_num_sub_groups": BuiltIn.NumEnqueuedSubgroups,
    "get_sub_group_id": BuiltIn.SubgroupId,
    "get_sub_group_local_id": BuiltIn.SubgroupLocalInvocationId,
}
RELATIONS = {
    "isequal": Op.FOrdEqual,
    "isnotequal": Op.FUnordNotEqual,
    "isgreater": Op.FOrdGreaterThan,
    "isgreaterequal": Op.FOrdGreaterThanEqual,
    "isless": Op.FOrdLessThan,
    "islessequal": Op.FOrdLessThanEqual,
    "islessgreater": Op.FOrdNotEqual,
    "isfinite": Op.IsFinite,
    "isinf": Op.IsInf,
    "isnan": Op.IsNan,
    "isnormal": Op.IsNormal,
    "isordered": Op.Ordered,
    "isunordered": Op.Unordered,
    "signbit": Op.SignBitSet,
}
# For signed integers, unsigned integers and floats.
ATOMICS = {
    "add": (Op.AtomicIAdd, Op.AtomicIAdd, Op.AtomicFAddEXT),
    "sub": (Op.AtomicISub, Op.AtomicISub, Op.AtomicFAddEXT),
    "min": (Op.AtomicSMin, Op.AtomicUMin, Op.AtomicFMinEXT),
    "max": (Op.AtomicSMax, Op.AtomicUMax, Op.AtomicFMaxEXT),
    "and": (Op.AtomicAnd,) * 3,
    "or": (Op.AtomicOr,) * 3,
    "xor": (Op.AtomicXor,) * 3,
    "inc": (Op.AtomicIIncrement,) * 3,
    "dec": (Op.AtomicIDecrement,) * 3,
    "xchg": (Op.AtomicExchange,) * 3,
}
GROUP_ARITHMETIC = {
    "add": ("IAdd", "IAdd", "FAdd"),
    "mul": ("IMul", "IMul", "FMul"),
    "min": ("SMin", "UMin", "FMin"),
    "max": ("SMax", "UMax", "FMax"),
    **{name.lower(): (f"Bitwise{name}",) * 3 for name in ("And", "Or", "Xor")},
    **{f"logical_{name.lower()}": (f"Logical{name}",) * 3 for name in ("And", "Or", "Xor")},
}
GROUP_MODES = {
    "reduce": GroupOperation.Reduce,
    "scan_inclusive": GroupOperation.InclusiveScan,
    "scan_exclusive": GroupOperation.ExclusiveScan,
    "clustered_reduce": GroupOperation.ClusteredReduce,
}
GROUP_SCOPES = {"work_group": Scope.Workgroup, "sub_group": Scope.Subgroup}
# These take the function's arguments as they are, after the scope where there is one.
GROUP_FUNCTIONS = {
    **{f"{group}_{name.lower()}": Op.by_name[f"OpGroup{name}"] for group in GROUP_SCOPES for name in ("All", "Any")},
    "sub_group_elect": Op.GroupNonUniformElect,
    "sub_group_non_uniform_all": Op.GroupNonUniformAll,
    "sub_group_non_uniform_any": Op.GroupNonUniformAny,
    "sub_group_non_uniform_all_equal": Op.GroupNonUniformAllEqual,
    "sub_group_non_uniform_broadcast": Op.GroupNonUniformBroadcast,
    "sub_group_broadcast_first": Op.GroupNonUniformBroadcastFirst,
    "sub_group_ballot": Op.GroupNonUniformBallot,
    "sub_group_inverse_ballot": Op.GroupNonUniformInverseBallot,
    "sub_group_ballot_bit_extract": Op.GroupNonUniformBallotBitExtract,
    "sub_group_ballot_find_lsb": Op.GroupNonUniformBallotFindLSB,
    "sub_group_ballot_find_msb": Op.GroupNonUniformBallotFindMSB,
    "sub_group_shuffle": Op.GroupNonUniformShuffle,
    "sub_group_shuffle_xor": Op.GroupNonUniformShuffleXor,
    "sub_group_shuffle_up": Op.GroupNonUniformShuffleUp,
    "sub_group_shuffle_down": Op.GroupNonUniformShuffleDown,
    "sub_group_rotate": Op.GroupNonUniformRotateKHR,
    "sub_group_clustered_rotate": Op.GroupNonUniformRotateKHR,
    "intel_sub_group_shuffle": Op.SubgroupShuffleINTEL,
    "intel_sub_group_shuffle_xor": Op.SubgroupShuffleXorINTEL,
    "intel_sub_group_shuffle_up": Op.SubgroupShuffleUpINTEL,
    "intel_sub_group_shuffle_down": Op.SubgroupShuffleDownINTEL,
}
TAKE_PREDICATE = (Op.GroupAll, Op.GroupAny, Op.GroupNonUniformAll, Op.GroupNonUniformAny, Op.GroupNonUniformBallot)
GIVE_PREDICATE = (
    *TAKE_PREDICATE[:-1],
    Op.GroupNonUniformElect,
    Op.GroupNonUniformAllEqual,
    Op.GroupNonUniformInverseBallot,
    Op.GroupNonUniformBallotBitExtract,
)

# OpenCL C's cl_mem_fence_flags, memory_scope and memory_order, by value.
FENCE_FLAGS = {
    1: MemorySemantics.WorkgroupMemory,
    2: MemorySemantics.CrossWorkgroupMemory,
    4: MemorySemantics.ImageMemory,
}
MEMORY_SCOPES = {0: Scope.Invocation, 1: Scope.Workgroup, 2: Scope.Device, 3: Scope.CrossDevice, 4: Scope.Subgroup}
MEMORY_ORDERS = {
    0: MemorySemantics.Relaxed,
    2: MemorySemantics.Acquire,
    3: MemorySemantics.Release,
    4: MemorySemantics.AcquireRelease,
    5: MemorySemantics.SequentiallyConsistent,
}

# The Itanium ABI's codes: for integers by (width, unsigned), and for floats by width.
INTEGER_CODES = {
    (width, unsigned): codes[unsigned]
    for width, codes in {8: "ch", 16: "st", 32: "ij", 64: "lm"}.items()
    for unsigned in (False, True)
}
FLOAT_CODES = {16: "Dh", 32: "f", 64: "d"}
_OTHER_SPELLINGS = {"a": "c", "x": "l", "y": "m", "DF16_": "Dh"}
_MANGLED = re.compile(r"_Z(\d{1,3})(.*)", re.DOTALL)
_UNMANGLED = ("__spirv_", "__to_", "__translate_sampler_initializer")
_PIPES = re.compile(r"__\w+_pipe(_\w+)?")
_FIRST_POINTER = re.compile(r"(?:[a-y]|Dh|N5__spv\w+?E)*?P(?:[VKr]|U3AS\d)*(?:Dv(\d+)_)?(Dh|DF16_|[ac-jlmstxy])")
_FIRST_PARAMETER = re.compile(r"(?:[PVKr]|U3AS\d|U7_Atomic)*(?:Dv(\d+)_)?(Dh|DF16_|[a-y])")


class Name(NamedTuple):
    """A function's plain name, and the numbers that its first parameter holds or points to."""

    symbol: str
    text: str
    code: str = ""  # from INTEGER_CODES or FLOAT_CODES
    lanes: int = 1
    pointee: tuple[str, int] | None = None  # the code and the lanes of what its first pointer points to

    @property
    def unsigned(self) -> bool:
        return self.code in ("h", "t", "j", "m")


def demangled(symbol: str) -> Name | None:
    """None for a symbol that is no built-in's: OpenCL C's are always mangled, and SPIR-V's have a prefix."""
    mangled = _MANGLED.fullmatch(symbol)
    if not mangled:
        is_known = symbol.startswith(_UNMANGLED) or symbol in ("printf", *TRAPS) or _PIPES.fullmatch(symbol)
        return Name(symbol, symbol) if is_known else None
    length = int(mangled[1])
    found = (pattern.match(mangled[2], length) for pattern in (_FIRST_PARAMETER, _FIRST_POINTER))
    first, pointee = (each and (_OTHER_SPELLINGS.get(each[2], each[2]), int(each[1] or 1)) for each in found)
    return Name(symbol, mangled[2][:length], *first or ("", 1), pointee)
