"""OpenCL's own images and samplers."""

from ctypes import c_size_t

import pyopencl as cl

from anyspv.adapters.opencl.driver import loader
from anyspv.adapters.opencl.memory import Memory
from anyspv.adapters.opencl_common.images import ImageArgument
from anyspv.spirv.images import SamplerState

_Sizes = c_size_t * 3
_FLAGS = {
    "read_only": cl.mem_flags.READ_ONLY,
    "write_only": cl.mem_flags.WRITE_ONLY,
    "read_write": cl.mem_flags.READ_WRITE,
}


def make_sampler(context: cl.Context, state: SamplerState) -> cl.Sampler:
    # OpenCL numbers modes and formats in SPIR-V's order.
    addressing, filter_ = cl.addressing_mode.NONE + state.addressing, cl.filter_mode.NEAREST + state.filter
    return cl.Sampler(context, bool(state.normalized), addressing, filter_)


class DriverImage:
    """A copy of an argument's texels, for one launch."""

    def __init__(self, queue: cl.CommandQueue, memory: Memory, argument: ImageArgument, kernel: str) -> None:
        self._queue, self.argument = queue, argument
        try:
            self.handle = self._create()
        except cl.Error as error:
            raise argument.refusal(kernel, error) from None
        self._buffer, self._offset = memory.buffer_object(argument.span)
        self._box = _Sizes(0, 0, 0), _Sizes(*argument.region)
        handles = queue.int_ptr, self._buffer.int_ptr, self.handle.int_ptr
        loader.clEnqueueCopyBufferToImage(*handles, self._offset, *self._box, 0, None, None)

    def _create(self) -> cl.Image:
        _, type_, descriptor, span = self.argument
        context, description = self._queue.context, cl.ImageDescriptor()
        name = f"IMAGE{type_.dimensions}D{'_ARRAY' * type_.arrayed}{'_BUFFER' * type_.buffer}"
        description.image_type = getattr(cl.mem_object_type, name)
        description.shape = self.argument.region  # the driver ignores the axes that the type lacks
        description.array_size = self.argument.region[type_.dimensions] if type_.arrayed else 0
        if type_.buffer:
            description.buffer = self._storage = cl.Buffer(context, cl.mem_flags.READ_WRITE, span.nbytes)
        order, channel_type = cl.channel_order.R + descriptor.order, cl.channel_type.SNORM_INT8 + descriptor.type
        return cl.Image(context, _FLAGS[type_.access], cl.ImageFormat(order, channel_type), desc=description)

    def copy_back(self) -> None:
        handles = self._queue.int_ptr, self.handle.int_ptr, self._buffer.int_ptr
        loader.clEnqueueCopyImageToBuffer(*handles, *self._box, self._offset, 0, None, None)
