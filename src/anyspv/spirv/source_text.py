"""The text of a module's source files."""

import os
from collections.abc import Iterator

from anyspv.spirv.grammar import Op, SourceLanguage
from anyspv.spirv.instruction import NO_ID, Instruction
from anyspv.spirv.module import Module

_PIECE = 60_000  # characters of up to four bytes, which one instruction holds
_MAX_FILE_BYTES = 64 << 20


def with_text(module: Module, file: str, text: str) -> Module:
    """The module with the text of a file that its lines name."""
    names = (inst.id for inst in module.with_opcode(Op.String) if os.path.normpath(inst.operands[0]) == file)
    if not (name := next(names, None)):
        return module
    first, *rest = (text[at : at + _PIECE].replace("\0", " ") for at in range(0, len(text) or 1, _PIECE))
    language = next((inst.operands[:2] for inst in module.with_opcode(Op.Source)), (SourceLanguage.OpenCL_C, 0))
    added = [Instruction(Op.Source, NO_ID, NO_ID, (*language, name, first))]
    added += [Instruction(Op.SourceContinued, NO_ID, NO_ID, (piece,)) for piece in rest]
    at = 1 + max(n for n, inst in enumerate(module.instructions) if inst.op is Op.String)
    return module.rewritten([*module.instructions[:at], *added, *module.instructions[at:]])


def _held(module: Module, file: str) -> Iterator[str]:
    is_wanted = False
    for inst in module.instructions:
        if inst.op is Op.Source and is_wanted:
            return
        if inst.op is Op.Source and len(inst.operands) > 3:
            is_wanted = os.path.normpath(module.definitions[inst.operands[2]].operands[0]) == file
        if is_wanted and inst.op in (Op.Source, Op.SourceContinued):
            yield inst.operands[-1]


def line_of(module: Module, file: str, line: int) -> str:
    """From the module, or else from the file. Empty if neither has it."""
    text = "".join(_held(module, file))
    try:
        if not text and os.path.isfile(file) and os.path.getsize(file) <= _MAX_FILE_BYTES:
            with open(file, encoding="utf-8-sig", errors="replace") as opened:
                text = opened.read()
    except OSError:
        return ""
    return "".join(text.split("\n")[line - 1 : line]).strip()
