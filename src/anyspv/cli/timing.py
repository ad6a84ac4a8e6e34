"""What `anyspv run` does for --bench, and for several values of an option."""

from collections.abc import Callable, Sequence
from typing import Any

import typer

from anyspv.cli import shared
from anyspv.errors import ArgumentError, DeviceError, UnsupportedError
from anyspv.runtime.device import Device
from anyspv.runtime.trial import Trial, compare
from anyspv.runtime.tuning import TOLERANCE, Measurement
from anyspv.transforms.variants.spec_values import parse_assignments

Row = dict[str, Any]


def split_macros(options: Sequence[str]) -> tuple[list[str], dict[str, list[str]]]:
    """The other options, and the values of each macro that is given several and is never undefined."""
    values: dict[str, list[str]] = {}
    for name, equals, value in (option[2:].partition("=") for option in options if option.startswith("-D")):
        values.setdefault(name, []).append(value if equals else "1")
    distinct = {name: list(dict.fromkeys(given)) for name, given in values.items() if f"-U{name}" not in options}
    several = {name: given for name, given in distinct.items() if len(given) > 1}
    return [each for each in options if not (each.startswith("-D") and each[2:].partition("=")[0] in several)], several


def spec_values(assignments: Sequence[str]) -> dict[str, list[Any]]:
    """Each may have several, between commas."""
    values: dict[str, list[Any]] = {}
    for key, equals, listed in (assignment.rpartition("=") for assignment in assignments):
        for text in listed.split(","):
            ((name, value),) = parse_assignments([key + equals + text]).items()
            known = values.setdefault(name, [])
            known += [value] * (value not in known)
    return values


def bench(attempt: Callable[[str], Trial], devices: Sequence[Device]) -> list[Row]:
    rows, first = [], None
    for device in devices:
        about: Row = {"device": device.name, "platform": device.platform}
        try:
            trial = attempt(device.name)
            timing = trial.timed()
        except (ArgumentError, DeviceError, UnsupportedError) as error:
            if isinstance(error, ArgumentError) and first is None:  # on a later device, it is that device's limit
                raise
            rows.append(about | {"error": error.cause})
            continue
        results = compare(trial.results, first.results, TOLERANCE).words if first else "the reference"
        rows.append(about | timing._asdict() | {"results": results})
        first = first or trial
    return rows


def _print_table(rows: Sequence[Row], *keys: str) -> None:
    table = shared.table(*map(str.title, keys), "Best", "Median", "Launches", "Results")
    for row in rows:
        if "error" in row:
            cells = ["", "", "", f"cannot run: {row['error']}"]
        else:
            times = shared.duration(row["best_seconds"]), shared.duration(row["median_seconds"])
            cells = [*times, str(row["launches"]), "WRONG: " * (not row.get("agrees", True)) + row["results"]]
        table.add_row(*(row[key] for key in keys), *cells)
    shared.console().print(table)


def report_bench(rows: list[Row], as_json: bool) -> None:
    shared.print_json({"devices": rows}) if as_json else _print_table(rows, "device", "platform")
    if all("error" in row for row in rows):
        raise typer.Exit(1)


def _row(measurement: Measurement) -> Row:
    candidate, *_, error = measurement
    measured = {key: value for key, value in measurement._asdict().items() if key not in ("candidate", "error")}
    return {"candidate": str(candidate), **candidate._asdict(), **({"error": error.cause} if error else measured)}


def report_tuning(measurements: Sequence[Measurement], as_json: bool) -> None:
    rows = list(map(_row, measurements))
    shared.print_json({"candidates": rows}) if as_json else _print_table(rows, "candidate")
    if not all(each.agrees or each.error for each in measurements):
        raise typer.Exit(1)
