"""Emulate images: each becomes a buffer and a descriptor, and each sampler an integer. See docs/images.md."""

from anyspv.spirv.grammar import Capability, Op
from anyspv.spirv.module import Module
from anyspv.transforms.editor import Declined
from anyspv.transforms.merge import merge_equal
from anyspv.transforms.retarget.gaps import IMAGES
from anyspv.transforms.retarget.rules.base import Rewriter, rule
from anyspv.transforms.retarget.rules.images import kernels
from anyspv.transforms.retarget.rules.images.handles import Types
from anyspv.transforms.retarget.rules.images.instructions import REWRITES, Site
from anyspv.transforms.retarget.rules.images.limits import obstacles

_CAPABILITIES = "ImageBasic ImageReadWrite LiteralSampler Sampled1D Image1D SampledBuffer ImageBuffer"


@rule(
    "images",
    IMAGES,
    "missing-depth-images",
    "missing-3d-writes",
    *(Capability.by_name[name] for name in _CAPABILITIES.split()),
    whole_module=True,
    summary="made each image a buffer, with a descriptor after the last argument, and each sampler a ulong",
)
def images(edit: Rewriter) -> Module:
    module = edit.module
    if found := list(obstacles(module)):
        first = found[0][0]
        sites = [inst for why, inst in found if why == first]
        raise Declined(first, "change the kernel, or choose a device whose driver can do this", sites)
    types = Types(edit)
    for signature in {each.function: each for each in module.kernels.values() if each.images}.values():
        kernels.rewrite_kernel(edit, types, signature)
    samplers = {inst.id for inst in module.with_opcode(Op.TypeSampler)}
    for parameter in module.with_opcode(Op.FunctionParameter):
        if parameter.type in samplers and module.decorations_of(parameter.id):
            kernels.drop_attributes(edit, parameter)
    site = Site(edit, types)
    for inst in module.with_opcode(*REWRITES):
        REWRITES[inst.op](site, inst)
    return merge_equal(edit.finish())
