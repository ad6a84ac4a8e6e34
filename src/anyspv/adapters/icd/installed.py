"""Find the drivers that pip installed, which register themselves nowhere."""

import contextlib
import importlib.metadata
import os
from collections.abc import Iterator


def pip_library(distribution: str, *names: str) -> str | None:
    """The path of the first of these files that the distribution has installed."""
    try:
        files = {file.name: file for file in importlib.metadata.files(distribution) or ()}
    except importlib.metadata.PackageNotFoundError:
        return None
    return next((os.path.realpath(files[name].locate()) for name in names if name in files), None)


@contextlib.contextmanager
def pip_drivers_visible() -> Iterator[None]:
    """An ICD loader that starts within this also finds Intel's CPU runtime, unless the user has chosen the drivers."""
    chosen = os.environ.get("OCL_ICD_VENDORS") or os.environ.get("OCL_ICD_FILENAMES")
    driver = None if chosen else pip_library("intel-opencl-rt", "libintelocl.so", "intelocl64.dll")
    if driver:
        os.environ["OCL_ICD_FILENAMES"] = driver
    try:
        yield
    finally:
        if driver:
            del os.environ["OCL_ICD_FILENAMES"]
