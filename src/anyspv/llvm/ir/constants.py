"""Constants, to and from Python's numbers and bytes."""

import re
import struct
from collections.abc import Iterable, Sequence
from functools import lru_cache

from anyspv.llvm.ir.model import Instruction, Value
from anyspv.llvm.ir.printer import constant_text
from anyspv.llvm.ir.types import array, is_float, lanes, scalar, vector

TRUE, FALSE = Value("i1", "true"), Value("i1", "false")

_BRACKETS = {"vector": "<_>", "array": "[_]", "struct": "{ _ }", "packed": "<{ _ }>"}
_FLOAT_CODES = {"half": "<e", "float": "<f", "double": "<d"}
_ZEROS = frozenset({"false", "null", "zeroinitializer", "undef", "poison"})


def compound(made: Instruction) -> Value:
    return Value(made.type, constant_text(made), made)


def expression(op: str, type_: str, *operands: Value, inner: str = "") -> Value:
    return compound(Instruction(op, type_, operands, inner=inner))


def composite(kind: str, type_: str, members: Iterable[Value]) -> Value:
    """`kind` is that of a `types.Aggregate`."""
    return compound(Instruction("aggregate", type_, tuple(members), detail=_BRACKETS[kind]))


def from_bits(type_: str, bits: int) -> Value:
    """The scalar constant with these bits. An integer is spelled signed, as LLVM prints it."""
    if type_[0] == "i":
        sign = 1 << int(type_[1:]) - 1
        return Value(type_, str((bits + sign) % (2 * sign) - sign)) if sign > 1 else TRUE if bits & 1 else FALSE
    if type_[0] == "p":
        return expression("inttoptr", type_, from_bits("i64", bits)) if bits else zero(type_)
    if type_ in ("half", "bfloat"):
        return Value(type_, f"0x{'H' if type_ == 'half' else 'R'}{bits & 0xFFFF:04X}")
    if type_ == "float":  # written as a double; the host's own conversion would quieten a NaN
        if bits >> 23 & 0xFF == 0xFF:
            bits = bits >> 31 << 63 | 0x7FF << 52 | (bits & 0x7FFFFF) << 29
        else:
            bits = int.from_bytes(struct.pack(">d", *struct.unpack(">f", bits.to_bytes(4))))
    return Value(type_, f"0x{bits:016X}")


def bits_of(value: Value) -> int | None:
    """The inverse of `from_bits`, for a constant without parts. Undefined ones count as 0."""
    text, type_ = value.name, value.type
    if text in _ZEROS or text == "true":
        return int(text == "true")
    if text[0] not in "-0123456789":
        return None
    if text.startswith(("0xH", "0xR")):
        return int(text[3:], 16)
    if type_ == "bfloat":
        return (bits_of(Value("float", text)) or 0) >> 16
    if type_ not in _FLOAT_CODES:
        return int(text)
    double = int(text, 16) if text.startswith("0x") else int.from_bytes(struct.pack("<d", float(text)), "little")
    if type_ == "float" and double >> 52 & 0x7FF == 0x7FF:
        return double >> 63 << 31 | 0xFF << 23 | double >> 29 & 0x7FFFFF
    (number,) = struct.unpack("<d", double.to_bytes(8, "little"))
    return int.from_bytes(struct.pack(_FLOAT_CODES[type_], number), "little")


def constant(type_: str, number: float) -> Value:
    """`number` in every lane. A float must be exact in the type."""
    element = scalar(type_)
    lane = (
        Value(element, f"0x{struct.pack('>d', number).hex()}") if is_float(element) else from_bits(element, int(number))
    )
    return lane if element == type_ else composite("vector", type_, [lane] * lanes(type_))


@lru_cache(maxsize=1024)
def _integers(element: str, numbers: tuple[int, ...]) -> Value:
    return composite("vector", vector(len(numbers), element), (from_bits(element, number) for number in numbers))


def integers(element: str, numbers: Sequence[int]) -> Value:
    """A vector of them."""
    return _integers(element, tuple(numbers))


def zero(type_: str) -> Value:
    if type_[0] == "i":
        return from_bits(type_, 0)
    return Value(type_, "null" if type_.startswith("ptr") else "zeroinitializer")


def poison(type_: str) -> Value:
    return Value(type_, "poison")


def byte_array(data: bytes) -> Value:
    return Value(array(len(data)), 'c"\\' + data.hex("\\") + '"' if any(data) else "zeroinitializer")


def _unescaped(text: str) -> bytes:
    def unescape(found: re.Match[bytes]) -> bytes:
        return b"\\" if found[1] == b"\\" else bytes.fromhex(found[1].decode())

    return re.sub(rb"\\(\\|..)", unescape, text.encode())


def bytes_of(value: Value) -> bytes | None:
    """Of a constant that is spelled as a string."""
    return _unescaped(value.name[2:-1]) if value.name[:2] == 'c"' else None


def unquoted(text: str) -> str:
    """What a name without its sigil, or a string literal, stands for."""
    return _unescaped(text[1:-1]).decode(errors="surrogateescape") if text[:1] == '"' else text


def members_of(value: Value, types: Sequence[str]) -> Sequence[Value]:
    """Of a constant vector, array or struct that is no expression. `types` has one for each member."""
    if value.made:
        return value.made.operands if value.made.op == "aggregate" else [*value.made.operands] * len(types)
    if (data := bytes_of(value)) is not None:
        return list(map([from_bits("i8", byte) for byte in range(256)].__getitem__, data))
    return [zero(type_) if value.name == "zeroinitializer" else Value(type_, value.name) for type_ in types]
