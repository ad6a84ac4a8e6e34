"""Arithmetic, comparisons, conversions, and the parts of vectors and structs."""

from anyspv.llvm.ir.constants import constant, members_of
from anyspv.llvm.ir.model import BINARY, Instruction, Value
from anyspv.llvm.ir.types import lanes, scalar, width
from anyspv.llvm.to_spirv.writer.body import Body, writes
from anyspv.llvm.to_spirv.writer.unit import NULLS, route, storage_of
from anyspv.spirv.grammar import Decoration, FPFastMathMode, Op
from anyspv.spirv.instruction import Id

_OPERATIONS = {
    "add": Op.IAdd,
    "sub": Op.ISub,
    "mul": Op.IMul,
    "udiv": Op.UDiv,
    "sdiv": Op.SDiv,
    "urem": Op.UMod,
    "srem": Op.SRem,
    "shl": Op.ShiftLeftLogical,
    "lshr": Op.ShiftRightLogical,
    "ashr": Op.ShiftRightArithmetic,
    "and": Op.BitwiseAnd,
    "or": Op.BitwiseOr,
    "xor": Op.BitwiseXor,
    "fneg": Op.FNegate,
    "fadd": Op.FAdd,
    "fsub": Op.FSub,
    "fmul": Op.FMul,
    "fdiv": Op.FDiv,
    "frem": Op.FRem,
    "trunc": Op.UConvert,
    "zext": Op.UConvert,
    "sext": Op.SConvert,
    "fptrunc": Op.FConvert,
    "fpext": Op.FConvert,
    "fptoui": Op.ConvertFToU,
    "fptosi": Op.ConvertFToS,
    "uitofp": Op.ConvertUToF,
    "sitofp": Op.ConvertSToF,
    "ptrtoint": Op.ConvertPtrToU,
    "inttoptr": Op.ConvertUToPtr,
}
_LOGICAL = {"and": Op.LogicalAnd, "or": Op.LogicalOr, "xor": Op.LogicalNotEqual}
_LOGICAL |= {"eq": Op.LogicalEqual, "ne": Op.LogicalNotEqual}
_ORDERS = {"lt": "LessThan", "le": "LessThanEqual", "gt": "GreaterThan", "ge": "GreaterThanEqual"}
_INTEGER_TESTS = {"eq": Op.IEqual, "ne": Op.INotEqual}
_INTEGER_TESTS |= {sign + own: Op.by_name[f"Op{sign.upper()}{name}"] for sign in "su" for own, name in _ORDERS.items()}
_FLOAT_TESTS = {"ord": Op.Ordered, "uno": Op.Unordered} | {
    nans[0].lower() + own: Op.by_name[f"OpF{nans}{name}"]
    for nans in ("Ord", "Unord")
    for own, name in (_ORDERS | {"eq": "Equal", "ne": "NotEqual"}).items()
}
_WRAP_FLAGS = {"nsw": Decoration.NoSignedWrap, "nuw": Decoration.NoUnsignedWrap}
_FAST_FLAGS = {"nnan": FPFastMathMode.NotNaN, "ninf": FPFastMathMode.NotInf, "nsz": FPFastMathMode.NSZ}
_FAST_FLAGS |= {"arcp": FPFastMathMode.AllowRecip, "fast": FPFastMathMode.Fast}
_UNDEFINED_LANE = 0xFFFFFFFF


@writes(*_OPERATIONS)
def _operation(f: Body, inst: Instruction) -> Id:
    return f.apply(_OPERATIONS[inst.op], inst, *map(f.exact, inst.operands))


@writes(*BINARY)
def _binary(f: Body, inst: Instruction) -> Id:
    left, right = inst.operands
    result = f.apply((_LOGICAL if scalar(inst.type) == "i1" else _OPERATIONS)[inst.op], inst, f[left], f[right])
    for flag in inst.flags:
        if flag in _WRAP_FLAGS:
            f.edit.decorate(result, _WRAP_FLAGS[flag])
    if mask := inst.flags and sum(_FAST_FLAGS.get(flag, 0) for flag in inst.flags):
        f.edit.decorate(result, Decoration.FPFastMathMode, mask)
    return result


@writes("zext", "sext")
def _extend(f: Body, inst: Instruction) -> Id:
    (value,) = inst.operands
    if scalar(value.type) != "i1":
        return _operation(f, inst)
    return f.edit.select(f[value], f[constant(inst.type, 1 if inst.op == "zext" else -1)], f[constant(inst.type, 0)])


@writes("bitcast")
def _bitcast(f: Body, inst: Instruction) -> Id:
    (value,) = inst.operands
    return f[value] if value.type == inst.type else f.apply(Op.Bitcast, inst, f[value])


@writes("addrspacecast")
def _cast_space(f: Body, inst: Instruction) -> Id:
    (value,), storage = inst.operands, storage_of(inst.type)
    own, pointee = f.edit.definitions[f.edit.type_of(f[value])].operands
    if route(own, storage) is None and value.name not in NULLS:
        return f[value]
    return f.fitted(value, f.edit.pointer_type(storage, pointee))


def common_type(f: Body, values: list[Value], type_: str) -> Id:
    """For pointers that meet in one instruction."""
    if type_[0] != "p":
        return f.type(type_)
    types = [f.edit.type_of(f[value]) for value in values if value.name[0] in "%@"] or [f.type(type_)]
    storage, pointee = f.edit.definitions[types[0]].operands
    return types[0] if route(storage, storage_of(type_)) is None else f.edit.pointer_type(storage_of(type_), pointee)


@writes("icmp")
def _compare(f: Body, inst: Instruction) -> Id:
    type_ = inst.operands[0].type
    if type_[0] != "p":
        tests = _LOGICAL if scalar(type_) == "i1" else _INTEGER_TESTS
        return f.apply(tests[inst.detail], inst, f[inst.operands[0]], f[inst.operands[1]])
    common = common_type(f, list(inst.operands), type_)
    numbers = [f.emit(Op.ConvertPtrToU, f.type("i64"), f.fitted(value, common)) for value in inst.operands]
    return f.apply(_INTEGER_TESTS[inst.detail], inst, *numbers)


@writes("fcmp")
def _compare_floats(f: Body, inst: Instruction) -> Id:
    if inst.detail in ("true", "false"):
        return f[constant(inst.type, inst.detail == "true")]
    return f.apply(_FLOAT_TESTS[inst.detail], inst, f[inst.operands[0]], f[inst.operands[1]])


@writes("select")
def _select(f: Body, inst: Instruction) -> Id:
    condition, *choices = inst.operands
    common = common_type(f, choices, inst.type)
    return f.edit.select(f[condition], *(f.fitted(choice, common) for choice in choices))


@writes("extractelement", "insertelement")
def _lane(f: Body, inst: Instruction) -> Id:
    *values, index = inst.operands
    if index.integer is None:
        op = Op.VectorExtractDynamic if inst.op == "extractelement" else Op.VectorInsertDynamic
        return f.apply(op, inst, *map(f.exact, inst.operands))
    if (at := index.integer % (1 << width(index.type))) >= lanes(values[0].type):
        return f[Value(inst.type, "poison")]
    return f.apply(Op.CompositeInsert if values[1:] else Op.CompositeExtract, inst, *map(f.exact, values[::-1]), at)


@writes("shufflevector")
def _shuffle(f: Body, inst: Instruction) -> Id:
    first, second, mask = inst.operands
    picks = [pick.integer for pick in members_of(mask, ["i32"] * lanes(mask.type))]
    return f.apply(Op.VectorShuffle, inst, f[first], f[second], *(_UNDEFINED_LANE if n is None else n for n in picks))


@writes("extractvalue", "insertvalue")
def _member(f: Body, inst: Instruction) -> Id:
    op = Op.CompositeExtract if inst.op == "extractvalue" else Op.CompositeInsert
    return f.apply(op, inst, *map(f.exact, inst.operands[::-1]), *inst.indices)
