"""What stands for an image inside a kernel: a pointer to a private record of its address and its descriptor.

That has an image's own size, so it goes wherever one could: through calls, phis, variables and structs. Once calls are
inlined, a compiler sees through it to the kernel's arguments.
"""

from anyspv.spirv.grammar import Op, StorageClass
from anyspv.spirv.images import DESCRIPTOR_BITS, DESCRIPTOR_NAME, Descriptor
from anyspv.spirv.instruction import NO_ID, Id
from anyspv.transforms.editor import Editor
from anyspv.transforms.retarget.rules.expressions import Value

DATA, DESCRIPTOR = range(2)  # the record's members


class Types:
    """The new types, declared once for a module."""

    def __init__(self, edit: Editor) -> None:
        self.data = edit.pointer_type(StorageClass.CrossWorkgroup, edit.int_type(8))
        self.descriptor = edit.declare(Op.TypeStruct, NO_ID, *map(edit.int_type, DESCRIPTOR_BITS))
        edit.declare(Op.Name, NO_ID, self.descriptor, DESCRIPTOR_NAME)
        self.record = edit.declare(Op.TypeStruct, NO_ID, self.data, self.descriptor)
        self.image = edit.pointer_type(StorageClass.Function, self.record)
        self.sampler = edit.int_type(64)
        self.sampled_image = edit.declare(Op.TypeStruct, NO_ID, self.image, self.sampler)


def member(edit: Editor, image: Id, *path: int) -> tuple[Id, Id]:
    """The type and the address of a part of the record."""
    held = edit.definitions[edit.type_of(image)].operands[1]
    for index in path:
        held = edit.definitions[held].operands[index]
    pointer = edit.pointer_type(StorageClass.Function, held)
    return held, edit.emit(Op.InBoundsAccessChain, pointer, image, *map(edit.uint, path))


def data_of(image: Value) -> Value:
    return image.code.emit(Op.Load, *member(image.code.edit, image.id, DATA))


def field(image: Value, name: str) -> Value:
    """One field of the descriptor, in at least 32 bits."""
    index = Descriptor._fields.index(name)
    value = image.code.emit(Op.Load, *member(image.code.edit, image.id, DESCRIPTOR, index))
    return value.resized(max(DESCRIPTOR_BITS[index], 32))


def extent(image: Value, axis: int) -> Value:
    return field(image, Descriptor._fields[axis])
