"""anyspv translate, as Typer shows it. `translating` declares its options, and reads them too."""

import inspect
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

from anyspv.cli import parameters, translating

_SOURCE = typer.Argument(metavar="IN", help="SPIR-V, LLVM IR (.ll, .bc) or OpenCL C (.cl); - for standard input.")


class _Command(TyperCommand):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        parse_args = super().parse_args
        raise typer.Exit(translating.translate(args, show_help=lambda: parse_args(ctx, ["--help"])))


SETTINGS = {"cls": _Command}


def command(**_: object) -> None:
    """Translate LLVM IR or OpenCL C to SPIR-V, or SPIR-V to LLVM IR. It takes llvm-spirv's command lines.

    Example: anyspv translate kernel.bc -o kernel.spv --spirv-max-version=1.2 --spirv-ext=+SPV_KHR_linkonce_odr
    """


def _signature() -> inspect.Signature:
    kinds: list[Any] = [Annotated[str | None, _SOURCE]]
    kinds += [Annotated[str | None if flag.metavar else bool, parameters.option(flag)] for flag in translating.FLAGS]
    keyword = inspect.Parameter.KEYWORD_ONLY
    return inspect.Signature(
        [inspect.Parameter(f"p{n}", keyword, default=None, annotation=kind) for n, kind in enumerate(kinds)]
    )


command.__signature__ = _signature()  # type: ignore[attr-defined]
