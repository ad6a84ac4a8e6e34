"""anyspv selftest"""

import platform
from collections import Counter
from typing import Annotated

import typer

from anyspv.cli import parameters, shared
from anyspv.version import __version__


def command(
    name: Annotated[str | None, typer.Option("--device", metavar="NAME", help="By default, cpu.")] = None,
    as_json: parameters.JsonOption = False,
) -> None:
    """Run small kernels with known results on a device, and print a table for a bug report.

    Example: anyspv selftest --device vulkan
    """
    from anyspv.runtime.discovery import device
    from anyspv.runtime.selftest import outcomes

    chosen = device(name)
    about = {"anyspv": __version__, "system": platform.platform(), "python": platform.python_version()}
    about |= {"device": chosen.name, "model": chosen.model, "platform": chosen.platform}
    found = list(outcomes(chosen))
    counts = Counter(outcome.result for outcome in found)
    if as_json:
        shared.print_json({"ok": not counts["miss"], **about, "tests": [outcome._asdict() for outcome in found]})
    else:
        table, console = shared.table("Test", "Result", "Detail"), shared.console()
        for outcome in found:
            table.add_row(*outcome[:3])
        console.print(", ".join(f"{key} {value}" for key, value in about.items()))
        console.print(table)
        console.print(", ".join(f"{counts[result]} {result}" for result in ("pass", "miss", "absent")))
    raise typer.Exit(bool(counts["miss"]))
