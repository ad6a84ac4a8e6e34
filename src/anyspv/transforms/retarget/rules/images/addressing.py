"""From a coordinate to the texels that it names along one axis, by OpenCL's addressing modes.

Whatever the coordinate and the sampler, each index is within the image. Where OpenCL defines no result, as beyond the
edge with no addressing mode, the nearest texel stands in.
"""

from typing import NamedTuple

from anyspv.environments.translated import IMAGE_FAULT_SYMBOL
from anyspv.spirv.grammar import Op, OpenCLStd
from anyspv.spirv.images import ADDRESSING, ADDRESSING_MASK, ADDRESSING_SHIFT, MAX_EXTENT, NORMALIZED_BIT
from anyspv.spirv.instruction import NO_ID
from anyspv.transforms.retarget.rules.expressions import Value
from anyspv.transforms.retarget.rules.images import handles


class Tap(NamedTuple):
    place: Value  # the texel's index
    is_border: Value  # whether the border colour takes the texel's place


def _addresses_by(sampler: Value, mode: str) -> Value:
    return ((sampler >> ADDRESSING_SHIFT) & ADDRESSING_MASK).equals(ADDRESSING.index(mode))


def is_inside(index: Value, extent: Value) -> Value:
    return index.test(Op.ULessThan, extent)


def _whole(number: Value) -> Value:
    """As an integer. One that is far outside stays outside, with its neighbour."""
    return number.clamped(-2, MAX_EXTENT).to_int()


def _in_texels(sampler: Value, coordinate: Value, extent: Value) -> Value:
    repeated = coordinate - coordinate.std(OpenCLStd.floor)
    mirrored = (coordinate - (coordinate * 0.5).std(OpenCLStd.rint) * 2).std(OpenCLStd.fabs)
    folded = coordinate.unless(_addresses_by(sampler, "repeat"), repeated)
    folded = folded.unless(_addresses_by(sampler, "mirrored_repeat"), mirrored)
    return coordinate.unless(sampler.has(NORMALIZED_BIT), folded * extent.to_float())


def _tap(sampler: Value, index: Value, extent: Value) -> Tap:
    return Tap(index.clamped(0, extent - 1), _addresses_by(sampler, "clamp") & ~is_inside(index, extent))


def _wrapped_tap(sampler: Value, index: Value, extent: Value) -> Tap:
    wrapped = index.unless(index < 0, index + extent).unless(index > extent - 1, index - extent)
    return _tap(sampler, index.unless(_addresses_by(sampler, "repeat"), wrapped), extent)


def nearest(sampler: Value, coordinate: Value, extent: Value) -> Tap:
    """An integer coordinate is defined only for a sampler that neither scales nor repeats."""
    if not coordinate.is_float:
        return _tap(sampler, coordinate, extent)
    return _wrapped_tap(sampler, _whole(_in_texels(sampler, coordinate, extent).std(OpenCLStd.floor)), extent)


def report_if_outside(image: Value, sampler: Value, *coordinates: Value) -> None:
    """For checked mode, where no addressing mode gives the result a meaning."""
    code, edit = image.code, image.code.edit
    void, number = edit.intern(Op.TypeVoid, NO_ID), edit.int_type(32)
    report = edit.import_function(IMAGE_FAULT_SYMBOL, void, number, number, number)

    def check(axis: int, coordinate: Value) -> None:
        size = handles.extent(image, axis)
        index = (
            _whole(_in_texels(sampler, coordinate, size).std(OpenCLStd.floor)) if coordinate.is_float else coordinate
        )

        def tell() -> None:
            code.emit(Op.FunctionCall, void, report, index, size, code.int(axis))

        code.branch(_addresses_by(sampler, "none") & ~is_inside(index, size), tell)

    for axis, coordinate in enumerate(coordinates):
        check(axis, coordinate)


def neighbours(sampler: Value, coordinate: Value, extent: Value) -> list[tuple[Tap, Value]]:
    """The two texels whose centres lie around the coordinate, each with its weight."""
    place = _in_texels(sampler, coordinate, extent) - 0.5
    below = place.std(OpenCLStd.floor)
    index, fraction = _whole(below), place - below
    return [(_wrapped_tap(sampler, index, extent), 1 - fraction), (_wrapped_tap(sampler, index + 1, extent), fraction)]


def layer(coordinate: Value, count: Value) -> Value:
    """No sampler applies to the layers of an array."""
    return (_whole(coordinate.std(OpenCLStd.rint)) if coordinate.is_float else coordinate).clamped(0, count - 1)
