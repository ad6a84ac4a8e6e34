"""Write SPIR-V assembly text, as Khronos's spirv-dis lays it out."""

import re
from collections.abc import Iterator
from typing import Any

from anyspv.spirv.grammar import Decoration, Enumerant, Kind, Op
from anyspv.spirv.instruction import Id, Instruction
from anyspv.spirv.literals import FLOAT32, NumberFormat, number_format, quote
from anyspv.spirv.module import Module
from anyspv.spirv.operands import OperandKind, is_unknown, kinds_of

_OPCODE_COLUMN = 15
# Every use repeats a name, and a type's name holds those of its parts: uncut, they would dwarf the module.
_MAX_NAME_LENGTH = 96
_INTEGER_NAMES = {8: "char", 16: "short", 32: "int", 64: "long"}
_FLOAT_NAMES = {16: "half", 32: "float", 64: "double"}
_NUMBERS = (Op.Constant, Op.SpecConstant)


class _Disassembler:
    def __init__(self, module: Module) -> None:
        self.module = module
        self.names: dict[int, str] = {}
        self.repeats: dict[str, int] = {}  # of each name given out
        self.formats: dict[int, NumberFormat] = {
            inst.id: number_format(inst) for inst in module.instructions if inst.op in (Op.TypeInt, Op.TypeFloat)
        }

    def name(self, of: int) -> str:
        return self.names.get(of) or str(int(of))

    def choose_names(self) -> None:
        for inst in self.module.instructions:
            if inst.op == Op.Name:
                self.give_name(*inst.operands)
            elif inst.op == Op.Decorate and inst.operands[1] == Decoration.BuiltIn:
                self.give_name(inst.operands[0], inst.operands[2].name)
            elif inst.id:
                self.give_name(inst.id, self.description(inst))

    def give_name(self, target: int, wish: str) -> None:
        if not wish or target in self.names:
            return
        stem = re.sub(r"[^A-Za-z0-9_]", "_", wish[:_MAX_NAME_LENGTH])
        name = stem = "_" + stem if stem[0].isdigit() else stem  # a number would be taken for the id itself
        while name in self.repeats:
            name = f"{stem}_{self.repeats[stem]}"
            self.repeats[stem] += 1
        self.names[target], self.repeats[name] = name, 0

    def description(self, inst: Instruction) -> str:
        """A name for a type or constant, or "" for anything else."""
        operands = inst.operands
        match inst.op:
            case Op.TypeInt if operands[0] in _INTEGER_NAMES:
                return "u" * (not operands[1]) + _INTEGER_NAMES[operands[0]]
            case Op.TypeInt:
                return f"{'i' if operands[1] else 'u'}{operands[0]}"
            case Op.TypeFloat:
                return operands[1].name.lower() if operands[1:] else _FLOAT_NAMES.get(operands[0], f"fp{operands[0]}")
            case Op.TypeVoid | Op.TypeBool:
                return inst.op.name.removeprefix("OpType").lower()
            case Op.TypeEvent | Op.TypeDeviceEvent | Op.TypeReserveId | Op.TypeQueue:
                return inst.op.name.removeprefix("OpType")
            case Op.TypeVector:
                return f"v{operands[1]}{self.name(operands[0])}"
            case Op.TypeArray:
                return f"_arr_{self.name(operands[0])}_{self.name(operands[1])}"
            case Op.TypePointer:
                return f"_ptr_{operands[0]}_{self.name(operands[1])}"
            case Op.TypeUntypedPointerKHR:
                return f"_ptr_{operands[0]}"
            case Op.TypeStruct:
                return f"_struct_{int(inst.id)}"
            case Op.ConstantTrue | Op.ConstantFalse:
                return inst.op.name.removeprefix("OpConstant").lower()
            case Op.Constant:
                return f"{self.name(inst.type)}_{self.number(inst).replace('-', 'n')}"
        return ""

    def number(self, inst: Instruction) -> str:
        return self.formats[inst.type].show(sum(word << 32 * n for n, word in enumerate(inst.operands)))

    def operand(self, inst: Instruction, kind: OperandKind, value: Any) -> str:
        if type(value) is Id:
            return "%" + self.name(value)
        if type(value) is str:
            return quote(value)
        if type(value) is Enumerant:
            return value.name.removeprefix("Op") if value.kind is Op else value.name
        if isinstance(kind, Kind):
            return "|".join(flag.name for flag in kind.bits(value)) or "None"
        if kind == "LiteralContextDependentNumber":
            return self.formats[self.module.definitions[inst.operands[0]].type].show(value)
        return FLOAT32.show(value) if kind == "LiteralFloat" else str(value)

    def line(self, inst: Instruction) -> str:
        words = [inst.op.name, "%" + self.name(inst.type)] if inst.type else [inst.op.name]
        if inst.op in _NUMBERS:
            words.append(self.number(inst))
        else:
            raw = False  # after a value that has no name, assemblers take only ids, strings and raw words
            for kind, value in kinds_of(inst):
                raw = raw or is_unknown(kind, value)
                words.append(f"!{value:d}" if raw and type(value) not in (Id, str) else self.operand(inst, kind, value))
        result = f"%{self.name(inst.id)} = " if inst.id else ""
        return result.rjust(_OPCODE_COLUMN) + " ".join(words)


def _header(module: Module) -> Iterator[str]:
    yield "; SPIR-V"
    yield "; Version: {}.{}".format(*module.version)
    yield f"; Generator: {module.generator}"
    yield f"; Bound: {module.header.bound}"
    yield f"; Schema: {module.header.schema}"


def disassemble(module: Module, *, friendly_names: bool = True) -> str:
    """The module as text. It need not be valid. Without `friendly_names`, every id is shown as its number.

    Bytes of a string that are not UTF-8 come out as lone surrogates: encode with errors="surrogateescape".
    """
    writer = _Disassembler(module)
    if friendly_names:
        writer.choose_names()
    return "\n".join([*_header(module), *map(writer.line, module.instructions), ""])
