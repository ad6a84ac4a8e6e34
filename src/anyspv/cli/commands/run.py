"""anyspv run"""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, redirect_stdout
from functools import cache, partial
from typing import TYPE_CHECKING, Annotated, Any, TextIO

import typer

from anyspv.cli import parameters, shared
from anyspv.errors import ArgumentError

if TYPE_CHECKING:
    from anyspv.cli.trial import ShellTrial
    from anyspv.toolchain.sources import Source

# Unknown options pass, so that -1 is a number.
SETTINGS = {"cls": parameters.BuildingCommand, "context_settings": {"ignore_unknown_options": True}}

_STDOUT, _STDERR = 1, 2
_ARGUMENTS = (
    "One for each parameter, in order or as NAME=ARG: a number; members, as in 1,(2.5,3); FILE.npy; null; or "
    "zeros, ones, range, random or local, then :TYPE:SHAPE where the kernel and the range do not imply them. "
    "An image is an array, then perhaps :ORDER; a sampler is written as in repeat,linear,normalized."
)


def _option(name: str, metavar: str | None, text: str) -> Any:
    return typer.Option(name, metavar=metavar, help=text, show_default=False)


def command(
    module: parameters.SourceArgument,
    arguments: Annotated[list[str] | None, typer.Argument(metavar="ARG", help=_ARGUMENTS)] = None,
    *,
    global_size: Annotated[str, _option("--global", "SIZE", "Work-items, as in 1024 or 64x48; the first is fastest.")],
    local_size: Annotated[list[str] | None, _option("--local", "SIZE", "Of a work-group; repeat it to tune.")] = None,
    offset: Annotated[str | None, _option("--offset", "SIZE", "The first global id.")] = None,
    kernel: Annotated[str | None, _option("--kernel", "NAME", "Needed if the module has several.")] = None,
    device: Annotated[list[str] | None, _option("--device", "NAME", "Repeat it with --bench.")] = None,
    spec: Annotated[list[str] | None, _option("--spec", "ID=VALUE", "Set a constant; several values tune.")] = None,
    seed: Annotated[int, typer.Option("--seed", min=0, help="For random buffers.")] = 0,
    save: Annotated[str | None, _option("--save", "DIR", "Write each changed buffer to DIR/NAME.npy.")] = None,
    in_place: Annotated[bool, _option("--in-place", None, "Write changed buffers back to their files.")] = False,
    bench: Annotated[bool, _option("--bench", None, "Time it on every device, or on those named.")] = False,
    tolerance: Annotated[float | None, typer.Option("--tolerance", min=0, help="For floats, when tuning.")] = None,
    checked: Annotated[bool, _option("--checked", None, "Report stray accesses and races (cpu).")] = False,
    time_limit: Annotated[float | None, _option("--time-limit", "SECONDS", "For a --checked launch.")] = None,
    width: Annotated[int | None, _option("--width", "N", "Work-items in each SIMD vector (cpu).")] = None,
    build_options: parameters.BuildOptions = None,
    clang: parameters.ClangOption = None,
    as_json: parameters.JsonOption = False,
) -> None:
    """Run a kernel, and print the buffers that it changed and the time that it took.

    Example: anyspv run saxpy.spv --global 8 ones:float32:8 range:float32:8 2.5 8
    """
    import anyspv
    from anyspv.cli import timing
    from anyspv.cli.notation import parse_size
    from anyspv.cli.trial import ShellTrial
    from anyspv.runtime import tuning
    from anyspv.runtime.program import detail_for
    from anyspv.spirv.names import find_kernel

    size, start = parse_size(global_size, "--global"), None if offset is None else parse_size(offset, "--offset")
    local_sizes = dict.fromkeys(parse_size(text, "--local") for text in local_size or ()) or [None]
    options, macros = timing.split_macros(build_options or ())
    candidates = tuning.candidates(local_sizes, macros, timing.spec_values(spec or ()))
    tunes, named = len(candidates) > 1, device[0] if device else None
    if (bench or tunes) and (save is not None or in_place):
        raise ArgumentError(
            f"{'--bench' if bench else 'tuning'} saves nothing", remedy="leave out --save and --in-place"
        )
    if (tunes or not bench) and len(device or ()) > 1:
        raise ArgumentError("several devices are named", remedy="name one" + ", or add --bench" * (not tunes))
    data = shared.read_input(module)

    @cache
    def source(*more: str) -> "Source":
        return shared.source_of(data, module, [*options, *more], clang)

    def attempt(on: str | None, candidate: tuning.Candidate = candidates[0]) -> ShellTrial:
        loaded = source(*candidate.options).module(
            anyspv.device(on).environment, detail_for(anyspv.device(on), checked)
        )
        name = find_kernel(loaded, kernel).name
        program = anyspv.build(loaded, on, spec=candidate.spec, checked=checked, time_limit=time_limit, width=width)
        return ShellTrial(program, name, arguments or [], (size, candidate.local_size, start), seed)

    if tunes:
        with open(os.devnull, "w") as nowhere, _printing_to(nowhere, nowhere.fileno()):
            measurements = tuning.measure(
                candidates, partial(attempt, named), tuning.TOLERANCE if tolerance is None else tolerance
            )
        timing.report_tuning(measurements, as_json)
    elif bench:
        with open(os.devnull, "w") as nowhere, _printing_to(nowhere, nowhere.fileno()):
            rows = timing.bench(attempt, [anyspv.device(each) for each in device or anyspv.devices()])
        timing.report_bench(rows, as_json)
    else:
        with _printing_to(sys.stderr, _STDERR) if as_json else nullcontext():
            trial = attempt(named)
        _report(trial, trial.save(save, in_place), as_json)


@contextmanager
def _printing_to(stream: TextIO, descriptor: int) -> Iterator[None]:
    """Divert a kernel's printf, which goes through Python on some devices and through C on others."""
    import ctypes

    original = os.dup(_STDOUT)
    os.dup2(descriptor, _STDOUT)
    try:
        with redirect_stdout(stream):
            yield
    finally:
        if os.name == "posix":
            ctypes.CDLL(None).fflush(None)
        os.dup2(original, _STDOUT)
        os.close(original)


def _report(trial: "ShellTrial", saved: list[str], as_json: bool) -> None:
    kernel, variant = trial.kernel, trial.variant and str(trial.variant)
    if as_json:
        about = {"kernel": kernel.name, "device": kernel.device.name, "variant": variant, "seconds": trial.seconds}
        shared.print_json(about | {"changed": [change.as_json() for change in trial.changes], "saved": saved})
        return
    console = shared.console()
    if variant:
        console.print(f"variant: {variant}")
    for source, result in trial.changes:
        console.print(f"{source.name}: {result.dtype}{list(result.shape)}\n{result}")
    if not trial.changes:
        console.print("no buffer changed")
    for path in saved:
        console.print(f"saved {path}")
    console.print(f"{kernel.name} ran in {shared.duration(trial.seconds)} on {kernel.device.name}")
