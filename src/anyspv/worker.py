"""Run a function in another interpreter, so that native code that crashes, exits or hangs cannot take ours down."""

import atexit
import contextlib
import math
import os
import pickle
import signal
import subprocess
import sys
import tempfile
import threading
import traceback
from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

from anyspv.errors import DeviceError, Error

Result = TypeVar("Result")

MAX_OUTPUT_CHARACTERS = 4000
IDLE_SECONDS = 20  # after which a kept worker ends itself
_GRACE_SECONDS = 5

# Unlike multiprocessing, this never imports the caller's script, which so needs no main guard.
_START = "import pickle, sys; sys.path[:] = pickle.load(sys.stdin.buffer); from anyspv.worker import _serve; _serve()"


class _Reply(NamedTuple):
    result: Any = None
    raised: Error | None = None
    fate: str = ""  # what became of a worker that did not answer
    timed_out: bool = False
    output: str = ""


class _Worker:
    def __init__(self) -> None:
        self._output = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115, as `end` closes it
        command = [sys.executable, "-P", "-c", _START]
        self._process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=self._output)
        self._greeting = pickle.dumps(sys.path)

    def ask(self, request: bytes, time_limit: float) -> _Reply:
        process, late = self._process, threading.Event()
        assert process.stdin and process.stdout

        def stop() -> None:
            late.set()
            process.kill()

        self._output.seek(0)  # the worker shares this position
        self._output.truncate()
        timer = threading.Timer(time_limit, stop)
        timer.start()
        try:
            process.stdin.write(self._greeting + request)
            process.stdin.flush()
            self._greeting = b""
            reply = _Reply(*pickle.load(process.stdout))
        except (OSError, EOFError, pickle.UnpicklingError):
            status = process.wait()
            fate = f"crashed ({signal.strsignal(-status)})" if status < 0 else f"ended its process with status {status}"
            reply = _Reply(fate=f"did not finish within {time_limit:g} s" if late.is_set() else fate)
        finally:
            timer.cancel()
            timer.join()
        self._output.seek(0)
        return reply._replace(timed_out=late.is_set(), output=_quoted(self._output.read()))

    def end(self) -> None:
        self._process.kill()
        with contextlib.suppress(OSError), self._output, self._process:
            pass


_kept: dict[str, _Worker] = {}


@atexit.register
def _end_kept() -> None:
    while _kept:
        _kept.popitem()[1].end()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_kept.clear)  # they answer to the parent


def _ask(worker: _Worker, request: bytes, time_limit: float, keep: str) -> _Reply:
    reply = _Reply(fate="was interrupted")
    try:
        return (reply := worker.ask(request, time_limit))
    finally:
        if not keep or reply.fate or _kept.setdefault(keep, worker) is not worker:
            worker.end()


def call(
    function: Callable[..., Result],
    *arguments: object,
    what: str,
    time_limit: float,
    error: type[Error] = DeviceError,
    place: str = "",
    remedy: str = "",
    keep: str = "",
) -> Result:
    """Return `function(*arguments)`. The function is a module's, and its arguments and result pickle.

    An anyspv error that it raises is raised here. Any other failure raises `error`, which says what became
    of `what` (as in "the driver's compiler") and quotes what the process printed.
    The interpreter is a fresh one, except that calls with the same `keep` share one while they come often.
    """
    request = pickle.dumps((function, arguments, time_limit))
    kept = _kept.pop(keep, None)
    reply = _ask(kept, request, time_limit, keep) if kept else None
    # A kept worker may have ended itself, or have been damaged by an earlier call.
    if reply is None or (reply.fate and not reply.timed_out):
        try:
            reply = _ask(_Worker(), request, time_limit, keep)
        except OSError as failure:
            reply = _Reply(fate=f"could not be started: {failure}")
    if reply.fate:
        raise error(f"{what} {reply.fate}{reply.output}", place=place, remedy=remedy)
    if reply.raised:
        raised = reply.raised
        raise type(raised)(raised.cause + reply.output, place=raised.place or place, remedy=raised.remedy or remedy)
    return reply.result  # type: ignore[no-any-return]


def _quoted(output: bytes) -> str:
    text = output.decode(errors="replace").strip()
    if len(text) > MAX_OUTPUT_CHARACTERS:
        text = f"{text[: MAX_OUTPUT_CHARACTERS // 2]}\n...\n{text[-MAX_OUTPUT_CHARACTERS // 2 :]}"
    return "".join(["\n  its output:", *(f"\n    {line.expandtabs()}" for line in text.splitlines())]) if text else ""


def _end_after(seconds: float) -> None:
    """Works even in a hang in native code, after the caller has been killed."""
    if hasattr(signal, "alarm"):
        signal.alarm(math.ceil(seconds))


def _serve() -> None:
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # whatever native code prints must not mix with the replies
    with contextlib.suppress(ImportError):
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # a crash here is expected, and leaves no file
    try:
        while sys.stdin.buffer.peek():  # type: ignore[union-attr]
            function, arguments, time_limit = pickle.load(sys.stdin.buffer)
            _end_after(time_limit + _GRACE_SECONDS)
            reply: tuple[Any, Error | None]
            try:
                reply = function(*arguments), None
            except Error as error:
                reply = None, error
            sys.stdout.flush()
            pickle.dump(reply, replies)
            replies.flush()
            _end_after(IDLE_SECONDS)
    except Exception as error:
        sys.stderr.writelines(traceback.format_exception_only(error))
        os._exit(1)
    os._exit(0)  # without unloading the driver, which may crash
