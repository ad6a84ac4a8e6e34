"""Run a launch's units on every usable core, without the GIL. The calling thread is one of the workers."""

import ctypes
import math
import os
import threading
import time
from collections.abc import Callable
from functools import cache
from importlib import resources
from pathlib import Path
from typing import Any

from anyspv import cache as disk
from anyspv.adapters.cpu import memory, native
from anyspv.codegen.cpu.target import host_target
from anyspv.errors import ArgumentError
from anyspv.llvm.data import MAX_ALIGNMENT

MAX_THREADS = 1024
KEPT_SCRATCH_BYTES = 64 << 20  # more is given back after the launch
SHORT_LAUNCH_NS = 20_000  # about what waking another thread costs

_I64, _ADDRESS = ctypes.c_int64, ctypes.c_void_p
_PROTOTYPES: dict[str, Any] = {
    "pool_reset": ctypes.CFUNCTYPE(None, ctypes.c_int32, _I64),
    "pool_serve": ctypes.CFUNCTYPE(None, _I64),
    "pool_start": ctypes.CFUNCTYPE(ctypes.c_int32, _ADDRESS, ctypes.c_char_p, _ADDRESS, _I64, _I64, _I64),
    "pool_continue": ctypes.CFUNCTYPE(ctypes.c_int32),
    "pool_cancel": ctypes.CFUNCTYPE(None),
}


def thread_count() -> int:
    """ANYSPV_THREADS, or the cores that this process may use, within its container's quota."""
    if asked := os.environ.get("ANYSPV_THREADS", "").strip():
        if not (asked.isdecimal() and 1 <= int(asked) <= MAX_THREADS):
            cause = f"{asked!r} is not a number from 1 to {MAX_THREADS}"
            raise ArgumentError(cause, place="ANYSPV_THREADS", remedy="correct or unset it")
        return int(asked)
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    try:
        quota, period = map(int, Path("/sys/fs/cgroup/cpu.max").read_text().split())
    except (OSError, ValueError):  # no such file, or a quota of "max"
        return cores
    return min(cores, math.ceil(quota / period))


def _pool_code() -> bytes:
    key = ("cpu threads", repr(host_target()))
    if (code := disk.fetch(key)) is None:
        from anyspv.codegen.cpu.compiler import finish

        disk.store(key, code := finish(resources.files(__package__).joinpath("threads.ll").read_text(), host_target()))
    return code


class Pool:
    def __init__(self) -> None:
        self._library = native.link(_pool_code(), list(_PROTOTYPES))
        functions: dict[str, Callable[..., int]] = {
            name: kind(self._library[name]) for name, kind in _PROTOTYPES.items()
        }
        self._reset, self._serve, self._start, self._continue, self.cancel = functions.values()
        self._begin()
        os.register_at_fork(after_in_child=self._begin)

    def _begin(self) -> None:
        """Helpers start at the first launch, so that a child that only execs has none."""
        self.threads = thread_count()
        self._reset(time.CLOCK_MONOTONIC, self.threads)
        self._helpers = 0
        self._scratch = memory.HostBuffer(0, 0)
        self._unfinished: object = None

    def _add_helpers(self) -> None:
        while self._helpers < self.threads - 1:
            self._helpers += 1
            threading.Thread(target=self._serve, args=(self._helpers,), name="anyspv-cpu", daemon=True).start()

    def _stop(self) -> None:
        self.cancel()
        while not self._continue():
            pass
        self._unfinished = None

    def run(self, function: int, launch: bytes, scratch_size: int, units: int, short: bool, keep: object) -> None:
        """Call `function` on all units. `keep` is what must stay alive meanwhile; `short` says it ended soon last time.

        Python gets control every few milliseconds, so a signal's exception ends the launch between units.
        """
        if self._unfinished:  # a second interrupt came while the last launch was stopping
            self._stop()
        if self._helpers < self.threads - 1 and units > 1:
            self._add_helpers()
        if self._scratch.nbytes < scratch_size * self.threads:
            self._scratch = memory.allocate(scratch_size * self.threads, MAX_ALIGNMENT, dense=False)
        patience = 1 << 62 if units == 1 else SHORT_LAUNCH_NS if short else 0
        try:
            self._unfinished = (launch, keep)
            if not self._start(function, launch, self._scratch.address, scratch_size, units, patience):
                while not self._continue():
                    pass
            self._unfinished = None
        finally:
            if self._unfinished:
                self._stop()
            if self._scratch.nbytes > KEPT_SCRATCH_BYTES:
                self._scratch = memory.HostBuffer(0, 0)


pool = cache(Pool)
