"""Check many modules against many environments, and show the verdicts."""

import sys
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, get_args

from anyspv.cli import shared
from anyspv.environments.model import Environment
from anyspv.errors import DeviceError, Error
from anyspv.toolchain import judging
from anyspv.transforms.retarget.report import Verdict, report_text

Row = list[dict[str, Any]]  # one module's report for each environment
Outcomes = Sequence[tuple[str, Row | Error]]

MAX_MATRIX_ROWS = 50
_LISTED = 10
_INVALID = "unreadable"


def local_environments() -> list[Environment]:
    from anyspv.runtime.discovery import devices

    found = []
    for device in devices():
        try:
            found.append(replace(device.environment, name=device.name))
        except DeviceError as error:
            print(f"anyspv: leaving out {error}", file=sys.stderr)
    return found


def judge(
    path: str, envs: Sequence[Environment], in_full: bool, options: Sequence[str] | None, clang: str | None
) -> Row:
    """Unless `in_full`, only refusals are listed: finding the place of everything else takes as long as the check."""
    source = shared.read_source(path, options, clang)
    return [judging.judge(source.module(env), env).as_json(refusals_only=not in_full) for env in envs]


def summary(outcomes: Outcomes, envs: Sequence[Environment]) -> list[dict[str, Any]]:
    """For each environment, how many modules got each verdict."""
    verdicts = (*get_args(Verdict), _INVALID)
    counts = [Counter(_verdict(row, n) for _, row in outcomes) for n in range(len(envs))]
    return [
        {"environment": env.name} | {each: count[each] for each in verdicts}
        for env, count in zip(envs, counts, strict=True)
    ]


def _verdict(row: Row | Error, column: int) -> str:
    return _INVALID if isinstance(row, Error) else str(row[column]["verdict"])


def reports(outcomes: Outcomes) -> list[dict[str, Any]]:
    return [report for _, row in outcomes if not isinstance(row, Error) for report in row]


def print_matrix(outcomes: Outcomes, envs: Sequence[Environment]) -> None:
    """A verdict for each module and environment, and then the findings."""
    if len(outcomes) * len(envs) > 1:
        grid = shared.table("module", *(env.name for env in envs))
        for path, row in outcomes:
            grid.add_row(shared.source_name(path), *(_verdict(row, n) for n in range(len(envs))))
        shared.console().print(grid)
        sys.stdout.writelines(f"\n{report_text(report)}\n" for report in reports(outcomes) if report["findings"])
    else:
        sys.stdout.writelines(f"{report_text(report)}\n" for report in reports(outcomes))


def print_summary(outcomes: Outcomes, envs: Sequence[Environment]) -> None:
    """The counts, and the commonest reasons why a module cannot run."""
    console, rows = shared.console(), summary(outcomes, envs)
    grid = shared.table(*rows[0])
    for row in rows:
        grid.add_row(*(f"{cell:,}" if isinstance(cell, int) else cell for cell in row.values()))
    console.print(grid)
    modules: dict[str, dict[str, None]] = {}
    for report in reports(outcomes):
        for finding in report["findings"]:
            modules.setdefault(finding["cause"], {})[report["module"]] = None
    commonest = sorted(modules.items(), key=lambda item: -len(item[1]))
    for cause, names in commonest[:_LISTED]:
        console.print(f"\n{shared.counted(len(names), 'module')}, such as {next(iter(names))}:\n  {cause}")
    if len(commonest) > _LISTED:
        console.print(f"\nand {len(commonest) - _LISTED:,} more causes; --json lists them all")
