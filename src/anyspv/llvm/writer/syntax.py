"""Rewrite single instructions in LLVM's own printed text, which has one a line in a fixed spelling."""

import re
from collections.abc import Callable
from typing import NamedTuple

from anyspv.llvm.text import Builder, Value, constant, like

NAME = r'(?:"[^"]*"|[-\w$.]+)'
NUMBER_TYPE = r"(?:i\d+|half|float|double)\b"
_TYPE = rf"<\d+ x {NUMBER_TYPE}>|{NUMBER_TYPE}|ptr\b(?: addrspace\(\d+\))?"
_ATTRIBUTE = (
    r"(?:noundef|signext|zeroext|immarg|inreg|returned|nonnull|noalias|readonly|writeonly|readnone|align \d+"
    r"|(?:range|nofpclass|captures|dereferenceable\w*|initializes)\((?:[^()]|\([^()]*\))*\))"
)
_OPERAND = re.compile(rf"(?:(?!{_TYPE})[a-z_]+ )*({_TYPE})(?: {_ATTRIBUTE})* (.+)")
_INSTRUCTION = re.compile(rf"  (?:(%{NAME}) = )?(?:(?:no|must)?tail )?([a-z]\w*) (.*)")
_CALL = re.compile(r"([^@]*)@([\w.]+?)(?:\.(?:v\d+)?[ifp]\d+)*\((.*)\)(?: #\d+)?")
_PIECES = re.compile(r'"[^"]*"|[(\[{<]|[)\]}>]|, ')


class Line(NamedTuple):
    """An instruction. A direct call has its callee, less an intrinsic's types, as `op`: "@llvm.ctpop"."""

    result: str | None
    op: str
    fields: list[str]  # what the commas separate, without metadata
    type: str = ""  # of a call's result, if a number or a vector

    def operand(self, index: int) -> Value:
        """A field that starts with the type of a number, vector or pointer. Raises ValueError for others."""
        found = _OPERAND.fullmatch(self.fields[index])
        if not found:
            raise ValueError(self.fields[index])
        return Value(found[1], found[2])

    def pair(self) -> tuple[Value, Value]:
        """The operands of a binary operation or a comparison."""
        left = self.operand(0)
        return left, Value(left.type, self.fields[1])

    def cast(self) -> tuple[Value, str]:
        source = self.operand(0)
        name, _, target = source.name.rpartition(" to ")
        return Value(source.type, name), target


def _fields(text: str) -> list[str]:
    fields, depth, start = [], 0, 0
    for piece in _PIECES.finditer(text):
        depth += (piece[0] in "([{<") - (piece[0] in ")]}>")
        if piece[0] == ", " and not depth:
            fields.append(text[start : piece.start()])
            start = piece.end()
    return [field for field in [*fields, text[start:]] if not field.startswith("!")]


def read_line(text: str) -> Line | None:
    found = _INSTRUCTION.fullmatch(text)
    if not found:
        return None
    fields = _fields(found[3])
    if found[2] == "call" and (call := _CALL.fullmatch(fields[0])):
        result = re.search(rf"({_TYPE}) $", call[1])
        return Line(found[1], f"@{call[2]}", _fields(call[3]), result[1] if result else "")
    return Line(found[1], found[2], fields)


Rewrite = Callable[[Builder, Line], Value | None]


def rewrite_lines(text: str, name: str, wanted: re.Pattern[str], rewrite: Rewrite) -> str:
    """Offer each instruction in which `wanted` occurs. `rewrite` writes code and returns the value that takes the
    instruction's place, or returns None to keep it. `name` makes the new registers differ from all others.
    """
    f = Builder({}, prefix=f"anyspv.{name}.")
    for original in text.split("\n"):
        line = read_line(original) if wanted.search(original) else None
        start = len(f.lines)
        value = rewrite(f, line) if line else None
        if line is None or value is None:
            f.lines[start:] = [original]
        elif line.result and len(f.lines) > start and f.lines[-1].startswith(f"  {value.name} = "):
            f.lines[-1] = f.lines[-1].replace(value.name, line.result, 1)
        elif line.result:
            always = constant(like(value.type, "i1"), 1)
            f.do(f"{line.result} = select {always}, {value}, {value}")
    # LLVM declares intrinsics by itself, and the text may have some already.
    return "\n".join([*f.lines, *(line for symbol, line in f.declarations.items() if "@llvm." not in symbol)])
