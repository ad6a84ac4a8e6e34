"""Run functions in another interpreter, so that native code that crashes, exits or hangs cannot take ours down."""

import atexit
import contextlib
import io
import math
import os
import pickle
import signal
import subprocess
import sys
import tempfile
import threading
import traceback
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

from anyspv.errors import DeviceError, Error

Result = TypeVar("Result")

MAX_OUTPUT_CHARACTERS = 4000
IDLE_SECONDS = 20  # after which a kept process ends itself
_GRACE_SECONDS = 5

# Unlike multiprocessing, this never imports the caller's script, which so needs no main guard.
_START = "import sys; sys.path[:] = sys.argv[2:]; from anyspv.process import _serve; _serve(int(sys.argv[1]))"


class EndedError(Exception):
    """The process is gone. The text says what became of it, as in "crashed (Aborted)"."""


class Process:
    """Another interpreter, which keeps its state from call to call. One thread at a time may use it.

    What it prints is kept for `output`; but a `resident` one prints where we do, and is deaf to the terminal's Ctrl-C.
    """

    def __init__(self, resident: bool = False) -> None:
        self._output = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115, as `end` closes it
        printed = os.dup(1) if resident and sys.__stdout__ else 2
        options: dict[str, Any] = (
            {"pass_fds": [printed], "start_new_session": True} if resident else {"stderr": self._output}
        )
        command = [sys.executable, "-P", "-c", _START, str(printed), *map(str, sys.path)]
        self._child = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, **options)
        if printed != 2:
            os.close(printed)
        self._owed = self.timed_out = False

    def call(self, function: Callable[..., Result], *arguments: object, time_limit: float = 0) -> Result:
        """The function is a module's, and its arguments and result pickle. An anyspv error in it is raised here."""
        request, timer = pickle.dumps((function, arguments, time_limit)), threading.Timer(time_limit, self._time_out)
        try:
            self.timed_out = False
            if time_limit:
                timer.start()
            if self._owed:  # the last call was interrupted as it waited
                self._receive()
            self._send(request)
            result, error = self._receive()
        except (OSError, EOFError, pickle.UnpicklingError):
            with contextlib.suppress(subprocess.TimeoutExpired):
                self._child.wait(_GRACE_SECONDS)
            self._child.kill()  # it may be alive, and have sent nonsense
            status = self._child.wait()
            fate = f"crashed ({signal.strsignal(-status)})" if status < 0 else f"ended its process with status {status}"
            raise EndedError(f"did not finish within {time_limit:g} s" if self.timed_out else fate) from None
        finally:
            timer.cancel()
            if timer.is_alive():
                timer.join()
        if error:
            raise error
        return result  # type: ignore[no-any-return]

    def _time_out(self) -> None:
        self.timed_out = True
        self._child.kill()

    @contextlib.contextmanager
    def _whole_message(self, owed: bool) -> Iterator[None]:
        """Half a message cannot be taken back, so an interrupt within one ends the process."""
        try:
            yield
        except KeyboardInterrupt:
            self._child.kill()
            raise
        self._owed = owed

    def _send(self, request: bytes) -> None:
        assert self._child.stdin
        with self._whole_message(owed=True):
            self._child.stdin.write(request)
            self._child.stdin.flush()

    def _receive(self) -> Any:
        assert isinstance(self._child.stdout, io.BufferedReader)
        self._child.stdout.peek()  # waits
        with self._whole_message(owed=False):
            return pickle.load(self._child.stdout)

    def output(self) -> str:
        """What it has printed since this was last asked, ready to end an error's cause."""
        self._output.seek(0)  # the child shares this position
        text = self._output.read().decode(errors="replace").strip()
        self._output.seek(0)
        self._output.truncate()
        if len(text) > MAX_OUTPUT_CHARACTERS:
            text = f"{text[: MAX_OUTPUT_CHARACTERS // 2]}\n...\n{text[-MAX_OUTPUT_CHARACTERS // 2 :]}"
        return (
            "".join(["\n  its output:", *(f"\n    {line.expandtabs()}" for line in text.splitlines())]) if text else ""
        )

    def end(self) -> None:
        self._child.kill()
        with contextlib.suppress(OSError), self._output, self._child:
            pass


_kept: dict[str, Process] = {}


@atexit.register
def _end_kept() -> None:
    while _kept:
        _kept.popitem()[1].end()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_kept.clear)  # they answer to the parent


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
    """As `Process.call`, in a fresh interpreter. Calls with the same `keep` share one while they come often.

    A crash or a hang raises `error`, which says what became of `what` (as in "the driver's compiler") and quotes what
    the process printed.
    """
    while True:
        kept, alive = _kept.pop(keep, None), False
        try:
            process = kept or Process()
        except OSError as failure:
            raise error(f"{what} could not be started: {failure}", place=place, remedy=remedy) from None
        try:
            process.output()
            result, alive = process.call(function, *arguments, time_limit=time_limit), True
        except EndedError as fate:
            if not kept or process.timed_out:  # a kept one may have ended itself, or been damaged by an earlier call
                raise error(f"{what} {fate}{process.output()}", place=place, remedy=remedy) from None
        except Error as raised:
            alive, cause = True, raised.cause + process.output()
            raise type(raised)(cause, place=raised.place or place, remedy=raised.remedy or remedy) from None
        else:
            return result
        finally:
            if not (keep and alive) or _kept.setdefault(keep, process) is not process:
                process.end()


def _end_after(seconds: float) -> None:
    """Works even in a hang in native code, after the caller has been killed. 0 means never."""
    if hasattr(signal, "alarm"):
        signal.alarm(math.ceil(seconds))


def _serve(printed: int) -> None:
    while (spare := os.open(os.devnull, os.O_RDWR)) <= 2:  # or the replies would take a closed stream's number
        pass
    os.close(spare)
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(printed, 1)  # whatever native code prints must not mix with the replies
    with contextlib.suppress(ImportError):
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # a crash here is expected, and leaves no file
    try:
        while sys.stdin.buffer.peek():  # type: ignore[union-attr]
            function, arguments, time_limit = pickle.load(sys.stdin.buffer)
            _end_after(time_limit and time_limit + _GRACE_SECONDS)
            reply: tuple[Any, Error | None]
            try:
                reply = function(*arguments), None
            except Error as error:
                reply = None, error
            sys.stdout.flush()
            pickle.dump(reply, replies)
            replies.flush()
            _end_after(time_limit and IDLE_SECONDS)
    except Exception as error:
        sys.stderr.writelines(traceback.format_exception_only(error))
        os._exit(1)
    os._exit(0)  # without unloading the driver, which may crash
