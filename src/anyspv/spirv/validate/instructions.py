"""Check one instruction at a time, against the ids that are visible where it stands."""

from collections.abc import Iterable, Sequence
from typing import Any

from anyspv.errors import Error, InvalidModuleError
from anyspv.spirv.grammar import Enumerant, Op, OpenCLStd
from anyspv.spirv.instruction import NO_ID, Id, Instruction
from anyspv.spirv.module import Module
from anyspv.spirv.sections import EXTENDED_OPS
from anyspv.spirv.types import Type
from anyspv.spirv.validate import core, opencl_std
from anyspv.spirv.validate.constraints import NO_VALUE, Signature, position
from anyspv.spirv.validate.rules import FOR_ANY_TYPE, LOOKS_AT_VALUES, RULES, Mismatch

# Their extensions let arithmetic, conversions and composite instructions take them too.
_EXTENDED_NUMBERS = frozenset(op.name for op in (Op.TypeCooperativeMatrixKHR, Op.TypeVectorIdEXT))


def _is_extended_number(t: Type) -> bool:
    t = (t.pointee or t).scalar
    return t.kind == "opaque" and (t.name in _EXTENDED_NUMBERS or t.width > 0)


def _match(signature: Signature, types: Sequence[Type], ids: Sequence[Id]) -> None:
    for index, (constraint, found) in enumerate(zip(signature, types, strict=False)):
        if not constraint.test(found, types):
            which = f"{position(index)} ({ids[index - 1]!r})" if index else position(index)
            raise Mismatch(f"{which} must be {constraint.text}, but it is {found}")


class Checker:
    def __init__(self, module: Module) -> None:
        self.module, self.types = module, module.types
        self.visible: dict[int, Id] = {}
        """The ids that may be used here, each with its type if it is a value."""
        # A module repeats the same few forms, and most checks depend only on the operands' types.
        self.passed: set[tuple[Any, ...]] = set()

    def error(self, inst: Instruction, cause: str) -> Error:
        return self.module.error(InvalidModuleError, inst, cause)

    def type_of(self, value: int) -> Type:
        return self.types.get(self.visible[value], NO_VALUE)

    def unseen(self, inst: Instruction, used: Id) -> Error:
        """The error for using an id that is not visible."""
        definition = self.module.definitions.get(used)
        if definition is None:
            return self.error(inst, f"{used!r} is never defined")
        if not definition.type:
            return self.error(inst, f"{used!r} is an {definition.op} that cannot be used here")
        return self.error(inst, f"{used!r} is used where its definition does not dominate, or before it")

    def check(self, instructions: Iterable[Instruction]) -> None:
        """Check each in turn, and make its result visible."""
        visible, passed = self.visible, self.passed
        for inst in instructions:
            op, result_type, result, operands = inst
            if op in EXTENDED_OPS and self.module.is_non_semantic(inst):
                self.require_defined(inst, [result_type])
                visible[result] = NO_ID
                continue
            try:
                form = (op, result_type, *[visible[value] if type(value) is Id else value for value in operands])
            except KeyError as missing:
                raise self.unseen(inst, missing.args[0]) from None
            if form not in passed or op in EXTENDED_OPS:
                self.check_types(inst, inst)
                if op not in LOOKS_AT_VALUES:
                    passed.add(form)
            if result:
                visible[result] = result_type

    def require_defined(self, inst: Instruction, ids: Iterable[Id]) -> None:
        for used in ids:
            if used not in self.module.definitions:
                raise self.unseen(inst, used)

    def result_type(self, inst: Instruction) -> Type:
        if inst.type and (inst.type not in self.types or inst.type not in self.visible):
            raise self.error(inst, f"its result type {inst.type!r} is not a type declared before it")
        return self.types.get(inst.type, NO_VALUE)

    def check_types(self, inst: Instruction, shown: Instruction) -> None:
        """`shown` is the instruction to blame: an OpSpecConstantOp, where `inst` is what it holds."""
        ids = [operand for operand in inst.operands if type(operand) is Id]
        key: Enumerant | None = inst.op
        signature = core.SIGNATURES.get(inst.op, ())
        if inst.op in EXTENDED_OPS:
            del ids[0]
            if self.module.definitions[inst.operands[0]].operands[0] != OpenCLStd.path:
                key = None
            elif type(inst.operands[1]) is not Enumerant:
                raise self.error(inst, f"OpenCL.std has no instruction {inst.operands[1]}")
            else:
                signature = opencl_std.SIGNATURES[inst.operands[1]]
        types = [self.result_type(shown), *map(self.type_of, ids)]
        rules = RULES.get(key, ()) if key is not None else ()
        if any(map(_is_extended_number, types)):
            signature, rules = (), [rule for rule in rules if rule in FOR_ANY_TYPE]
        try:
            _match(signature, types, ids)
            for rule in rules:
                rule(self.module, inst, types)
        except Mismatch as mismatch:
            # A pointer has 8 bytes here in any module. Retargeting refuses such a cast, and says why.
            casts_address = (
                self.module.is_32_bit and inst.op is Op.Bitcast and {t.kind for t in types} == {"int", "pointer"}
            )
            if not casts_address:
                raise self.error(shown, str(mismatch)) from None
