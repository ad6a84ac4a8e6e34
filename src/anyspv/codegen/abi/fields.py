"""The argument block, one scalar at a time. So a struct's members can be specialised, and told apart in memory."""

from collections.abc import Iterator
from typing import Literal, NamedTuple

from anyspv.llvm.ir.types import FLOAT_TYPES, pointer
from anyspv.llvm.primitives import CONSTANT, GENERIC, GLOBAL, LOCAL
from anyspv.spirv.grammar import Enumerant, StorageClass
from anyspv.spirv.signature import Parameter, Signature
from anyspv.spirv.types import Type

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


def parameter_fields(parameter: Parameter) -> list[Field]:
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
    return [field for parameter in signature.parameters for field in parameter_fields(parameter)]
