"""Where in the source an instruction came from."""

from collections.abc import Callable
from typing import NamedTuple

from anyspv.spirv.grammar import INSTRUCTION_SETS, Op
from anyspv.spirv.instruction import Instruction
from anyspv.spirv.module import Module

_LINE_SETS = ("NonSemantic.Shader.DebugInfo.100", "NonSemantic.Shader.DebugInfo.200")
_DEBUG = INSTRUCTION_SETS[_LINE_SETS[0]].instructions


class Position(NamedTuple):
    instruction: Instruction
    file: str = ""  # empty, with line 0, where the module does not say
    line: int = 0
    column: int = 0


def read_positions(module: Module) -> Callable[[Instruction], Position]:
    """A function from each instruction of this very module to its position."""
    definitions = module.definitions
    lines: dict[int, tuple[str, int, int]] = {}
    current = None

    def text(string: int) -> str:
        found = definitions[string]
        return str(found.operands[0]) if found.op == Op.String else ""

    for inst in module.instructions:
        if inst.op == Op.Line:
            current = text(inst.operands[0]), inst.operands[1], inst.operands[2]
        elif inst.op in (Op.NoLine, Op.Label):
            current = None
        elif inst.op == Op.ExtInst and definitions[inst.operands[0]].operands[0] in _LINE_SETS:
            if inst.operands[1] == _DEBUG.DebugNoLine:
                current = None
            elif inst.operands[1] == _DEBUG.DebugLine and len(inst.operands) > 5:
                source, line, _, column = inst.operands[2:6]
                names = [text(name) for name in definitions[source].operands[2:3] if name in definitions]
                current = "".join(names), module.integer(line) or 0, module.integer(column) or 0
        elif current:
            lines[id(inst)] = current
    return lambda inst: Position(inst, *lines.get(id(inst), ()))
