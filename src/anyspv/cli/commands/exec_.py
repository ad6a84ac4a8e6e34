"""anyspv exec"""

from typing import Annotated

import typer

SETTINGS = {"context_settings": {"allow_interspersed_args": False}}


def command(
    words: Annotated[list[str], typer.Argument(metavar="PROGRAM [ARG...]", help="Options after PROGRAM are its own.")],
    device: Annotated[str, typer.Option("--device", metavar="NAME", help="Or opencl:NAME, behind our layer.")] = "cpu",
    explain: Annotated[bool, typer.Option("--explain", help="Give the reason for each OpenCL error code.")] = False,
) -> None:
    """Run a program that sees one OpenCL platform, anyspv or another, and exit with its status.

    Example: anyspv exec python my_pyopencl_script.py
    """
    from anyspv.cli.executing import execute

    raise typer.Exit(execute(words, device, {"ANYSPV_EXPLAIN": "1"} if explain else {}))
