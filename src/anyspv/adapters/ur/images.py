"""Unified Runtime's own images and samplers. Their texels pass through the host, as it copies none to or from USM."""

import ctypes
from ctypes import byref

from anyspv.adapters.base import Memory
from anyspv.adapters.opencl_common.images import ImageArgument
from anyspv.adapters.ur import api
from anyspv.adapters.ur.api import library
from anyspv.errors import DeviceError
from anyspv.spirv.images import SamplerState


def make_sampler(context: int, state: SamplerState) -> int:
    fields = api.STRUCTURE_TYPE_SAMPLER_DESC, None, bool(state.normalized), state.addressing, state.filter
    return api.created(library().SamplerCreate, context, byref(api.SamplerDescription(*fields)))


def make_image(context: int, memory: Memory, argument: ImageArgument, kernel: str) -> int:
    """A copy of the argument's texels. The caller releases it."""
    _, type_, descriptor, span = argument
    if (order := descriptor.format[0]) not in api.CHANNEL_ORDERS:
        raise argument.refusal(kernel, "Unified Runtime has no such order")
    memory.read(span, memoryview(texels := bytearray(span.nbytes)))
    extents = (*argument.region[: type_.dimensions], 1, 1)[:3]
    layers = argument.region[type_.dimensions] if type_.arrayed else 1
    kind = api.IMAGE_TYPES[type_.dimensions, type_.arrayed]
    description = api.ImageDescription(api.STRUCTURE_TYPE_IMAGE_DESC, None, kind, *extents, layers)
    format_ = (ctypes.c_uint32 * 2)(api.CHANNEL_ORDERS[order], descriptor.type)  # its types have SPIR-V's numbers
    flags, start = api.MEMORY_ACCESS[type_.access] | api.MEMORY_COPY_HOST, ctypes.c_char.from_buffer(texels)
    try:
        return api.created(library().MemImageCreate, context, flags, format_, byref(description), byref(start))
    except DeviceError as error:
        raise argument.refusal(kernel, error.cause) from None


def copy_back(queue: int, memory: Memory, argument: ImageArgument, image: int) -> None:
    start = ctypes.c_char.from_buffer(texels := bytearray(argument.span.nbytes))
    box = api.Rectangle(0, 0, 0), api.Rectangle(*argument.region)
    library().EnqueueMemImageRead(queue, image, True, *box, 0, 0, byref(start), 0, None, None)
    memory.write(argument.span, memoryview(texels))
