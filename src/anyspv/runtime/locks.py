"""Locks that a fork never inherits in the hands of a thread that no longer exists, and that an exit waits for."""

import atexit
import os
import threading
import time

EXIT_SECONDS = 10.0  # that an exit waits for the calls of daemon threads

_locks: list[threading.RLock] = []


def new_lock() -> threading.RLock:
    """A lock for the life of the process. Forking waits for it, so the child sees no half-made state.

    A thread that holds one of these must not wait for an older one.
    """
    _locks.append(lock := threading.RLock())
    return lock


def _acquire_all() -> None:
    for lock in _locks:
        lock.acquire()


def _release_all() -> None:
    for lock in _locks[::-1]:
        lock.release()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_acquire_all, after_in_parent=_release_all, after_in_child=_release_all)


class _Gate:
    """Keeps daemon threads out of drivers and LLVM for good, which abort if a thread is in them as Python ends.

    An exit handler may yet stop such a thread and wait for it. So the gate is only a handler's argument, and shuts
    when Python lets go of those: after the last handler, and before it ends any thread.
    """

    def __del__(self) -> None:
        deadline = time.monotonic() + EXIT_SECONDS
        for lock in _locks:
            lock.acquire(timeout=max(deadline - time.monotonic(), 0))


atexit.register(id, _Gate())
