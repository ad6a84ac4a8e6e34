"""Find the drivers that pip installed, which register themselves nowhere."""

import contextlib
import importlib.metadata
import os
from collections.abc import Iterator

from anyspv.libraries import OPENCL_LIBRARY


def pip_library(distribution: str, *names: str) -> str | None:
    """The path of the first of these files that the distribution has installed."""
    try:
        files = {file.name: file for file in importlib.metadata.files(distribution) or ()}
    except importlib.metadata.PackageNotFoundError:
        return None
    return next((os.path.realpath(files[name].locate()) for name in names if name in files), None)


def _chosen_by() -> str | None:
    """`anyspv register` adds our own platform to the latter, and that chooses nothing."""
    for name in ("OCL_ICD_VENDORS", "OCL_ICD_FILENAMES"):
        if any(path and not path.endswith(OPENCL_LIBRARY.name) for path in os.environ.get(name, "").split(os.pathsep)):
            return name
    return None


def _intel_runtime() -> str | None:
    return pip_library("intel-opencl-rt", "libintelocl.so", "intelocl64.dll")


def remedy_for_no_driver() -> str:
    if variable := _chosen_by():
        return f"correct or unset {variable}, which hides the drivers that it does not name"
    if _intel_runtime():
        return "call anyspv.device before any other use of OpenCL in this process, so that it finds pip's driver"
    return "install one; pip install 'anyspv[intel]' brings one for x86-64 CPUs"


@contextlib.contextmanager
def pip_drivers_visible() -> Iterator[None]:
    """An ICD loader that starts within this also finds Intel's CPU runtime, unless the user has chosen the drivers."""
    driver, before = None if _chosen_by() else _intel_runtime(), os.environ.get("OCL_ICD_FILENAMES")
    if driver:
        os.environ["OCL_ICD_FILENAMES"] = os.pathsep.join(filter(None, [driver, before]))
    try:
        yield
    finally:
        if driver and before:
            os.environ["OCL_ICD_FILENAMES"] = before
        elif driver:
            del os.environ["OCL_ICD_FILENAMES"]
