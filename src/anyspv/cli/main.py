"""Gather the commands, and turn errors into messages and exit statuses."""

import importlib
import pkgutil
import sys

import typer

from anyspv.cli import commands
from anyspv.errors import Error


def application() -> typer.Typer:
    app = typer.Typer(
        help="Run, inspect and rewrite SPIR-V compute kernels.",
        epilog="Example: anyspv info saxpy.spv",
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    for found in pkgutil.iter_modules(commands.__path__):
        module = importlib.import_module(f"{commands.__name__}.{found.name}")
        app.command(found.name.rstrip("_"), **getattr(module, "SETTINGS", {}))(module.command)
    return app


def main() -> None:
    try:
        application()(prog_name="anyspv")
    except Error as error:
        print(f"anyspv: {error}", file=sys.stderr)
        sys.exit(1)
