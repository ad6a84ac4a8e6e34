"""Time a kernel with several work-group sizes, macros and specialisation constants."""

import itertools
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from anyspv.errors import ArgumentError, Error
from anyspv.runtime.device import Device
from anyspv.runtime.discovery import device as find_device
from anyspv.runtime.grid import Sizes
from anyspv.runtime.program import build
from anyspv.runtime.trial import Comparison, Trial, compare
from anyspv.spirv.names import find_kernel
from anyspv.toolchain.sources import ModuleSource

if TYPE_CHECKING:
    from anyspv.llvm.opencl_c.options import GivenOptions

MAX_CANDIDATES = 10_000
TOLERANCE = 1e-4


class Candidate(NamedTuple):
    local_size: Sizes | None
    macros: Mapping[str, Any]
    spec: Mapping[Any, Any]

    def __str__(self) -> str:
        sizes = self.local_size if isinstance(self.local_size, Iterable) else filter(None, [self.local_size])
        words = [f"--local {size}"] if (size := "x".join(map(str, sizes))) else []
        words += [*self.options, *(f"--spec {key}={value}" for key, value in self.spec.items())]
        return " ".join(words) or "as it is"

    @property
    def options(self) -> list[str]:
        return [f"-D{name}={int(value) if isinstance(value, bool) else value}" for name, value in self.macros.items()]


class Measurement(NamedTuple):
    """Its times are infinite if there is an `error`."""

    candidate: Candidate
    best_seconds: float
    median_seconds: float
    launches: int
    results: str  # how they compare with those of the first candidate that ran
    agrees: bool
    error: Error | None = None


def _choices(name: str, values: Any) -> list[Any]:
    if isinstance(values, str | bytes) or not isinstance(values, Iterable):
        return [values]
    if not (listed := list(itertools.islice(values, MAX_CANDIDATES + 1))):
        raise ArgumentError("it has no values to try", place=name, remedy="give at least one")
    return listed


def candidates(local_sizes: Any, macros: Mapping[str, Any], spec: Mapping[Any, Any]) -> list[Candidate]:
    """Every combination."""
    axes = [
        _choices(str(name), values) for name, values in (*macros.items(), *spec.items(), ("local_sizes", local_sizes))
    ]
    if math.prod(map(len, axes)) > MAX_CANDIDATES:
        raise ArgumentError(f"there are over {MAX_CANDIDATES:,} combinations", remedy="try fewer values at a time")
    return [
        Candidate(size, dict(zip(macros, values, strict=False)), dict(zip(spec, values[len(macros) :], strict=True)))
        for *values, size in itertools.product(*axes)
    ]


def measure(tried: Iterable[Candidate], attempt: Callable[[Candidate], Trial], tolerance: float) -> list[Measurement]:
    """The fastest first, and after them any that disagree or fail. If all fail, this raises the first's error."""
    found, reference = [], None
    for candidate in tried:
        try:
            trial = attempt(candidate)
            first = Comparison("the reference", True)
            comparison = first if reference is None else compare(trial.results, reference, tolerance)
            found.append(Measurement(candidate, *trial.timed(), *comparison))
            reference = trial.results if reference is None else reference
        except Error as error:
            found.append(Measurement(candidate, math.inf, math.inf, 0, "", False, error.with_traceback(None)))
    if reference is None and found[0].error:
        raise found[0].error
    return sorted(found, key=lambda each: (not each.agrees, each.best_seconds))


def tune(
    module: ModuleSource | None = None,
    arguments: Sequence[Any] | Callable[[Candidate], Sequence[Any]] = (),
    *,
    global_size: Sizes | Callable[[Candidate], Sizes],
    local_sizes: Iterable[Sizes | None] = (None,),
    macros: Mapping[str, Any] | None = None,
    spec: Mapping[Any, Any] | None = None,
    text: str | None = None,
    options: "GivenOptions" = (),
    kernel: str | None = None,
    device: Device | str | None = None,
    tolerance: float = TOLERANCE,
) -> list[Measurement]:
    """Time every combination of `local_sizes` and of the lists of values in `macros` and `spec`, the fastest first.

    Each launch starts from copies of the `arguments`. Those and `global_size` may be functions of the candidate.
    A candidate that fails, or whose results are not the first's to within `tolerance`, comes after the others.
    """
    from anyspv.llvm.opencl_c.options import words_of

    chosen = find_device(device)

    def attempt(candidate: Candidate) -> Trial:
        program = build(
            module, chosen, text=text, options=[*words_of(options), *candidate.options], spec=candidate.spec
        )
        size = global_size(candidate) if callable(global_size) else global_size
        given = arguments(candidate) if callable(arguments) else arguments
        launch = program[kernel or find_kernel(program.module).name]
        return Trial(launch, given, {"global_size": size, "local_size": candidate.local_size})

    return measure(candidates(local_sizes, macros or {}, spec or {}), attempt, tolerance)
