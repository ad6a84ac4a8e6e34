"""NumPy's view of a kernel's types."""

from typing import Any

import numpy as np

from anyspv.spirv.types import Type

_CODES = {"bool": "b", "int": "i", "float": "f", "pointer": "u"}


def dtype_of(type_: Type) -> np.dtype[Any]:
    """A dtype of the same layout. Integers are signed, pointers are addresses, and a struct's fields are f0, f1, ..."""
    if type_.kind == "struct":
        names = [f"f{index}" for index in range(len(type_.members))]
        formats = [dtype_of(member) for member in type_.members]
        return np.dtype({"names": names, "formats": formats, "offsets": type_.offsets, "itemsize": type_.size})
    if type_.kind == "vector":
        names = [f"s{lane:x}" for lane in range(type_.count)]
        return np.dtype({"names": names, "formats": [dtype_of(type_.element)] * type_.count, "itemsize": type_.size})
    if type_.kind == "array":
        element = dtype_of(type_.element)
        return np.dtype((element.base, (type_.count, *element.shape)))
    return np.dtype(f"{_CODES.get(type_.kind, 'V')}{type_.size}")
