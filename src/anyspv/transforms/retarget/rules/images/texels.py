"""Load and store one texel. Its indices are within the image."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from anyspv.spirv.images import WORD_BYTES
from anyspv.spirv.instruction import Id
from anyspv.transforms.retarget.rules.expressions import Value
from anyspv.transforms.retarget.rules.images import formats
from anyspv.transforms.retarget.rules.images.handles import data_of, field

_SIZES = (1, 2, 4, 8, 16)


def _by_size(image: Value, indices: Sequence[Value], access: Callable[[Value, Id, int], Value | None]) -> Any:
    """Run `access(address, type, alignment)`, with the integers that the texel is made of."""
    edit, size = image.code.edit, formats.texel_bytes(image)
    pitches = [size.resized(64), field(image, "row_pitch"), field(image, "slice_pitch")]
    first, *others = (index.resized(64) * pitch for index, pitch in zip(indices, pitches, strict=False))
    # One offset, so that a gather has the image's own address as its base.
    address = data_of(image).element(sum(others, first))
    words = {nbytes: min(nbytes, WORD_BYTES) for nbytes in _SIZES}
    arms = {n: partial(access, address, edit.int_type(8 * word, n // word), word) for n, word in words.items()}
    smallest = arms.pop(_SIZES[0])
    return image.code.switch(size, arms, smallest)


def fetch(image: Value, is_border: Value, *indices: Value, floats: bool) -> Value:
    """The texel's channels, or zeros if `is_border`."""

    def load(address: Value, of_type: Id, alignment: int) -> Value:
        words = address.load(of_type, alignment).resized(32)
        return words.shuffled(0, 1, 0, 1) if words.lanes == 2 else words.splat(4)

    words = _by_size(image, indices, load).unless(is_border, 0)
    return (formats.unpack_floats if floats else formats.unpack_integers)(image, words)


def store(image: Value, channels: Value, indices: Sequence[Value]) -> None:
    edit = image.code.edit
    words = (formats.pack_floats if channels.is_float else formats.pack_integers)(image, channels)

    def write(address: Value, of_type: Id, alignment: int) -> None:
        address.store(image.code.vector(words.components()[: edit.lanes(of_type)]).resized(8 * alignment), alignment)

    _by_size(image, indices, write)
