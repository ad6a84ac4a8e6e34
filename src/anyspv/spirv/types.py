"""SPIR-V types as plain data, with the size and alignment that OpenCL C gives them."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Literal

from anyspv.errors import InvalidModuleError, UnsupportedError
from anyspv.spirv.grammar import Decoration, Enumerant, Op, StorageClass
from anyspv.spirv.images import ImageType, read_image_type
from anyspv.spirv.index import Index
from anyspv.spirv.instruction import NO_ID, Id, Instruction

POINTER_SIZE = 8
MAX_TYPE_DEPTH = 255  # the specification's universal limit on nested structs

TypeKind = Literal["void", "bool", "int", "float", "vector", "array", "struct", "pointer", "function", "opaque"]

_SCALAR_NAMES = {
    ("int", 8): "char",
    ("int", 16): "short",
    ("int", 32): "int",
    ("int", 64): "long",
    ("float", 16): "half",
    ("float", 32): "float",
    ("float", 64): "double",
}


@dataclass(frozen=True, eq=False, slots=True, repr=False)
class Type:
    """One declared type. Compare types by `id`, or by the fields that matter."""

    kind: TypeKind
    id: Id
    size: int = 0
    alignment: int = 1
    width: int = 0  # bits of an int or float
    count: int = 0  # lanes of a vector or elements of an array; 0 where only specialisation can tell
    members: tuple["Type", ...] = ()  # a struct's fields; the one element; a function's result and parameters
    offsets: tuple[int, ...] = ()  # of a struct's fields
    storage: Enumerant | None = None  # of a pointer
    pointee_id: Id = NO_ID  # NO_ID for an untyped pointer
    name: str = ""  # a struct's debug name, or an opaque type's opcode
    image: ImageType | None = None  # of an opaque type that is one of OpenCL's images
    depth: int = 0
    # Pointees are looked up late, because a struct may point to itself.
    table: Mapping[int, "Type"] = field(default_factory=dict)

    @property
    def element(self) -> "Type":
        """The element of a vector or array."""
        return self.members[0]

    @property
    def scalar(self) -> "Type":
        """A vector's element, or else the type itself."""
        return self.members[0] if self.kind == "vector" else self

    @property
    def pointee(self) -> "Type | None":
        return self.table.get(self.pointee_id)

    @property
    def is_sampler(self) -> bool:
        return self.kind == "opaque" and self.name == Op.TypeSampler.name

    @property
    def is_bfloat(self) -> bool:
        return self.kind == "opaque" and self.name == "BFloat16KHR"

    def spelled(self, levels: int = 4) -> str:
        """The type much as OpenCL C writes it, cut short below `levels` of nesting."""
        if not levels:
            return "..."
        match self.kind:
            case "int" | "float":
                return _SCALAR_NAMES.get((self.kind, self.width), f"{self.kind}{self.width}_t")
            case "vector":
                return f"{self.element.spelled()}{self.count}"
            case "array":
                return f"{self.element.spelled(levels - 1)}[{self.count or '?'}]"
            case "struct":
                shown = [member.spelled(levels - 1) for member in self.members[:8]] + ["..."] * (len(self.members) > 8)
                return self.name or f"struct {{{', '.join(shown)}}}"
            case "pointer":
                pointee = self.pointee.spelled(levels - 1) if self.pointee else "void"
                return f"{_SPACE_NAMES.get(self.storage, self.storage)} {pointee}*"
        return str(self.image or ("sampler_t" if self.is_sampler else self.name or self.kind))

    def __repr__(self) -> str:
        return self.spelled()


_SPACE_NAMES: dict[Enumerant | None, str] = {
    StorageClass.CrossWorkgroup: "global",
    StorageClass.UniformConstant: "constant",
    StorageClass.Workgroup: "local",
    StorageClass.Function: "private",
    StorageClass.Generic: "generic",
    StorageClass.DeviceOnlyINTEL: "global_device",
    StorageClass.HostOnlyINTEL: "global_host",
}


def align_up(offset: int, alignment: int) -> int:
    return -(-offset // alignment) * alignment


def _power_of_two(at_least: int) -> int:
    return 1 << max(at_least - 1, 0).bit_length()


Integer = Callable[[int], int | None]  # as `Module.integer`


class _TypeReader:
    def __init__(self, module: Index, integer: Integer) -> None:
        self.module, self.integer = module, integer
        self.table: dict[int, Type] = {}

    def parts(self, inst: Instruction, ids: tuple[Id, ...]) -> tuple[Type, ...]:
        for part in ids:
            if part not in self.table:
                raise self.module.error(InvalidModuleError, inst, f"{part!r} is not a type declared before it")
        return tuple(self.table[part] for part in ids)

    def composite(self, inst: Instruction, ids: tuple[Id, ...]) -> tuple[tuple[Type, ...], int]:
        parts = self.parts(inst, ids)
        depth = 1 + max((part.depth for part in parts), default=0)
        if depth > MAX_TYPE_DEPTH:
            cause = f"types nest more than {MAX_TYPE_DEPTH} deep"
            raise self.module.error(UnsupportedError, inst, cause, "flatten the type")
        return parts, depth

    def number(self, inst: Instruction) -> Type:
        width = inst.operands[0]
        size = _power_of_two((width + 7) // 8)
        if inst.op == Op.TypeFloat and len(inst.operands) > 1:  # not IEEE 754, so never mistake it for half
            return Type("opaque", inst.id, size, size, width, name=inst.operands[1].name)
        return Type("int" if inst.op == Op.TypeInt else "float", inst.id, size, size, width)

    def vector(self, inst: Instruction) -> Type:
        (element,), depth = self.composite(inst, inst.operands[:1])
        size = element.size * _power_of_two(inst.operands[1])
        return Type("vector", inst.id, size, max(size, 1), count=inst.operands[1], members=(element,), depth=depth)

    def array(self, inst: Instruction) -> Type:
        (element,), depth = self.composite(inst, inst.operands[:1])
        count = self.integer(inst.operands[1]) or 0
        size = element.size * count
        return Type("array", inst.id, size, element.alignment, count=count, members=(element,), depth=depth)

    def struct(self, inst: Instruction) -> Type:
        members, depth = self.composite(inst, inst.operands)
        packed = Decoration.CPacked in self.module.decorations_of(inst.id)
        offsets, end = [], 0
        for member in members:
            offsets.append(end if packed else align_up(end, member.alignment))
            end = offsets[-1] + member.size
        alignment = 1 if packed else max((member.alignment for member in members), default=1)
        name = self.module.names.get(inst.id, "")
        size = align_up(end, alignment)
        return Type("struct", inst.id, size, alignment, members=members, offsets=(*offsets,), name=name, depth=depth)

    def pointer(self, inst: Instruction) -> Type:
        # A forward declaration stands in until the real one, so it takes its pointee from there.
        real = self.module.definitions.get(inst.operands[0]) if inst.op == Op.TypeForwardPointer else inst
        if real is None or real.op not in (Op.TypePointer, Op.TypeUntypedPointerKHR):
            raise self.module.error(InvalidModuleError, inst, "it announces something that is not a pointer type")
        storage, pointee = real.operands[0], real.operands[1] if real.op == Op.TypePointer else NO_ID
        return Type(
            "pointer", real.id, POINTER_SIZE, POINTER_SIZE, storage=storage, pointee_id=pointee, table=self.table
        )

    def function(self, inst: Instruction) -> Type:
        return Type("function", inst.id, members=self.parts(inst, inst.operands))

    def opaque(self, inst: Instruction) -> Type:
        """Events, images and the like are handles the size of a pointer."""
        image = read_image_type(inst) if inst.op is Op.TypeImage else None
        return Type("opaque", inst.id, POINTER_SIZE, POINTER_SIZE, name=inst.op.name, image=image)


_READERS: dict[Enumerant, Callable[[_TypeReader, Instruction], Type]] = {
    Op.TypeVoid: lambda _, inst: Type("void", inst.id),
    Op.TypeBool: lambda _, inst: Type("bool", inst.id, 1, 1),
    Op.TypeInt: _TypeReader.number,
    Op.TypeFloat: _TypeReader.number,
    Op.TypeVector: _TypeReader.vector,
    Op.TypeArray: _TypeReader.array,
    Op.TypeStruct: _TypeReader.struct,
    Op.TypePointer: _TypeReader.pointer,
    Op.TypeUntypedPointerKHR: _TypeReader.pointer,
    Op.TypeForwardPointer: _TypeReader.pointer,
    Op.TypeFunction: _TypeReader.function,
}
TYPE_OPS = frozenset(op for op in Op if op.name.startswith("OpType") and op.has_result) | {Op.TypeForwardPointer}


def read_types(module: Index, integer: Integer) -> dict[int, Type]:
    reader = _TypeReader(module, integer)
    for inst in module.with_opcode(*TYPE_OPS):
        declared = _READERS.get(inst.op, _TypeReader.opaque)(reader, inst)
        reader.table[declared.id] = declared
    return reader.table
