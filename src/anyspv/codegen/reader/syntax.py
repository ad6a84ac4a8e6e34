"""Tokens and types of LLVM's printed text."""

import re
import struct
from typing import NamedTuple

from anyspv.codegen import ir
from anyspv.errors import UnsupportedError
from anyspv.spirv.types import align_up

_TOKEN = re.compile(r'ptr addrspace\(\d+\)|[%@!c]?"[^"]*"|[%@!#]?[-+\w.$]+|\S')
_SCALAR = re.compile(r"i\d+$|half$|float$|double$|ptr\b|void$")
_CLOSERS = {"(": ")", "[": "]", "{": "}", "<": ">"}
_FLOAT_CODES = {"half": "<e", "float": "<f", "double": "<d"}


class Aggregate(NamedTuple):
    kind: str  # "vector", "array", "struct" or "packed"
    members: tuple["Type", ...]  # one, for a vector or array
    length: int = 1


Type = str | Aggregate


def unreadable(what: str) -> UnsupportedError:
    return UnsupportedError(
        f"LLVM simplified the kernel to something that anyspv cannot generate code for: {what}",
        remedy="report this with the module; compiling its source at another optimisation level may avoid it",
    )


def alignment_of(type_: Type) -> int:
    if isinstance(type_, str):
        return min(8, 1 << (ir.size_of(type_) - 1).bit_length())
    if type_.kind == "vector":
        return 1 << (sum(map(ir.size_of, scalars(type_))) - 1).bit_length()
    return 1 if type_.kind == "packed" else max(map(alignment_of, type_.members), default=1)


def member_offsets(type_: Aggregate) -> list[int]:
    """Where each field of a struct starts, then where the last one ends."""
    offsets, end = [], 0
    for member in type_.members:
        offsets.append(end if type_.kind == "packed" else align_up(end, alignment_of(member)))
        end = offsets[-1] + size_of(member)
    return [*offsets, end]


def size_of(type_: Type) -> int:
    """Bytes from one array element to the next."""
    used = ir.size_of(type_) if isinstance(type_, str) else member_offsets(type_)[-1] * type_.length
    return align_up(used, alignment_of(type_))


def scalars(type_: Type) -> list[str]:
    if isinstance(type_, str):
        return [type_]
    return [scalar for member in type_.members for scalar in scalars(member)] * type_.length


def scalar_offsets(type_: Type) -> list[int]:
    if isinstance(type_, str):
        return [0]
    if type_.kind in ("vector", "array"):
        starts = [n * size_of(type_.members[0]) for n in range(type_.length)]
        return [start + offset for start in starts for offset in scalar_offsets(type_.members[0])]
    pairs = zip(member_offsets(type_), type_.members, strict=False)
    return [start + offset for start, member in pairs for offset in scalar_offsets(member)]


def float_bits(text: str, type_: str) -> int:
    if text.startswith("0xH"):
        return int(text[3:], 16)
    double = int(text, 16) if text.startswith("0x") else int.from_bytes(struct.pack("<d", float(text)), "little")
    if type_ == "float" and double >> 52 & 0x7FF == 0x7FF:  # by hand, since a conversion would quieten a NaN
        return double >> 63 << 31 | 0xFF << 23 | double >> 29 & 0x7FFFFF
    (value,) = struct.unpack("<d", double.to_bytes(8, "little"))
    return int.from_bytes(struct.pack(_FLOAT_CODES[type_], value), "little")


def string_bytes(token: str) -> bytes:
    """The bytes of a c"..." constant."""

    def unescape(found: re.Match[bytes]) -> bytes:
        return b"\\" if found[1] == b"\\" else bytes.fromhex(found[1].decode())

    return re.sub(rb"\\(\\|..)", unescape, token[2:-1].encode())


class Tokens:
    """A cursor over one line."""

    def __init__(self, line: str) -> None:
        self.items = [*_TOKEN.findall(line), ""]
        self.at = 0

    def peek(self) -> str:
        token: str = self.items[self.at]
        return token

    def next(self) -> str:
        self.at += 1
        token: str = self.items[self.at - 1]
        return token

    def accept(self, token: str) -> bool:
        found: bool = self.items[self.at] == token
        self.at += found
        return found

    def expect(self, token: str) -> None:
        if not self.accept(token):
            raise unreadable(" ".join(self.items))

    def skip(self) -> str:
        """Pass over a word, and the brackets that follow it, as in `range(i32 0, 8)`."""
        word = self.next()
        depth = int(self.accept("("))
        while depth:
            depth += {"(": 1, ")": -1}.get(self.next(), 0)
        return word

    def words_before_type(self) -> list[str]:
        """Pass over flags and attributes."""
        words = []
        while not (self.peek() in "<[{" or _SCALAR.match(self.peek())):
            words.append(self.skip())
        return words

    def number_after(self, word: str, default: int) -> int:
        return int(self.items[self.items.index(word) + 1]) if word in self.items else default

    def type(self) -> Type:
        opener = self.next()
        if _SCALAR.match(opener):
            return opener
        if opener not in _CLOSERS:
            raise unreadable(f"the type {opener}")
        packed = opener == "<" and self.accept("{")
        if opener == "{" or packed:
            members = []
            while not self.accept("}"):
                members.append(self.type())
                self.accept(",")
            self.at += packed
            return Aggregate("packed" if packed else "struct", tuple(members))
        length = int(self.next())
        self.expect("x")
        element = self.type()
        self.expect(_CLOSERS[opener])
        return Aggregate("vector" if opener == "<" else "array", (element,), length)
