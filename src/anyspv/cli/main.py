"""Gather the commands, and turn errors into messages and exit statuses."""

import importlib
import io
import os
import pkgutil
import sys
from collections.abc import Sequence
from typing import Annotated

import typer

from anyspv.cli import commands
from anyspv.errors import ArgumentError, Error
from anyspv.files import FileError
from anyspv.version import __version__

FAILURE, WRONG_USAGE, INTERRUPTED = 1, 2, 130


def _show_version(asked: bool) -> None:
    if asked:
        print(f"anyspv {__version__}")
        raise typer.Exit


def _options(
    version: Annotated[bool, typer.Option("--version", callback=_show_version, help="Print the version.")] = False,
) -> None:
    """Run, inspect and rewrite SPIR-V compute kernels."""


def application(chosen: str | None = None) -> typer.Typer:
    """The application with every command or, to start sooner, with only the `chosen` one if there is such."""
    app = typer.Typer(
        callback=_options,
        epilog="Example: anyspv info saxpy.spv",
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    files = {found.name.rstrip("_"): found.name for found in pkgutil.iter_modules(commands.__path__)}
    for name in [chosen] if chosen in files else files:
        module = importlib.import_module(f"{commands.__name__}.{files[name]}")
        app.command(name, **getattr(module, "SETTINGS", {}))(module.command)
    return app


def run(arguments: Sequence[str]) -> int:
    """Run one command line and return its exit status."""
    try:
        try:
            application(arguments[0] if arguments else None)(list(arguments), prog_name="anyspv")
        finally:
            sys.stdout.flush()
    except SystemExit as leaving:
        return int(leaving.code or 0)
    except Error as error:
        print(f"anyspv: {error}", file=sys.stderr)
        return WRONG_USAGE if isinstance(error, ArgumentError) and not isinstance(error, FileError) else FAILURE
    except KeyboardInterrupt:
        return INTERRUPTED
    except BrokenPipeError:
        return FAILURE
    except (OSError, MemoryError) as error:  # such as a full disk behind standard output
        print(f"anyspv: {str(error) or 'out of memory'}", file=sys.stderr)
        return FAILURE
    return 0


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a module's names need not fit the terminal's encoding
    status = run(sys.argv[1:])
    try:
        sys.stdout.flush()
    except OSError:  # already reported; the interpreter would try again on its way out, and complain
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    sys.exit(status)
