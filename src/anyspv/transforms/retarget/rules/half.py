"""Half arithmetic through float. A half is held as its 16 bits, and each result is rounded to half again.

Float has more than twice half's precision, so rounding twice gives the same sum, product, quotient and square
root as rounding once. The conversions are vload_half and vstore_half, which need only Float16Buffer.
"""

from collections.abc import Callable
from typing import Any

from anyspv.spirv.grammar import Decoration, Enumerant, FPRoundingMode, Op, OpenCLStd
from anyspv.spirv.instruction import NO_ID, Id, Instruction
from anyspv.spirv.module import Module
from anyspv.transforms.editor import Declined
from anyspv.transforms.merge import merge_equal
from anyspv.transforms.needs import HALF_VALUES
from anyspv.transforms.retarget.rules.base import Rewriter, rule

_COMPUTING = frozenset({"Arithmetic", "Relational_and_Logical", "Conversion", "Group", "Non-Uniform"})
_MOVING_OPS = frozenset({Op.Select, Op.Bitcast, Op.SubgroupBlockReadINTEL, Op.SubgroupBlockWriteINTEL})
_MOVING_FUNCTIONS = frozenset(
    OpenCLStd.by_name[name] for name in ("vloadn", "vstoren", "shuffle", "shuffle2", "select", "bitselect", "printf")
)
_SIGN, _MAGNITUDE, _QUIET_NAN = 0x8000, 0x7FFF, 0x7E00
_SMALLEST_NORMAL, _INFINITY = 0x0400, 0x7C00
_BELOW_ONE = 0x3F7F_E000  # the largest half below 1, as a float


class _Widening:
    """The editor goes on calling the old type half, which is how values that need widening are recognised."""

    def __init__(self, edit: Rewriter) -> None:
        self.edit = edit
        self.half = edit.float_type(16)
        self.stored = edit.declare(Op.TypeFloat, NO_ID, 16)  # the new half, only ever pointed at

    def is_half(self, of_type: Id) -> bool:
        return bool(of_type) and self.edit.scalar(of_type) == self.half

    def holds_half(self, operand: object) -> bool:
        return type(operand) is Id and self.is_half(self.edit.type_of(operand))

    def _cell(self, of_type: Id) -> tuple[Id, Id, Id]:
        """A variable, its address as a pointer to half, and an offset of zero."""
        edit = self.edit
        cell = edit.variable(of_type)
        return cell, edit.point_at(self.stored, cell), edit.constant(edit.int_type(64), 0)

    def widen(self, operand: Any) -> Any:
        """A half as a float; any other operand as it is."""
        if not self.holds_half(operand):
            return operand
        edit, of_type = self.edit, self.edit.type_of(operand)
        lanes = edit.lanes(of_type)
        wide = edit.float_type(32, lanes)

        def body(_: Id, value: Id) -> Id:
            cell, pointer, zero = self._cell(of_type)
            edit.emit(Op.Store, NO_ID, cell, value)
            if lanes == 1:
                return edit.std(OpenCLStd.vload_half, wide, zero, pointer)
            return edit.std(OpenCLStd.vload_halfn, wide, zero, pointer, lanes)

        return edit.call("widen", wide, [operand], body)

    def narrow(self, value: Id, mode: Enumerant = FPRoundingMode.RTE) -> Id:
        """Round a float or double to half."""
        edit, lanes = self.edit, self.edit.lanes(self.edit.type_of(value))
        of_type = edit.vector_type(self.half, lanes)

        def body(_: Id, value: Id) -> Id:
            cell, pointer, zero = self._cell(of_type)
            store = OpenCLStd.vstore_half_r if lanes == 1 else OpenCLStd.vstore_halfn_r
            edit.std(store, edit.intern(Op.TypeVoid, NO_ID), value, zero, pointer, mode)
            return edit.emit(Op.Load, of_type, cell)

        return edit.call(("narrow", mode), of_type, [value], body)

    def rewrite(self, inst: Instruction) -> None:
        edit = self.edit
        function = (
            inst.operands[1] if inst.op is Op.ExtInst and getattr(inst.operands[1], "kind", None) is OpenCLStd else None
        )
        if function is not None and function.name.startswith(("vload", "vstore")) and "half" in function.name:
            at = 3 if function.name.startswith("vload") else 4
            pointer = edit.point_at(self.stored, inst.operands[at])
            edit.change(inst, inst._replace(operands=(*inst.operands[:at], pointer, *inst.operands[at + 1 :])))
            return
        computes = function not in _MOVING_FUNCTIONS if function is not None else _computes(inst.op)
        if not computes or not (self.is_half(inst.type) or any(map(self.holds_half, inst.operands))):
            return
        if special := _SPECIAL.get(inst.op.name if function is None else function.name):
            edit.replace(inst, special(self, inst, *inst.operands[0 if function is None else 2 :]))
        elif self.is_half(inst.type):
            wide = edit.float_type(32, edit.lanes(inst.type))
            # An integer that float cannot hold exactly is far beyond half's range, so it too may round twice.
            edit.replace(inst, self.narrow(edit.emit(inst.op, wide, *map(self.widen, inst.operands)), self.mode(inst)))
        else:
            edit.change(inst, inst._replace(operands=tuple(map(self.widen, inst.operands))))

    def mode(self, inst: Instruction) -> Enumerant:
        mode: Enumerant = self.edit.module.decorations_of(inst.id).get(
            Decoration.FPRoundingMode, (FPRoundingMode.RTE,)
        )[0]
        return mode

    def convert(self, inst: Instruction, value: Id) -> Id:
        if self.is_half(inst.type):
            return self.narrow(value, self.mode(inst))
        return self.edit.convert(Op.FConvert, inst.type, self.widen(value))

    def negate(self, inst: Instruction, value: Id) -> Id:
        return self.edit.by(Op.BitwiseXor, value, _SIGN)

    def absolute(self, inst: Instruction, value: Id) -> Id:
        return self.edit.by(Op.BitwiseAnd, value, _MAGNITUDE)

    def sign_bit(self, inst: Instruction, value: Id) -> Id:
        return self.edit.compare(Op.SLessThan, value, self.edit.constant(self.edit.type_of(value), 0))

    def copy_sign(self, inst: Instruction, value: Id, sign: Id) -> Id:
        return self.edit.apply(Op.BitwiseOr, self.absolute(inst, value), self.edit.by(Op.BitwiseAnd, sign, _SIGN))

    def is_normal(self, inst: Instruction, value: Id) -> Id:
        edit = self.edit
        above = edit.by(Op.ISub, self.absolute(inst, value), _SMALLEST_NORMAL)
        return edit.compare(Op.ULessThan, above, edit.constant(edit.type_of(value), _INFINITY - _SMALLEST_NORMAL))

    def nan(self, inst: Instruction, code: Id) -> Id:
        return self.edit.constant(inst.type, _QUIET_NAN)

    def next_after(self, inst: Instruction, start: Id, goal: Id) -> Id:
        edit = self.edit
        x, y = self.widen(start), self.widen(goal)
        zero = edit.constant(edit.type_of(x), 0)
        outwards = edit.apply(
            Op.LogicalEqual, edit.compare(Op.FOrdLessThan, x, y), edit.compare(Op.FOrdLessThan, zero, x)
        )
        result = edit.select(outwards, edit.by(Op.IAdd, start, 1), edit.by(Op.ISub, start, 1))
        smallest = self.copy_sign(inst, edit.constant(inst.type, 1), goal)
        result = edit.select(edit.compare(Op.FOrdEqual, x, zero), smallest, result)
        result = edit.select(edit.compare(Op.FOrdEqual, x, y), goal, result)
        return edit.select(edit.compare(Op.Unordered, x, y), edit.constant(inst.type, _QUIET_NAN), result)

    def fused(self, inst: Instruction, *operands: Id) -> Id:
        """The product is exact in float. Rounding the sum to odd keeps the second rounding from meeting a false tie."""
        edit = self.edit
        a, b, c = map(self.widen, operands)
        product = edit.apply(Op.FMul, a, b)
        total = edit.apply(Op.FAdd, product, c)
        # Knuth's two-sum gives exactly what the addition lost.
        from_c = edit.apply(Op.FSub, total, product)
        from_product = edit.apply(Op.FSub, total, from_c)
        lost = edit.apply(Op.FAdd, edit.apply(Op.FSub, product, from_product), edit.apply(Op.FSub, c, from_c))
        zero = edit.constant(edit.type_of(total), 0)
        bits = edit.emit(Op.Bitcast, edit.int_type(32, edit.lanes(inst.type)), total)
        overshot = edit.apply(
            Op.LogicalNotEqual, *(edit.compare(Op.FOrdLessThan, each, zero) for each in (lost, total))
        )
        odd = edit.by(Op.BitwiseOr, edit.select(overshot, edit.by(Op.ISub, bits, 1), bits), 1)
        chosen = edit.select(edit.compare(Op.FOrdNotEqual, lost, zero), odd, bits)
        return self.narrow(edit.emit(Op.Bitcast, edit.type_of(total), chosen))

    def with_second_result(self, inst: Instruction, value: Id, pointer: Id) -> Id:
        edit, function = self.edit, inst.operands[1]
        wide = edit.float_type(32, edit.lanes(inst.type))

        def body(_: Id, value: Id, pointer: Id) -> Id:
            cell = edit.variable(wide)
            first = edit.std(function, wide, self.widen(value), cell)
            edit.emit(Op.Store, NO_ID, pointer, self.narrow(edit.emit(Op.Load, wide, cell)))
            if function is OpenCLStd.fract:
                limit = edit.constant(wide, _BELOW_ONE)
                first = edit.select(edit.compare(Op.FOrdGreaterThan, first, limit), limit, first)
            return self.narrow(first)

        return edit.call(("half", function.name), inst.type, [value, pointer], body)


_SPECIAL: dict[str, Callable[..., Id]] = {
    "OpFConvert": _Widening.convert,
    "OpFNegate": _Widening.negate,
    "OpSignBitSet": _Widening.sign_bit,
    "OpIsNormal": _Widening.is_normal,
    "OpFmaKHR": _Widening.fused,
    "fabs": _Widening.absolute,
    "copysign": _Widening.copy_sign,
    "nan": _Widening.nan,
    "nextafter": _Widening.next_after,
    "fma": _Widening.fused,
    **dict.fromkeys(("fract", "modf", "sincos"), _Widening.with_second_result),
}


def _computes(op: Enumerant) -> bool:
    return op.category in _COMPUTING and op not in _MOVING_OPS


@rule("half", HALF_VALUES, whole_module=True, summary="computed in float, rounding each result to half")
def half(edit: Rewriter) -> Module:
    widening = _Widening(edit)
    instructions = edit.module.instructions
    beyond = [
        inst
        for inst in instructions
        if inst.op.category == "Atomic"
        or (inst.op is Op.SpecConstantOp and _computes(inst.operands[0]))
        or inst.op.category == "Image"
        if widening.is_half(inst.type) or any(map(widening.holds_half, inst.operands))
    ]
    if beyond:
        raise Declined("atomics, images and constant expressions of halves cannot be emulated", sites=beyond)
    for inst in instructions:
        if inst.id == widening.half:
            edit.change(inst, inst._replace(op=Op.TypeInt, operands=(16, 0)))
        else:
            widening.rewrite(inst)
    return merge_equal(edit.finish())
