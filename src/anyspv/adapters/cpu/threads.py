"""Run a launch's units on every usable core, without the GIL. The calling thread is one of the workers."""

import ctypes
import math
import os
import struct
import threading
import time
from collections.abc import Callable
from functools import cache
from importlib import resources
from pathlib import Path
from typing import Any, NamedTuple

from anyspv import cache as disk
from anyspv.adapters.cpu import memory, native
from anyspv.codegen.cpu.plan import RUN_SYMBOL
from anyspv.codegen.cpu.target import host_target
from anyspv.errors import ArgumentError
from anyspv.llvm.data import MAX_ALIGNMENT
from anyspv.spirv.types import align_up

MAX_THREADS = 1024
KEPT_SCRATCH_BYTES = 64 << 20  # for each thread, with its stack; more is given back after the launch
SHORT_LAUNCH_NS = 20_000  # about what waking another thread costs

_SPARE_STACK_BYTES = 128 << 10  # for the C library and signal handlers
_FRAME_BYTES_A_CODE_BYTE = 32  # a slot in the frame takes an instruction to fill and one to read, and holds 64 bytes
_I64 = ctypes.c_int64
_PROTOTYPES: dict[str, Any] = {
    "pool_reset": ctypes.CFUNCTYPE(None, ctypes.c_int32, _I64),
    "pool_serve": ctypes.CFUNCTYPE(None, _I64),
    "pool_use": ctypes.CFUNCTYPE(None, ctypes.c_void_p),
    "pool_start": ctypes.CFUNCTYPE(_I64, ctypes.c_char_p, _I64),
    "pool_continue": ctypes.CFUNCTYPE(_I64),
    "pool_cancel": ctypes.CFUNCTYPE(None),
}


class Job(NamedTuple):
    packed: bytes
    scratch_size: int
    units: int


class LoadedCode(NamedTuple):
    function: int
    stack_bytes: int
    library: object  # keeps it loaded


def load_kernel(image: bytes) -> LoadedCode:
    """A kernel runs on a stack of ours, since a thread's own may be small, and a draft's frame takes megabytes."""
    library = native.link(image, [RUN_SYMBOL])
    stack_bytes = align_up(_SPARE_STACK_BYTES + _FRAME_BYTES_A_CODE_BYTE * len(image), MAX_ALIGNMENT)
    return LoadedCode(library[RUN_SYMBOL], stack_bytes, library)


def job(code: LoadedCode, launch: bytes, scratch_size: int, units: int) -> Job:
    """A call of the code on every unit; see codegen/cpu/plan.py. Each thread's stack lies just below its scratch."""
    size = code.stack_bytes + scratch_size
    return Job(struct.pack("4Q", code.function, size, units, code.stack_bytes) + launch, size, units)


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
        self._reset, self._serve, self._use, self._start, self._continue, self.cancel = functions.values()
        self._begin()
        os.register_at_fork(after_in_child=self._begin)

    def _begin(self) -> None:
        """Helpers start at the first launch, so that a child that only execs has none."""
        self.threads = thread_count()
        self._reset(time.CLOCK_MONOTONIC, self.threads)
        self._helpers = 0
        self._scratch: object = None
        self._room = 0  # in the scratch, for each thread
        self._unfinished: object = None

    def _add_helpers(self) -> None:
        while self._helpers < self.threads - 1:
            self._helpers += 1
            threading.Thread(target=self._serve, args=(self._helpers,), name="anyspv-cpu", daemon=True).start()

    def _finish(self) -> int:
        while not (elapsed := self._continue()):
            pass
        self._unfinished = None
        return elapsed

    def run(self, job: Job, short: bool, keep: object) -> int:
        """Returns the nanoseconds taken. `keep` must stay alive meanwhile; `short` says the job ended soon last time.

        Python gets control every few milliseconds, so a signal's exception ends the launch between units.
        """
        packed, scratch_size, units = job
        if self._unfinished:  # a second interrupt came while it was stopping, or a signal handler is the caller
            self._finish()
        if units > 1 and self._helpers < self.threads - 1:
            self._add_helpers()
        if scratch_size > self._room:
            scratch = memory.allocate(scratch_size * self.threads, MAX_ALIGNMENT, dense=False)
            self._use(scratch.address)
            self._scratch, self._room = scratch, scratch_size
        try:
            self._unfinished = (packed, keep, self._scratch)
            elapsed = self._start(packed, 1 << 62 if units == 1 else short * SHORT_LAUNCH_NS) or self._finish()
            self._unfinished = None
            return elapsed
        finally:
            if self._room > KEPT_SCRATCH_BYTES:
                self._scratch, self._room = None, 0
            if self._unfinished:
                self.cancel()
                self._finish()


pool = cache(Pool)
