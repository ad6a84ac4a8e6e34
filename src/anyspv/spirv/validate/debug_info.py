"""Recognise ill-typed debug information. This knows the ways in which producers get it wrong, not every rule."""

from collections.abc import Iterator

from anyspv.spirv.grammar import INSTRUCTION_SETS, Op
from anyspv.spirv.instruction import Id, Instruction
from anyspv.spirv.module import Module
from anyspv.spirv.operands import is_unknown, kinds_of
from anyspv.spirv.sections import EXTENDED_OPS

_COMMON = INSTRUCTION_SETS["NonSemantic.Shader.DebugInfo.100"].instructions
_SHARED_NUMBERING = ("OpenCL.DebugInfo.100", "NonSemantic.Shader.DebugInfo.")

# Where DebugInfoNone may stand for something that was optimised away or is unknown, by operand position.
_MAY_BE_NONE = {
    "DebugTypeFunction": range(1, 1 << 16),
    "DebugTypeComposite": (7,),
    "DebugTypeEnum": (1,),
    "DebugTypeTemplateParameter": (1, 2),
    "DebugGlobalVariable": (7,),
    "DebugFunction": (9,),
    "DebugValue": (1,),
    "DebugDeclare": (1,),
}


def _name(module: Module, inst: Instruction) -> str:
    """That of a debug instruction, else the opcode's."""
    if inst.op not in EXTENDED_OPS or not module.definitions[inst.operands[0]].operands[0].startswith(
        _SHARED_NUMBERING
    ):
        return inst.op.name
    return _COMMON.by_value.get(inst.operands[1], inst.op).name


def _fault(module: Module, inst: Instruction) -> str | None:
    name = _name(module, inst)
    for position, (kind, operand) in enumerate(kinds_of(inst), -2):
        if is_unknown(kind, operand):
            return f"{name} has an operand of unknown value {operand}"
        if type(operand) is not Id:
            continue
        if operand not in module.definitions:
            return f"{name} refers to {operand!r}, which is never defined"
        definition = module.definitions[operand]
        if _name(module, definition) == "DebugInfoNone" and position not in _MAY_BE_NONE.get(name, ()):
            return f"{name} has DebugInfoNone where something is required"
        if name == "DebugTypeArray" and position > 0 and definition.op == Op.Constant and not definition.operands[0]:
            return f"{name} has a length of 0"
    return None


def ill_typed_debug_info(module: Module) -> Iterator[tuple[Instruction, str]]:
    for inst in module.with_opcode(*EXTENDED_OPS):
        if module.is_non_semantic(inst) and (cause := _fault(module, inst)):
            yield inst, cause
