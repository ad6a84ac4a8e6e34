"""One call to a built-in function, and the table of the functions that rewrite such calls."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import TypeVar

from anyspv.spirv.grammar import Enumerant, Op
from anyspv.spirv.instruction import NO_ID, Id
from anyspv.transforms.builtin_calls.names import FLOAT_CODES, INTEGER_CODES, Name
from anyspv.transforms.editor import Editor

T = TypeVar("T")


@dataclass
class Call:
    edit: Editor
    name: Name
    type: Id
    arguments: list[Id]
    declared: dict[Hashable, Id]  # the module's built-in variables, and whatever else the calls share

    def is_float(self, of_type: Id) -> bool:
        return self.edit.definitions[self.edit.scalar(of_type)].op == Op.TypeFloat

    def is_bool(self, of_type: Id) -> bool:
        return self.edit.definitions[self.edit.scalar(of_type)].op == Op.TypeBool

    def pick(self, choices: Sequence[T], of_type: Id) -> T:
        """The first choice for a signed integer, the second for an unsigned one, the third for a float."""
        return choices[2 if self.is_float(of_type) else self.name.unsigned]

    def literal(self, value: Id) -> int:
        bits = self.edit.literal(value)
        if bits is None:
            raise ValueError("an argument must be a constant")
        return bits

    def emit(self, op: Enumerant, *operands: object) -> Id:
        """Write an instruction that has the call's type, or none."""
        return self.edit.emit(op, self.type if op.has_type else NO_ID, *operands)

    def pointee(self) -> Id:
        """What the first pointer points to, which only the mangled name tells for certain."""
        if self.name.pointee is None:
            raise ValueError("the name must tell what the pointer points to")
        code, lanes = self.name.pointee
        widths = {own: width for (width, _), own in INTEGER_CODES.items()}
        if code in widths:
            return self.edit.int_type(widths[code], lanes)
        return self.edit.float_type({own: width for width, own in FLOAT_CODES.items()}[code], lanes)

    def to_bool(self, value: Id) -> Id:
        of_type = self.edit.type_of(value)
        return (
            value if self.is_bool(of_type) else self.edit.compare(Op.INotEqual, value, self.edit.constant(of_type, 0))
        )

    def from_bool(self, value: Id) -> Id:
        """As the call's type: true is 1 in a scalar, and all ones in a vector."""
        if self.is_bool(self.type):
            return value
        true = self.edit.constant(self.type, 1 if self.edit.lanes(self.type) == 1 else -1)
        return self.edit.select(value, true, self.edit.constant(self.type, 0))


Rewrite = Callable[..., Id]
REWRITES: list[tuple[str, Rewrite]] = []  # not compiled yet, since most modules import nothing


def any_of(names: Iterable[str]) -> str:
    return f"({'|'.join(names)})"


def rewrites(pattern: str) -> Callable[[Rewrite], Rewrite]:
    """Register `function(call, *groups)`, which writes the instructions and returns the result, or NO_ID."""

    def register(function: Rewrite) -> Rewrite:
        REWRITES.append((pattern, function))
        return function

    return register
