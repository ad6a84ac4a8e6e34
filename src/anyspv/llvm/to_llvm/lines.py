"""Source lines, as LLVM's debug information."""

from typing import Any

from anyspv.llvm.ir.model import Value
from anyspv.llvm.ir.printer import quoted
from anyspv.llvm.lowering.body import Body
from anyspv.llvm.to_llvm.unit import PortableUnit
from anyspv.spirv.index import Function
from anyspv.spirv.instruction import Instruction
from anyspv.spirv.positions import Position

_MAX_COLUMN = 0xFFFF


def _file(unit: PortableUnit, name: str) -> str:
    return unit.numbered(f'!DIFile(filename: {quoted(name)}, directory: "")')


class LinedBody(Body):
    """Gives every instruction a location, since LLVM demands one of each call. Line 0 stands for none."""

    unit: PortableUnit

    def __init__(self, unit: PortableUnit, symbol: str, first: Position) -> None:
        super().__init__(unit)
        self._own_file, file = first.file, _file(unit, first.file)
        unit.compile_unit = unit.compile_unit or unit.numbered(
            f'distinct !DICompileUnit(language: DW_LANG_OpenCL, file: {file}, producer: "anyspv", '
            "emissionKind: LineTablesOnly)"
        )
        name, type_ = symbol[1:].strip('"'), unit.numbered(f"!DISubroutineType(types: {unit.node()})")
        self.subprogram = unit.numbered(
            f'distinct !DISubprogram(name: "{name}", scope: {file}, file: {file}, line: {first.line}, type: {type_}, '
            f"spFlags: DISPFlagDefinition, unit: {unit.compile_unit})"
        )
        self._location = self._locate(Position(first.instruction))

    def _locate(self, position: Position) -> str:
        scope, column = self.subprogram, position.column * (position.column <= _MAX_COLUMN)
        if position.line and position.file != self._own_file:
            file = _file(self.unit, position.file)
            scope = self.unit.numbered(f"!DILexicalBlockFile(scope: {scope}, file: {file}, discriminator: 0)")
        return self.unit.numbered(f"!DILocation(line: {position.line}, column: {column}, scope: {scope})")

    def translate(self, inst: Instruction) -> None:
        outer, self._location = self._location, self._locate(self.unit.position_of(inst))
        super().translate(inst)
        self._location = outer

    def add(self, op: str, type_: str, *operands: Value, **details: Any) -> Value:
        metadata = (*details.pop("metadata", ()), ("!dbg", self._location))
        return super().add(op, type_, *operands, metadata=metadata, **details)


def body_for(unit: PortableUnit, function: Function, symbol: str) -> Body:
    positions = (unit.position_of(inst) for block in function.blocks for inst in block.body)
    first = next((position for position in positions if position.line), None)
    return LinedBody(unit, symbol, first) if first else Body(unit)


def module_lists(unit: PortableUnit) -> dict[str, str]:
    if not unit.compile_unit:
        return {}
    return {"llvm.dbg.cu": unit.compile_unit, "llvm.module.flags": unit.node("i32 2", '!"Debug Info Version"', "i32 3")}
