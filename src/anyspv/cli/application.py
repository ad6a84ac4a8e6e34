"""Gather the commands under Typer."""

import importlib
import pkgutil
from typing import Annotated

import typer

from anyspv.cli import commands, shared


def _show_version(asked: bool) -> None:
    if asked:
        shared.print_version()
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
