"""The function that LLVM simplifies: it takes the argument block one scalar at a time, and calls the kernel.

So the members of a struct can be specialised, and told apart in memory, like any other argument.
"""

from collections.abc import Collection, Iterator, Mapping
from typing import Literal, NamedTuple

from anyspv.codegen import ir
from anyspv.llvm.primitives import CONSTANT, GENERIC, GLOBAL, KERNEL_SYMBOL, LOCAL
from anyspv.spirv.grammar import Enumerant, StorageClass
from anyspv.spirv.signature import Parameter, Signature
from anyspv.spirv.types import Type

ENTRY_SYMBOL = "anyspv.entry"
MAX_SPLIT_BYTES = 512  # a larger struct is read where it lies

_FLOATS = {width: name for name, width in ir.FLOAT_BITS.items()}
_SPACES: dict[Enumerant | None, int] = {
    StorageClass.UniformConstant: CONSTANT,
    StorageClass.Workgroup: LOCAL,
    StorageClass.Generic: GENERIC,
}


class Field(NamedTuple):
    """One scalar of the argument block; or, of kind "bytes", the address of `size` bytes in it."""

    offset: int
    type: str
    size: int
    kind: Literal["number", "padding", "buffer", "local", "bytes"]


def _scalar(type_: Type, offset: int) -> Field:
    if type_.kind == "pointer":
        space = _SPACES.get(type_.storage, GLOBAL)
        return Field(offset, ir.pointer_type(space), type_.size, "buffer")
    return Field(offset, _FLOATS[type_.width] if type_.kind == "float" else f"i{8 * type_.size}", type_.size, "number")


def _members(type_: Type, offset: int) -> Iterator[Field]:
    if type_.kind == "struct":
        for member, start in zip(type_.members, type_.offsets, strict=True):
            yield from _members(member, offset + start)
    elif type_.kind in ("array", "vector"):
        for n in range(type_.count if type_.size else 0):
            yield from _members(type_.element, offset + n * type_.element.size)
    else:
        yield _scalar(type_, offset)


def _parameter_fields(parameter: Parameter) -> list[Field]:
    start, size = parameter.offset, parameter.size
    if parameter.kind == "local":
        return [Field(start, ir.pointer_type(LOCAL), size, "local")]
    if parameter.kind == "struct" and size > MAX_SPLIT_BYTES:
        return [Field(start, ir.pointer_type(CONSTANT), size, "bytes")]
    members = list(_members(parameter.type, start))
    if parameter.kind == "struct":
        # What looks like padding may belong to another member of a union.
        covered = {field.offset + n for field in members for n in range(field.size)}
        members += [Field(at, "i8", 1, "padding") for at in range(start, start + size) if at not in covered]
    return members


def argument_fields(signature: Signature) -> list[Field]:
    return [field for parameter in signature.parameters for field in _parameter_fields(parameter)]


def _argument(parameter: Parameter, values: Mapping[Field, str], lines: list[str]) -> str:
    """Rebuild one argument from its fields."""
    fields, name = _parameter_fields(parameter), f"%p{parameter.index}"
    if parameter.kind == "vector":
        type_, whole = f"<{len(fields)} x {fields[0].type}>", "poison"
        for n, field in enumerate(fields):
            lines.append(f"{name}.{n} = insertelement {type_} {whole}, {field.type} {values[field]}, i32 {n}")
            whole = f"{name}.{n}"
        return f"{type_} {whole}"
    if parameter.kind == "struct" and parameter.size <= MAX_SPLIT_BYTES:
        lines.append(f"{name} = alloca [{parameter.size} x i8], align {max(16, parameter.type.alignment)}")
        for n, field in enumerate(fields):
            lines.append(f"{name}.{n} = getelementptr i8, ptr {name}, i64 {field.offset - parameter.offset}")
            lines.append(f"store {field.type} {values[field]}, ptr {name}.{n}, align 1")
        lines.append(f"{name}.bytes = addrspacecast ptr {name} to {ir.pointer_type(CONSTANT)}")
        return f"{ir.pointer_type(CONSTANT)} {name}.bytes"
    (field,) = fields
    if parameter.type.kind in ("bool", "int") and (width := parameter.type.width or 1) != 8 * field.size:
        lines.append(f"{name} = trunc {field.type} {values[field]} to i{width}")
        return f"i{width} {name}"
    return f"{field.type} {values[field]}"


def entry_text(signature: Signature, integers: Mapping[int, int], unaliased: Collection[int]) -> str:
    """`integers` gives the known values, and `unaliased` the pointers to mark `noalias`, by offset."""
    fields = argument_fields(signature)
    values = {field: str(integers.get(field.offset, f"%a{field.offset}")) for field in fields}

    def declared(field: Field) -> str:
        if field.kind == "bytes":
            return f"{field.type} noalias readonly dereferenceable({field.size}) %a{field.offset}"
        return f"{field.type} {'noalias' if field.offset in unaliased else ''} %a{field.offset}"

    lines: list[str] = []
    arguments = [_argument(parameter, values, lines) for parameter in signature.parameters]
    lines += [f"call void @{KERNEL_SYMBOL}({', '.join(arguments)})", "ret void"]
    header = f"define void @{ENTRY_SYMBOL}({', '.join(map(declared, fields))}) convergent nounwind {{\nentry:"
    return "\n".join([header, *lines, "}\n"])
