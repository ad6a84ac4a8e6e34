"""Arithmetic, bit operations, comparisons and plain conversions."""

import math
from functools import reduce

from anyspv.llvm.data import POINTER_CASTS
from anyspv.llvm.ir.constants import constant
from anyspv.llvm.ir.model import Value
from anyspv.llvm.ir.types import as_integers, lanes, like, width
from anyspv.llvm.lowering.body import Body, Handlers
from anyspv.spirv.grammar import Decoration, Enumerant, FPFastMathMode, Op
from anyspv.spirv.instruction import Instruction

HANDLERS = Handlers()

_WRAPPING = {Op.IAdd: "add", Op.ISub: "sub", Op.IMul: "mul"}
_BITWISE = {
    Op.BitwiseAnd: "and",
    Op.BitwiseOr: "or",
    Op.BitwiseXor: "xor",
    Op.LogicalAnd: "and",
    Op.LogicalOr: "or",
}
_DIVISIONS = {Op.UDiv: "udiv", Op.SDiv: "sdiv", Op.UMod: "urem", Op.SRem: "srem"}
_SHIFTS = {Op.ShiftLeftLogical: "shl", Op.ShiftRightLogical: "lshr", Op.ShiftRightArithmetic: "ashr"}
_FLOAT_BINARY = {Op.FAdd: "fadd", Op.FSub: "fsub", Op.FMul: "fmul", Op.FDiv: "fdiv"}
_RELATIONS = {"LessThan": "lt", "LessThanEqual": "le", "GreaterThan": "gt", "GreaterThanEqual": "ge"}
_PREDICATES = {
    **dict.fromkeys((Op.IEqual, Op.LogicalEqual, Op.PtrEqual), "eq"),
    **dict.fromkeys((Op.INotEqual, Op.LogicalNotEqual, Op.PtrNotEqual), "ne"),
    **{Op.by_name[f"Op{sign}{name}"]: sign.lower() + code for sign in "SU" for name, code in _RELATIONS.items()},
    **{
        Op.by_name[f"OpF{order}{name}"]: order[0].lower() + code
        for order in ("Ord", "Unord")
        for name, code in (_RELATIONS | {"Equal": "eq", "NotEqual": "ne"}).items()
    },
    Op.LessOrGreater: "one",
    Op.Ordered: "ord",
    Op.Unordered: "uno",
}
_FAST_MATH = {
    FPFastMathMode.NotNaN: "nnan",
    FPFastMathMode.NotInf: "ninf",
    FPFastMathMode.NSZ: "nsz",
    FPFastMathMode.AllowRecip: "arcp",
    FPFastMathMode.Fast: "fast",
    FPFastMathMode.AllowContract: "contract",
    FPFastMathMode.AllowReassoc: "reassoc",
}
_NO_WRAP = {Decoration.NoUnsignedWrap: "nuw", Decoration.NoSignedWrap: "nsw"}
_SMALLEST_NORMAL = {16: 2.0**-14, 32: 2.0**-126, 64: 2.0**-1022}


def _wrap_flags(f: Body, inst: Instruction) -> list[str]:
    decorations = f.module.decorations_of(inst.id) if f.unit.trusts_promises else {}
    return [flag for decoration, flag in _NO_WRAP.items() if decoration in decorations]


def float_flags(f: Body, inst: Instruction) -> list[str]:
    decorations = f.module.decorations_of(inst.id)
    if Decoration.NoContraction in decorations:
        return []
    (mode,) = decorations.get(Decoration.FPFastMathMode, (0,))
    mode |= FPFastMathMode.AllowContract * f.unit.contracts
    return [flag for bit, flag in _FAST_MATH.items() if mode & bit]


@HANDLERS.of(*_WRAPPING)
def _wrapping(f: Body, inst: Instruction) -> Value:
    left, right = f.operands(inst)
    return f.binary(_WRAPPING[inst.op], left, right, _wrap_flags(f, inst))


@HANDLERS.of(*_BITWISE)
def _bitwise(f: Body, inst: Instruction) -> Value:
    return f.fold(_BITWISE[inst.op], f.operands(inst))


@HANDLERS.of(Op.SNegate)
def _negate(f: Body, inst: Instruction) -> Value:
    flags = [flag for flag in _wrap_flags(f, inst) if flag != "nuw"]
    return f.binary("sub", constant(f.type(inst), 0), f[inst.operands[0]], flags)


@HANDLERS.of(Op.Not, Op.LogicalNot)
def _not(f: Body, inst: Instruction) -> Value:
    return f.binary("xor", f[inst.operands[0]], -1)


@HANDLERS.of(*_DIVISIONS)
def _divide(f: Body, inst: Instruction) -> Value:
    f.unit.mark(f, inst)
    return f.fold(_DIVISIONS[inst.op], f.operands(inst))


@HANDLERS.of(Op.SMod)
def _signed_modulo(f: Body, inst: Instruction) -> Value:
    left, right = f.operands(inst)
    f.unit.mark(f, inst)
    rest = f.binary("srem", left, right)
    signs_differ = f.compare("slt", f.binary("xor", rest, right), 0)
    return f.select(f.binary("and", signs_differ, f.compare("ne", rest, 0)), f.binary("add", rest, right), rest)


def _shift_count(f: Body, count: Value, type_: str) -> Value:
    """A count past the width gives any value in SPIR-V, but poison in LLVM."""
    count, bits = f.resize(count, type_), width(type_)
    if count.integer is not None:
        return constant(type_, count.integer % (1 << bits) % bits)
    return f.binary("urem", count, bits) if bits & (bits - 1) else f.binary("and", count, bits - 1)


@HANDLERS.of(*_SHIFTS)
def _shift(f: Body, inst: Instruction) -> Value:
    value, count = f.operands(inst)
    flags = _wrap_flags(f, inst) if inst.op == Op.ShiftLeftLogical else []
    return f.binary(_SHIFTS[inst.op], value, _shift_count(f, count, value.type), flags)


def _splat(f: Body, value: Value, shape: str) -> Value:
    return f.join([value] * (lanes(shape) or 1))


def _bit_field(f: Body, type_: str, offset: Value, count: Value) -> tuple[Value, Value]:
    """The field's offset, and a mask of `count` low bits."""
    offset, count = (f.resize(_splat(f, value, type_), type_) for value in (offset, count))
    ones = constant(type_, -1)
    low = f.binary("xor", f.binary("shl", ones, _shift_count(f, count, type_)), ones)
    return _shift_count(f, offset, type_), f.select(f.compare("uge", count, width(type_)), ones, low)


@HANDLERS.of(Op.BitFieldInsert)
def _bit_field_insert(f: Body, inst: Instruction) -> Value:
    base, insert, *field = f.operands(inst)
    offset, mask = _bit_field(f, base.type, *field)
    changed = f.binary("xor", base, f.binary("shl", insert, offset))
    return f.binary("xor", base, f.binary("and", changed, f.binary("shl", mask, offset)))


@HANDLERS.of(Op.BitFieldUExtract, Op.BitFieldSExtract)
def _bit_field_extract(f: Body, inst: Instruction) -> Value:
    base, *field = f.operands(inst)
    offset, mask = _bit_field(f, base.type, *field)
    bits = f.binary("and", f.binary("lshr", base, offset), mask)
    if inst.op == Op.BitFieldUExtract:
        return bits
    sign = f.binary("xor", mask, f.binary("lshr", mask, 1))
    return f.binary("sub", f.binary("xor", bits, sign), sign)


@HANDLERS.of(Op.BitReverse, Op.BitCount)
def _bit_intrinsic(f: Body, inst: Instruction) -> Value:
    name = "bitreverse" if inst.op == Op.BitReverse else "ctpop"
    return f.resize(f.intrinsic(name, f[inst.operands[0]]), f.type(inst))


def _pair(f: Body, inst: Instruction, *members: Value) -> Value:
    own, slot = f.module.types[inst.type], f.slot(inst)
    for member, offset, value in zip(own.members, own.offsets, members, strict=True):
        f.store_value(member, f.offset(slot, offset), value, own.alignment)
    return slot


@HANDLERS.of(Op.IAddCarry)
def _add_carry(f: Body, inst: Instruction) -> Value:
    left, right = f.operands(inst)
    total = f.binary("add", left, right)
    return _pair(f, inst, total, f.resize(f.compare("ult", total, left), left.type))


@HANDLERS.of(Op.ISubBorrow)
def _subtract_borrow(f: Body, inst: Instruction) -> Value:
    left, right = f.operands(inst)
    return _pair(f, inst, f.binary("sub", left, right), f.resize(f.compare("ult", left, right), left.type))


def _high_product(f: Body, left: Value, right: Value, signed: bool) -> Value:
    """From half-width pieces, since no type is twice as wide as the widest."""
    half = width(left.type) // 2
    (a, b), (c, d) = ((f.binary("lshr", x, half), f.binary("and", x, (1 << half) - 1)) for x in (left, right))
    first = f.binary("add", f.binary("mul", a, d), f.binary("lshr", f.binary("mul", b, d), half))
    second = f.binary("add", f.binary("mul", b, c), f.binary("and", first, (1 << half) - 1))
    carries = f.binary("add", f.binary("lshr", first, half), f.binary("lshr", second, half))
    high = f.binary("add", f.binary("mul", a, c), carries)
    for factor, other in ((left, right), (right, left)) if signed else ():
        high = f.binary("sub", high, f.binary("and", f.binary("ashr", factor, 2 * half - 1), other))
    return high


@HANDLERS.of(Op.UMulExtended, Op.SMulExtended)
def _multiply_extended(f: Body, inst: Instruction) -> Value:
    left, right = f.operands(inst)
    return _pair(f, inst, f.binary("mul", left, right), _high_product(f, left, right, inst.op == Op.SMulExtended))


@HANDLERS.of(*_FLOAT_BINARY)
def _float_binary(f: Body, inst: Instruction) -> Value:
    left, right = f.operands(inst)
    return f.binary(_FLOAT_BINARY[inst.op], left, right, float_flags(f, inst))


@HANDLERS.of(Op.FNegate)
def _float_negate(f: Body, inst: Instruction) -> Value:
    return f.add("fneg", f.type(inst), f[inst.operands[0]], flags=float_flags(f, inst))


@HANDLERS.of(Op.FRem)
def _float_remainder(f: Body, inst: Instruction) -> Value:
    return f.fold("frem", f.operands(inst))


@HANDLERS.of(Op.FMod)
def _float_modulo(f: Body, inst: Instruction) -> Value:
    divisor, rest = f[inst.operands[1]], f.unit.handlers[Op.FRem](f, inst)
    assert rest is not None
    signed = f.intrinsic("copysign", rest, divisor)
    return f.select(f.compare("one", signed, rest), f.binary("fadd", rest, divisor), signed)


@HANDLERS.of(Op.FmaKHR)
def _fused_multiply_add(f: Body, inst: Instruction) -> Value:
    return f.intrinsic("fma", *f.operands(inst))


@HANDLERS.of(Op.VectorTimesScalar)
def _scale(f: Body, inst: Instruction) -> Value:
    values, factor = f.operands(inst)
    return f.binary("fmul", values, _splat(f, factor, values.type), float_flags(f, inst))


@HANDLERS.of(Op.Dot)
def _dot(f: Body, inst: Instruction) -> Value:
    flags, (left, right) = float_flags(f, inst), f.operands(inst)
    products = f.split(f.binary("fmul", left, right, flags))
    return reduce(lambda total, product: f.binary("fadd", total, product, flags), products)


@HANDLERS.of(*_PREDICATES)
def _compare(f: Body, inst: Instruction) -> Value:
    return f.compare(_PREDICATES[inst.op], *f.operands(inst))


@HANDLERS.of(Op.Any, Op.All)
def _any_or_all(f: Body, inst: Instruction) -> Value:
    return f.fold("or" if inst.op == Op.Any else "and", f.split(f[inst.operands[0]]))


@HANDLERS.of(Op.IsNan)
def _is_nan(f: Body, inst: Instruction) -> Value:
    return f.compare("uno", f[inst.operands[0]], 0)


@HANDLERS.of(Op.IsInf, Op.IsFinite, Op.IsNormal)
def _classify(f: Body, inst: Instruction) -> Value:
    magnitude = f.intrinsic("fabs", f[inst.operands[0]])
    answer = f.compare("oeq" if inst.op == Op.IsInf else "olt", magnitude, math.inf)
    if inst.op == Op.IsNormal:
        return f.binary("and", answer, f.compare("oge", magnitude, _SMALLEST_NORMAL[width(magnitude.type)]))
    return answer


@HANDLERS.of(Op.SignBitSet)
def _sign_bit(f: Body, inst: Instruction) -> Value:
    value = f[inst.operands[0]]
    return f.compare("slt", f.reinterpret(value, as_integers(value.type)), 0)


_CASTS = {
    Op.ConvertFToU: "fptoui",
    Op.ConvertFToS: "fptosi",
    Op.ConvertUToF: "uitofp",
    Op.ConvertSToF: "sitofp",
    Op.ConvertPtrToU: "ptrtoint",
    Op.ConvertUToPtr: "inttoptr",
    **dict.fromkeys(POINTER_CASTS, "addrspacecast"),
}
NUMERIC_CONVERSIONS = (
    Op.ConvertFToU,
    Op.ConvertFToS,
    Op.ConvertUToF,
    Op.ConvertSToF,
    Op.UConvert,
    Op.SConvert,
    Op.FConvert,
    Op.SatConvertSToU,
    Op.SatConvertUToS,
)


def conversion_mode(f: Body, inst: Instruction) -> tuple[Enumerant | None, bool]:
    """The rounding mode, and whether it saturates. With neither, `HANDLERS` has the instruction."""
    decorations = f.module.decorations_of(inst.id)
    (rounding,) = decorations.get(Decoration.FPRoundingMode, (None,))
    return rounding, Decoration.SaturatedConversion in decorations or inst.op.name.startswith("OpSat")


@HANDLERS.of(*_CASTS)
def _cast(f: Body, inst: Instruction) -> Value:
    return f.cast(_CASTS[inst.op], f[inst.operands[0]], f.type(inst))


@HANDLERS.of(Op.UConvert, Op.SConvert, Op.FConvert)
def _resize(f: Body, inst: Instruction) -> Value:
    return f.resize(f[inst.operands[0]], f.type(inst), signed=inst.op == Op.SConvert)


@HANDLERS.of(Op.Bitcast)
def _bitcast(f: Body, inst: Instruction) -> Value:
    return f.reinterpret(f[inst.operands[0]], f.type(inst))


@HANDLERS.of(Op.QuantizeToF16)
def _quantize(f: Body, inst: Instruction) -> Value:
    value = f[inst.operands[0]]
    rounded = f.resize(f.resize(value, like(value.type, "half")), value.type)
    tiny = f.compare("olt", f.intrinsic("fabs", rounded), _SMALLEST_NORMAL[16])
    return f.select(tiny, f.intrinsic("copysign", constant(value.type, 0), value), rounded)
