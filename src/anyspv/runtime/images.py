"""Images and samplers as arguments, and the format that an array has when it is one."""

from collections.abc import Collection, Iterable
from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np

from anyspv.environments.names import choose
from anyspv.errors import ArgumentError
from anyspv.runtime.image_uses import Texels
from anyspv.runtime.values import Misfit, described
from anyspv.spirv.images import (
    ADDRESSING,
    FILTERS,
    MAX_EXTENT,
    ORDERS,
    TYPES,
    Descriptor,
    ImageType,
    SamplerState,
    types_of,
)

DTYPES = {
    name: np.dtype(f"{'f' if own.encoding == 'float' else 'i' if own.signed else 'u'}{own.bits // 8}")
    for name, own in TYPES.items()
}
_USUAL_ORDERS = {1: "R", 2: "RG", 4: "RGBA"}
_REALS = [name for name, own in TYPES.items() if own.encoding != "integer"]
_TYPES_FOR: dict[Texels, list[str]] = {
    "floats": _REALS,
    "integers": [name for name in TYPES if name not in _REALS],
    "signed integers": [name for name in TYPES if name.startswith("signed")],
    "unsigned integers": [name for name in TYPES if name.startswith("unsigned")],
}


def _either(names: Iterable[object]) -> str:
    *others, last = dict.fromkeys(map(str, names))
    return f"{', '.join(others)} or {last}" if others else last


def _named(value: Any, known: Collection[str], what: str, place: str) -> str:
    try:
        return choose(value if isinstance(value, str) else "", known, what)
    except ArgumentError:
        raise ArgumentError(f"{described(value)} is no {what}", place=place, remedy=f"give {_either(known)}") from None


@dataclass(frozen=True, eq=False, repr=False)
class Image:
    """An array as an image argument, where the format that it would have by default is not what is meant.

    `order` and `type` are OpenCL's names without `CL_`, as in "BGRA" and "unorm_int8". The array is not copied.
    """

    array: Any
    order: str | None = None
    type: str | None = None

    def __post_init__(self) -> None:
        if self.order is not None:
            vars(self)["order"] = _named(self.order, ORDERS, "channel order", "Image")
        if self.type is not None:
            vars(self)["type"] = _named(self.type, TYPES, "channel type", "Image")

    def __repr__(self) -> str:
        return f"Image({described(self.array)}, order={self.order!r}, type={self.type!r})"


@dataclass(frozen=True)
class Sampler:
    """An argument for a sampler_t: how coordinates name texels."""

    _: KW_ONLY
    normalized: bool = False
    addressing: str = "clamp_to_edge"
    filter: str = "nearest"

    def __post_init__(self) -> None:
        if not isinstance(self.normalized, int | np.bool_) or self.normalized not in (0, 1):
            cause = f"normalized is {described(self.normalized)}"
            raise ArgumentError(cause, place="Sampler", remedy="give True or False")
        addressing = _named(self.addressing, ADDRESSING, "addressing mode", "Sampler")
        vars(self).update(addressing=addressing, filter=_named(self.filter, FILTERS, "filter", "Sampler"))
        if addressing.endswith("repeat") and not self.normalized:
            cause = f"{addressing} is defined only for normalized coordinates"
            raise ArgumentError(cause, place="Sampler", remedy="give normalized=True, and coordinates from 0 to 1")


def sampler_bits(value: Any, bound: object = None) -> int:
    if not isinstance(value, Sampler):
        remedy = 'pass one such as anyspv.Sampler(addressing="clamp", filter="linear")'
        raise Misfit(f"it takes a sampler, and got {described(value)}", remedy)
    return SamplerState(ADDRESSING.index(value.addressing), value.normalized, FILTERS.index(value.filter)).bits


def shapes_of(image: ImageType) -> str:
    """The arrays that fit, in words."""
    axes = " x ".join(["layers"] * image.arrayed + ["depth", "height", "width"][-image.dimensions :])
    return axes if image.depth else f"{axes}, or {axes} x channels with 1, 2 or 4 channels"


def _order(image: ImageType, shape: tuple[int, ...], given: str | None) -> str:
    channels = shape[-1] if len(shape) > image.axes else 1
    if len(shape) - image.axes not in (0, 1) or channels not in ((1,) if image.depth else _USUAL_ORDERS):
        padding = "; OpenCL has no RGB images, so add a channel for alpha" * (channels == 3 and not image.depth)
        raise Misfit(f"the array has the shape {shape}", f"pass one of {shapes_of(image)}{padding}")
    if not all(0 < extent <= MAX_EXTENT for extent in shape):
        raise Misfit(f"the array has the shape {shape}", f"give it 1 to {MAX_EXTENT:,} texels along each axis")
    fitting = [
        name
        for name, order in ORDERS.items()
        if len(order.stored) == channels and (name == "Depth") == image.depth
        if image.access == "read_only" or not order.srgb
    ]
    if given and given not in fitting:
        cause = f"a {image} of {channels} channel{'s' * (channels > 1)} cannot have the order {given}"
        raise Misfit(cause, f"give the order {_either(fitting)}")
    return given or ("Depth" if image.depth else _USUAL_ORDERS[channels])


def _type(dtype: np.dtype[Any], order: str, uses: Collection[Texels], given: str | None) -> str:
    if given and DTYPES[given] != dtype:
        cause = f"the type {given} is held as {DTYPES[given]}, and the array holds {dtype}"
        raise Misfit(cause, "convert it with astype(), or with view() if its bytes are what you mean")
    used = [name for name in TYPES if not uses or any(name in _TYPES_FOR[each] for each in uses)]
    allowed = [name for name in used if name in types_of(order)]
    fitting = [name for name in allowed if DTYPES[name] == dtype and given in (None, name)]
    if len(fitting) > 1 and uses:
        cause = f"the kernel may take its texels as {_either(sorted(uses))}, so {dtype} does not tell the type"
        raise Misfit(cause, f"pass anyspv.Image(array, type=...) with {_either(fitting)}")
    if fitting:
        return fitting[0]
    what = f"the type is {given}" if given else f"the array holds {dtype}"
    if uses and not any(DTYPES[name] == dtype and given in (None, name) for name in used):
        cause = f"the kernel takes its texels as {_either(sorted(uses))}, and {what}"
    else:
        cause = f"{what}, which no {order} image has"
    options = _either(f"{DTYPES[name]} ({name})" for name in allowed or used)
    raise Misfit(cause, f"pass an array of {options}{'' if allowed else ', in another order'}")


def describe(
    image: ImageType,
    uses: Collection[Texels],
    shape: tuple[int, ...],
    dtype: np.dtype[Any],
    order: str | None,
    type_: str | None,
) -> Descriptor:
    """Of a C-contiguous array. `uses` says how the kernel takes its texels."""
    order = _order(image, shape, order)
    type_ = _type(dtype, order, uses, type_)
    width, height, depth = (*reversed(shape[: image.axes]), 1, 1)[:3]
    row_pitch = width * len(ORDERS[order].stored) * dtype.itemsize
    return Descriptor(width, height, depth, ORDERS[order].code, TYPES[type_].code, row_pitch, height * row_pitch)
