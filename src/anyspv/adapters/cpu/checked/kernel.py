"""Checked programs and kernels."""

import ctypes
import os
import threading
import time
from collections.abc import Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import contextmanager, suppress
from functools import cache, cached_property
from typing import Any

from anyspv.adapters.base import Arguments, Completion, Grid, LoadedKernel
from anyspv.adapters.cpu import memory
from anyspv.adapters.cpu.checked import arrays
from anyspv.adapters.cpu.checked.faults import Scene, records_in
from anyspv.adapters.cpu.checked.forms import CheckedForm, checked_form
from anyspv.adapters.cpu.launcher import NANOSECONDS, Launcher, Request, library
from anyspv.adapters.cpu.program import CpuProgram, Finished
from anyspv.adapters.cpu.words import KernelWords, packed
from anyspv.adapters.launching import PrintBuffer
from anyspv.codegen.abi.layout import WORD
from anyspv.codegen.checked import protocol
from anyspv.codegen.cpu.plan import RANGE_WORDS
from anyspv.errors import DeviceError
from anyspv.spirv.signature import Signature

DEFAULT_TIME_LIMIT = 30.0
_STOPPING_SECONDS = 0.01


@cache
def _runner() -> ThreadPoolExecutor:
    """Launches run in a thread of their own, since one in native code can notice neither a deadline nor a signal."""
    return ThreadPoolExecutor(1, "anyspv-checked")


os.register_at_fork(after_in_child=_runner.cache_clear)


def _words_at(address: int, count: int) -> memoryview:
    return memory.view(address, WORD * count).cast("Q")


class CheckedKernel:
    def __init__(self, program: CpuProgram, signature: Signature) -> None:
        self._program, self._signature, self._launcher = program, signature, Launcher(signature)
        self._time_limit = program.options.time_limit or DEFAULT_TIME_LIMIT
        self._buffers = [field.offset for field in protocol.pointer_fields(signature) if field.kind == "buffer"]

    @cached_property
    def _form(self) -> CheckedForm:
        form = checked_form(self._program.module, self._signature, self._program.options.width)
        self._printed = PrintBuffer(memory.HostMemory(), form.layout.formats, self._signature.name)
        self._launcher.add(form.code, KernelWords(self._signature).general_plan(form.code, form.plan))
        return form

    def compile(self) -> None:
        self._form  # noqa: B018

    def report(self) -> Mapping[str, object]:
        return {**self._form.plan.report(), "checked": True, "time_limit": self._time_limit, "threads": 1}

    @contextmanager
    def _inspection(self, arguments: Arguments) -> Iterator[Any]:
        checks, data = self._form.checks, self._program.data.address
        live = list(arrays.LIVE) if checks.searches else []  # keeps them alive during the launch
        given = map(arguments.spans.get, self._buffers)
        spans = [(span.buffer.address + span.start, span.nbytes) if span else (0, 0) for span in given]
        spans += [(buffer.address, buffer.nbytes) for buffer in live]
        listed = packed(word for span in spans for word in span)
        if not (
            opened := library().inspection_open(packed(checks.words), arguments.block, data, listed, len(spans), 0)
        ):
            raise DeviceError("there is not enough memory to check it", place="cpu", remedy="use smaller arrays")
        try:
            yield opened.contents
        finally:
            library().inspection_close(opened)

    def launch(self, grid: Grid, arguments: Arguments) -> Completion:
        with self._inspection(arguments) as inspection:
            extra = _words_at(ctypes.addressof(inspection) + ctypes.sizeof(inspection), inspection.extra_count)
            addresses = self._program.data.address, self._printed.address
            request = self._launcher.request(grid, arguments, *addresses, extra, threads=1)
            self._printed.clear()
            try:
                return self._run(request, arguments, inspection)
            finally:
                self._printed.drain(grid)  # a trap comes before the faults that follow from it

    def _run(self, request: Request, arguments: Arguments, inspection: Any) -> Completion:
        report, deadline = _words_at(inspection.report, inspection.report_words), time.monotonic() + self._time_limit

        def goes_on() -> bool:
            return not report[protocol.FAULTS] and bool(report[protocol.STOP])

        running = _runner().submit(self._launcher.run, request, arguments.block, (self, arguments), goes_on)
        if not self._watch(running, report, deadline) or library().inspection_conclude(ctypes.byref(inspection)):
            words = dict(zip(RANGE_WORDS, request.facts, strict=False))
            scene = Scene(self._program.module, self._signature, self._form.checks, words, self._time_limit)
            raise scene.first_fault(records_in(report))
        return Finished(running.result()[1][NANOSECONDS])

    def _watch(self, running: Future[Any], report: memoryview, deadline: float) -> bool:
        """Whether it ended in time. If not, or at Ctrl-C, it is told to stop."""
        try:
            running.result(min(deadline - time.monotonic(), threading.TIMEOUT_MAX))
        except TimeoutError:
            return False
        finally:
            while not running.done():
                with suppress(KeyboardInterrupt):  # a second one must not free the report under the kernel
                    report[protocol.STOP] = 0
                    library().launch_cancel()
                    wait([running], _STOPPING_SECONDS)
        return True


class CheckedProgram(CpuProgram):
    def kernel(self, signature: Signature) -> LoadedKernel:
        return CheckedKernel(self, signature)
