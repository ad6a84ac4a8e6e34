"""Make a shared library of an object file, so that the system's loader does the rest."""

import contextlib
import subprocess
from collections.abc import Callable, Iterator

from anyspv.errors import DeviceError
from anyspv.libraries import OPENCL_LIBRARY
from anyspv.llvm.programs import own_clang

_FLAGS = ("-shared", "-Bsymbolic", "-z", "noexecstack", "--threads=1", "-o", "-")


@contextlib.contextmanager
def linker() -> Iterator[Callable[[bytes], bytes]]:
    """For one library. Starting is most of the linker's time, so it does that while the code is compiled."""
    # Through our own library, the code finds the C library's maths.
    command, pipe = [own_clang()[0], "ld.lld", *_FLAGS, "/proc/self/fd/0", str(OPENCL_LIBRARY)], subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=pipe) as process:

        def link(code: bytes) -> bytes:
            library, complaint = process.communicate(code)
            if process.returncode:
                raise DeviceError(f"the linker failed: {complaint.decode(errors='replace')}", remedy="report this")
            return library

        try:
            yield link
        finally:
            process.kill()
