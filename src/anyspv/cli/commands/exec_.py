"""anyspv exec"""

import os
from typing import Annotated

import typer

from anyspv.cli import shared
from anyspv.errors import ArgumentError

SETTINGS = {"context_settings": {"allow_interspersed_args": False}}


def command(
    words: Annotated[list[str], typer.Argument(metavar="PROGRAM [ARG...]", help="Options after PROGRAM are its own.")],
    device: Annotated[str, typer.Option("--device", metavar="NAME", help="Or opencl:NAME, behind our layer.")] = "cpu",
    explain: Annotated[bool, typer.Option("--explain", help="Give the reason for each OpenCL error code.")] = False,
    checked: Annotated[bool, typer.Option("--checked", help="Report faults in kernels, and then exit with 1.")] = False,
    profile: Annotated[bool, typer.Option("--profile", help="End with the time of each kernel and copy.")] = False,
    trace: Annotated[str | None, typer.Option("--trace", metavar="FILE", help="Write a timeline for Perfetto.")] = None,
) -> None:
    """Run a program that sees one OpenCL platform, anyspv or another, and exit with its status.

    Example: anyspv exec python my_pyopencl_script.py
    """
    from anyspv.cli.executing import execute

    settings = {"ANYSPV_EXPLAIN": "1"} if explain else {}
    if not (checked or profile or trace is not None):
        raise typer.Exit(execute(words, device, settings))
    if device.strip().lower() not in ("cpu", "cpu:0"):
        raise ArgumentError("--checked, --profile and --trace are for cpu", place="--device", remedy="leave it out")
    if trace is not None:  # before the program, which may take long
        shared.keep_apart(trace, *words)
        if not os.access(os.path.dirname(trace) or os.curdir, os.W_OK) or os.path.isdir(trace or os.curdir):
            raise ArgumentError(
                "it cannot be written", place=trace, remedy="name a file in a folder that you may write"
            )
    from anyspv.cli.watching import watch

    raise typer.Exit(watch(lambda more: execute(words, "cpu", {**settings, **more}), checked, profile, trace))
