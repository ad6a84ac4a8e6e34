"""The function that LLVM simplifies: it takes the argument block one scalar at a time, and calls the kernel.

So the members of a struct can be specialised, and told apart in memory, like any other argument.
"""

from collections.abc import Collection, Iterator, Mapping
from typing import Literal, NamedTuple

from anyspv.llvm.ir import model as ll
from anyspv.llvm.ir.builder import Builder
from anyspv.llvm.ir.constants import constant
from anyspv.llvm.ir.model import Value
from anyspv.llvm.ir.types import FLOAT_TYPES, array, like, pointer
from anyspv.llvm.primitives import CONSTANT, GENERIC, GLOBAL, KERNEL_SYMBOL, LOCAL
from anyspv.spirv.grammar import Enumerant, StorageClass
from anyspv.spirv.signature import Parameter, Signature
from anyspv.spirv.types import Type

ENTRY_SYMBOL = "@anyspv.entry"
MAX_SPLIT_BYTES = 512  # a larger struct is read where it lies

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
        return Field(offset, pointer(space), type_.size, "buffer")
    return Field(
        offset, FLOAT_TYPES[type_.width] if type_.kind == "float" else f"i{8 * type_.size}", type_.size, "number"
    )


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
        return [Field(start, pointer(LOCAL), size, "local")]
    if parameter.kind == "struct" and size > MAX_SPLIT_BYTES:
        return [Field(start, pointer(CONSTANT), size, "bytes")]
    members = list(_members(parameter.type, start))
    if parameter.kind == "struct":
        # What looks like padding may belong to another member of a union.
        covered = {field.offset + n for field in members for n in range(field.size)}
        members += [Field(at, "i8", 1, "padding") for at in range(start, start + size) if at not in covered]
    return members


def argument_fields(signature: Signature) -> list[Field]:
    return [field for parameter in signature.parameters for field in _parameter_fields(parameter)]


def _argument(f: Builder, parameter: Parameter, values: Mapping[int, Value]) -> Value:
    """Rebuild one argument from its fields."""
    fields = _parameter_fields(parameter)
    if parameter.kind == "struct" and parameter.size <= MAX_SPLIT_BYTES:
        copy = f.alloca(array(parameter.size), max(16, parameter.type.alignment))
        for field in fields:
            f.store(values[field.offset], f.offset(copy, field.offset - parameter.offset), 1)
        return f.reinterpret(copy, pointer(CONSTANT))
    value = f.join([values[field.offset] for field in fields])
    return f.resize(value, like(value.type, "i1")) if parameter.type.scalar.kind == "bool" else value


def define_entry(
    module: ll.Module, signature: Signature, integers: Mapping[int, int], unaliased: Collection[int]
) -> None:
    """`integers` gives the known values, and `unaliased` the pointers to mark `noalias`, by offset."""
    f, fields = Builder(module), argument_fields(signature)
    parameters = {field.offset: Value(field.type, f"%a{field.offset}") for field in fields}
    values = parameters | {at: constant(parameters[at].type, integers[at]) for at in integers.keys() & parameters}
    attributes = [
        ["noalias", "readonly", f"dereferenceable({field.size})"]
        if field.kind == "bytes"
        else ["noalias"] * (field.offset in unaliased)
        for field in fields
    ]
    f.call("void", KERNEL_SYMBOL, [_argument(f, parameter, values) for parameter in signature.parameters])
    f.ret()
    f.define(
        ENTRY_SYMBOL, "void", [*parameters.values()], parameter_attributes=attributes, attributes="convergent nounwind"
    )
