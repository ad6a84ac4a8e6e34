"""Run clang, within limits. It compiles OpenCL C, and is also how LLVM reads IR: a crash there cannot reach us."""

import importlib.util
import os
import signal
import subprocess
import sys
from collections.abc import Mapping, Sequence
from functools import cache
from typing import NamedTuple

from anyspv.errors import UnsupportedError

LLVM_RELEASE = 22  # of our own clang
TIME_LIMIT = 600  # seconds
MEMORY_LIMIT = 8 << 30  # bytes; only Linux enforces it
_MAX_DIAGNOSTIC_CHARACTERS = 20_000
_SMALLER = "split the source, or compile it with less optimisation"


class Outcome(NamedTuple):
    output: bytes | None  # None if the program refused its input
    diagnostics: str


@cache
def own_clang() -> tuple[str, ...]:
    """The start of a command for the clang in the package ziglang, whose own launcher would start another Python."""
    package = importlib.util.find_spec("ziglang")
    if package is None or package.origin is None:
        raise UnsupportedError("the package ziglang, which has clang, is missing", remedy="pip install ziglang")
    return os.path.join(os.path.dirname(package.origin), "zig"), "clang"


def _limit(process: int) -> None:
    if sys.platform == "linux":
        import resource

        for kind, most in ((resource.RLIMIT_DATA, MEMORY_LIMIT), (resource.RLIMIT_CORE, 0)):
            inherited = resource.getrlimit(kind)[0]
            if inherited == resource.RLIM_INFINITY or inherited > most:
                resource.prlimit(process, kind, (most, most))


def run(command: Sequence[str], data: bytes, source: str, settings: Mapping[str, str] | None = None) -> Outcome:
    """Give the program `data` as its input. `source` names that in the error for a crash, or a limit passed.

    `settings` replace the variables of our environment.
    """
    pipe = subprocess.PIPE
    try:
        with subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=pipe, env=settings) as child:
            try:
                _limit(child.pid)
                output, printed = child.communicate(data, TIME_LIMIT)
            finally:
                child.kill()
    except subprocess.TimeoutExpired:
        raise UnsupportedError(f"clang took over the limit of {TIME_LIMIT} s", place=source, remedy=_SMALLER) from None
    except (OSError, ValueError) as error:
        cause = f"{command[0]} could not be run: {error}"
        raise UnsupportedError(cause, place=source, remedy="check the compiler and its options") from None
    diagnostics = printed.decode(errors="replace").replace("\r", "").strip()[:_MAX_DIAGNOSTIC_CHARACTERS]
    if child.returncode and ("out of memory" in diagnostics or "bad_alloc" in diagnostics):
        cause = f"clang needed over the limit of {MEMORY_LIMIT / (1 << 30):g} GiB of memory"
        raise UnsupportedError(cause, place=source, remedy=_SMALLER)
    if child.returncode < 0:
        diagnostics = f"{diagnostics}\nclang crashed ({signal.strsignal(-child.returncode)})".strip()
    return Outcome(None if child.returncode else output, diagnostics)
