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
        if remove:
            print(f"removed {path}" if (path := installing.unregister(system)) else "it was not registered")
        else:
            print(
                "wrote {}\nto fit SPIR-V to other drivers too, set OPENCL_LAYERS={}".format(
                    *installing.register(system)
                )
            )
    except OSError as error:
        remedy = "run it as root" if system else "use a virtual environment, or `anyspv exec`"
        raise FileError(f"cannot change it: {error.strerror}", place=str(error.filename), remedy=remedy) from None
