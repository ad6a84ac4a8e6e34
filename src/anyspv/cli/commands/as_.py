"""anyspv as"""

from typing import Annotated

import typer

from anyspv.cli import parameters, shared


def command(
    text: Annotated[str, typer.Argument(metavar="TEXT", help="SPIR-V assembly text, or - for standard input.")],
    output: parameters.OutputOption,
    version: Annotated[
        str | None,
        typer.Option(
            "--spirv-version",
            "--target-env",
            metavar="V",
            help="The version to write. By default that of a '; Version:' comment, else the lowest that suffices.",
        ),
    ] = None,
) -> None:
    """Assemble text into a SPIR-V binary, without validating it.

    Example: anyspv as saxpy.spvasm -o saxpy.spv
    """
    from anyspv.environments.names import parse_version
    from anyspv.spirv.parsing import parse_text

    shared.keep_apart(output, text)
    chosen = parse_version(version) if version else None
    shared.write_output(output, bytes(parse_text(shared.read_input(text), shared.source_name(text), chosen)))
