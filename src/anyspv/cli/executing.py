"""Become a program that sees one OpenCL platform."""

import os
import signal
import sys
from collections.abc import Mapping, Sequence

from anyspv.errors import ArgumentError, printable
from anyspv.libraries import LAYER_LIBRARY
from anyspv.server.installing import vendors_folder
from anyspv.server.serving import start_for_exec

# SYCL would prefer a GPU behind another interface. "opencl:*" would also keep Level Zero's adapter from loading,
# and the OpenCL loader in Intel's wheels finds its own libraries only after that.
_SYCL_DEVICES = "*:*;!level_zero:gpu;!cuda:gpu;!hip:gpu"
_CANNOT_RUN, _NOT_FOUND = 126, 127  # as in a shell


def _library_behind(name: str) -> str:
    """That of the driver with this device; nothing for `cpu`."""
    if name.strip().lower() == "cpu":
        return ""
    from anyspv.runtime.discovery import device

    if name.partition(":")[0].strip().lower() not in ("cpu", "opencl"):
        raise ArgumentError(
            f"programs cannot run on {name[:80]!r}", place="--device", remedy="give cpu, or opencl:NAME"
        )
    if (chosen := device(name)).is_host:
        return ""
    from anyspv.adapters.opencl.driver import library_of

    return library_of(chosen.index)


def _settings_for(device: str) -> dict[str, str]:
    settings = dict(os.environ)  # before any driver has changed them
    folder = vendors_folder(driver := _library_behind(device))
    settings |= dict.fromkeys(("OCL_ICD_VENDORS", "OPENCL_VENDOR_PATH"), f"{folder}{os.sep}")
    settings["ONEAPI_DEVICE_SELECTOR"] = _SYCL_DEVICES
    settings.pop("OCL_ICD_FILENAMES", None)  # its drivers would be listed too
    if driver:  # the first layer is next to the driver
        others = settings.get("OPENCL_LAYERS", "").split(os.pathsep)
        kept = [path for path in others if path and not path.endswith(LAYER_LIBRARY.name)]
        settings["OPENCL_LAYERS"] = os.pathsep.join([str(folder / LAYER_LIBRARY.name), *kept])
    return settings


def execute(words: Sequence[str], device: str = "cpu", more: Mapping[str, str] | None = None) -> int:
    """Returns only if the program cannot be started, with the status for that. `more` are further settings."""
    os.environ.update(more or {})  # for the compiler too
    settings = _settings_for(device)
    if device == "cpu":  # the compiler loads while the program does; a process with a driver's threads must not fork
        settings["ANYSPV_SERVER"] = start_for_exec()
    for number in (signal.SIGPIPE, signal.SIGXFSZ):  # Python ignores these, and the program would inherit that
        signal.signal(number, signal.SIG_DFL)
    try:
        os.execvpe(words[0], list(words), settings)
    except (OSError, ValueError) as error:
        print(f"anyspv: cannot run {printable(words[0])}: {getattr(error, 'strerror', error)}", file=sys.stderr)
        return _NOT_FOUND if isinstance(error, FileNotFoundError) else _CANNOT_RUN
