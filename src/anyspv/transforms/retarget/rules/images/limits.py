"""Find the uses of images that a pointer and a descriptor cannot stand for."""

from collections.abc import Iterator

from anyspv.graph import reach
from anyspv.spirv.grammar import KINDS, Op, StorageClass
from anyspv.spirv.instruction import Id, Instruction
from anyspv.spirv.module import Module
from anyspv.spirv.sections import VARIABLE_OPS
from anyspv.spirv.types import TYPE_OPS
from anyspv.transforms.retarget.rules.images.instructions import REWRITES

Obstacle = tuple[str, Instruction]

_FLAGS = KINDS["ImageOperands"]
_HARMLESS = _FLAGS.Lod | _FLAGS.SignExtend | _FLAGS.ZeroExtend | _FLAGS.Nontemporal
_OPERANDS_AT = {Op.ImageSampleExplicitLod: 2, Op.ImageRead: 2, Op.ImageFetch: 2, Op.ImageWrite: 3}
_MIPMAPS = "images have no mipmaps"


def _holders(module: Module, *ops: object) -> set[Id]:
    """The types of these opcodes, and those that hold or point to one."""
    users: dict[Id, list[Id]] = {}
    for inst in module.with_opcode(*TYPE_OPS - {Op.TypeFunction, Op.TypeForwardPointer}):
        for used in inst.uses():
            users.setdefault(used, []).append(inst.id)
    return reach(users, [inst.id for inst in module.with_opcode(*TYPE_OPS) if inst.op in ops])


def _is_zero(module: Module, value: Id) -> bool:
    inst = module.definitions[value]
    return inst.op is Op.ConstantNull or (inst.op is Op.Constant and not inst.operands[0])


def _of_access(module: Module, inst: Instruction) -> Iterator[str]:
    flags, *values = inst.operands[_OPERANDS_AT[inst.op] :] or (0,)
    if others := _FLAGS.bits(flags & ~_HARMLESS):
        yield _MIPMAPS if _FLAGS.Grad in others else f"the image operand {others[0].name} is not OpenCL's"
    elif values and not _is_zero(module, values[0]):
        yield _MIPMAPS
    image = module.definitions[module.definitions[inst.operands[0]].type]
    shape = module.types[image.id if image.op is Op.TypeImage else image.operands[0]].image
    coordinate, writes = module.type_of(inst.operands[1]), inst.op is Op.ImageWrite
    texel = module.type_of(inst.operands[2] if writes else inst.id)
    if shape and (max(coordinate.count, 1) < shape.axes or (writes and coordinate.scalar.kind != "int")):
        yield f"{coordinate} is no coordinate for a {shape}"
    if texel.count not in (0, 4) or (texel.scalar.kind == "int" and texel.scalar.width != 32):
        yield f"{texel} is no texel"
    if shape and shape.access == ("read_only" if writes else "write_only"):
        yield f"it {'writes' if writes else 'reads'} a {shape}"


def _of_instructions(module: Module) -> Iterator[Obstacle]:
    for inst in module.with_opcode(Op.TypeImage):
        if module.types[inst.id].image is None:
            yield "only OpenCL's image types can be emulated, without multisampling", inst
    for inst in module.with_opcode(*_OPERANDS_AT):
        yield from ((why, inst) for why in _of_access(module, inst))
    for inst in module.with_opcode(Op.ImageQuerySizeLod):
        if not _is_zero(module, inst.operands[1]):
            yield _MIPMAPS, inst
    for inst in module.with_opcode(Op.ImageQuerySize, Op.ImageQuerySizeLod):
        if module.types[inst.type].count > 4:
            yield f"{module.types[inst.type]} is no size of an image", inst
    others = (op for op in module.opcodes - REWRITES.keys() if "Image" in op.name or "Sampler" in op.name)
    for inst in module.with_opcode(*others):
        yield _MIPMAPS if inst.op is Op.ImageQueryLevels else f"{inst.op.name} cannot be emulated", inst


def _of_places(module: Module) -> Iterator[Obstacle]:
    """An image means something only to the work-item that received it, and only within the module."""
    images, either = _holders(module, Op.TypeImage), _holders(module, Op.TypeImage, Op.TypeSampler)
    for signature in module.kernels.values():
        for parameter in signature.parameters:
            if parameter.type.id in either and parameter.kind not in ("image", "sampler"):
                why = f"the argument `{parameter}` holds an image or a sampler, which must be an argument of its own"
                yield why, module.definitions[parameter.id]
    for inst in module.with_opcode(*VARIABLE_OPS):
        if inst.operands[0] is not StorageClass.Function and not images.isdisjoint(inst.uses()):
            yield "an image is kept outside private memory", inst
    for function in module.functions.values():
        if not function.blocks and any(inst.type in either for inst in (function.definition, *function.parameters)):
            name = module.names.get(function.definition.id, "a function")
            yield f"it imports {name}, which takes or gives an image or a sampler", function.definition


def obstacles(module: Module) -> Iterator[Obstacle]:
    """Each with its reason."""
    yield from _of_instructions(module)
    yield from _of_places(module)
