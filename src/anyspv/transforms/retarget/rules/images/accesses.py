"""The functions that read, filter and write. A module gets one of each for every shape of image that needs it."""

import itertools
from collections.abc import Sequence
from functools import reduce
from operator import add, and_, mul, or_

from anyspv.spirv.images import LINEAR_BIT
from anyspv.spirv.instruction import Id
from anyspv.transforms.editor import Editor
from anyspv.transforms.retarget.rules.expressions import Value
from anyspv.transforms.retarget.rules.images import addressing, formats, texels
from anyspv.transforms.retarget.rules.images.addressing import Tap
from anyspv.transforms.retarget.rules.images.handles import extent


def texel_type(edit: Editor, floats: bool) -> Id:
    return edit.float_type(32, 4) if floats else edit.int_type(32, 4)


def read(image: Value, sampler: Value, *coordinates: Value, dimensions: int, floats: bool) -> Value:
    """The four components. Only floats at float coordinates can be filtered."""
    code = image.code
    axes = [(sampler, coordinates[axis], extent(image, axis)) for axis in range(dimensions)]
    layer = [addressing.layer(coordinate, extent(image, dimensions)) for coordinate in coordinates[dimensions:]]

    def fetch(taps: Sequence[Tap]) -> Value:
        indices, borders = zip(*taps, strict=True)
        arguments = image, reduce(or_, borders), *indices, *layer
        return code.call(texels.fetch, texel_type(code.edit, floats), *arguments, floats=floats)

    def nearest() -> Value:
        return fetch([addressing.nearest(*axis) for axis in axes])

    def linear() -> Value:
        corners = (
            zip(*corner, strict=True) for corner in itertools.product(*(addressing.neighbours(*a) for a in axes))
        )
        weighted: list[Value] = [fetch(taps) * reduce(mul, weights) for taps, weights in corners]
        return reduce(add, weighted)

    may_filter = floats and coordinates[0].is_float
    channels = code.branch(sampler.has(LINEAR_BIT), linear, nearest) if may_filter else nearest()
    return code.call(formats.components_of, channels.type, image, channels)


def write(image: Value, components: Value, *indices: Value) -> None:
    """A write outside the image is undefined. GPUs drop it, and programs count on that."""
    inside = reduce(and_, [addressing.is_inside(index, extent(image, axis)) for axis, index in enumerate(indices)])
    image.code.branch(inside, lambda: texels.store(image, formats.channels_of(image, components), indices))
