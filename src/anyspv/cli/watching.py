"""Run a program on the platform as a child, so as to report on it afterwards."""

import os
import signal
import sys
import tempfile
from collections.abc import Callable, Mapping
from pathlib import Path

from anyspv.cli import shared

_PASSED_ON = (signal.SIGTERM, signal.SIGHUP, signal.SIGINT, signal.SIGQUIT)
_SIGNALLED = 128  # as in a shell
_FROM_THE_TERMINAL = 0x80  # SI_KERNEL; the child has had that one too


def _status_of(become: Callable[[], int]) -> int:
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)  # if that were ignored, there would be no status to wait for
    awaited = {signal.SIGCHLD, *_PASSED_ON}
    before = signal.pthread_sigmask(signal.SIG_BLOCK, awaited)
    try:
        if not (child := os.fork()):
            signal.pthread_sigmask(signal.SIG_SETMASK, before)
            os._exit(become())
        while not (ended := os.waitpid(child, os.WNOHANG))[0]:
            got = signal.sigwaitinfo(awaited)
            if got.si_signo != signal.SIGCHLD and got.si_code != _FROM_THE_TERMINAL:
                os.kill(child, got.si_signo)
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)
    status = os.waitstatus_to_exitcode(ended[1])
    return status if status >= 0 else _SIGNALLED - status


def watch(become: Callable[[Mapping[str, str]], int], checked: bool, profile: bool, trace: str | None) -> int:
    """`become` takes further settings. The result is the program's status, or 1 after a fault in a kernel."""
    with tempfile.TemporaryDirectory(prefix="anyspv-") as folder:
        faults, journal = Path(folder, "faults"), Path(folder, "journal")
        faults.touch()
        journal.touch()
        settings = {"ANYSPV_CHECKED": str(faults)} if checked else {}
        settings |= {"ANYSPV_JOURNAL": str(journal)} if profile or trace is not None else {}
        status = _status_of(lambda: become(settings))
        entries, count = journal.read_bytes(), faults.read_bytes().count(b"\n")
    from anyspv.cli import profiling

    if profile:
        profiling.print_profile(entries)
    if count:
        print(f"anyspv: {shared.counted(count, 'fault')} found in kernels", file=sys.stderr)
    if trace is not None:
        shared.write_output(trace, profiling.timeline(entries))
    return 1 if count else status
