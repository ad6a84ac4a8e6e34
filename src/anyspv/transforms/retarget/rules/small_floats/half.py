"""Half arithmetic. The conversions are vload_half and vstore_half, which need only Float16Buffer."""

from anyspv.spirv.grammar import Enumerant, Op, OpenCLStd
from anyspv.spirv.instruction import NO_ID, Id, Instruction
from anyspv.spirv.module import Module
from anyspv.transforms.needs import HALF_VALUES
from anyspv.transforms.retarget.rules.base import Rewriter, rule
from anyspv.transforms.retarget.rules.small_floats.widening import Widening, function_of


class _Halves(Widening):
    name, fraction_bits = "halves", 10

    def __init__(self, edit: Rewriter) -> None:
        super().__init__(edit, edit.float_type(16))
        self.stored = edit.declare(Op.TypeFloat, NO_ID, 16)  # the new half, only ever pointed at

    def _cell(self, of_type: Id) -> tuple[Id, Id, Id]:
        """A variable, its address as a pointer to half, and an offset of zero."""
        edit = self.edit
        cell = edit.variable(of_type)
        return cell, edit.point_at(self.stored, cell), edit.constant(edit.int_type(64), 0)

    def to_float(self, value: Id) -> Id:
        edit, of_type = self.edit, self.edit.type_of(value)
        lanes = edit.lanes(of_type)
        wide = edit.float_type(32, lanes)

        def body(_: Id, value: Id) -> Id:
            cell, pointer, zero = self._cell(of_type)
            edit.emit(Op.Store, NO_ID, cell, value)
            if lanes == 1:
                return edit.std(OpenCLStd.vload_half, wide, zero, pointer)
            return edit.std(OpenCLStd.vload_halfn, wide, zero, pointer, lanes)

        return edit.call("widen", wide, [value], body)

    def rounded(self, value: Id, mode: Enumerant) -> Id:
        edit, lanes = self.edit, self.edit.lanes(self.edit.type_of(value))
        of_type = edit.vector_type(self.small, lanes)

        def body(_: Id, value: Id) -> Id:
            cell, pointer, zero = self._cell(of_type)
            store = OpenCLStd.vstore_half_r if lanes == 1 else OpenCLStd.vstore_halfn_r
            edit.std(store, edit.intern(Op.TypeVoid, NO_ID), value, zero, pointer, mode)
            return edit.emit(Op.Load, of_type, cell)

        return edit.call(("narrow", mode), of_type, [value], body)

    def rewrite(self, inst: Instruction) -> None:
        function = function_of(inst)
        if function is not None and function.name.startswith(("vload", "vstore")) and "half" in function.name:
            at = 3 if function.name.startswith("vload") else 4
            pointer = self.edit.point_at(self.stored, inst.operands[at])
            self.edit.change(inst, inst._replace(operands=(*inst.operands[:at], pointer, *inst.operands[at + 1 :])))
        else:
            super().rewrite(inst)


@rule("half", HALF_VALUES, whole_module=True, summary="computed in float, rounding each result to half")
def half(edit: Rewriter) -> Module:
    return _Halves(edit).run()
