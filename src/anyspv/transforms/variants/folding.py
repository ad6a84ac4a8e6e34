"""Evaluate OpSpecConstantOp and OpSpecConstantComposite into plain constants."""

import contextlib
import math
import operator
import struct
from collections.abc import Callable, Sequence
from typing import Any

from anyspv.spirv.binary import MAX_INSTRUCTION_WORDS
from anyspv.spirv.constants import FLOAT_FORMATS, fold_integer_op, to_signed
from anyspv.spirv.grammar import Decoration, Enumerant, Op
from anyspv.spirv.instruction import Id, Instruction, Wide
from anyspv.spirv.module import Module
from anyspv.spirv.types import Type

_PLAIN = frozenset({Op.ConstantTrue, Op.ConstantFalse, Op.Constant, Op.ConstantComposite, Op.ConstantNull, Op.Undef})
_FIXED_BITS = {Op.ConstantTrue: 1, Op.ConstantFalse: 0, Op.ConstantNull: 0, Op.Undef: 0}
_DIVISIONS = frozenset({Op.UDiv, Op.SDiv, Op.UMod, Op.SRem, Op.SMod})
_DECIDING = {Op.LogicalAnd: 0, Op.LogicalOr: 1}


def _divide(left: float, right: float) -> float:
    return left / right if right else left * math.copysign(math.inf, right)


def _remainder(left: float, right: float) -> float:
    return math.fmod(left, right) if right and math.isfinite(left) else math.nan


def _to_double(value: int) -> float:
    """Rounded to odd, so that rounding once more to a narrower float gives the nearest."""
    extra = max(abs(value).bit_length() - 53, 0)
    kept, lost = divmod(abs(value), 1 << extra)
    return math.copysign(float((kept | bool(lost)) << extra), value)


_ON_FLOATS: dict[Enumerant, Callable[..., float]] = {
    Op.FConvert: operator.pos,
    Op.FNegate: operator.neg,
    Op.FAdd: operator.add,
    Op.FSub: operator.sub,
    Op.FMul: operator.mul,
    Op.FDiv: _divide,
    Op.FRem: _remainder,
    Op.FMod: lambda left, right: left % right if right else math.nan,
}


def _decode(bits: int, declared: Type) -> float:
    value: float = struct.unpack_from(FLOAT_FORMATS[declared.width], bits.to_bytes(8, "little"))[0]
    return value


def _encode(value: float, declared: Type) -> int:
    try:
        return int.from_bytes(struct.pack(FLOAT_FORMATS[declared.width], value), "little")
    except OverflowError:
        return _encode(math.copysign(math.inf, value), declared)


def _is_number(declared: Type) -> bool:
    if declared.kind == "float":
        return declared.width in FLOAT_FORMATS
    return declared.kind in ("bool", "int") and declared.width <= 64


def _scalar_op(op: Enumerant, values: Sequence[int], types: Sequence[Type], result: Type) -> int | None:
    """The result's bits. Where the specification leaves it undefined it is 0, since an OpSelect may discard it."""
    floats = [_decode(bits, declared) for bits, declared in zip(values, types, strict=True) if declared.kind == "float"]
    if op in (Op.ConvertSToF, Op.ConvertUToF) and result.kind == "float":
        number = to_signed(values[0], types[0].width or 1) if op == Op.ConvertSToF else values[0]
        return _encode(float(number) if result.width == 64 else _to_double(number), result)
    if op in (Op.ConvertFToS, Op.ConvertFToU) and floats:
        return int(floats[0]) % (1 << result.width) if math.isfinite(floats[0]) else 0
    if op in _ON_FLOATS and result.kind == "float" and len(floats) == len(values):
        return _encode(_ON_FLOATS[op](*floats), result)
    if op in _DIVISIONS and not values[1]:
        return 0
    return fold_integer_op(op, values, [declared.width or 1 for declared in types], result.width or 1)


class _NotConstant(Exception):
    """The value depends on an address, or on a constant that is still open."""


class Folder:
    """Takes a module's global instructions in order, and collects them in `output` with all it can tell folded."""

    def __init__(self, module: Module) -> None:
        self.module = module
        self.output: list[Instruction] = []
        self._known: dict[int, Instruction] = {}
        self._nulls: dict[Id, Id] = {}
        self._next_id = module.header.bound

    def add(self, inst: Instruction) -> None:
        if inst.op in (Op.SpecConstantOp, Op.SpecConstantComposite):
            with contextlib.suppress(_NotConstant):
                inst = self._fold(inst)._replace(type=inst.type, id=inst.id)
        if inst.op in _PLAIN:
            self._known[inst.id] = inst
        self.output.append(inst)

    def bits(self, constant: int) -> int | None:
        """The bits of a scalar that is decided."""
        inst = self._known.get(constant)
        if inst is None or not _is_number(declared := self.module.types[inst.type]):
            return None
        return inst.operands[0] % (1 << declared.width) if inst.op == Op.Constant else _FIXED_BITS.get(inst.op)

    def scalar(self, declared: Type, bits: int) -> Instruction:
        """A constant without a result id."""
        if declared.kind == "bool":
            return Instruction(Op.ConstantTrue if bits else Op.ConstantFalse, declared.id)
        if declared.kind == "int" and declared.width < 32 and self.module.definitions[declared.id].operands[1]:
            bits = to_signed(bits, declared.width) & 0xFFFFFFFF  # a signed literal fills its word
        return Instruction(Op.Constant, declared.id, operands=(Wide(bits) if declared.width > 32 else bits,))

    def _declare(self, inst: Instruction) -> Id:
        result, self._next_id = Id(self._next_id), self._next_id + 1
        self.add(inst._replace(id=result))
        return result

    def _null(self, declared: Type) -> Id:
        if declared.id not in self._nulls:
            self._nulls[declared.id] = self._declare(Instruction(Op.ConstantNull, declared.id))
        return self._nulls[declared.id]

    def _constant(self, constant: Id) -> Instruction:
        if constant not in self._known:
            raise _NotConstant
        return self._known[constant]

    def _number(self, constant: Id) -> int:
        if (bits := self.bits(constant)) is None:
            raise _NotConstant
        return bits

    def _type(self, constant: Id) -> Type:
        return self.module.types[self._constant(constant).type]

    def _parts(self, constant: Id) -> list[Id]:
        """The constituents of a composite; a scalar is its own only part."""
        inst, declared = self._constant(constant), self._type(constant)
        if declared.kind not in ("vector", "array", "struct"):
            return [constant]
        if inst.op == Op.ConstantComposite:
            return list(inst.operands)
        if declared.kind == "struct":
            return [self._null(member) for member in declared.members]
        array = self.module.definitions[declared.id]
        count = declared.count if declared.kind == "vector" else self._number(array.operands[1])
        if count > MAX_INSTRUCTION_WORDS - 3:
            raise _NotConstant
        return [self._null(declared.element)] * count

    def _part(self, constant: Id, index: int) -> Id:
        parts = self._parts(constant)
        if index >= len(parts):
            raise _NotConstant
        return parts[index]

    def _composite(self, type_id: Id, parts: Sequence[Id]) -> Instruction:
        return Instruction(Op.ConstantComposite, type_id, operands=tuple(self._constant(part).id for part in parts))

    def _from_lanes(self, result: Type, lanes: Sequence[int | None]) -> Instruction:
        if None in lanes or len(lanes) != (result.count or 1) or not _is_number(result.scalar):
            raise _NotConstant
        scalars = [self.scalar(result.scalar, lane or 0) for lane in lanes]
        return self._composite(result.id, [*map(self._declare, scalars)]) if result.kind == "vector" else scalars[0]

    def _fold(self, inst: Instruction) -> Instruction:
        if inst.op == Op.SpecConstantComposite:
            if len(inst.operands) >= MAX_INSTRUCTION_WORDS - 3:
                raise _NotConstant  # it may go on in a "Continued" instruction
            return self._composite(inst.type, inst.operands)
        if {Decoration.FPRoundingMode, Decoration.SaturatedConversion} & self.module.decorations_of(inst.id).keys():
            raise _NotConstant
        op, *operands = inst.operands
        result = self.module.types[inst.type]
        if op in _STRUCTURAL:
            return _STRUCTURAL[op](self, result, *operands)
        if op in _DECIDING and _DECIDING[op] in map(self.bits, operands):
            return self.scalar(result, _DECIDING[op])  # whatever the other operand turns out to be
        if not _is_number(result.scalar) or not all(type(operand) is Id for operand in operands):
            raise _NotConstant
        lanes = zip(*map(self._parts, operands), strict=False)
        values = [_scalar_op(op, [*map(self._number, ids)], [*map(self._type, ids)], result.scalar) for ids in lanes]
        return self._from_lanes(result, values)

    def _extract(self, _: Type, composite: Id, *path: int) -> Instruction:
        for index in path:
            composite = self._part(composite, index)
        return self._constant(composite)

    def _insert(self, _: Type, part: Id, composite: Id, *path: int) -> Instruction:
        levels = []
        for index in path:
            levels.append((composite, index))
            composite = self._part(composite, index)
        for outer, index in reversed(levels):
            parts = self._parts(outer)
            parts[index] = part
            part = self._declare(self._composite(self._constant(outer).type, parts))
        return self._constant(part)

    def _shuffle(self, result: Type, first: Id, second: Id, *picks: int) -> Instruction:
        lanes = dict(enumerate(self._parts(first) + self._parts(second)))
        return self._composite(result.id, [lanes.get(pick) or self._null(result.scalar) for pick in picks])

    def _select(self, result: Type, condition: Id, first: Id, second: Id) -> Instruction:
        if self._type(condition).kind != "vector":
            return self._constant(first if self._number(condition) else second)
        lanes = zip(*map(self._parts, (condition, first, second)), strict=False)
        return self._composite(result.id, [yes if self._number(test) else no for test, yes, no in lanes])

    def _bitcast(self, result: Type, source: Id) -> Instruction:
        step, width = self._type(source).scalar.width, result.scalar.width
        bits = sum(self._number(part) << step * n for n, part in enumerate(self._parts(source)))
        return self._from_lanes(result, [(bits >> width * n) % (1 << width) for n in range(result.count or 1)])


_STRUCTURAL: dict[Any, Callable[..., Instruction]] = {
    Op.CompositeExtract: Folder._extract,
    Op.CompositeInsert: Folder._insert,
    Op.VectorShuffle: Folder._shuffle,
    Op.Select: Folder._select,
    Op.Bitcast: Folder._bitcast,
}
