"""Image formats and samplers as they are typed in a shell."""

import re
from typing import Any

from anyspv.errors import ArgumentError
from anyspv.runtime.images import Sampler
from anyspv.runtime.values import Misfit
from anyspv.spirv.images import ADDRESSING, FILTERS, ORDERS, TYPES

_FORMAT_WORDS = {
    **{name.lower(): ("order", name) for name in ORDERS},
    **{name: ("type", name) for name in TYPES if name != "float"},  # that is an array's type, and implies the image's
}
_SAMPLER_WORDS: dict[str, tuple[str, Any]] = {
    **{name: ("addressing", name) for name in ADDRESSING},
    **{name: ("filter", name) for name in FILTERS},
    "normalized": ("normalized", True),
}


def split_format(word: str) -> tuple[str, dict[str, str]]:
    """The array, and the keywords for `Image` that follow it, as in picture.npy:BGRA."""
    found: dict[str, str] = {}
    while (last := word.rpartition(":"))[1] and (named := _FORMAT_WORDS.get(last[2].strip().lower())):
        if named[0] in found:
            raise Misfit(f"it has more than one channel {named[0]}", "write it as in picture.npy:BGRA:unorm_int8")
        found[named[0]], word = named[1], last[0]
    return word, found


def read_sampler(word: str) -> Sampler:
    parts = [part.strip().replace("-", "_") for part in re.split("[,:]", word.lower())]
    settings = dict(_SAMPLER_WORDS[part] for part in parts if part in _SAMPLER_WORDS)
    if len(settings) < len(parts):
        remedy = f"join with commas one of {', '.join(ADDRESSING)}; nearest or linear; and perhaps normalized"
        raise Misfit(f"it takes a sampler, and got {word[:80]!r}", remedy)
    try:
        return Sampler(**settings)
    except ArgumentError as error:
        raise Misfit(error.cause, f"write {word},normalized") from None
