"""One SPIR-V instruction, with operands tagged so that most code needs no grammar."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from anyspv.spirv.grammar import Enumerant, Op


class Id(int):
    """An operand that refers to a result id."""

    __slots__ = ()

    def __repr__(self) -> str:
        return f"%{int(self)}"


class Wide(int):
    """A 64-bit literal, which takes two words."""

    __slots__ = ()


NO_ID = Id(0)


class Instruction(NamedTuple):
    """`operands` is flat and follows the result id. Each one is:

    an Id; a str; an Enumerant, followed by its parameters; a Wide; or a plain int for any other
    word: a literal's raw bits, or a bit mask, followed by the parameters of its flags.
    """

    op: Enumerant
    type: Id = NO_ID
    id: Id = NO_ID
    operands: tuple[Any, ...] = ()

    @property
    def operation(self) -> tuple[Enumerant, tuple[Any, ...]]:
        """Its opcode and operands; or those that it holds, if it is a constant expression."""
        return (self.operands[0], self.operands[1:]) if self.op is Op.SpecConstantOp else (self.op, self.operands)

    def uses(self) -> Iterator[Id]:
        """Every id that it refers to, its type included."""
        if self.type:
            yield self.type
        yield from (operand for operand in self.operands if type(operand) is Id)

    def renamed(self, rename: Callable[[Id], Id]) -> "Instruction":
        """A copy with `rename` applied to the result, the type and every id operand."""
        operands = tuple(rename(operand) if type(operand) is Id else operand for operand in self.operands)
        return Instruction(self.op, self.type and rename(self.type), self.id and rename(self.id), operands)

    def __str__(self) -> str:
        """A short form for messages."""
        shown = [repr(operand)[:80] for operand in self.operands[:12]] + ["..."] * (len(self.operands) > 12)
        result = [repr(self.id), "="] if self.id else []
        return " ".join([*result, self.op.name, *([repr(self.type)] if self.type else []), *shown])
