"""Write LLVM IR as text. Types are their LLVM spellings. Knows nothing of SPIR-V."""

import re
import struct
from collections.abc import Callable, Sequence
from typing import NamedTuple

FLOAT_TYPES = {16: "half", 32: "float", 64: "double"}
_FLOAT_WIDTHS = {name: width for width, name in FLOAT_TYPES.items()}


class Value(NamedTuple):
    type: str
    name: str  # a register, a symbol or a constant

    def __str__(self) -> str:
        return f"{self.type} {self.name}"


def lanes(type_: str) -> int:
    """Of a vector; 0 for any other type."""
    return int(type_[1 : type_.index(" ")]) if type_[0] == "<" else 0


def scalar(type_: str) -> str:
    return type_[type_.index("x") + 2 : -1] if type_[0] == "<" else type_


def vector(count: int, element: str) -> str:
    """The inverse of `lanes` and `scalar`."""
    return f"<{count} x {element}>" if count else element


def like(shape: str, element: str) -> str:
    return vector(lanes(shape), element)


def pointer(space: int) -> str:
    return f"ptr addrspace({space})" if space else "ptr"


def space_of(type_: str) -> int:
    return int(scalar(type_)[len("ptr addrspace(") : -1] or 0)


def is_pointer(type_: str) -> bool:
    return scalar(type_).startswith("ptr")


def is_float(type_: str) -> bool:
    return scalar(type_) in _FLOAT_WIDTHS


def width(type_: str) -> int:
    """Bits in one lane."""
    element = scalar(type_)
    return 64 if is_pointer(element) else _FLOAT_WIDTHS.get(element) or int(element[1:])


def as_integers(type_: str) -> str:
    return like(type_, f"i{width(type_)}")


def suffix(type_: str) -> str:
    """How an overloaded intrinsic's name spells the type."""
    element = f"p{space_of(type_)}" if is_pointer(type_) else f"{'f' if is_float(type_) else 'i'}{width(type_)}"
    return f"v{lanes(type_)}{element}" if lanes(type_) else element


def from_bits(type_: str, bits: int) -> Value:
    """The scalar constant with these bits."""
    if type_ == "half":
        return Value(type_, f"0xH{bits & 0xFFFF:04X}")
    if type_ == "float":  # written as a double; the host's own conversion would quieten a NaN
        if bits >> 23 & 0xFF == 0xFF:
            bits = bits >> 31 << 63 | 0x7FF << 52 | (bits & 0x7FFFFF) << 29
        else:
            bits = int.from_bytes(struct.pack(">d", *struct.unpack(">f", bits.to_bytes(4))))
    if is_float(type_):
        return Value(type_, f"0x{bits:016X}")
    return Value(type_, str(bits % (1 << width(type_))))


def constant(type_: str, number: float) -> Value:
    """`number` in every lane. A float must be exact in the type."""
    element = scalar(type_)
    name = f"0x{struct.pack('>d', number).hex()}" if is_float(element) else str(number % (1 << width(element)))
    return Value(type_, f"<{', '.join([f'{element} {name}'] * lanes(type_))}>" if lanes(type_) else name)


def zero(type_: str) -> Value:
    return Value(type_, "null" if type_.startswith("ptr") else "0" if type_[0] == "i" else "zeroinitializer")


def quoted(text: str) -> str:
    """A string literal."""
    data = text.encode(errors="surrogateescape")
    return '"' + "".join(chr(c) if 32 <= c < 127 and c not in b'"\\' else f"\\{c:02X}" for c in data) + '"'


def identifier(name: str) -> str:
    """What follows @ or %."""
    return name if re.fullmatch(r"[A-Za-z_][\w.]*", name, re.ASCII) else quoted(name)


def byte_array(data: bytes) -> Value:
    escaped = 'c"\\' + data.hex("\\") + '"' if any(data) else "zeroinitializer"
    return Value(f"[{len(data)} x i8]", escaped)


def listed(values: Sequence[object]) -> str:
    return ", ".join(map(str, values))


class Builder:
    """The body of one function. `declarations`, by symbol, is shared by the whole module."""

    def __init__(self, declarations: dict[str, str], prefix: str = "t") -> None:
        self.declarations, self._prefix = declarations, prefix
        self.prologue: list[str] = []
        self.lines: list[str] = []
        self._registers = 0

    def definition(self, header: str) -> str:
        return "\n".join([f"define {header} {{", "entry:", *self.prologue, *self.lines, "}\n"])

    def register(self, type_: str) -> Value:
        self._registers += 1
        return Value(type_, f"%{self._prefix}{self._registers}")

    def label(self, name: str) -> None:
        self.lines.append(f"{name}:")

    def do(self, text: str) -> None:
        self.lines.append(f"  {text}")

    def emit(self, type_: str, text: str) -> Value:
        result = self.register(type_)
        self.lines.append(f"  {text}" if type_ == "void" else f"  {result.name} = {text}")
        return result

    def alloca(self, type_: str, alignment: int, name: str = "") -> Value:
        result = Value("ptr", f"%{name}") if name else self.register("ptr")
        self.prologue.append(f"  {result.name} = alloca {type_}, align {alignment}")
        return result

    def binary(self, op: str, left: Value, right: Value | float) -> Value:
        right = right if isinstance(right, Value) else constant(left.type, right)
        return self.emit(left.type, f"{op} {left}, {right.name}")

    def compare(self, predicate: str, left: Value, right: Value | float) -> Value:
        right = right if isinstance(right, Value) else constant(left.type, right)
        op = "fcmp" if is_float(left.type) else "icmp"
        return self.emit(like(left.type, "i1"), f"{op} {predicate} {left}, {right.name}")

    def select(self, condition: Value, chosen: Value, other: Value) -> Value:
        return self.emit(chosen.type, f"select {condition}, {chosen}, {other}")

    def freeze(self, value: Value) -> Value:
        return self.emit(value.type, f"freeze {value}")

    def cast(self, op: str, value: Value, type_: str) -> Value:
        return value if value.type == type_ else self.emit(type_, f"{op} {value} to {type_}")

    def resize(self, value: Value, type_: str, signed: bool = False) -> Value:
        """Convert between two integer types, or two float types."""
        shrinks = width(type_) < width(value.type)
        if is_float(type_):
            return self.cast("fptrunc" if shrinks else "fpext", value, type_)
        return self.cast("trunc" if shrinks else "sext" if signed else "zext", value, type_)

    def reinterpret(self, value: Value, type_: str) -> Value:
        """The same bits as another type, pointers included."""
        if is_pointer(value.type) and is_pointer(type_):
            return self.cast("addrspacecast", value, type_)
        if is_pointer(value.type):
            value = self.cast("ptrtoint", value, as_integers(value.type))
        if is_pointer(type_):
            return self.cast("inttoptr", self.cast("bitcast", value, as_integers(type_)), type_)
        return self.cast("bitcast", value, type_)

    def offset(self, base: Value, nbytes: Value | int, flags: str = "") -> Value:
        if not isinstance(nbytes, Value):
            if not nbytes:
                return base
            nbytes = constant("i64", nbytes)
        return self.emit(base.type, f"getelementptr{flags} i8, {base}, {nbytes}")

    def extract(self, value: Value, lane: int) -> Value:
        return self.emit(scalar(value.type), f"extractelement {value}, i32 {lane}")

    def split(self, value: Value) -> list[Value]:
        """A vector's lanes, or a scalar alone."""
        return [self.extract(value, lane) for lane in range(lanes(value.type))] or [value]

    def join(self, parts: Sequence[Value]) -> Value:
        """The inverse of `split`."""
        if len(parts) == 1:
            return parts[0]
        result = Value(vector(len(parts), parts[0].type), "poison")
        for lane, part in enumerate(parts):
            result = self.emit(result.type, f"insertelement {result}, {part}, i32 {lane}")
        return result

    def each_lane(self, value: Value, function: Callable[[Value], Value]) -> Value:
        return self.join([function(part) for part in self.split(value)])

    def shuffle(self, first: Value, second: Value, picks: Sequence[int]) -> Value:
        mask = f"<{len(picks)} x i32> <{', '.join(f'i32 {pick}' for pick in picks)}>"
        return self.emit(vector(len(picks), scalar(first.type)), f"shufflevector {first}, {second}, {mask}")

    def call(self, result: str, symbol: str, arguments: Sequence[Value] = ()) -> Value:
        """Call a function that the module defines."""
        return self.emit(result, f"call {result} {symbol}({listed(arguments)})")

    def external(self, result: str, symbol: str, arguments: Sequence[Value] = (), attributes: str = "") -> Value:
        """Call a function, and declare it."""
        if symbol not in self.declarations:
            types = listed([argument.type for argument in arguments])
            self.declarations[symbol] = f"declare {result} {symbol}({types}) {attributes}".rstrip()
        return self.call(result, symbol, arguments)

    def intrinsic(self, name: str, first: Value, *rest: Value) -> Value:
        """One that is overloaded on, and returns, the type of its first argument."""
        return self.external(first.type, f"@llvm.{name}.{suffix(first.type)}", [first, *rest])

    def copy(self, target: Value, source: Value, nbytes: Value | int, alignment: int, volatile: bool = False) -> None:
        self._bulk("memcpy", target, source, nbytes, alignment, volatile)

    def fill(self, target: Value, byte: Value, nbytes: Value | int, alignment: int, volatile: bool = False) -> None:
        self._bulk("memset", target, byte, nbytes, alignment, volatile)

    def _bulk(self, name: str, target: Value, source: Value, nbytes: Value | int, align: int, volatile: bool) -> None:
        nbytes = self.resize(nbytes, "i64") if isinstance(nbytes, Value) else constant("i64", nbytes)
        pointers = [value for value in (target, source) if is_pointer(value.type)]
        symbol = f"@llvm.{name}.{'.'.join(suffix(value.type) for value in pointers)}.i64"
        self.declarations[symbol] = f"declare void {symbol}({target.type}, {source.type}, i64, i1)"
        ends = [f"{value.type} align {align} {value.name}" for value in pointers] + [str(source)]
        self.do(f"call void {symbol}({ends[0]}, {ends[1]}, {nbytes}, i1 {int(volatile)})")
