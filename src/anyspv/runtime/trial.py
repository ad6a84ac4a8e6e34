"""Launch a kernel on copies of its arguments, and find what it changed and how long it takes."""

import statistics
import time
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from anyspv.runtime import memory, tensors
from anyspv.runtime.arrays import DeviceArray
from anyspv.runtime.images import Image
from anyspv.runtime.kernel import Kernel

MIN_LAUNCHES, MAX_LAUNCHES, BENCH_SECONDS = 3, 1000, 0.5


class Timing(NamedTuple):
    """Wall time from launch to completion, with the data on the device."""

    best_seconds: float
    median_seconds: float
    launches: int


class Comparison(NamedTuple):
    words: str
    agrees: bool


def _compared(mine: NDArray[Any], theirs: NDArray[Any], tolerance: float) -> tuple[float, bool]:
    """The largest difference, which is NaN if they are no numbers, and whether rounding explains it."""
    if mine.dtype.kind not in "iufc" or (mine.dtype, mine.shape) != (theirs.dtype, theirs.shape):
        return np.nan, False
    with np.errstate(all="ignore"):
        differs = (mine != theirs) & ((mine == mine) | (theirs == theirs))
        gaps, sizes = np.abs(mine.astype(complex if mine.dtype.kind == "c" else float) - theirs), np.abs(theirs)
        usual = np.median(finite) if (finite := sizes[np.isfinite(sizes)]).size else 0
        is_near = np.isfinite(gaps) & (gaps <= tolerance * np.maximum(sizes, usual))
    return gaps[differs].max(initial=0), mine.dtype.kind in "fc" and bool(is_near[differs].all())


class Trial:
    """The first launch. `results` has each array that it changed, by its place among the `inputs`."""

    def __init__(self, kernel: Kernel, arguments: Sequence[Any], sizes: Mapping[str, Any]) -> None:
        self.kernel, self._sizes = kernel, sizes
        self.inputs: list[NDArray[Any]] = []
        self._copies: dict[int, DeviceArray] = {}  # by the identity of what was given, so that aliases stay so
        kinds = [*(parameter.kind for parameter in kernel.signature.parameters), *[""] * len(arguments)]
        self._arguments = list(map(self._copied, arguments, kinds))
        before = [array.to_numpy().tobytes() for array in self._copies.values()]
        self.seconds = kernel(*self._arguments, **sizes).seconds
        after = enumerate(array.to_numpy() for array in self._copies.values())
        self.results = {n: result for n, result in after if result.tobytes() != before[n]}

    def _copied(self, value: Any, kind: str) -> Any:
        if isinstance(value, Image):
            return Image(self._copied(value.array, "image"), value.order, value.type)
        if isinstance(value, tuple):
            return tuple(self._copied(member, "") for member in value)
        if not (isinstance(value, DeviceArray) or (kind in ("buffer", "image") and value is not None)):
            return value
        if id(value) not in self._copies:
            data = value.to_numpy() if isinstance(value, DeviceArray) else _on_host(value)
            if data is None or not data.flags.c_contiguous:
                return value  # for the launch to refuse
            self.inputs.append(data)
            self._copies[id(value)] = self.kernel.device.asarray(data)
        return self._copies[id(value)]

    def timed(self) -> Timing:
        times: list[float] = []
        end, copies = time.perf_counter() + BENCH_SECONDS, list(self._copies.values())
        while len(times) < MIN_LAUNCHES or (len(times) < MAX_LAUNCHES and time.perf_counter() < end):
            # A kernel that ran on its own output might do other work, or go out of bounds.
            for n in self.results:
                copies[n][...] = self.inputs[n]
            start = time.perf_counter()
            self.kernel(*self._arguments, **self._sizes).wait()
            times.append(time.perf_counter() - start)
        return Timing(min(times), statistics.median(times), len(times))


def _on_host(value: Any) -> NDArray[Any] | None:
    try:
        return memory.host_view(value.detach().cpu() if tensors.is_tensor(value) else value)
    except memory.REFUSALS:
        return None


def compare(mine: Mapping[int, NDArray[Any]], theirs: Mapping[int, NDArray[Any]], tolerance: float) -> Comparison:
    """Of two trials' results. A float may be off by `tolerance` times its size, or its array's usual size."""
    if mine.keys() != theirs.keys():
        return Comparison("other buffers changed", False)
    found = [_compared(mine[n], theirs[n], tolerance) for n in mine if mine[n].tobytes() != theirs[n].tobytes()]
    if not found:
        return Comparison("identical", True)
    gap = np.max([gap for gap, _ in found])
    return Comparison("different" if np.isnan(gap) else f"differ by up to {gap:.2g}", all(near for _, near in found))
