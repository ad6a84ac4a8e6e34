"""anyspv register"""

from typing import Annotated

import typer

from anyspv.files import FileError


def command(
    system: Annotated[bool, typer.Option("--system", help="For every program, which needs root.")] = False,
    remove: Annotated[bool, typer.Option("--remove", help="Undo it.")] = False,
) -> None:
    """List the OpenCL platform beside the others, for the programs of this Python environment.

    Example: anyspv register
    """
    from anyspv.server import installing

    try:
        path = (installing.unregister if remove else installing.register)(system)
    except OSError as error:
        remedy = "run it as root" if system else "use a virtual environment, or `anyspv exec`"
        raise FileError(f"cannot change it: {error.strerror}", place=str(error.filename), remedy=remedy) from None
    print(f"{'removed' if remove else 'wrote'} {path}" if path else "it was not registered")
