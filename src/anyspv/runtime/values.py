"""Check numbers, vectors and structs against their types, and lay them out as a kernel expects."""

import math
import reprlib
import struct
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from anyspv.errors import ArgumentError
from anyspv.spirv.signature import Parameter, Signature
from anyspv.spirv.types import Type

_FORMATS = {
    ("bool", 1): "B",
    ("int", 1): "B",
    ("int", 2): "H",
    ("int", 4): "I",
    ("int", 8): "Q",
    ("float", 2): "e",
    ("float", 4): "f",
    ("float", 8): "d",
    ("pointer", 8): "Q",
    ("opaque", 2): "H",  # a bfloat's bits
    ("opaque", 8): "Q",  # an image's address, or a sampler's bits
}
# The least magnitudes that round to infinity.
OVERFLOW = {16: 2.0**16 - 2.0**4, 32: 2.0**128 - 2.0**103, 64: math.inf}
_BFLOAT_OVERFLOW = 2.0**128 - 2.0**119 - 2.0**103  # by way of float

# Looking these up is several times as fast as isinstance.
COMMON_INTEGERS = frozenset({int, *(np.dtype(code).type for code in "bhilqBHILQ")})
COMMON_FLOATS = frozenset({float, np.float16, np.float32, np.float64})

# Gives the value to pack for a scalar, or raises Misfit. It ignores a second argument, so as to need no wrapper.
Checker = Callable[..., int | float]
# Told of each pointer in an aggregate: its offset, and the caller's value or a record's raw address.
OnPointer = Callable[[int, Any], int]


class Misfit(Exception):
    """A value does not fit its type. Whoever knows the parameter turns this into an ArgumentError."""

    def __init__(self, cause: str, remedy: str) -> None:
        self.cause, self.remedy, self.path = cause, remedy, ""

    def at(self, signature: Signature, parameter: Parameter) -> ArgumentError:
        place = f"kernel {signature.name}, argument {parameter.index} ({parameter}{self.path})"
        return ArgumentError(self.cause, place=place, remedy=self.remedy)


def described(value: object) -> str:
    if isinstance(value, np.ndarray):
        return f"an array of {value.dtype}{list(value.shape)}"
    if isinstance(value, int) and value.bit_length() > 128:
        return f"an integer of {value.bit_length()} bits"
    return reprlib.repr(value) if isinstance(value, str | bytes | list | tuple | dict) else repr(value)[:80]


def format_of(type_: Type) -> str:
    """The type's code for the `struct` module."""
    return _FORMATS.get((type_.kind, type_.size), f"{type_.size}s")


def _require(value: Any, classes: tuple[type, ...], wanted: str) -> None:
    if not isinstance(value[()] if isinstance(value, np.ndarray) and not value.ndim else value, classes):
        raise Misfit(f"it takes {wanted}, and got {described(value)}", "pass a Python or NumPy number of that kind")


def integer_range(type_: Type) -> tuple[int, int]:
    """Kernel integers carry no sign, so either range fits."""
    return (0, 1) if type_.kind == "bool" else (-(1 << type_.width - 1), (1 << type_.width) - 1)


def _integer_checker(type_: Type) -> Checker:
    low, high = integer_range(type_)

    def check(value: Any, _: object = None) -> int:
        if type(value) not in COMMON_INTEGERS:
            _require(value, (int, np.integer, np.bool_), "an integer")
        if low <= (number := int(value)) <= high:
            return number & high
        raise Misfit(f"{described(number)} does not fit in {type_}", f"pass a number from {low} to {high}")

    return check


def _float_checker(type_: Type) -> Checker:
    overflow = _BFLOAT_OVERFLOW if type_.is_bfloat else OVERFLOW[type_.width]

    def check(value: Any, _: object = None) -> float:
        if type(value) not in COMMON_FLOATS:
            _require(value, (int, float, np.integer, np.floating), "a real number")
        try:
            number = float(value)
            if -overflow < number < overflow or number != number or (math.isinf(number) and number == value):
                return number
        except OverflowError:
            pass
        raise Misfit(f"{described(value)} is too large for {type_}", "pass a smaller number, or an infinity")

    return check


def _bfloat_checker(type_: Type) -> Checker:
    real = _float_checker(type_)

    def check(value: Any, _: object = None) -> int:
        bits = int(np.float32(real(value)).view(np.uint32))
        return 0x7FC0 if value != value else bits + 0x7FFF + (bits >> 16 & 1) >> 16

    return check


def number_checker(type_: Type) -> Checker:
    if type_.is_bfloat:
        return _bfloat_checker(type_)
    return _float_checker(type_) if type_.kind == "float" else _integer_checker(type_)


def parts_of(type_: Type) -> Iterator[tuple[int, Type]]:
    """The offset and type of each member, lane or element."""
    if type_.kind == "struct":
        return zip(type_.offsets, type_.members, strict=True)
    return ((index * type_.element.size, type_.element) for index in range(type_.count))


def pointers_in(type_: Type) -> list[tuple[int, Type]]:
    """The offset and type of every pointer in a value."""
    if type_.kind == "pointer":
        return [(0, type_)]
    if type_.kind == "struct":
        return [(start + at, found) for start, member in parts_of(type_) for at, found in pointers_in(member)]
    inner = pointers_in(type_.element) if type_.kind in ("array", "vector") else []
    return [(start + at, found) for start, _ in parts_of(type_) for at, found in inner] if inner else []


def _record_bytes(value: Any) -> bytes | None:
    is_record = isinstance(value, np.void) or (
        isinstance(value, np.ndarray) and value.dtype.kind == "V" and value.size == 1
    )
    if not is_record:
        return None
    if value.dtype.hasobject or not value.dtype.isnative:
        raise Misfit("the record holds objects or another byte order", "use the dtype that the signature gives")
    return bytes(value.tobytes())


Writer = Callable[[bytearray, int, Any, OnPointer], None]


def writer_for(type_: Type) -> Writer:
    """A function that checks a value and stores it at an offset."""
    if type_.kind in ("struct", "array", "vector"):
        return _aggregate_writer(type_)
    pack_into = struct.Struct("=" + format_of(type_)).pack_into
    if type_.kind == "pointer":
        return lambda block, at, value, on_pointer: pack_into(block, at, on_pointer(at, value))
    check = _refuse_opaque if type_.kind == "opaque" and not type_.is_bfloat else number_checker(type_)
    return lambda block, at, value, _: pack_into(block, at, check(value))


def _refuse_opaque(value: Any) -> int:
    raise Misfit("this member's type has no Python value", "pass the whole as a NumPy record")


def _aggregate_writer(type_: Type) -> Writer:
    writers = [writer_for(member) for member in type_.members]
    if type_.kind != "struct":
        writers *= type_.count
    offsets = [at for at, _ in parts_of(type_)]
    pointers = [at for at, _ in pointers_in(type_)]
    remedy = f"pass a tuple of {len(writers)} values, or a NumPy record of {type_.size} bytes"

    def write(block: bytearray, at: int, value: Any, on_pointer: OnPointer) -> None:
        if type(value) is not tuple and (data := _record_bytes(value)) is not None:
            if len(data) != type_.size:
                cause = f"{type_} takes {type_.size} bytes, and the record has {len(data)}"
                raise Misfit(cause, "make its dtype with align=True, or use the dtype that the signature gives")
            block[at : at + type_.size] = data
            for offset in pointers:
                on_pointer(at + offset, np.frombuffer(data, np.uint64, 1, offset)[0])
            return
        is_sequence = value.ndim if isinstance(value, np.ndarray) else isinstance(value, Sequence)
        if not is_sequence or isinstance(value, str):
            raise Misfit(f"it takes a {type_}, and got {described(value)}", remedy)
        if len(value) != len(writers):
            raise Misfit(f"{type_} has {len(writers)} parts, and got {len(value)}", remedy)
        for index, part in enumerate(value):
            try:
                writers[index](block, at + offsets[index], part, on_pointer)
            except Misfit as misfit:
                misfit.path = f"[{index}]{misfit.path}"
                raise

    return write
