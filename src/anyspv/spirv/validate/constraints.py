"""A vocabulary for saying what type an operand or result must have."""

from collections.abc import Callable, Collection, Sequence
from typing import NamedTuple

from anyspv.spirv.grammar import Enumerant, Op
from anyspv.spirv.instruction import NO_ID
from anyspv.spirv.types import Type

NO_VALUE = Type("void", NO_ID, name="not a value")
"""Stands for the type of a label, type, function or string, and for the result of an instruction without one."""


class Constraint(NamedTuple):
    """`test` gets the type in question, then all of the instruction's: its result's, and each id operand's."""

    text: str
    test: Callable[[Type, Sequence[Type]], bool]

    def __and__(self, other: "Constraint") -> "Constraint":
        return Constraint(f"{self.text} {other.text}", lambda t, types: self.test(t, types) and other.test(t, types))

    def __or__(self, other: "Constraint") -> "Constraint":
        return Constraint(f"{self.text}, or {other.text}", lambda t, types: self.test(t, types) or other.test(t, types))


def same(left: Type | None, right: Type | None) -> bool:
    """Whether two types are one. Structs and arrays go by their ids; any other may be declared twice."""
    while left and right and left.id != right.id:
        outlines = {(t.kind, t.width, t.count, t.storage, t.name) for t in (left, right)}
        if len(outlines) > 1 or left.kind in ("struct", "array"):
            return False
        if left.kind != "pointer":
            widths = [[(part.kind, part.size) for part in t.members] for t in (left, right)]
            return widths[0] == widths[1]
        left, right = left.pointee, right.pointee
    return (left is None) == (right is None)


def position(index: int) -> str:
    return f"operand {index}" if index else "the result"


def _kind(text: str, *kinds: str) -> Constraint:
    return Constraint(text, lambda t, _: t.kind in kinds)


def _lanes_of_kind(text: str, *kinds: str) -> Constraint:
    return Constraint(f"{text} scalar or vector", lambda t, _: t.scalar.kind in kinds)


def bits(*widths: int) -> Constraint:
    return Constraint(f"of {' or '.join(map(str, widths))} bits", lambda t, _: t.scalar.width in widths)


def lanes(*counts: int) -> Constraint:
    return Constraint(f"with {' or '.join(map(str, counts))} lanes", lambda t, _: t.count in counts)


def like(index: int) -> Constraint:
    return Constraint(f"of the same type as {position(index)}", lambda t, types: same(t, types[index]))


def lanes_like(index: int) -> Constraint:
    return Constraint(f"with as many lanes as {position(index)}", lambda t, types: t.count == types[index].count)


def bits_like(index: int) -> Constraint:
    return Constraint(f"as wide as {position(index)}", lambda t, types: t.scalar.width == types[index].scalar.width)


def element_like(index: int) -> Constraint:
    return Constraint(f"of the element type of {position(index)}", lambda t, types: same(t.scalar, types[index].scalar))


def into(storage: Collection[Enumerant]) -> Constraint:
    return Constraint(f"into {' or '.join(map(str, storage))} storage", lambda t, _: t.storage in storage)


def pointer_to(wanted: Constraint) -> Constraint:
    """An untyped pointer points to anything."""
    text = f"a pointer to something {wanted.text}" if wanted.text.startswith("of ") else f"a pointer to {wanted.text}"
    return Constraint(
        text, lambda t, types: t.kind == "pointer" and (t.pointee is None or wanted.test(t.pointee, types))
    )


def pointee_like(index: int) -> Constraint:
    def test(t: Type, types: Sequence[Type]) -> bool:
        return not t.pointee or not types[index].pointee or same(t.pointee, types[index].pointee)

    return Constraint(f"and to the same type as {position(index)}", test)


def held_by(index: int) -> Constraint:
    text = f"of the type that {position(index)} points to"
    return Constraint(text, lambda t, types: not types[index].pointee or same(t, types[index].pointee))


def handle(declaration: Enumerant) -> Constraint:
    return Constraint(f"an {declaration}", lambda t, _: t.kind == "opaque" and t.name == declaration.name)


ANYTHING = Constraint("anything", lambda t, _: True)
VALUE = Constraint("a value", lambda t, _: t.kind not in ("void", "function"))
VOID = _kind("void", "void")
BOOL = _kind("a Boolean", "bool")
INT = _kind("an integer", "int")
FLOAT = _kind("a float", "float")
NUMBER = _kind("an integer or float", "int", "float")
VECTOR = _kind("a vector", "vector")
POINTER = _kind("a pointer", "pointer")
BOOLS = _lanes_of_kind("a Boolean", "bool")
INTS = _lanes_of_kind("an integer", "int")
FLOATS = _lanes_of_kind("a float", "float")
NUMBERS = _lanes_of_kind("an integer or float", "int", "float")
PRIMITIVES = _lanes_of_kind("a Boolean, integer or float", "bool", "int", "float")
INT32 = INT & bits(32)
RESULT = like(0)
EVENT = handle(Op.TypeEvent)

Signature = tuple[Constraint, ...]
"""For the result, then for each id operand in order. Optional operands may be absent; further ones go unchecked."""
