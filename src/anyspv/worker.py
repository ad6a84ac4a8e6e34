"""Run a function in a fresh interpreter, so that native code that crashes, exits or hangs cannot take ours down."""

import contextlib
import os
import pickle
import signal
import subprocess
import sys
from collections.abc import Callable
from typing import Any, TypeVar

from anyspv.errors import DeviceError, Error

Result = TypeVar("Result")

MAX_OUTPUT_CHARACTERS = 4000
_GRACE_SECONDS = 5

# Unlike multiprocessing, this never imports the caller's script, which so needs no main guard.
_START = "import pickle, sys; sys.path[:] = pickle.load(sys.stdin.buffer); from anyspv.worker import _serve; _serve()"


def call(
    function: Callable[..., Result],
    *arguments: object,
    what: str,
    time_limit: float,
    error: type[Error] = DeviceError,
    place: str = "",
    remedy: str = "",
) -> Result:
    """Return `function(*arguments)`. The function is a module's, and its arguments and result pickle.

    An anyspv error that it raises is raised here. Any other failure raises `error`, which says what became
    of `what` (as in "the driver's compiler") and quotes what the process printed.
    """
    request = pickle.dumps(sys.path) + pickle.dumps((function, arguments, time_limit))
    try:
        done = subprocess.run(
            [sys.executable, "-P", "-c", _START], input=request, capture_output=True, timeout=time_limit, check=False
        )
    except subprocess.TimeoutExpired as late:
        fate, output = f"did not finish within {time_limit:g} s", late.stderr or b""
    except OSError as failure:
        fate, output = f"could not be started: {failure}", b""
    else:
        fate, output = _fate(done.returncode), done.stderr
        if not done.returncode and done.stdout:
            succeeded, outcome = pickle.loads(done.stdout)
            if succeeded:
                return outcome  # type: ignore[no-any-return]
            outcome.cause += _quoted(output)
            raise outcome
    raise error(f"{what} {fate}{_quoted(output)}", place=place, remedy=remedy)


def _fate(status: int) -> str:
    return f"crashed ({signal.strsignal(-status)})" if status < 0 else f"ended its process with status {status}"


def _quoted(output: bytes) -> str:
    text = output.decode(errors="replace").strip()
    if len(text) > MAX_OUTPUT_CHARACTERS:
        text = f"{text[: MAX_OUTPUT_CHARACTERS // 2]}\n...\n{text[-MAX_OUTPUT_CHARACTERS // 2 :]}"
    return "".join(["\n  its output:", *(f"\n    {line.expandtabs()}" for line in text.splitlines())]) if text else ""


def _serve() -> None:
    reply = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # whatever native code prints must not mix with the reply
    function, arguments, time_limit = pickle.load(sys.stdin.buffer)
    with contextlib.suppress(ImportError):
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # a crash here is expected, and leaves no file
        signal.alarm(int(time_limit) + _GRACE_SECONDS)  # ends a hang even if the caller has been killed
    outcome: tuple[bool, Any]
    try:
        outcome = True, function(*arguments)
    except Error as error:
        outcome = False, error
    with reply:
        pickle.dump(outcome, reply)
    os._exit(0)  # drivers have been seen to crash while unloading
