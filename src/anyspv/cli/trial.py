"""Launch a kernel on arguments from a shell, and find what it changed and how long it took."""

import io
import os
import statistics
import time
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from anyspv.cli.notation import ArgumentReader, NamedArray
from anyspv.errors import ArgumentError
from anyspv.files import FileError, write_file
from anyspv.runtime.arrays import DeviceArray
from anyspv.runtime.images import Image
from anyspv.runtime.program import Program

Sizes = tuple[int, ...]

MIN_LAUNCHES, MAX_LAUNCHES, BENCH_SECONDS = 3, 1000, 0.5
MAX_JSON_VALUES = 1 << 16


class Change(NamedTuple):
    source: NamedArray
    result: NDArray[Any]

    def as_json(self) -> dict[str, Any]:
        values = _plain(self.result) if self.result.size <= MAX_JSON_VALUES else None
        return {"name": self.source.name, "dtype": str(self.result.dtype), "shape": self.result.shape, "values": values}


class Timing(NamedTuple):
    """Wall time from launch to completion, with the data on the device."""

    best_seconds: float
    median_seconds: float
    launches: int


def _plain(value: Any) -> Any:
    """JSON has no infinity, NaN, complex number or record."""
    if isinstance(value, np.ndarray):
        return _plain(value.tolist())
    if isinstance(value, list | tuple):
        return [_plain(part) for part in value]
    return value if isinstance(value, int) or (isinstance(value, float) and np.isfinite(value)) else str(value)


def _placed(value: Any, arrays: Mapping[NamedArray, DeviceArray]) -> Any:
    if isinstance(value, tuple):
        return tuple(_placed(member, arrays) for member in value)
    if isinstance(value, Image):
        return Image(_placed(value.array, arrays), value.order, value.type)
    return arrays[value] if isinstance(value, NamedArray) else value


class Trial:
    """The first launch of a kernel. It works on copies, so its inputs stay as they are."""

    def __init__(
        self, program: Program, name: str, words: list[str], grid: tuple[Sizes, Sizes | None, Sizes | None], seed: int
    ) -> None:
        kernel, (size, local, offset), self.variant = program[name], grid, program.variant
        self.kernel, self._range = kernel, {"global_size": size, "local_size": local, "global_offset": offset}
        reader = ArgumentReader(kernel.signature, size, local, seed)
        values = reader.read(words)
        self._arrays = {array: kernel.device.asarray(array.data) for array in reader.arrays}
        self._arguments = [_placed(value, self._arrays) for value in values]
        before = {source: array.to_numpy().tobytes() for source, array in self._arrays.items()}
        self.seconds = kernel(*self._arguments, **self._range).seconds
        after = (Change(source, array.to_numpy()) for source, array in self._arrays.items())
        self.changes = [change for change in after if change.result.tobytes() != before[change.source]]

    def timed(self) -> Timing:
        times: list[float] = []
        end = time.perf_counter() + BENCH_SECONDS
        while len(times) < MIN_LAUNCHES or (len(times) < MAX_LAUNCHES and time.perf_counter() < end):
            # A kernel that ran on its own output might do other work, or go out of bounds.
            for source, _ in self.changes:
                self._arrays[source][...] = source.data
            start = time.perf_counter()
            self.kernel(*self._arguments, **self._range).wait()
            times.append(time.perf_counter() - start)
        return Timing(min(times), statistics.median(times), len(times))

    def compared_with(self, other: "Trial") -> str:
        """How the two launches' results differ, in a few words."""
        if [change.source.name for change in self.changes] != [change.source.name for change in other.changes]:
            return "other buffers changed"
        pairs = [(mine.result, theirs.result) for mine, theirs in zip(self.changes, other.changes, strict=True)]
        pairs = [(mine, theirs) for mine, theirs in pairs if mine.tobytes() != theirs.tobytes()]
        if not pairs:
            return "identical"
        if any(mine.dtype.kind not in "iuf" for mine, _ in pairs):
            return "different"
        with np.errstate(all="ignore"):
            gaps = [np.abs(mine.astype(float) - theirs)[mine != theirs].max(initial=0) for mine, theirs in pairs]
        return f"differ by up to {np.max(gaps):.2g}"

    def save(self, folder: str | None, in_place: bool) -> list[str]:
        """Write the changed buffers to their own files if `in_place`, and else to `folder`. Returns the paths."""
        inputs = [array.path for array in self._arrays if array.path]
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
