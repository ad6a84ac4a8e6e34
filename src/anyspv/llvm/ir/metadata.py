"""Look into a module's metadata and groups of attributes, which the model keeps as lines."""

import os
import re
from collections.abc import Sequence
from typing import NamedTuple

from anyspv.llvm.ir.constants import unquoted
from anyspv.llvm.ir.model import Function, Instruction, Module, Value
from anyspv.llvm.ir.parser import parse_node
from anyspv.llvm.ir.printer import instruction_text

_SHOWN_CHARACTERS = 200


class Position(NamedTuple):
    file: str
    line: int
    column: int


def text_of(operand: Value) -> str:
    """Of a node's operand that is a string."""
    return unquoted(operand.name[1:])


class Metadata:
    def __init__(self, module: Module) -> None:
        pairs = (line.removeprefix("attributes ").partition(" = ") for line in module.trailer)
        self._bodies = {name: body for name, _, body in pairs}
        self._positions: dict[str, Position | None] = {}

    def __contains__(self, name: str) -> bool:
        return name in self._bodies

    def operands(self, node: str) -> Sequence[Value]:
        """Of a node such as "!3", or a list such as "!spirv.Source". Empty if there is none."""
        body = self._bodies.get(node, "").removeprefix("distinct ")
        return parse_node(body) if body.startswith("!{") else ()

    def listed(self, node: str) -> list[Sequence[Value]]:
        """The operands of each node in a list of nodes."""
        return [self.operands(each.name) for each in self.operands(node)]

    @staticmethod
    def attached(tail: str, kind: str) -> str:
        """The node of this kind in a function's `attributes` or a variable's `rest`; empty if there is none."""
        words = tail.split()
        return words[words.index(kind) + 1] if kind in words else ""

    def function_attributes(self, function: Function) -> set[str]:
        words = function.attributes.split()
        return {each for word in words for each in (self._bodies.get(word, "") if word[0] == "#" else word).split()}

    def _field(self, node: str, name: str) -> str:
        found = re.search(rf'[( ]{name}: ("[^"]*"|[^,)]*)', self._bodies.get(node, ""))
        return found[1] if found else ""

    def position(self, location: str) -> Position | None:
        """Of a DILocation. None for code that belongs to no line."""
        if location not in self._positions:
            line, column = (int(self._field(location, name) or 0) for name in ("line", "column"))
            file = self._field(self._field(location, "scope"), "file")
            path = os.path.join(*(unquoted(self._field(file, name)) for name in ("directory", "filename")))
            self._positions[location] = Position(path, line, column) if line and file else None
        return self._positions[location]


def place_of(module: Module, function: Function, inst: Instruction) -> str:
    """For an error, as in "in @blur, from blur.cl:7: %x = load i128, ptr %p"."""
    position = Metadata(module).position(inst.attached("!dbg"))
    origin = f", from {position.file}:{position.line}" if position else ""
    return f"in {function.symbol}{origin}: {instruction_text(inst._replace(metadata=()))[:_SHOWN_CHARACTERS]}"
