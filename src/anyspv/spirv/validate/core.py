"""The operand and result types of the instructions that a plain signature can describe."""

from collections.abc import Sequence

from anyspv.spirv.grammar import Enumerant, Op, StorageClass
from anyspv.spirv.types import Type
from anyspv.spirv.validate.constraints import (
    ANYTHING,
    BOOL,
    BOOLS,
    EVENT,
    FLOAT,
    FLOATS,
    INT,
    INT32,
    INTS,
    NUMBER,
    NUMBERS,
    POINTER,
    PRIMITIVES,
    RESULT,
    VALUE,
    VECTOR,
    Constraint,
    Signature,
    bits,
    element_like,
    handle,
    held_by,
    into,
    lanes,
    lanes_like,
    like,
    pointee_like,
    pointer_to,
    same,
)

SIGNATURES: dict[Enumerant, Signature] = {}


def _define(names: str, *signature: Constraint) -> None:
    SIGNATURES.update({Op.by_name[f"Op{name}"]: signature for name in names.split()})


def _total_bits(t: Type) -> int:
    return 8 * t.size if t.kind == "pointer" else t.scalar.width * (t.count or 1)


def _bit_castable(operand: Type, types: Sequence[Type]) -> bool:
    kinds = {operand.scalar.kind, types[0].scalar.kind}
    if kinds == {"pointer"}:
        return operand.scalar.storage == types[0].scalar.storage and operand.count == types[0].count
    return (kinds <= {"int", "float"} or kinds == {"int", "pointer"}) and _total_bits(operand) == _total_bits(types[0])


def _is_integer_pair(t: Type, types: Sequence[Type]) -> bool:
    return t.kind == "struct" and len(t.members) == 2 and all(same(member, types[1]) for member in t.members)


NO_RESULT = ANYTHING
READ_ONLY = (StorageClass.UniformConstant, StorageClass.Input)
WRITABLE = Constraint("in storage that can be written", lambda t, _: t.storage not in READ_ONLY)

_USM = (StorageClass.DeviceOnlyINTEL, StorageClass.HostOnlyINTEL)
_NAMED = (
    StorageClass.CrossWorkgroup,
    StorageClass.Workgroup,
    StorageClass.Function,
    *_USM,
    StorageClass.CodeSectionINTEL,
)
_GENERIC = POINTER & into([StorageClass.Generic])
_GLOBAL = POINTER & into([StorageClass.CrossWorkgroup])
_POINTERS = Constraint("a pointer", lambda t, _: t.scalar.kind == "pointer")  # or, for gathers, a vector of them
_OTHER_WIDTH = Constraint("and another width", lambda t, types: t.scalar.width != types[0].scalar.width)
_SCOPE = _SEMANTICS = INT32
_BALLOT = INTS & bits(32) & lanes(4)

_define("Undef PoisonKHR", VALUE)
_define("CopyObject FreezeKHR FPGARegINTEL", VALUE, RESULT)
_define("SizeOf", INT32, POINTER)
_define("AssumeTrueKHR", NO_RESULT, BOOL)
_define("ExpectKHR", INTS | BOOLS, RESULT, RESULT)

# Memory
_define("Load", VALUE & held_by(1), POINTER)
_define("Store", NO_RESULT, POINTER & WRITABLE, VALUE & held_by(1))
_define("CopyMemory", NO_RESULT, pointer_to(VALUE) & WRITABLE, POINTER & pointee_like(1))
_define("CopyMemorySized", NO_RESULT, POINTER & WRITABLE, POINTER, INT)
_define("GenericPtrMemSemantics", INT32, _GENERIC)
_define("PtrEqual PtrNotEqual", BOOL, POINTER, POINTER & pointee_like(1))
_define("PtrDiff", INT, POINTER, like(1))
_define("LifetimeStart LifetimeStop", NO_RESULT, POINTER)
_define("UntypedPrefetchKHR", NO_RESULT, POINTER, INT, INT, INT, INT)
_define("VariableLengthArrayINTEL", POINTER, INT)
_define("SaveMemoryINTEL", POINTER)
_define("RestoreMemoryINTEL", NO_RESULT, POINTER)

# Conversions
_define("ConvertFToU ConvertFToS", INTS, FLOATS & lanes_like(0))
_define("ConvertSToF ConvertUToF", FLOATS, INTS & lanes_like(0))
_define("SatConvertSToU SatConvertUToS", INTS, INTS & lanes_like(0))
_define("UConvert SConvert", INTS, INTS & lanes_like(0) & _OTHER_WIDTH)
_define("FConvert", FLOATS, FLOATS & lanes_like(0) & _OTHER_WIDTH)
_define("ConvertPtrToU", INTS, _POINTERS & lanes_like(0))
_define("ConvertUToPtr", _POINTERS, INTS & lanes_like(0))
_define("Bitcast", VALUE, Constraint("a number or pointer with the result's size and storage class", _bit_castable))
_define("PtrCastToGeneric", _GENERIC, POINTER & into(_NAMED) & pointee_like(0))
_define("GenericCastToPtr GenericCastToPtrExplicit", POINTER & into(_NAMED), _GENERIC & pointee_like(0))
_define("PtrCastToCrossWorkgroupINTEL", _GLOBAL, POINTER & into(_USM) & pointee_like(0))
_define("CrossWorkgroupCastToPtrINTEL", POINTER & into(_USM), _GLOBAL & pointee_like(0))
_define("ConvertFToBF16INTEL", INTS & bits(16), FLOATS & bits(32) & lanes_like(0))
_define("ConvertBF16ToFINTEL", FLOATS & bits(32), INTS & bits(16) & lanes_like(0))
_define("RoundFToTF32INTEL", FLOATS & bits(32), RESULT)

# Arithmetic and bits
_define("SNegate Not BitReverse UCountLeadingZerosINTEL UCountTrailingZerosINTEL", INTS, RESULT)
_define("IAdd ISub IMul UDiv SDiv UMod SRem SMod BitwiseOr BitwiseXor BitwiseAnd", INTS, RESULT, RESULT)
_define("AbsISubINTEL AbsUSubINTEL IAddSatINTEL UAddSatINTEL ISubSatINTEL USubSatINTEL", INTS, RESULT, RESULT)
_define("IAverageINTEL UAverageINTEL IAverageRoundedINTEL UAverageRoundedINTEL", INTS, RESULT, RESULT)
_define("IMul32x16INTEL UMul32x16INTEL", INTS & bits(32), RESULT, INTS & lanes_like(0))
_define("FNegate ArithmeticFenceEXT FAdd FSub FMul FDiv FRem FMod FmaKHR", FLOATS, RESULT, RESULT, RESULT)
_define("VectorTimesScalar", FLOATS & lanes(2, 3, 4, 8, 16), RESULT, FLOAT & element_like(0))
_define("Dot", FLOAT, VECTOR & element_like(0), like(1))
_define(
    "IAddCarry ISubBorrow UMulExtended SMulExtended",
    Constraint("a struct of two of operand 1's type", _is_integer_pair),
    INTS,
    like(1),
)
_define("SDot UDot SUDot SDotAccSat UDotAccSat SUDotAccSat", INT, INTS, like(1), RESULT)
_define("ShiftRightLogical ShiftRightArithmetic ShiftLeftLogical", INTS, RESULT, INTS & lanes_like(0))
_define("BitFieldInsert", INTS, RESULT, RESULT, INT, INT)
_define("BitFieldSExtract BitFieldUExtract", INTS, RESULT, INT, INT)
_define("BitCount", INTS, INTS & lanes_like(0))
_define("BitwiseFunctionINTEL", INTS, RESULT, RESULT, RESULT, INT32)

# Relations and logic
_define("Any All", BOOL, BOOLS & Constraint("with several lanes", VECTOR.test))
_define("IsNan IsInf IsFinite IsNormal SignBitSet", BOOLS, FLOATS & lanes_like(0))
_define("LogicalNot LogicalEqual LogicalNotEqual LogicalOr LogicalAnd", BOOLS, RESULT, RESULT)
_define("IEqual INotEqual", BOOLS, INTS & lanes_like(0), like(1))
_define(
    "Ordered Unordered LessOrGreater FOrdEqual FUnordEqual FOrdNotEqual FUnordNotEqual",
    BOOLS,
    FLOATS & lanes_like(0),
    like(1),
)
for _order in ("LessThan", "GreaterThan", "LessThanEqual", "GreaterThanEqual"):
    SIGNATURES |= dict.fromkeys((Op.by_name[f"Op{sign}{_order}"] for sign in "US"), SIGNATURES[Op.IEqual])
    SIGNATURES |= dict.fromkeys((Op.by_name[f"OpF{nan}{_order}"] for nan in ("Ord", "Unord")), SIGNATURES[Op.Ordered])
_define(
    "Select",
    VALUE,
    BOOL
    | Constraint(
        "a Boolean vector with the result's lanes",
        lambda t, types: t.scalar.kind == "bool" and types[0].kind == "vector" and t.count == types[0].count,
    ),
    RESULT,
    RESULT,
)

# Vectors
_define(
    "VectorExtractDynamic",
    VALUE,
    VECTOR & Constraint("of the result's type", lambda t, types: same(t.scalar, types[0])),
    INT,
)
_define(
    "VectorInsertDynamic",
    VECTOR,
    RESULT,
    Constraint("of the result's element type", lambda t, types: same(t, types[0].scalar)),
    INT,
)
_define("VectorShuffle", VECTOR, VECTOR & element_like(0), VECTOR & element_like(0))

# Barriers and atomics
_ATOMIC = (pointer_to(RESULT) & WRITABLE, _SCOPE, _SEMANTICS)
_define("ControlBarrier ControlBarrierArriveINTEL ControlBarrierWaitINTEL", NO_RESULT, _SCOPE, _SCOPE, _SEMANTICS)
_define("MemoryBarrier", NO_RESULT, _SCOPE, _SEMANTICS)
_define("NamedBarrierInitialize", handle(Op.TypeNamedBarrier), INT32)
_define("MemoryNamedBarrier", NO_RESULT, handle(Op.TypeNamedBarrier), _SCOPE, _SEMANTICS)
_define("AtomicLoad", NUMBER, pointer_to(RESULT), _SCOPE, _SEMANTICS)
_define("AtomicStore", NO_RESULT, POINTER & WRITABLE, _SCOPE, _SEMANTICS, NUMBER & held_by(1))
_define("AtomicExchange", NUMBER, *_ATOMIC, RESULT)
_define("AtomicCompareExchange AtomicCompareExchangeWeak", INT, *_ATOMIC, _SEMANTICS, RESULT, RESULT)
_define("AtomicIIncrement AtomicIDecrement AtomicIAdd AtomicISub AtomicAnd AtomicOr AtomicXor", INT, *_ATOMIC, RESULT)
_define("AtomicSMin AtomicUMin AtomicSMax AtomicUMax", INT, *_ATOMIC, RESULT)
_define("AtomicFAddEXT AtomicFMinEXT AtomicFMaxEXT", FLOATS, *_ATOMIC, RESULT)
_define("AtomicFlagTestAndSet", BOOL, pointer_to(INT32) & WRITABLE, _SCOPE, _SEMANTICS)
_define("AtomicFlagClear", NO_RESULT, pointer_to(INT32) & WRITABLE, _SCOPE, _SEMANTICS)

# Groups and sub-groups
for _operations, _type in (
    ("IAdd IMul SMin UMin SMax UMax BitwiseAnd BitwiseOr BitwiseXor", INTS),
    ("FAdd FMul FMin FMax", FLOATS),
    ("LogicalAnd LogicalOr LogicalXor", BOOLS),
):
    for _name in _operations.split():
        _uniform = f"Group{_name}" if f"OpGroup{_name}" in Op.by_name else f"Group{_name}KHR"
        _define(f"{_uniform} GroupNonUniform{_name}", _type, _SCOPE, RESULT, INTS)
_define("GroupAsyncCopy", EVENT, _SCOPE, pointer_to(NUMBERS) & WRITABLE, POINTER & pointee_like(2), INT, INT, EVENT)
_define("UntypedGroupAsyncCopyKHR", EVENT, _SCOPE, POINTER & WRITABLE, POINTER, INT, INT, INT, EVENT)
_define("GroupWaitEvents", NO_RESULT, _SCOPE, INT, POINTER)
_define("GroupAll GroupAny GroupNonUniformAll GroupNonUniformAny GroupNonUniformElect", BOOL, _SCOPE, BOOL)
_define("GroupBroadcast", PRIMITIVES, _SCOPE, RESULT, INT | (INTS & lanes(2, 3)))
_define("GroupNonUniformAllEqual", BOOL, _SCOPE, PRIMITIVES)
_define(
    "GroupNonUniformBroadcast GroupNonUniformBroadcastFirst GroupNonUniformRotateKHR",
    PRIMITIVES,
    _SCOPE,
    RESULT,
    INT,
    INT,
)
_define(
    "GroupNonUniformShuffle GroupNonUniformShuffleXor GroupNonUniformQuadBroadcast", PRIMITIVES, _SCOPE, RESULT, INT
)
_define("GroupNonUniformShuffleUp GroupNonUniformShuffleDown GroupNonUniformQuadSwap", PRIMITIVES, _SCOPE, RESULT, INT)
_define("GroupNonUniformBallot", _BALLOT, _SCOPE, BOOL)
_define("GroupNonUniformInverseBallot GroupNonUniformBallotBitExtract", BOOL, _SCOPE, _BALLOT, INT)
_define("GroupNonUniformBallotBitCount GroupNonUniformBallotFindLSB GroupNonUniformBallotFindMSB", INT, _SCOPE, _BALLOT)
_define("SubgroupBallotKHR", _BALLOT, BOOL)
_define("SubgroupAllKHR SubgroupAnyKHR SubgroupAllEqualKHR", BOOL, BOOL)
_define("SubgroupFirstInvocationKHR SubgroupReadInvocationKHR", PRIMITIVES, RESULT, INT)
_define("SubgroupShuffleINTEL SubgroupShuffleXorINTEL", PRIMITIVES, RESULT, INT)
_define("SubgroupShuffleDownINTEL SubgroupShuffleUpINTEL", PRIMITIVES, RESULT, RESULT, INT)
_define("SubgroupBlockReadINTEL", NUMBERS, POINTER)
_define("SubgroupBlockWriteINTEL", NO_RESULT, POINTER & WRITABLE, NUMBERS)
_define("ReadClockKHR", (INT & bits(64)) | (INTS & bits(32) & lanes(2)), _SCOPE)

# Images
_IMAGE, _SAMPLED = handle(Op.TypeImage), handle(Op.TypeSampledImage)
_define("ConstantSampler", handle(Op.TypeSampler))
_define("SampledImage", _SAMPLED, _IMAGE, handle(Op.TypeSampler))
_define("Image", _IMAGE, _SAMPLED)
_define("ImageSampleExplicitLod", NUMBERS, _SAMPLED, NUMBERS)
_define("ImageFetch ImageRead", NUMBERS, _IMAGE, NUMBERS)
_define("ImageWrite", NO_RESULT, _IMAGE, NUMBERS, NUMBERS)
_define("ImageQueryFormat ImageQueryOrder ImageQueryLevels ImageQuerySamples", INT, _IMAGE)
_define("ImageQuerySize ImageQuerySizeLod", INTS, _IMAGE, INT)
_define("ImageTexelPointer", POINTER, pointer_to(_IMAGE), INTS, INT)

# Pipes
_PIPE, _RESERVATION, _PACKET = handle(Op.TypePipe), handle(Op.TypeReserveId), (INT32, INT32)
_define("ReadPipe WritePipe", INT32, _PIPE, POINTER, *_PACKET)
_define("ReservedReadPipe ReservedWritePipe", INT32, _PIPE, _RESERVATION, INT32, POINTER, *_PACKET)
_define("ReserveReadPipePackets ReserveWritePipePackets", _RESERVATION, _PIPE, INT32, *_PACKET)
_define("GroupReserveReadPipePackets GroupReserveWritePipePackets", _RESERVATION, _SCOPE, _PIPE, INT32, *_PACKET)
_define("CommitReadPipe CommitWritePipe", NO_RESULT, _PIPE, _RESERVATION, *_PACKET)
_define("GroupCommitReadPipe GroupCommitWritePipe", NO_RESULT, _SCOPE, _PIPE, _RESERVATION, *_PACKET)
_define("IsValidReserveId", BOOL, _RESERVATION)
_define("GetNumPipePackets GetMaxPipePackets", INT32, _PIPE, *_PACKET)
_define("ConstantPipeStorage", handle(Op.TypePipeStorage))
_define("CreatePipeFromPipeStorage", _PIPE, handle(Op.TypePipeStorage))

# Device-side enqueue
_QUEUE, _DEVICE_EVENT = handle(Op.TypeQueue), handle(Op.TypeDeviceEvent)
_WAITS, _INVOCATION = (INT32, POINTER, POINTER), (ANYTHING, POINTER, INT32, INT32)
_define("EnqueueMarker", INT32, _QUEUE, *_WAITS)
_define("EnqueueKernel", INT32, _QUEUE, INT32, VALUE, *_WAITS, *_INVOCATION)
_define("GetKernelNDrangeSubGroupCount GetKernelNDrangeMaxSubGroupSize", INT32, VALUE, *_INVOCATION)
_define("GetKernelWorkGroupSize GetKernelPreferredWorkGroupSizeMultiple GetKernelMaxNumSubgroups", INT32, *_INVOCATION)
_define("GetKernelLocalSizeForSubgroupCount", INTS, INT32, *_INVOCATION)
_define(
    "RetainEvent ReleaseEvent SetUserEventStatus CaptureEventProfilingInfo", NO_RESULT, _DEVICE_EVENT, INT32, POINTER
)
_define("CreateUserEvent", _DEVICE_EVENT)
_define("IsValidEvent", BOOL, _DEVICE_EVENT)
_define("GetDefaultQueue", _QUEUE)
_define("BuildNDRange", VALUE, VALUE, like(1), like(1))
