"""anyspv info"""

import os
from typing import Annotated

import typer

from anyspv.cli import batch, parameters, shared
from anyspv.errors import Error


def command(
    modules: Annotated[
        list[str], typer.Argument(metavar="MODULE", help="SPIR-V binaries, assembly text or folders; - is a pipe.")
    ],
    kernel: Annotated[
        str | None, typer.Option(metavar="NAME", help="Show only this kernel. A unique part of its name will do.")
    ] = None,
    as_json: parameters.JsonOption = False,
) -> None:
    """Show what a module declares and what its kernels take, or a summary of many modules.

    Example: anyspv info saxpy.spv
    """
    from functools import partial

    from anyspv.cli import describing

    if len(modules) == 1 and not os.path.isdir(modules[0]):
        report = describing.describe(modules[0], kernel)
        (shared.print_json if as_json else describing.print_module)(report)
        return
    outcomes = list(batch.map_files(partial(describing.outline, part=kernel), batch.module_paths(modules)))
    failures = [outcome for _, outcome in outcomes if isinstance(outcome, Error)]
    outlines = [outcome for _, outcome in outcomes if outcome and not isinstance(outcome, Error)]
    summary = describing.summarise(outlines, len(failures))
    if kernel is not None and not outlines:
        failures.append(Error(f"no kernel's name contains {kernel!r}", place=", ".join(modules)))
    if as_json:
        shared.print_json({"summary": summary, "modules": outlines, "errors": [*map(shared.error_json, failures)]})
    else:
        describing.print_summary(summary, outlines, list_kernels=kernel is not None)
    shared.finish(failures)
