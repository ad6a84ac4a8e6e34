"""Rewrite each instruction that makes or uses an image or a sampler."""

from collections.abc import Callable

from anyspv.environments.translated import IMAGE_FAULT_SYMBOL
from anyspv.spirv.grammar import Enumerant, MemorySemantics, Op
from anyspv.spirv.images import ImageType, SamplerState
from anyspv.spirv.instruction import NO_ID, Id, Instruction
from anyspv.transforms.retarget.rules.base import Rewriter
from anyspv.transforms.retarget.rules.expressions import Code, Value
from anyspv.transforms.retarget.rules.images import accesses, addressing
from anyspv.transforms.retarget.rules.images.handles import Types, extent, field

_NO_SAMPLER = SamplerState(addressing=0, normalized=0, filter=0)


class Site(Code):
    """Writes what stands for an instruction. Until the edit is finished, old values keep their old types."""

    def __init__(self, edit: Rewriter, types: Types) -> None:
        super().__init__(edit)
        self.types, self._checks = types, IMAGE_FAULT_SYMBOL in edit.env.imports

    def shape(self, image: Id) -> ImageType:
        """Of an image, or of a sampled image."""
        declared = self.edit.definitions[self.edit.type_of(image)]
        shape = self.edit.module.types[declared.id if declared.op is Op.TypeImage else declared.operands[0]].image
        assert shape
        return shape

    def image(self, image: Id) -> Value:
        return self.emit(Op.CopyObject, self.types.image, image)

    def coordinates(self, image: Id, coordinate: Id) -> list[Value]:
        given = Value(self, coordinate)
        used = self.vector([given[axis] for axis in range(self.shape(image).axes)])
        return (used.resized(32) if used.is_float else used.cast(Op.SConvert, self.edit.int_type(32))).components()

    def check(self, source: Id, image: Value, sampler: Value, *coordinates: Value) -> None:
        """An array's layer is always clamped."""
        if self._checks:
            void, used = self.edit.intern(Op.TypeVoid, NO_ID), coordinates[: self.shape(source).dimensions]
            self.call(addressing.report_if_outside, void, image, sampler, *used)

    def give(self, inst: Instruction, components: list[Value]) -> None:
        """As many of these as the result has, in its width."""
        result = self.vector(components[: self.edit.lanes(inst.type)]).resized(self.edit.width(inst.type))
        self.edit.replace(inst, result.id)


def _read(site: Site, inst: Instruction, image: Value, sampler: Value) -> None:
    source, coordinate = inst.operands[:2]
    floats = site.edit.module.types[inst.type].scalar.kind == "float"
    arguments = image, sampler, *site.coordinates(source, coordinate)
    site.check(source, *arguments)
    texel_type, dimensions = accesses.texel_type(site.edit, floats), site.shape(source).dimensions
    site.give(inst, site.call(accesses.read, texel_type, *arguments, dimensions=dimensions, floats=floats).components())


def _read_without_sampler(site: Site, inst: Instruction) -> None:
    _read(site, inst, site.image(inst.operands[0]), site.int(_NO_SAMPLER.bits))


def _sample(site: Site, inst: Instruction) -> None:
    pair = site.edit.definitions[inst.operands[0]]
    if pair.op is Op.SampledImage:  # then an inliner sees a constant sampler at once
        image, sampler = site.image(pair.operands[0]), site.emit(Op.CopyObject, site.types.sampler, pair.operands[1])
    else:
        image = site.emit(Op.CompositeExtract, site.types.image, pair.id, 0)
        sampler = site.emit(Op.CompositeExtract, site.types.sampler, pair.id, 1)
    _read(site, inst, image, sampler.resized(32))


def _write(site: Site, inst: Instruction) -> None:
    image, coordinate, texel = inst.operands[:3]
    components = Value(site, texel).resized(32).splat(4)
    void = site.edit.intern(Op.TypeVoid, NO_ID)
    target, indices = site.image(image), site.coordinates(image, coordinate)
    site.check(image, target, site.int(_NO_SAMPLER.bits), *indices)
    site.call(accesses.write, void, target, components, *indices)
    site.edit.erase(inst)


def _size(site: Site, inst: Instruction) -> None:
    image = site.image(inst.operands[0])
    site.give(inst, [extent(image, axis) for axis in range(3)] + [site.int(0)])


def _query(name: str) -> Callable[[Site, Instruction], None]:
    return lambda site, inst: site.give(inst, [field(site.image(inst.operands[0]), name)])


def _constant_sampler(site: Site, inst: Instruction) -> None:
    site.edit.replace(inst, site.edit.constant(site.types.sampler, SamplerState(*map(int, inst.operands)).bits))


def _fence(site: Site, inst: Instruction) -> None:
    """Images are in global memory now."""
    edit, semantics, buffers = site.edit, inst.operands[-1], int(MemorySemantics.CrossWorkgroupMemory)
    if (known := edit.literal(semantics)) is None:
        semantics = (Value(site, semantics) | buffers).id
    elif known & MemorySemantics.ImageMemory:
        semantics = edit.uint(known - MemorySemantics.ImageMemory | buffers)
    edit.change(inst, inst._replace(operands=(*inst.operands[:-1], semantics)))


REWRITES: dict[Enumerant, Callable[[Site, Instruction], None]] = {
    Op.TypeImage: lambda site, inst: site.edit.replace(inst, site.types.image),
    Op.TypeSampler: lambda site, inst: site.edit.replace(inst, site.types.sampler),
    Op.TypeSampledImage: lambda site, inst: site.edit.replace(inst, site.types.sampled_image),
    Op.ConstantSampler: _constant_sampler,
    Op.SampledImage: lambda site, inst: site.edit.change(inst, inst._replace(op=Op.CompositeConstruct)),
    Op.Image: lambda site, inst: site.edit.replace(
        inst, site.emit(Op.CompositeExtract, inst.type, *inst.operands, 0).id
    ),
    Op.ImageSampleExplicitLod: _sample,
    **dict.fromkeys((Op.ImageRead, Op.ImageFetch), _read_without_sampler),
    Op.ImageWrite: _write,
    **dict.fromkeys((Op.ImageQuerySize, Op.ImageQuerySizeLod), _size),
    Op.ImageQueryFormat: _query("type"),
    Op.ImageQueryOrder: _query("order"),
    **dict.fromkeys((Op.ControlBarrier, Op.MemoryBarrier), _fence),
}
