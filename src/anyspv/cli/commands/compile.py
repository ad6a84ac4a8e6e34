"""anyspv compile"""

import json
import sys
from typing import Annotated

import typer

from anyspv.cli import parameters, shared
from anyspv.errors import printable

SETTINGS = {"cls": parameters.BuildingCommand}

_TARGETS = "cpu, cpu:sse2, cpu:avx2, cpu:avx512, cpu:aarch64, vulkan, vulkan1.2, vulkan1.3, cuda or cuda:sm_NN."


def command(
    module: parameters.SourceArgument,
    target: Annotated[str, typer.Option("--for", metavar="TARGET", help=_TARGETS)],
    output: parameters.OutputOption,
    kernel: Annotated[
        str | None, typer.Option(metavar="NAME", help="The kernel, or a unique part of its name.")
    ] = None,
    llvm: Annotated[bool, typer.Option("--llvm", help="cpu: write LLVM IR, as for an OUT that ends in .ll.")] = False,
    global_size: Annotated[str | None, typer.Option("--global", metavar="SIZE", help="cpu: assume this range.")] = None,
    local_size: Annotated[str | None, typer.Option("--local", metavar="SIZE", help="cpu: assume this size.")] = None,
    layout: Annotated[str | None, typer.Option(metavar="FILE", help="Save the layout or report as JSON.")] = None,
    build_options: parameters.BuildOptions = None,
    clang: parameters.ClangOption = None,
    as_json: parameters.JsonOption = False,
) -> None:
    """Write a kernel as CPU assembly, a Vulkan shader or PTX, and print its report or argument layout.

    Example: anyspv compile saxpy.spv --for cuda:sm_90 -o saxpy.ptx --layout saxpy.json
    """
    from anyspv.cli.notation import parse_size
    from anyspv.runtime.offline import Request, compile_for

    shared.keep_apart(output, module, layout, clang)
    if layout:
        shared.keep_apart(layout, module, clang)
    sizes = [
        parse_size(text, name) if text else None for text, name in ((global_size, "--global"), (local_size, "--local"))
    ]
    source = shared.read_source(module, build_options, clang)
    request = Request(source, kernel, llvm or output.lower().endswith(".ll"), *sizes)
    code, details = compile_for(target, request)
    shared.write_output(output, code)
    text = json.dumps(details, indent=2)
    if layout:
        shared.write_output(layout, text + "\n")
    if "processor" in details and not as_json:
        shown = {key: "; ".join(value) if isinstance(value, list) else value for key, value in details.items()}
        text = printable("\n".join(f"{key.replace('_', ' ')}: {value}" for key, value in shown.items() if value != ""))
    if as_json or not layout:
        print(text, file=sys.stderr if output == shared.PIPE else sys.stdout)
