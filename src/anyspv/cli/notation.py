"""Kernel arguments and sizes as they are typed in a shell."""

import math
import os
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from anyspv.cli.image_notation import read_sampler, split_format
from anyspv.errors import ArgumentError, DeviceError
from anyspv.files import FileError
from anyspv.runtime.arguments import Local, in_order
from anyspv.runtime.images import DTYPES, Image
from anyspv.runtime.values import Misfit, parts_of
from anyspv.spirv.dtypes import dtype_of
from anyspv.spirv.images import ORDERS
from anyspv.spirv.signature import Signature
from anyspv.spirv.types import MAX_TYPE_DEPTH, Type

# OpenCL C's names come first, so that "float" and "int" have 32 bits.
_ELEMENTS = {
    name: np.dtype(spellings.split()[1])
    for spellings in (
        *("char int8 i8", "short int16 i16", "int int32 i32", "long int64 i64"),
        *("uchar uint8 u8", "ushort uint16 u16", "uint uint32 u32", "ulong uint64 u64"),
        *("half float16 f16", "float float32 f32", "double float64 f64"),
    )
    for name in spellings.split()
}
_RANDOM_INTEGERS = 100
_BUFFER_FORMS = "FILE.npy, null, or zeros, ones, range or random with :TYPE:SHAPE, as in zeros:float32:1024"


@dataclass(eq=False)
class NamedArray:
    """A buffer argument before the launch."""

    name: str
    data: NDArray[Any]
    path: str | None = None  # of the file that it was read from


def _random(generator: np.random.Generator, count: int, dtype: np.dtype[Any]) -> NDArray[Any]:
    if dtype.kind != "f":
        return generator.integers(0, _RANDOM_INTEGERS, count, dtype)
    steps = 1 << np.finfo(dtype).nmant  # so that none rounds up to 1
    return (generator.integers(0, steps, count) / steps).astype(dtype)


_GENERATORS: dict[str, Callable[[np.random.Generator, int, np.dtype[Any]], NDArray[Any]]] = {
    "zeros": lambda _, count, dtype: np.zeros(count, dtype),
    "ones": lambda _, count, dtype: np.ones(count, dtype),
    "range": lambda _, count, dtype: np.arange(count).astype(dtype),
    "random": _random,
}


def _extents(text: str) -> tuple[int, ...] | None:
    parts = [part.strip() for part in re.split("[,x]", text.lower())]
    is_hex = text.strip().lower().startswith("0x")  # which would read as a size of 0 by something
    # No leading zeros, so that 1,024 does not read as 1 by 24.
    are_numbers = all(re.fullmatch(r"0|[1-9][0-9]{0,18}", part) for part in parts)
    return tuple(map(int, parts)) if are_numbers and not is_hex else None


def parse_size(text: str, option: str) -> tuple[int, ...]:
    if extents := _extents(text):
        return extents
    raise ArgumentError(f"{text[:80]!r} is not a size", place=option, remedy="write it as in 1024, 64x64 or 8,8,8")


def _number(text: str, type_: Type) -> int | float:
    word = {"true": "1", "false": "0"}.get(text.lower(), text.lower())
    is_real = type_.kind == "float" or type_.is_bfloat
    try:
        if not is_real:
            return int(word, 16 if "0x" in word else 10)
        number = (
            float.fromhex(word) if "0x" in word else float(word if word.endswith("inf") else word.removesuffix("f"))
        )
        if math.isinf(number) and "inf" not in word:
            raise OverflowError
        return number
    except (ValueError, OverflowError):
        example = "2.5" if is_real else "64, -1 or 0xff"
        raise Misfit(f"{text[:80]!r} is not a number that fits {type_}", f"write one such as {example}") from None


def _nested(text: str) -> list[Any]:
    """Words in nested lists, from text such as 1,(2,3). Any kind of bracket will do."""
    levels: list[list[Any]] = [[]]
    for token in filter(None, map(str.strip, re.findall(r"[][(){}]|[^][(){},]+", text))):
        if token in ("(", "[", "{") and len(levels) <= MAX_TYPE_DEPTH:
            levels.append([])
            levels[-2].append(levels[-1])
        elif token in (")", "]", "}") and len(levels) > 1:
            levels.pop()
        else:
            levels[-1].append(token)
    if len(levels) > 1:
        raise Misfit("a bracket is not closed", "write the members as in 1,(2.5,3)")
    return levels[0]


def _read_array(path: str) -> NDArray[Any]:
    try:
        with open(path, "rb") as file:
            return np.lib.format.read_array(file, allow_pickle=False)
    except OSError as error:
        raise FileError(f"cannot read it: {error.strerror}", place=path, remedy="check the path") from None
    except Exception as error:  # NumPy lets its parser's many exceptions through
        raise FileError(f"it is not a NumPy array: {error}", place=path, remedy="write it with numpy.save") from None


def _element_named(name: str) -> tuple[np.dtype[Any], tuple[int, ...]]:
    if name in _ELEMENTS:
        return _ELEMENTS[name], ()
    if (vector := re.fullmatch(r"([a-z]{3,})(2|3|4|8|16)", name)) and vector[1] in _ELEMENTS:
        return _ELEMENTS[vector[1]], (4 if vector[2] == "3" else int(vector[2]),)
    raise Misfit(f"{name[:80]!r} is neither a type nor a shape", f"the types are {', '.join(_ELEMENTS)}")


def _element_of(pointer: Type) -> tuple[np.dtype[Any], tuple[int, ...]]:
    pointee = pointer.pointee
    # Compilers write bytes where they do not know the type.
    if pointee is None or pointee.scalar.kind not in ("int", "float") or pointee.scalar.size == 1:
        raise Misfit("the module does not say what it points to", "give the type, as in zeros:float32:1024")
    return dtype_of(pointee.scalar), (pointee.size // pointee.scalar.size,) if pointee.kind == "vector" else ()


def _layout(fields: list[str], pointer: Type, default: tuple[int, ...] | None) -> tuple[np.dtype[Any], tuple[int, ...]]:
    """The dtype and shape that `fields` give in either order, or else those that the kernel suggests."""
    shapes = [extents for each in fields if (extents := _extents(each))]
    elements = [_element_named(each) for each in fields if not _extents(each)]
    if len(shapes) > 1 or len(elements) > 1:
        raise Misfit("it has more than one type or shape", "write KIND:TYPE:SHAPE, as in zeros:float32:64x64")
    if (shape := shapes[0] if shapes else default) is None:
        raise Misfit("its size is not known without a local size", "give it, as in local:float32:64")
    dtype, lanes = elements[0] if elements else _element_of(pointer)
    return dtype, shape + lanes


@dataclass
class ArgumentReader:
    """Turns words into the arguments of one launch, with a NamedArray for each buffer."""

    signature: Signature
    global_size: tuple[int, ...]
    local_size: tuple[int, ...] | None
    seed: int
    arrays: list[NamedArray] = field(default_factory=list)

    def read(self, words: list[str]) -> list[Any]:
        self._generator = np.random.default_rng(self.seed)
        if option := next((word for word in words if re.match("--|-[A-Za-z]$", word)), None):
            raise ArgumentError(f"there is no option {option}", remedy="see anyspv run --help")
        names = [parameter.name for parameter in self.signature.parameters]
        positional, named = [], {}
        for word in words:
            name, equals, value = word.partition("=")
            if not equals or not (name in names or (name.isidentifier() and not os.path.exists(word))):
                positional.append(word)
            elif name in named:
                raise ArgumentError(f"{name} is given twice", place=f"kernel {self.signature.name}", remedy="drop one")
            else:
                named[name] = value
        arguments = []
        readers: dict[str, Callable[[str, Type, str], Any]] = {
            "local": self._local,
            "image": self._image,
            "sampler": lambda word, *_: read_sampler(word),
        }
        for parameter, word in zip(self.signature.parameters, in_order(self.signature, positional, named), strict=True):
            # The name will be a file's, so it must be harmless and unique.
            is_plain = re.fullmatch(r"(?!arg\d)[A-Za-z_]\w{0,63}", parameter.name, re.ASCII)
            label = parameter.name if is_plain and names.count(parameter.name) == 1 else f"arg{parameter.index}"
            try:
                read = readers.get(parameter.kind, self._value)
                arguments.append(read(word.strip(), parameter.type, label))
            except Misfit as misfit:
                raise misfit.at(self.signature, parameter) from None
        return arguments

    def _local(self, word: str, pointer: Type, label: str) -> Local:
        kind, *fields = word.lower().split(":")
        if kind != "local":
            raise Misfit(f"it takes local memory, and got {word[:80]!r}", "write local:TYPE:COUNT")
        dtype, shape = _layout(fields, pointer, self.local_size or self.signature.required_local_size)
        return Local(dtype, math.prod(shape))

    def _image(self, word: str, type_: Type, label: str) -> Image:
        """A generated one has a texel for each work-item, of four floats unless it is told otherwise."""
        assert type_.image
        word, format_ = split_format(word)
        kind, *fields = word.lower().split(":")
        if kind in _GENERATORS and not word.lower().endswith(".npy"):
            channels = len(ORDERS[format_.get("order", "Depth" if type_.image.depth else "RGBA")].stored)
            shape = (*(*self.global_size, 1, 1)[: type_.image.axes][::-1], channels)
            defaults = {True: "x".join(map(str, shape)), False: DTYPES[format_.get("type", "float")].name}
            given = {bool(_extents(each)) for each in fields}
            word = ":".join([word, *(text for is_shape, text in defaults.items() if is_shape not in given)])
        return Image(self._buffer(word, type_, label), **format_)

    def _value(self, word: str | list[Any], type_: Type, label: str) -> Any:
        if type_.kind in ("vector", "struct", "array"):
            return self._aggregate(word, type_, label)
        if isinstance(word, list):
            raise Misfit(f"a {type_} is given as a list", "take away its brackets")
        if type_.kind == "pointer":
            return self._buffer(word, type_, label)
        return _read_array(word) if word.lower().endswith(".npy") else _number(word, type_)

    def _aggregate(self, word: str | list[Any], type_: Type, label: str) -> Any:
        if isinstance(word, str) and word.lower().endswith(".npy") and "," not in word:
            return _read_array(word)
        count = len(type_.members) if type_.kind == "struct" else type_.count
        parts = _nested(word) if isinstance(word, str) else word
        if isinstance(word, str) and len(parts) == 1 and isinstance(parts[0], list):
            parts = parts[0]
        if len(parts) != count:
            raise Misfit(f"{type_} has {count} parts, and got {len(parts)}", "write the members as in 1,(2.5,3)")
        members = enumerate(zip(parts, parts_of(type_), strict=True))
        return tuple(self._value(part, member, f"{label}.{index}") for index, (part, (_, member)) in members)

    def _buffer(self, word: str, pointer: Type, label: str) -> NamedArray | None:
        kind, *fields = word.lower().split(":")
        if word.lower() in ("null", "none"):
            return None
        if word.lower().endswith(".npy") or (kind not in _GENERATORS and os.path.exists(word)):
            data = _read_array(word)
            for array in self.arrays:  # a file that is given twice is one buffer
                if array.path and os.path.samefile(array.path, word):
                    return array
            self.arrays.append(NamedArray(label, data, word))
        elif kind in _GENERATORS:
            dtype, shape = _layout(fields, pointer, self.global_size[::-1])
            try:
                data = _GENERATORS[kind](self._generator, math.prod(shape), dtype).reshape(shape)
            except (MemoryError, ValueError, OverflowError):
                raise DeviceError("there is no room for it", place=word, remedy="give a smaller shape") from None
            self.arrays.append(NamedArray(label, data))
        else:
            raise Misfit(f"it takes a buffer, and got {word[:80]!r}", f"write {_BUFFER_FORMS}")
        return self.arrays[-1]
