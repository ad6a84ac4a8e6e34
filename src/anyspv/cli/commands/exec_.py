"""anyspv exec"""

import os
import signal
import sys
from typing import Annotated

import typer

from anyspv.errors import ArgumentError, printable

SETTINGS = {"context_settings": {"allow_interspersed_args": False}}

_CANNOT_RUN, _NOT_FOUND = 126, 127  # as in a shell


def command(
    words: Annotated[list[str], typer.Argument(metavar="PROGRAM [ARG...]", help="Options after PROGRAM are its own.")],
    device: Annotated[str, typer.Option("--device", metavar="NAME", help="The device that the program sees.")] = "cpu",
    explain: Annotated[bool, typer.Option("--explain", help="Give the reason for each OpenCL error code.")] = False,
) -> None:
    """Run a program that sees one OpenCL platform, anyspv, and exit with its status.

    Example: anyspv exec python my_pyopencl_script.py
    """
    from anyspv.server.installing import vendors_folder

    if device.strip().lower() not in ("cpu", "cpu:0"):
        raise ArgumentError(f"programs cannot run on {device[:80]!r}", place="--device", remedy="leave it out, for cpu")
    folder = f"{vendors_folder()}{os.sep}"
    settings = os.environ | {"OCL_ICD_VENDORS": folder, "OPENCL_VENDOR_PATH": folder}
    settings.pop("OCL_ICD_FILENAMES", None)  # its drivers would be listed too
    settings |= {"ANYSPV_EXPLAIN": "1"} if explain else {}
    for number in (signal.SIGPIPE, signal.SIGXFSZ):  # Python ignores these, and the program would inherit that
        signal.signal(number, signal.SIG_DFL)
    try:
        os.execvpe(words[0], words, settings)
    except (OSError, ValueError) as error:
        print(f"anyspv: cannot run {printable(words[0])}: {getattr(error, 'strerror', error)}", file=sys.stderr)
        raise typer.Exit(_NOT_FOUND if isinstance(error, FileNotFoundError) else _CANNOT_RUN) from None
