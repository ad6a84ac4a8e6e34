"""Gather the commands, and turn errors into messages and exit statuses."""

import contextlib
import importlib
import io
import os
import pkgutil
import sys
from collections.abc import Callable, Sequence
from typing import Annotated

import typer

from anyspv.cli import commands
from anyspv.cli.supervisor import INTERRUPTED, supervised
from anyspv.errors import ArgumentError, Error
from anyspv.files import FileError
from anyspv.version import __version__

FAILURE, WRONG_USAGE = 1, 2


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


def _status(command: Callable[[], int]) -> int:
    try:
        try:
            return command()
        finally:
            sys.stdout.flush()
    except SystemExit as leaving:
        return int(leaving.code or 0)
    except Error as error:
        _complain(str(error))
        return WRONG_USAGE if isinstance(error, ArgumentError) and not isinstance(error, FileError) else FAILURE
    except KeyboardInterrupt:
        return INTERRUPTED
    except BrokenPipeError:
        return FAILURE
    except (OSError, MemoryError) as error:  # such as a full disk behind standard output
        _complain(str(error) or "out of memory")
        return FAILURE


def _complain(text: str) -> None:
    with contextlib.suppress(OSError):
        print(f"anyspv: {text}", file=sys.stderr)


def run(arguments: Sequence[str]) -> int:
    """Run one command line in this process, and return its exit status."""
    return _status(lambda: application(arguments[0] if arguments else None)(list(arguments), prog_name="anyspv") or 0)


def _prepare_streams() -> None:
    """A closed stream becomes the null device, so that no file that we open takes its number."""
    for number, name in enumerate(("stdin", "stdout", "stderr")):
        if getattr(sys, name) is None:
            os.dup2(os.open(os.devnull, os.O_RDWR), number)
            os.set_inheritable(number, True)
            setattr(sys, name, open(number, "w" if number else "r", closefd=False))  # noqa: SIM115
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")  # a module's names need not fit the terminal's encoding


def main() -> None:
    _prepare_streams()
    arguments = sys.argv[1:]
    status = _status(lambda: supervised(lambda: run(arguments))) if arguments[:1] == ["run"] else run(arguments)
    for stream in (sys.stdout, sys.stderr):
        try:
            stream.flush()
        except OSError:  # already reported; the interpreter would try again on its way out, and complain
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
    sys.exit(status)
