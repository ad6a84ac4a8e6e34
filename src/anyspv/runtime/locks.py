"""Locks that a fork never inherits in the hands of a thread that no longer exists."""

import os
import threading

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
