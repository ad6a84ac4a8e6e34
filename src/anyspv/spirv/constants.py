"""The values of scalar constants, and the specialisation constants that a module offers."""

import operator
import struct
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from anyspv.spirv.grammar import Decoration, Enumerant, Op
from anyspv.spirv.index import Index
from anyspv.spirv.instruction import Id, Instruction
from anyspv.spirv.types import Type

FLOAT_FORMATS = {16: "<e", 32: "<f", 64: "<d"}
_FIXED = {Op.ConstantTrue: 1, Op.SpecConstantTrue: 1, Op.ConstantFalse: 0, Op.SpecConstantFalse: 0, Op.ConstantNull: 0}


class SpecConstant(NamedTuple):
    spec_id: int
    name: str  # empty where the module has none
    type: Type
    default: bool | int | float
    id: Id


def to_signed(value: int, width: int) -> int:
    return value - (value >> (width - 1) << width)


def _truncating_divide(left: int, right: int) -> int:
    return abs(left) // abs(right) * (-1 if (left < 0) != (right < 0) else 1)


_UNSIGNED: dict[Enumerant, Callable[..., int]] = {
    Op.UConvert: operator.pos,
    Op.SNegate: operator.neg,
    Op.Not: operator.invert,
    Op.IAdd: operator.add,
    Op.ISub: operator.sub,
    Op.IMul: operator.mul,
    Op.UDiv: operator.floordiv,
    Op.UMod: operator.mod,
    Op.ShiftRightLogical: operator.rshift,
    Op.ShiftLeftLogical: lambda value, count: value << min(count, 64),
    Op.BitwiseOr: operator.or_,
    Op.BitwiseXor: operator.xor,
    Op.BitwiseAnd: operator.and_,
    Op.LogicalOr: operator.or_,
    Op.LogicalAnd: operator.and_,
    Op.LogicalNot: operator.not_,
    Op.LogicalEqual: operator.eq,
    Op.LogicalNotEqual: operator.ne,
    Op.Select: lambda condition, first, second: first if condition else second,
    Op.IEqual: operator.eq,
    Op.INotEqual: operator.ne,
    Op.ULessThan: operator.lt,
    Op.UGreaterThan: operator.gt,
    Op.ULessThanEqual: operator.le,
    Op.UGreaterThanEqual: operator.ge,
}
_SIGNED: dict[Enumerant, Callable[..., int]] = {
    Op.SConvert: operator.pos,
    Op.SDiv: _truncating_divide,
    Op.SRem: lambda left, right: left - right * _truncating_divide(left, right),
    Op.SMod: operator.mod,
    Op.ShiftRightArithmetic: lambda value, count: value >> abs(count),
    Op.SLessThan: operator.lt,
    Op.SGreaterThan: operator.gt,
    Op.SLessThanEqual: operator.le,
    Op.SGreaterThanEqual: operator.ge,
}


def fold_integer_op(op: Enumerant, values: Sequence[int], widths: Sequence[int], width: int) -> int | None:
    """Evaluate an integer or Boolean operation on unsigned values; None if it is another kind, or undefined."""
    if op in _SIGNED:
        values = [to_signed(value, bits) for value, bits in zip(values, widths, strict=True)]
    function = _SIGNED.get(op) or _UNSIGNED.get(op)
    try:
        return function(*values) % (1 << width) if function else None
    except ZeroDivisionError:
        return None


def _width(module: Index, inst: Instruction) -> int:
    """Bits of a scalar integer or Boolean result, up to 64; 0 for any other."""
    declared = module.definitions.get(inst.type)
    if declared is None or declared.op not in (Op.TypeInt, Op.TypeBool):
        return 0
    width: int = declared.operands[0] if declared.operands else 1
    return width if width <= 64 else 0


def literal_integer(module: Index, constant: int) -> int | None:
    """The value of an integer or Boolean constant that states it outright."""
    inst = module.definitions.get(constant)
    if inst is None or not (width := _width(module, inst)):
        return None
    return int(inst.operands[0]) % (1 << width) if inst.op in (Op.Constant, Op.SpecConstant) else _FIXED.get(inst.op)


def fold_integers(module: Index) -> dict[int, int]:
    """Every scalar integer and Boolean OpSpecConstantOp that the defaults decide."""
    folded: dict[int, int] = {}
    for inst in module.with_opcode(Op.SpecConstantOp):
        inner, *ids = inst.operands
        found = [folded.get(n, literal_integer(module, n)) if type(n) is Id else None for n in ids]
        values = [value for value in found if value is not None]
        if len(values) == len(ids) and (width := _width(module, inst)):
            widths = [_width(module, module.definitions[n]) for n in ids]
            if (value := fold_integer_op(inner, values, widths, width)) is not None:
                folded[inst.id] = value
    return folded


def read_spec_constants(module: Index, types: Mapping[int, Type]) -> tuple[SpecConstant, ...]:
    found = []
    for inst in module.with_opcode(Op.SpecConstant, Op.SpecConstantTrue, Op.SpecConstantFalse):
        if spec_id := module.decorations_of(inst.id).get(Decoration.SpecId):
            declared = types[inst.type]
            default = int(inst.operands[0]) if inst.operands else inst.op == Op.SpecConstantTrue
            value: bool | int | float = default
            if declared.kind == "float" and declared.width in FLOAT_FORMATS:
                (value,) = struct.unpack_from(FLOAT_FORMATS[declared.width], default.to_bytes(8, "little"))
            found.append(SpecConstant(spec_id[0], module.names.get(inst.id, ""), declared, value, inst.id))
    return tuple(found)
