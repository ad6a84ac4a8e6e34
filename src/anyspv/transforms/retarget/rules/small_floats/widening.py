"""Arithmetic on floats of 16 bits, through float. Each is held as its bits, and each result is rounded again.

Float has more than twice their precision, so rounding twice gives the same sum, product, quotient and square root as
rounding once.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

from anyspv.spirv.grammar import Decoration, Enumerant, FPRoundingMode, Op, OpenCLStd
from anyspv.spirv.instruction import NO_ID, Id, Instruction
from anyspv.spirv.module import Module
from anyspv.transforms.editor import Declined
from anyspv.transforms.merge import merge_equal
from anyspv.transforms.retarget.rules.base import Rewriter

_COMPUTING = frozenset({"Arithmetic", "Relational_and_Logical", "Conversion", "Group", "Non-Uniform"})
_MOVING_OPS = frozenset({Op.Select, Op.Bitcast, Op.SubgroupBlockReadINTEL, Op.SubgroupBlockWriteINTEL})
_MOVING_FUNCTIONS = frozenset(
    OpenCLStd.by_name[name] for name in ("vloadn", "vstoren", "shuffle", "shuffle2", "select", "bitselect", "printf")
)
_SIGN, _MAGNITUDE = 0x8000, 0x7FFF
_ONE = 0x3F80_0000  # as a float


def function_of(inst: Instruction) -> Enumerant | None:
    """Which of OpenCL.std's it calls."""
    is_standard = inst.op is Op.ExtInst and getattr(inst.operands[1], "kind", None) is OpenCLStd
    return inst.operands[1] if is_standard else None


class Widening(ABC):
    """The editor goes on calling the old type a float, which is how values that need widening are recognised."""

    name: str
    fraction_bits: int

    def __init__(self, edit: Rewriter, small: Id) -> None:
        self.edit, self.small = edit, small
        self._smallest_normal = 1 << self.fraction_bits
        self._infinity = _SIGN - self._smallest_normal
        self._quiet_nan = self._infinity | self._smallest_normal >> 1

    @abstractmethod
    def to_float(self, value: Id) -> Id: ...

    @abstractmethod
    def rounded(self, value: Id, mode: Enumerant) -> Id:
        """From a float or a double."""

    def is_small(self, of_type: Id) -> bool:
        return bool(of_type) and self.edit.scalar(of_type) == self.small

    def holds_small(self, operand: object) -> bool:
        return type(operand) is Id and self.is_small(self.edit.type_of(operand))

    def _involves_small(self, inst: Instruction) -> bool:
        return self.is_small(inst.type) or any(map(self.holds_small, inst.operands)) or self.small in inst.uses()

    def widen(self, operand: Any) -> Any:
        """Any other operand stays as it is."""
        return self.to_float(operand) if self.holds_small(operand) else operand

    def narrow(self, value: Id) -> Id:
        return self.rounded(value, FPRoundingMode.RTE)

    def run(self) -> Module:
        instructions = self.edit.module.instructions
        if beyond := [inst for inst in instructions if _is_beyond(inst) and self._involves_small(inst)]:
            raise Declined(
                f"atomics, images, matrices and constant expressions of {self.name} cannot be emulated", sites=beyond
            )
        for inst in instructions:
            if inst.id == self.small:
                self.edit.change(inst, inst._replace(op=Op.TypeInt, operands=(16, 0)))
            else:
                self.rewrite(inst)
        return merge_equal(self.edit.finish())

    def rewrite(self, inst: Instruction) -> None:
        edit, function = self.edit, function_of(inst)
        computes = function not in _MOVING_FUNCTIONS if function is not None else _computes(inst.op)
        if not computes or not self._involves_small(inst):
            return
        if special := _SPECIAL.get(inst.op.name if function is None else function.name):
            edit.replace(inst, special(self, inst, *inst.operands[0 if function is None else 2 :]))
        elif self.is_small(inst.type):
            wide = edit.emit(inst.op, edit.float_type(32, edit.lanes(inst.type)), *map(self.widen, inst.operands))
            # An integer that float cannot hold is far beyond half's range, and bfloat is defined to round twice.
            if inst.op.category == "Conversion" and self.mode(inst) is not FPRoundingMode.RTE:
                edit.decorate(wide, Decoration.FPRoundingMode, self.mode(inst))
            edit.replace(inst, self.rounded(wide, self.mode(inst)))
        else:
            edit.change(inst, inst._replace(operands=tuple(map(self.widen, inst.operands))))

    def mode(self, inst: Instruction) -> Enumerant:
        mode: Enumerant = self.edit.module.decorations_of(inst.id).get(
            Decoration.FPRoundingMode, (FPRoundingMode.RTE,)
        )[0]
        return mode

    def convert(self, inst: Instruction, value: Id) -> Id:
        if self.is_small(inst.type):
            return self.rounded(value, self.mode(inst))
        wide = self.widen(value)
        result = self.edit.convert(Op.FConvert, inst.type, wide)
        if result != wide and self.mode(inst) is not FPRoundingMode.RTE:  # from bfloat to half
            self.edit.decorate(result, Decoration.FPRoundingMode, self.mode(inst))
        return result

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
        above = edit.by(Op.ISub, self.absolute(inst, value), self._smallest_normal)
        return edit.compare(
            Op.ULessThan, above, edit.constant(edit.type_of(value), self._infinity - self._smallest_normal)
        )

    def nan(self, inst: Instruction, code: Id) -> Id:
        return self.edit.constant(inst.type, self._quiet_nan)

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
        return edit.select(edit.compare(Op.Unordered, x, y), edit.constant(inst.type, self._quiet_nan), result)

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
                limit = edit.constant(wide, _ONE - (1 << 23 - self.fraction_bits))  # the largest below 1
                first = edit.select(edit.compare(Op.FOrdGreaterThan, first, limit), limit, first)
            return self.narrow(first)

        return edit.call((self.name, function.name), inst.type, [value, pointer], body)


_SPECIAL: dict[str, Callable[..., Id]] = {
    "OpFConvert": Widening.convert,
    "OpFNegate": Widening.negate,
    "OpSignBitSet": Widening.sign_bit,
    "OpIsNormal": Widening.is_normal,
    "OpFmaKHR": Widening.fused,
    "fabs": Widening.absolute,
    "copysign": Widening.copy_sign,
    "nan": Widening.nan,
    "nextafter": Widening.next_after,
    "fma": Widening.fused,
    **dict.fromkeys(("fract", "modf", "sincos"), Widening.with_second_result),
}


def _computes(op: Enumerant) -> bool:
    return op.category in _COMPUTING and op not in _MOVING_OPS


def _is_beyond(inst: Instruction) -> bool:
    is_expression = inst.op is Op.SpecConstantOp and _computes(inst.operands[0])
    return is_expression or inst.op.category in ("Atomic", "Image") or inst.op is Op.TypeCooperativeMatrixKHR
