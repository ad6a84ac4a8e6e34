"""Image and sampler arguments for a driver that has its own.

An image's texels arrive in a buffer, as for emulation. Each launch copies them into a driver's image, and back if the
kernel may write it.
"""

from typing import NamedTuple

from anyspv.adapters.base import Arguments, Size, Span
from anyspv.adapters.opencl_common.launches import word_at
from anyspv.errors import UnsupportedError
from anyspv.spirv.images import DESCRIPTOR, Descriptor, ImageType, SamplerState
from anyspv.spirv.signature import Parameter, Signature


class ImageArgument(NamedTuple):
    parameter: Parameter
    type: ImageType
    descriptor: Descriptor
    span: Span

    @property
    def region(self) -> Size:
        return self.descriptor.width, self.descriptor.height, self.descriptor.depth

    @property
    def is_written(self) -> bool:
        return self.type.access != "read_only"

    def refusal(self, kernel: str, reason: object) -> UnsupportedError:
        size = " x ".join(map(str, self.region[: self.type.axes]))
        return UnsupportedError(
            f"the driver cannot make a {self.type} of {size} texels in {' '.join(self.descriptor.format)}: {reason}",
            place=f"{kernel}, argument {self.parameter.index} ({self.parameter.name})",
            remedy="use RGBA and a smaller image, or the device cpu, which takes every format",
        )


def image_arguments(signature: Signature, arguments: Arguments) -> list[ImageArgument]:
    found = []
    for index, offset in signature.descriptor_offsets.items():
        parameter, descriptor = (
            signature.parameters[index],
            Descriptor(*DESCRIPTOR.unpack_from(arguments.block, offset)),
        )
        assert parameter.image
        found.append(ImageArgument(parameter, parameter.image, descriptor, arguments.spans[parameter.offset]))
    return found


def sampler_at(arguments: Arguments, offset: int) -> SamplerState:
    return SamplerState.from_bits(word_at(arguments, offset))
