"""A type is its canonical spelling, such as "<4 x float>", so equal types are equal strings."""

import re
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from typing import Literal, NamedTuple

FLOAT_TYPES = {16: "half", 32: "float", 64: "double"}
FLOAT_BITS = {name: width for width, name in FLOAT_TYPES.items()}
FRACTION_BITS = {"bfloat": 7, "half": 10, "float": 23, "double": 52}

Kind = Literal["vector", "array", "struct", "packed"]

_ELEMENT = re.compile(r'%?"[^"]*"|ptr addrspace\(\d+\)|%?[-\w.$]+')
_PUNCTUATION = re.compile(r'"[^"]*"|[(\[{<]|[)\]}>]|, ')


class Aggregate(NamedTuple):
    kind: Kind
    members: tuple[str, ...]  # one, for a vector or array
    length: int = 1


def lanes(type_: str) -> int:
    """Of a vector; 0 for any other type."""
    return int(type_[1 : type_.index(" ")]) if type_[0] == "<" and type_[1] != "{" else 0


def scalar(type_: str) -> str:
    return type_[type_.index("x") + 2 : -1] if type_[0] == "<" and type_[1] != "{" else type_


def vector(count: int, element: str) -> str:
    """The inverse of `lanes` and `scalar`."""
    return f"<{count} x {element}>" if count else element


def like(shape: str, element: str) -> str:
    return vector(lanes(shape), element)


def array(count: int, element: str = "i8") -> str:
    return f"[{count} x {element}]"


def struct(members: Sequence[str], packed: bool = False) -> str:
    body = f"{{ {', '.join(members)} }}" if members else "{}"
    return f"<{body}>" if packed else body


def pointer(space: int) -> str:
    return f"ptr addrspace({space})" if space else "ptr"


def space_of(type_: str) -> int:
    return int(scalar(type_)[len("ptr addrspace(") : -1] or 0)


def is_pointer(type_: str) -> bool:
    return scalar(type_)[:3] == "ptr"


def is_integer(type_: str) -> bool:
    return scalar(type_)[0] == "i"


def is_float(type_: str) -> bool:
    return scalar(type_) in FRACTION_BITS


def width(type_: str) -> int:
    """Bits in one lane."""
    element = scalar(type_)
    return 64 if element[0] == "p" else 16 if element[0] == "b" else FLOAT_BITS.get(element) or int(element[1:])


def as_integers(type_: str) -> str:
    return like(type_, f"i{width(type_)}")


def suffix(type_: str) -> str:
    """How an overloaded intrinsic's name spells the type."""
    kind = "bf" if scalar(type_) == "bfloat" else "f" if is_float(type_) else "i"
    element = f"p{space_of(type_)}" if is_pointer(type_) else f"{kind}{width(type_)}"
    return f"v{lanes(type_)}{element}" if lanes(type_) else element


def _split(members: str) -> Iterator[str]:
    depth = start = 0
    for mark in _PUNCTUATION.finditer(members):
        depth += (mark[0] in "([{<") - (mark[0] in ")]}>")
        if mark[0] == ", " and not depth:
            yield members[start : mark.start()]
            start = mark.end()
    yield from filter(None, [members[start:]])


@lru_cache(maxsize=1024)
def aggregate(type_: str) -> Aggregate | None:
    """What a vector, array or unnamed struct consists of."""
    if type_[0] == "{" or type_[:2] == "<{":
        packed = type_[0] == "<"
        return Aggregate("packed" if packed else "struct", tuple(_split(type_[2 + packed : -2 - packed])))
    if type_[0] not in "<[":
        return None
    length, _, element = type_[1:-1].partition(" x ")
    return Aggregate("vector" if type_[0] == "<" else "array", (element,), int(length))


def target_type(type_: str) -> tuple[str, list[str | int]] | None:
    """The name and the parameters of a type such as target("spirv.Pipe", 0)."""
    if not type_.startswith("target("):
        return None
    name, *parameters = _split(type_[7:-1])
    return name[1:-1], [int(each) if each.isdigit() else each for each in parameters]


def nested(type_: str) -> Iterator[str]:
    """The type and all within it, short of the members of a named struct."""
    yield type_
    for member in found.members if (found := aggregate(type_)) else ():
        yield from nested(member)


def with_elements(type_: str, change: Callable[[str], str]) -> str:
    """Put each scalar in a type, or in an attribute that takes types, through `change`. So go its other words."""
    return _ELEMENT.sub(lambda found: change(found[0]), type_)
