"""What a kernel takes: its parameters, their packed layout, and the sizes it requires."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Literal

from anyspv.spirv.grammar import Decoration, ExecutionMode, ExecutionModel, FunctionParameterAttribute, Op, StorageClass
from anyspv.spirv.images import DESCRIPTOR, FORMAT_OFFSETS, ImageType
from anyspv.spirv.index import EntryPoint, Index
from anyspv.spirv.instruction import Id, Instruction
from anyspv.spirv.types import POINTER_SIZE, Integer, Type, align_up

if TYPE_CHECKING:
    import numpy

ParameterKind = Literal["scalar", "vector", "buffer", "local", "struct", "image", "sampler", "opaque"]

BUFFER_STORAGE = frozenset(
    {
        StorageClass.CrossWorkgroup,
        StorageClass.UniformConstant,
        StorageClass.DeviceOnlyINTEL,
        StorageClass.HostOnlyINTEL,
    }
)
_VALUE_KINDS: dict[str, ParameterKind] = {
    "bool": "scalar",
    "int": "scalar",
    "float": "scalar",
    "vector": "vector",
    "struct": "struct",
    "array": "struct",
}


@dataclass(frozen=True)
class Parameter:
    """One kernel parameter. A "struct" is any aggregate passed by value, and `type` is that aggregate."""

    index: int
    name: str  # from the module's debug names, else arg0, arg1, ...
    kind: ParameterKind
    type: Type
    id: Id
    offset: int  # in the argument block, which holds the parameters as the fields of one C struct

    @property
    def size(self) -> int:
        return self.type.size

    @property
    def image(self) -> ImageType | None:
        """An image's dimensions and access."""
        return self.type.image

    @property
    def dtype(self) -> "numpy.dtype[Any]":
        """The NumPy dtype of a value for it, with a struct's padding. A pointer is an address."""
        from anyspv.spirv.dtypes import dtype_of

        return dtype_of(self.type)

    def __repr__(self) -> str:
        return f"{self.type} {self.name}"


@dataclass(frozen=True)
class Signature:
    """A kernel entry point."""

    name: str
    parameters: tuple[Parameter, ...]
    function: Id
    required_local_size: tuple[int, int, int] | None
    required_subgroup_size: int | None
    # The offsets of integers that choose among code paths and seldom change, so that code is best made for their
    # values. Retargeting loses which these are; the runtime restores them from `image_modes`.
    modes: frozenset[int] = frozenset()

    @property
    def block_size(self) -> int:
        """Bytes in the argument block."""
        return self.parameters[-1].offset + self.parameters[-1].size if self.parameters else 0

    @property
    def images(self) -> list[Parameter]:
        return [parameter for parameter in self.parameters if parameter.kind == "image"]

    @property
    def descriptor_offsets(self) -> dict[int, int]:
        """By each image's index. Descriptors follow the argument block, where emulation adds parameters for them."""
        start = align_up(self.block_size, POINTER_SIZE)
        return {image.index: start + n * DESCRIPTOR.size for n, image in enumerate(self.images)}

    @property
    def image_modes(self) -> frozenset[int]:
        """The offsets of its samplers, and of its images' formats."""
        formats = (start + at for start in self.descriptor_offsets.values() for at in FORMAT_OFFSETS)
        return frozenset([*formats, *(each.offset for each in self.parameters if each.kind == "sampler")])

    def with_modes_of(self, original: "Signature") -> "Signature":
        """`original` is the same kernel before retargeting."""
        return replace(self, modes=original.image_modes)

    def __repr__(self) -> str:
        return f"{self.name}({', '.join(map(repr, self.parameters))})"


def _classify(module: Index, inst: Instruction, declared: Type) -> tuple[ParameterKind, Type]:
    if declared.image or declared.is_sampler:
        return "image" if declared.image else "sampler", declared
    if declared.kind != "pointer":
        return _VALUE_KINDS.get(declared.kind, "scalar" if declared.is_bfloat else "opaque"), declared
    if declared.storage in BUFFER_STORAGE:
        return "buffer", declared
    if declared.storage == StorageClass.Workgroup:
        return "local", declared
    attributes = module.decorations_of(inst.id).get(Decoration.FuncParamAttr, ())
    if FunctionParameterAttribute.ByVal in attributes and declared.pointee:
        return "struct", declared.pointee
    return "opaque", declared


def _named_parameters(module: Index, function: Id) -> tuple[Instruction, ...]:
    """The parameters that carry the names: llvm-spirv makes each entry point a wrapper around the real kernel."""
    own = module.functions[function]
    calls = [inst for block in own.blocks for inst in block.body if inst.op == Op.FunctionCall]
    forwards = len(calls) == 1 and calls[0].operands[1:] == tuple(inst.id for inst in own.parameters)
    if forwards and not any(inst.id in module.names for inst in own.parameters):
        return module.functions[calls[0].operands[0]].parameters
    return own.parameters


def recorded_lists(module: Index, key: str) -> dict[str, list[str]]:
    """Each kernel's parameters' "name", "type" or "type_qual", from strings such as "kernel_arg_name.KERNEL.a,b,"."""
    recorded, prefix = {}, f"kernel_arg_{key}."
    for inst in module.with_opcode(Op.String):
        if inst.operands[0].startswith(prefix):
            kernel, _, names = inst.operands[0].removeprefix(prefix).rpartition(".")
            recorded[kernel] = names.removesuffix(",").split(",")
    return recorded


def _signature(
    module: Index, types: Mapping[int, Type], integer: Integer, entry: EntryPoint, recorded: list[str]
) -> Signature:
    function, name = entry.function, entry.name
    parameters, end = [], 0
    pairs = zip(module.functions[function].parameters, _named_parameters(module, function), strict=True)
    for index, (inst, named) in enumerate(pairs):
        kind, value_type = _classify(module, inst, types[inst.type])
        offset = align_up(end, value_type.alignment)
        label = "".join(recorded[index : index + 1]) or module.names.get(named.id) or f"arg{index}"
        parameters.append(Parameter(index, label, kind, value_type, inst.id, offset))
        end = offset + value_type.size
    modes = module.execution_modes.get(function, {})
    sizes = modes.get(ExecutionMode.LocalSize) or [integer(n) for n in modes.get(ExecutionMode.LocalSizeId, ())]
    local_size = (sizes[0] or 0, sizes[1] or 0, sizes[2] or 0) if sizes else None
    (subgroup_size,) = modes.get(ExecutionMode.SubgroupSize, (None,))
    return Signature(name, tuple(parameters), function, local_size, subgroup_size)


def read_signatures(module: Index, types: Mapping[int, Type], integer: Integer) -> dict[str, Signature]:
    """Every kernel by name. Of function variants that share a name, the first stands for all."""
    signatures: dict[str, Signature] = {}
    recorded = recorded_lists(module, "name")
    for entry in module.entry_points:
        if entry.model == ExecutionModel.Kernel and entry.name not in signatures:
            signatures[entry.name] = _signature(module, types, integer, entry, recorded.get(entry.name, []))
    return signatures
