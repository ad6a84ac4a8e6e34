"""Integer instructions from extensions, in core arithmetic and OpenCL.std."""

from functools import reduce

from anyspv.spirv.grammar import Op, OpenCLStd
from anyspv.spirv.instruction import Id, Instruction
from anyspv.transforms.editor import Declined
from anyspv.transforms.needs import DOT_OPS
from anyspv.transforms.retarget.rules.base import Rewriter, rule

_LIBRARY = {
    Op.UCountLeadingZerosINTEL: OpenCLStd.clz,
    Op.UCountTrailingZerosINTEL: OpenCLStd.ctz,
    Op.AbsISubINTEL: OpenCLStd.s_abs_diff,
    Op.AbsUSubINTEL: OpenCLStd.u_abs_diff,
    Op.IAddSatINTEL: OpenCLStd.s_add_sat,
    Op.UAddSatINTEL: OpenCLStd.u_add_sat,
    Op.ISubSatINTEL: OpenCLStd.s_sub_sat,
    Op.USubSatINTEL: OpenCLStd.u_sub_sat,
    Op.IAverageINTEL: OpenCLStd.s_hadd,
    Op.UAverageINTEL: OpenCLStd.u_hadd,
    Op.IAverageRoundedINTEL: OpenCLStd.s_rhadd,
    Op.UAverageRoundedINTEL: OpenCLStd.u_rhadd,
    Op.FmaKHR: OpenCLStd.fma,
}


@rule("library-calls", *_LIBRARY, summary="called the same function in OpenCL.std")
def library_calls(inst: Instruction, edit: Rewriter) -> None:
    edit.replace(inst, edit.std(_LIBRARY[inst.op], inst.type, *inst.operands))


def _terms(vector: Id, signed: bool, to_type: Id, edit: Rewriter) -> list[Id]:
    """The lanes of a vector, or the four bytes of a packed word, each extended to the result's width."""
    lanes = edit.components(vector)
    if len(lanes) == 1:
        down = Op.ShiftRightArithmetic if signed else Op.ShiftRightLogical
        lanes = [edit.by(down, edit.by(Op.ShiftLeftLogical, vector, up), 24) for up in (24, 16, 8, 0)]
    return [edit.convert(Op.SConvert if signed else Op.UConvert, to_type, lane) for lane in lanes]


@rule("dot-product", *DOT_OPS, summary="multiplied and added lane by lane")
def dot_product(inst: Instruction, edit: Rewriter) -> None:
    signed = inst.op not in (Op.UDot, Op.UDotAccSat)
    left = _terms(inst.operands[0], signed, inst.type, edit)
    right = _terms(inst.operands[1], inst.op in (Op.SDot, Op.SDotAccSat), inst.type, edit)
    products = [edit.apply(Op.IMul, *pair) for pair in zip(left, right, strict=True)]
    total = reduce(lambda first, second: edit.apply(Op.IAdd, first, second), products)
    if inst.op.name.endswith("AccSat"):
        # Only this last addition saturates; the specification leaves an earlier overflow undefined.
        total = edit.std(OpenCLStd.s_add_sat if signed else OpenCLStd.u_add_sat, inst.type, total, inst.operands[2])
    edit.replace(inst, total)


def _field(inst: Instruction, edit: Rewriter) -> tuple[Id, Id]:
    """A bit field's offset, and a mask as wide as the field, in every lane."""
    scalar, width = edit.scalar(inst.type), edit.width(inst.type)
    offset, count = (edit.convert(Op.UConvert, scalar, operand) for operand in inst.operands[-2:])
    zero = edit.constant(scalar, 0)
    # A shift by the whole width is undefined, and an empty field would ask for one in both places.
    spare = edit.by(Op.BitwiseAnd, edit.apply(Op.ISub, zero, count), width - 1)
    ones = edit.apply(Op.ShiftRightLogical, edit.constant(scalar, -1), spare)
    mask = edit.select(edit.compare(Op.IEqual, count, zero), zero, ones)
    lanes = edit.lanes(inst.type)
    return edit.splat(edit.by(Op.BitwiseAnd, offset, width - 1), lanes), edit.splat(mask, lanes)


def _insert(inst: Instruction, edit: Rewriter) -> Id:
    base, insert = inst.operands[:2]
    offset, mask = _field(inst, edit)
    differing = edit.apply(Op.BitwiseXor, base, edit.apply(Op.ShiftLeftLogical, insert, offset))
    return edit.apply(
        Op.BitwiseXor, base, edit.apply(Op.BitwiseAnd, differing, edit.apply(Op.ShiftLeftLogical, mask, offset))
    )


def _extract(inst: Instruction, edit: Rewriter) -> Id:
    offset, mask = _field(inst, edit)
    field = edit.apply(Op.BitwiseAnd, edit.apply(Op.ShiftRightLogical, inst.operands[0], offset), mask)
    if inst.op is Op.BitFieldUExtract:
        return field
    # Flipping the field's top bit and then subtracting it extends the sign.
    sign = edit.apply(Op.BitwiseXor, mask, edit.by(Op.ShiftRightLogical, mask, 1))
    return edit.apply(Op.ISub, edit.apply(Op.BitwiseXor, field, sign), sign)


def _reverse(inst: Instruction, edit: Rewriter) -> Id:
    """Swap neighbouring bits, then pairs, then nibbles, and so on."""
    value: Id = inst.operands[0]
    width = edit.width(inst.type)
    for step in (1 << n for n in range(width.bit_length() - 1)):
        lower = ((1 << width) - 1) // ((1 << step) + 1)  # 0x55..., 0x33..., 0x0F...
        up = edit.by(Op.ShiftLeftLogical, edit.by(Op.BitwiseAnd, value, lower), step)
        down = edit.by(Op.BitwiseAnd, edit.by(Op.ShiftRightLogical, value, step), lower)
        value = edit.apply(Op.BitwiseOr, up, down)
    return value


_BIT_OPS = {
    Op.BitFieldInsert: _insert,
    Op.BitFieldSExtract: _extract,
    Op.BitFieldUExtract: _extract,
    Op.BitReverse: _reverse,
}


@rule("bit-instructions", *_BIT_OPS, summary="used shifts and masks")
def bit_instructions(inst: Instruction, edit: Rewriter) -> None:
    if edit.width(inst.type).bit_count() != 1:
        raise Declined("its width is not a power of two")
    edit.replace(inst, _BIT_OPS[inst.op](inst, edit))
