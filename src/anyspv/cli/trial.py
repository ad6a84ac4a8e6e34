"""Launch a kernel on arguments from a shell, and save what it changed."""

import io
import os
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from anyspv.cli.notation import ArgumentReader, NamedArray
from anyspv.errors import ArgumentError
from anyspv.files import FileError, write_file
from anyspv.runtime.device import Device
from anyspv.runtime.images import Image
from anyspv.runtime.program import Program
from anyspv.runtime.trial import Trial

Sizes = tuple[int, ...]

MAX_JSON_VALUES = 1 << 16


class Change(NamedTuple):
    source: NamedArray
    result: NDArray[Any]

    def as_json(self) -> dict[str, Any]:
        values = _plain(self.result) if self.result.size <= MAX_JSON_VALUES else None
        return {"name": self.source.name, "dtype": str(self.result.dtype), "shape": self.result.shape, "values": values}


def _plain(value: Any) -> Any:
    """JSON has no infinity, NaN, complex number or record."""
    if isinstance(value, np.ndarray):
        return _plain(value.tolist())
    if isinstance(value, list | tuple):
        return [_plain(part) for part in value]
    return value if isinstance(value, int) or (isinstance(value, float) and np.isfinite(value)) else str(value)


def _placed(value: Any, arrays: dict[NamedArray, Any], device: Device) -> Any:
    """`arrays` gains each in turn."""
    if isinstance(value, tuple):
        return tuple(_placed(member, arrays, device) for member in value)
    if isinstance(value, Image):
        return Image(_placed(value.array, arrays, device), value.order, value.type)
    if isinstance(value, NamedArray):
        return arrays.setdefault(value, device.asarray(value.data))
    return value


class ShellTrial(Trial):
    def __init__(
        self, program: Program, name: str, words: list[str], grid: tuple[Sizes, Any, Sizes | None], seed: int
    ) -> None:
        kernel, (size, local, offset), self.variant = program[name], grid, program.variant
        values, arrays = ArgumentReader(kernel.signature, size, local, seed).read(words), dict[NamedArray, Any]()
        sizes = {"global_size": size, "local_size": local, "global_offset": offset}
        super().__init__(kernel, [_placed(value, arrays, kernel.device) for value in values], sizes)
        self._sources = list(arrays)
        self.changes = [Change(self._sources[n], result) for n, result in self.results.items()]

    def save(self, folder: str | None, in_place: bool) -> list[str]:
        """Write the changed buffers to their own files if `in_place`, and else to `folder`. Returns the paths."""
        inputs = [array.path for array in self._sources if array.path]
        if in_place and not inputs and folder is None:
            raise ArgumentError("no argument is a file", place="--in-place", remedy="use --save DIR")
        results = {}
        for source, result in self.changes:
            if in_place and source.path:
                results[source.path] = result
            elif folder is not None:
                path = os.path.join(folder, f"{source.name}.npy")
                if os.path.exists(path) and any(os.path.samefile(path, each) for each in inputs):
                    remedy = "save to another folder, or pass --in-place to update the inputs"
                    raise ArgumentError("saving would overwrite this input", place=path, remedy=remedy)
                results[path] = result
        if folder is not None:
            try:
                os.makedirs(folder, exist_ok=True)
            except OSError as error:
                raise FileError(f"cannot make it: {error.strerror}", place=folder, remedy="name a folder") from None
        for path, result in results.items():
            np.save(data := io.BytesIO(), result)
            write_file(path, data.getvalue())
        return list(results)
