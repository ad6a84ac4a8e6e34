"""anyspv dis"""

from typing import Annotated

import typer

from anyspv.cli import parameters, shared


def command(
    module: parameters.ModuleArgument,
    output: parameters.OutputOption = shared.PIPE,
    raw_id: Annotated[bool, typer.Option("--raw-id", help="Show every id as its number, not by name.")] = False,
) -> None:
    """Disassemble a SPIR-V binary into text, without validating it.

    Example: anyspv dis saxpy.spv
    """
    from anyspv.spirv.disassembler import disassemble
    from anyspv.spirv.parsing import parse

    shared.keep_apart(output, module)
    parsed = parse(shared.read_input(module), shared.source_name(module))
    shared.write_output(output, disassemble(parsed, friendly_names=not raw_id))
