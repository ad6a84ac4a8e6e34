"""Run a command in a child process, because a kernel may crash its process, or never let it see Ctrl-C."""

import gc
import os
import signal
import sys
import threading
from collections.abc import Callable

from anyspv.cli.shared import INTERRUPTED
from anyspv.errors import KernelFault

_GRACE_SECONDS = 0.5  # for a child that can still tidy up

_FAULTS = ("SIGSEGV", "SIGBUS", "SIGILL", "SIGFPE", "SIGABRT", "SIGTRAP")


def _leave_with_parent(lifeline: int) -> None:
    os.read(lifeline, 1)
    os.kill(os.getpid(), signal.SIGKILL)


def _outcome(child: int) -> int:
    """The child's status, or minus the signal that ended it."""
    try:
        return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    except KeyboardInterrupt:
        signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGALRM, lambda *_: os.kill(child, signal.SIGKILL))
    signal.setitimer(signal.ITIMER_REAL, _GRACE_SECONDS)
    os.kill(child, signal.SIGINT)
    os.waitpid(child, 0)
    signal.setitimer(signal.ITIMER_REAL, 0)
    return INTERRUPTED


def _interrupt_once(*_: object) -> None:
    """Ctrl-C comes both from the terminal and from the parent."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    raise KeyboardInterrupt


def supervised(command: Callable[[], int]) -> int:
    """Returns the command's status in both processes. Raises KernelFault in the parent if the child crashed."""
    if not hasattr(os, "fork"):
        return command()
    lifeline, held = os.pipe()
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)  # if that were ignored, there would be no status to wait for
    gc.freeze()  # or each process would walk, and so copy, the objects that they share
    if not (child := os.fork()):
        os.close(held)
        if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
            signal.signal(signal.SIGINT, _interrupt_once)
        threading.Thread(target=_leave_with_parent, args=(lifeline,), daemon=True).start()
        return command()
    if (status := _outcome(child)) >= 0:
        return status
    name = next((each.name for each in signal.Signals if each == -status), f"signal {-status}")
    if name not in _FAULTS:
        print(
            f"anyspv: the run was ended by {name}{', perhaps for want of memory' * (name == 'SIGKILL')}",
            file=sys.stderr,
        )
        return 128 - status
    raise KernelFault(
        f"it crashed ({name}), most likely because the kernel went outside a buffer",
        place="anyspv run",
        remedy="check the buffers' sizes against --global; --checked, on the device cpu, names the access",
    )
