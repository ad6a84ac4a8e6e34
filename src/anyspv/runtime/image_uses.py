"""What a module reveals about the texels that a kernel expects of an image parameter."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Literal

from anyspv.graph import reach
from anyspv.spirv.grammar import KINDS, Op
from anyspv.spirv.instruction import Id, Instruction
from anyspv.spirv.module import Module
from anyspv.spirv.signature import Signature
from anyspv.transforms.flow.calls import CallGraph, instructions_of

Texels = Literal["floats", "integers", "signed integers", "unsigned integers"]

_FLAGS = KINDS["ImageOperands"]
_FLAGS_AT = {Op.ImageSampleExplicitLod: 2, Op.ImageRead: 2, Op.ImageFetch: 2, Op.ImageWrite: 3}


def _texels(module: Module, access: Instruction) -> Texels:
    texel = module.type_of(access.operands[2] if access.op is Op.ImageWrite else access.id)
    if texel.scalar.kind == "float":
        return "floats"
    flags, *_ = access.operands[_FLAGS_AT[access.op] :] or (0,)  # only SPIR-V 1.4 and later tell the sign
    if flags & (_FLAGS.SignExtend | _FLAGS.ZeroExtend):
        return "signed integers" if flags & _FLAGS.SignExtend else "unsigned integers"
    return "integers"


def _flows(module: Module, code: list[Instruction]) -> Iterator[tuple[Id, Id]]:
    """Each step that an image may take, from a value or a variable to another.

    Whatever is not followed exactly, such as a struct's member, leads by way of the image's type to every such place.
    """

    def is_handle(value: object) -> bool:
        of_type = module.types.get(module.definitions[value].type) if type(value) is Id else None
        return of_type is not None and of_type.kind == "opaque"

    def is_whole_access(inst: Instruction, at: int) -> bool:
        return inst.op in (Op.LifetimeStart, Op.LifetimeStop, Op.ExtInst, Op.Load) or (inst.op, at) == (Op.Store, 0)

    escaped = {each for inst in code for at, each in enumerate(inst.operands) if not is_whole_access(inst, at)}
    plain = {inst.id for inst in code if inst.op is Op.Variable} - escaped
    for inst in code:
        given = list(filter(is_handle, inst.operands))
        if inst.op is Op.FunctionCall:
            pairs = zip(inst.operands[1:], module.functions[inst.operands[0]].parameters, strict=True)
            yield from ((argument, parameter.id) for argument, parameter in pairs if argument in given)
        elif inst.op in (Op.Phi, Op.Select, Op.CopyObject, Op.SampledImage, Op.Image):
            yield from ((value, inst.id) for value in given)
            continue
        elif inst.op in (Op.Load, Op.Store) and inst.operands[0] in plain:
            yield (inst.operands[0], inst.id) if inst.op is Op.Load else (inst.operands[1], inst.operands[0])
            continue
        elif inst.op.category != "Image":
            yield from ((value, module.definitions[value].type) for value in given)
        if inst.id and is_handle(inst.id):
            yield inst.type, inst.id


def texels_of_images(module: Module, signature: Signature) -> dict[int, set[Texels]]:
    """For each image parameter's index, all that the kernel may read from it or write to it."""
    functions = CallGraph(module).reached_from([signature.function])
    code = [inst for function in functions for inst in instructions_of(module.functions[function])]
    steps = defaultdict(list)
    for source, target in _flows(module, code):
        steps[source].append(target)
    accesses = [(inst.operands[0], _texels(module, inst)) for inst in code if inst.op in _FLAGS_AT]
    reached = {image.index: reach(steps, [image.id]) for image in signature.images}
    return {index: {texels for image, texels in accesses if image in values} for index, values in reached.items()}
