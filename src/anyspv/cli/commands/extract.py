"""anyspv extract"""

from contextlib import nullcontext
from functools import partial
from typing import Annotated

import typer

from anyspv.cli import batch, parameters, shared
from anyspv.errors import ArgumentError, Error


def command(
    binaries: Annotated[
        list[str],
        typer.Argument(metavar="BINARY", help="Executables, libraries, archives, wheels or folders; - is a pipe."),
    ],
    output: Annotated[str, typer.Option("--output", "-o", metavar="DIR", help="The folder for the modules.")],
    max_size: Annotated[
        int, typer.Option(metavar="MIB", min=1, help="Refuse an input that unpacks to more MiB than this.")
    ] = 2048,
    as_json: parameters.JsonOption = False,
) -> None:
    """Pull the SPIR-V modules out of other files, raw or compressed.

    Example: anyspv extract libkernels.so -o modules
    """
    from anyspv.spirv.extract.saving import Folder, contents_of
    from anyspv.spirv.extract.scanner import Scanner

    if output == shared.PIPE:
        raise ArgumentError("modules cannot be extracted into a pipe", remedy="give -o a folder")
    paths, folder = batch.files_in(binaries), Folder(output)
    saved, failures = [], []
    with batch.progress_bar("Extracting", len(paths)) as show:
        for index, path in enumerate(paths):
            scanner = Scanner(max_size << 20, partial(show, index))
            piped = path == shared.PIPE
            with nullcontext(shared.read_input(path)) if piped else contents_of(path, max_size << 20) as data:
                for item in scanner.search(data, shared.source_name(path)):
                    if isinstance(item, Error):
                        failures.append(item)
                    else:
                        saved.append(folder.save(item))
    if not saved and not failures:
        remedy = "check that it was built with SPIR-V device code, not only ahead of time"
        failures.append(Error("no SPIR-V modules were found", place=", ".join(binaries), remedy=remedy))
    if as_json:
        shared.print_json(
            {"modules": [item._asdict() for item in saved], "errors": [*map(shared.error_json, failures)]}
        )
    elif saved:
        size = sum(item.size for item in saved)
        shared.console().print(f"Extracted {shared.counted(len(saved), 'module')} ({size:,} bytes) to {output}")
    shared.finish(failures)
