"""Images, samplers and pipes."""

from anyspv.spirv.grammar import KINDS, Capability, Op
from anyspv.spirv.instruction import NO_ID, Id, Instruction
from anyspv.transforms.builtin_calls.call import Call, any_of, rewrites
from anyspv.transforms.builtin_calls.names import GROUP_SCOPES

_OPERANDS = KINDS["ImageOperands"]
_AXES = {"1D": 1, "Buffer": 1, "2D": 2, "3D": 3}
# Each with the first value of OpenCL's enumeration, since SPIR-V's start at 0.
_QUERIES = {
    "channel_order": (Op.ImageQueryOrder, 0x10B0),
    "channel_data_type": (Op.ImageQueryFormat, 0x10D0),
    "num_mip_levels": (Op.ImageQueryLevels, 0),
    "num_samples": (Op.ImageQuerySamples, 0),
}


def _image_type(call: Call) -> Instruction:
    declared = call.edit.definitions[call.edit.type_of(call.arguments[0])]
    if declared.op is not Op.TypeImage:
        raise TypeError("it takes an image")
    return declared


def _level(call: Call, given: list[Id]) -> list[int]:
    """The operands for a sample's number, a level of detail or two gradients."""
    if not given:
        return []
    if _image_type(call).operands[4]:
        return [int(_OPERANDS.Sample), *given]
    call.edit.intern(Op.Capability, NO_ID, Capability.ImageMipmap)
    return [int(_OPERANDS.Grad if given[1:] else _OPERANDS.Lod), *given]


@rewrites("__translate_sampler_initializer")
def _sampler(call: Call, at: int = 0) -> Id:
    """OpenCL C's flags hold the normalisation in bit 0, the addressing in the next three, and then the filter."""
    bits = call.literal(call.arguments[at])
    addressing = KINDS["SamplerAddressingMode"].by_value[bits >> 1 & 7]
    filtering = KINDS["SamplerFilterMode"].by_value[bits >> 5 & 1]
    return call.edit.intern(
        Op.ConstantSampler, call.edit.intern(Op.TypeSampler, NO_ID), addressing, bits & 1, filtering
    )


@rewrites("read_image(?:f|h|i|ui)")
def _read(call: Call) -> Id:
    edit, (image, *rest), image_type = call.edit, call.arguments, _image_type(call).id
    if edit.definitions[edit.type_of(rest[0])].op is not Op.TypeSampler:
        if "ocl_sampler" not in call.name.symbol:
            return call.emit(Op.ImageRead, image, rest[0], *_level(call, rest[1:]))
        rest[0] = _sampler(call, 1)  # in SPIR 1.2 it is an integer
    sampled = edit.emit(Op.SampledImage, edit.intern(Op.TypeSampledImage, NO_ID, image_type), image, rest[0])
    level = _level(call, rest[2:]) or [int(_OPERANDS.Lod), edit.constant(edit.float_type(32), 0)]
    texel = edit.emit(Op.ImageSampleExplicitLod, edit.vector_type(edit.scalar(call.type), 4), sampled, rest[1], *level)
    return texel if edit.lanes(call.type) == 4 else call.emit(Op.CompositeExtract, texel, 0)


@rewrites("write_image(?:f|h|i|ui)")
def _write(call: Call) -> Id:
    image, position, *level, texel = call.arguments
    return call.emit(Op.ImageWrite, image, position, texel, *_level(call, level))


@rewrites("get_image_(width|height|depth|dim|array_size)")
def _size(call: Call, which: str) -> Id:
    edit, (image,), (_, shape, _, arrayed, multisampled, *_) = call.edit, call.arguments, _image_type(call).operands
    count, number = _AXES[shape.name] + arrayed, edit.int_type(32)
    query = (Op.ImageQuerySize,) if multisampled or shape.name == "Buffer" else (Op.ImageQuerySizeLod, edit.uint(0))
    whole = edit.emit(query[0], edit.vector_type(number, count), image, *query[1:])
    sizes = [edit.emit(Op.CompositeExtract, number, whole, at) for at in range(count)] if count > 1 else [whole]
    if which == "dim":
        return call.emit(Op.CompositeConstruct, *[*sizes, edit.uint(0)][: edit.lanes(call.type)])
    return edit.convert(Op.UConvert, call.type, sizes[{"width": 0, "height": 1, "depth": 2, "array_size": -1}[which]])


@rewrites("get_image_" + any_of(_QUERIES))
def _query(call: Call, name: str) -> Id:
    op, first = _QUERIES[name]
    result = call.emit(op, *call.arguments)
    return call.emit(Op.IAdd, result, call.edit.uint(first)) if first else result


@rewrites("__(read|write)_pipe_([24])")
def _pass_packet(call: Call, way: str, count: str) -> Id:
    return call.emit(Op.by_name[f"Op{'Reserved' * (count == '4')}{way.title()}Pipe"], *call.arguments)


@rewrites(f"__(?:{any_of(GROUP_SCOPES)}_)?(reserve|commit)_(read|write)_pipe")
def _reservation(call: Call, group: str | None, step: str, way: str) -> Id:
    name = f"Op{'Group' * bool(group)}{step.title()}{way.title()}Pipe{'Packets' * (step == 'reserve')}"
    return call.emit(Op.by_name[name], *([call.edit.uint(GROUP_SCOPES[group])] if group else []), *call.arguments)


@rewrites("__get_pipe_(num|max)_packets_[rw]o")
def _count_packets(call: Call, which: str) -> Id:
    return call.emit(Op.by_name[f"OpGet{which.title()}PipePackets"], *call.arguments)


@rewrites("is_valid_reserve_id")
def _is_valid(call: Call) -> Id:
    return call.from_bool(call.edit.emit(Op.IsValidReserveId, call.edit.bool_type(), *call.arguments))
