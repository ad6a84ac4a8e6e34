"""anyspv run"""

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext, redirect_stdout
from typing import TYPE_CHECKING, Annotated, Any, TextIO

import typer

from anyspv.cli import parameters, shared
from anyspv.errors import ArgumentError, DeviceError, UnsupportedError

if TYPE_CHECKING:
    from anyspv.cli.trial import Trial
    from anyspv.runtime.device import Device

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
    local_size: Annotated[str | None, _option("--local", "SIZE", "Work-items in each work-group.")] = None,
    offset: Annotated[str | None, _option("--offset", "SIZE", "The first global id.")] = None,
    kernel: Annotated[str | None, _option("--kernel", "NAME", "Needed if the module has several.")] = None,
    device: Annotated[list[str] | None, _option("--device", "NAME", "Repeat it with --bench.")] = None,
    spec: Annotated[list[str] | None, _option("--spec", "ID=VALUE", "Set a specialisation constant.")] = None,
    seed: Annotated[int, typer.Option("--seed", min=0, help="For random buffers.")] = 0,
    save: Annotated[str | None, _option("--save", "DIR", "Write each changed buffer to DIR/NAME.npy.")] = None,
    in_place: Annotated[bool, _option("--in-place", None, "Write changed buffers back to their files.")] = False,
    bench: Annotated[bool, _option("--bench", None, "Time it on every device, or on those named.")] = False,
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
    from anyspv.cli.notation import parse_size
    from anyspv.cli.trial import Trial
    from anyspv.runtime.program import detail_for
    from anyspv.spirv.names import find_kernel
    from anyspv.transforms.variants.spec_values import parse_assignments

    if bench and (save is not None or in_place):
        raise ArgumentError("--bench saves nothing", remedy="leave out --save and --in-place")
    if not bench and len(device or ()) > 1:
        raise ArgumentError("several devices are named", remedy="name one, or add --bench")
    size = parse_size(global_size, "--global")
    local, start = (
        None if text is None else parse_size(text, name)
        for text, name in ((local_size, "--local"), (offset, "--offset"))
    )
    constants, source = parse_assignments(spec or ()), shared.read_source(module, build_options, clang)

    def attempt(on: str | None) -> Trial:
        loaded = source.module(anyspv.device(on).environment, detail_for(anyspv.device(on), checked))
        name = find_kernel(loaded, kernel).name
        program = anyspv.build(loaded, on, spec=constants, checked=checked, time_limit=time_limit, width=width)
        return Trial(program, name, arguments or [], (size, local, start), seed)

    if bench:
        with open(os.devnull, "w") as nowhere, _printing_to(nowhere, nowhere.fileno()):
            rows = _bench(attempt, [anyspv.device(each) for each in device or anyspv.devices()])
        _report_bench(rows, as_json)
    else:
        with _printing_to(sys.stderr, _STDERR) if as_json else nullcontext():
            trial = attempt(device[0] if device else None)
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


def _report(trial: "Trial", saved: list[str], as_json: bool) -> None:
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


def _bench(attempt: Callable[[str], "Trial"], devices: list["Device"]) -> list[dict[str, Any]]:
    rows, first = [], None
    for device in devices:
        about: dict[str, Any] = {"device": device.name, "platform": device.platform}
        try:
            trial = attempt(device.name)
            timing = trial.timed()
        except (ArgumentError, DeviceError, UnsupportedError) as error:
            if isinstance(error, ArgumentError) and first is None:  # on a later device, it is that device's limit
                raise
            rows.append(about | {"error": error.cause})
            continue
        rows.append(about | timing._asdict() | {"results": trial.compared_with(first) if first else "the reference"})
        first = first or trial
    return rows


def _report_bench(rows: list[dict[str, Any]], as_json: bool) -> None:
    if as_json:
        shared.print_json({"devices": rows})
    else:
        table = shared.table("Device", "Platform", "Best", "Median", "Launches", "Results")
        for row in rows:
            if "error" in row:
                cells = ["", "", "", f"cannot run: {row['error']}"]
            else:
                times = shared.duration(row["best_seconds"]), shared.duration(row["median_seconds"])
                cells = [*times, str(row["launches"]), row["results"]]
            table.add_row(row["device"], row["platform"], *cells)
        shared.console().print(table)
    if all("error" in row for row in rows):
        raise typer.Exit(1)
