"""The arguments and options that several commands have, as Typer declares them."""

from typing import Annotated, Any

import typer
from typer.core import TyperCommand, TyperOption

from anyspv.cli import building, environments
from anyspv.cli.flags import Flag


def option(flag: Flag) -> Any:
    names, panel = flag.names.split(), flag.panel or None
    return typer.Option(*names, metavar=flag.metavar or None, help=flag.help, rich_help_panel=panel)


ModuleArgument = Annotated[
    str, typer.Argument(metavar="MODULE", help="A SPIR-V binary or assembly text, or - for standard input.")
]
SourceArgument = Annotated[
    str, typer.Argument(metavar="MODULE", help="SPIR-V, LLVM IR or OpenCL C, or - for standard input.")
]
OutputOption = Annotated[
    str, typer.Option("--output", "-o", metavar="OUT", help="The file to write, or - for standard output.")
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print the report as JSON.")]

MaxVersionOption = Annotated[str | None, option(environments.MAX_VERSION)]
MinVersionOption = Annotated[str | None, option(environments.MIN_VERSION)]
VersionOption = Annotated[str | None, option(environments.VERSION)]
ExtensionsOption = Annotated[list[str] | None, option(environments.EXTENSIONS)]

ClangOption = Annotated[str | None, option(building.CLANG)]
BuildOptions = Annotated[list[str] | None, option(building.OPTION)]


class BuildingCommand(TyperCommand):
    """One with `BuildOptions`, which also takes the commonest of them bare."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        options = (each for each in self.params if isinstance(each, TyperOption) and not each.is_flag)
        with_values = {name.lstrip("-") for each in options for name in each.opts}
        return super().parse_args(ctx, building.spell_out(args, with_values))
