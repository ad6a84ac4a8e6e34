"""anyspv check"""

from typing import Annotated

import typer

from anyspv.cli import batch, environments, parameters, shared
from anyspv.errors import Error

SETTINGS = {"cls": parameters.BuildingCommand}


def command(
    modules: Annotated[
        list[str],
        typer.Argument(metavar="MODULE", help="SPIR-V, LLVM IR, OpenCL C, or folders of SPIR-V; - is a pipe."),
    ],
    envs: Annotated[
        list[str] | None,
        typer.Option("--env", metavar="ENV", help=f"{environments.ENV_HELP} Repeat it; by default, every device here."),
    ] = None,
    as_is: Annotated[bool, typer.Option("--as-is", help="Also fail if a module needs retargeting.")] = False,
    verbose: Annotated[
        bool, typer.Option("--verbose", "-v", help="List every finding, not only the refusals.")
    ] = False,
    build_options: parameters.BuildOptions = None,
    clang: parameters.ClangOption = None,
    as_json: parameters.JsonOption = False,
) -> None:
    """Say whether each module runs as is, runs after retargeting, or cannot run. Exits 1 if any cannot.

    Example: anyspv check kernels/ --env opencl3.0 --env customer.json
    """
    from functools import partial

    from anyspv.cli import verdicts

    if build_options:
        from anyspv.llvm.opencl_c.options import parse_options

        parse_options(build_options)  # a wrong one is no fault of any module
    paths = batch.module_paths(modules)
    targets = [environments.resolve(text) for text in envs] if envs else verdicts.local_environments()
    few = verbose or len(paths) <= verdicts.MAX_MATRIX_ROWS
    in_full = as_json or verbose or len(paths) == 1 or (few and as_is)
    judge = partial(verdicts.judge, envs=targets, in_full=in_full, options=build_options, clang=clang)
    outcomes = list(batch.map_files(judge, paths))
    failures = [outcome for _, outcome in outcomes if isinstance(outcome, Error)]
    reports = verdicts.reports(outcomes)
    passed = not failures and all(report["verdict"] == "runs as is" if as_is else report["ok"] for report in reports)
    if as_json:
        summary, errors = verdicts.summary(outcomes, targets), [*map(shared.error_json, failures)]
        shared.print_json({"ok": passed, "summary": summary, "reports": reports, "errors": errors})
    else:
        (verdicts.print_matrix if few else verdicts.print_summary)(outcomes, targets)
    shared.finish(failures)
    raise typer.Exit(not passed)
