"""Checked programs and kernels."""

import os
import struct
import threading
import time
from collections.abc import Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from functools import cache, cached_property
from typing import Any, NamedTuple

from anyspv.adapters.base import Arguments, Completion, Grid, LoadedKernel, Span
from anyspv.adapters.cpu import memory
from anyspv.adapters.cpu.checked import arrays
from anyspv.adapters.cpu.checked.faults import Scene
from anyspv.adapters.cpu.launcher import NANOSECONDS, Launcher, library
from anyspv.adapters.cpu.program import CpuProgram, Finished
from anyspv.adapters.launching import PrintBuffer
from anyspv.codegen.abi.form import cached
from anyspv.codegen.abi.layout import WORD, Layout
from anyspv.codegen.checked import protocol
from anyspv.codegen.checked.compiler import compile_checked
from anyspv.codegen.checked.protocol import Checks, Entry, Home, Owner, Record
from anyspv.codegen.cpu.plan import LAUNCH_WORDS, RANGE_WORDS, SCRATCH_ALIGNMENT, Plan
from anyspv.codegen.cpu.target import host_target
from anyspv.spirv.signature import Signature
from anyspv.spirv.types import align_up

DEFAULT_TIME_LIMIT = 30.0
_STOPPING_SECONDS = 0.01
_NEVER = (1 << 64) - 1
_NEVER_SECONDS = 1e9
_WORD = struct.Struct("Q")


@cache
def _runner() -> ThreadPoolExecutor:
    """Launches run in a thread of their own, since one in native code can notice neither a deadline nor a signal."""
    return ThreadPoolExecutor(1, "anyspv-checked")


os.register_at_fork(after_in_child=_runner.cache_clear)


def _words(values: Sequence[int]) -> tuple[memory.HostBuffer, memoryview]:
    buffer = memory.allocate(WORD * len(values), dense=False)
    view = memory.view(buffer.address, buffer.nbytes)
    struct.pack_into(f"{len(values)}Q", view, 0, *values)
    return buffer, view.cast("Q")


class _Loaded(NamedTuple):
    layout: Layout
    plan: Plan
    checks: Checks
    printed: PrintBuffer


class CheckedKernel:
    def __init__(self, program: CpuProgram, signature: Signature) -> None:
        self._program, self._signature, self._launcher = program, signature, Launcher(signature)
        self._time_limit = program.options.time_limit or DEFAULT_TIME_LIMIT

    @cached_property
    def _form(self) -> _Loaded:
        module, signature, width = self._program.module, self._signature, self._program.options.width
        key = ("cpu checked", module.digest, signature.name, repr((width, host_target())))
        code, layout, _, details = cached(key, lambda: compile_checked(module, signature, host_target(), width))
        plan, checks = Plan.from_json(details["plan"]), Checks.from_json(details["checks"])
        printed = PrintBuffer(memory.HostMemory(), layout.formats, signature.name)
        self._launcher.add(0, code, plan, frozenset(), _NEVER_SECONDS)
        return _Loaded(layout, plan, checks, printed)

    def compile(self) -> None:
        self._form  # noqa: B018

    def report(self) -> Mapping[str, object]:
        checked = {"checked": True, "time_limit": self._time_limit, "threads": self._launcher.threads}
        return {**self._form.plan.report(), **checked}

    def _objects(self, spans: Mapping[int, Span], live: Sequence[arrays.TrackedBuffer]) -> list[Entry]:
        """The last that holds an address names it, so memory is read-only only if every way to it is."""
        module, start = self._program.module, self._program.data.address
        found = [(Owner(Home.ARRAY), buffer.address, buffer.nbytes) for buffer in live]
        found += [(owner, start + at, size) for at, (owner, size) in protocol.program_variables(module).items()]
        for offset, span in spans.items():
            owner = protocol.argument_owner(module, self._signature, offset)
            found.append((owner, span.buffer.address + span.start, span.nbytes))
        found.sort(key=lambda entry: not entry[0].read_only)
        return [Entry(owner.word, base, size) for owner, base, size in found]

    def _sizes(self, arguments: Arguments) -> dict[str, int]:
        """Of the object behind each pointer argument."""
        sizes = {name: 0 for name in self._form.layout.words if name.startswith("size.")}
        for offset in self._form.layout.local_arguments:
            (sizes[f"size.{offset}"],) = _WORD.unpack_from(arguments.block, offset)
        return sizes | {f"size.{offset}": span.nbytes for offset, span in arguments.spans.items()}

    def launch(self, grid: Grid, arguments: Arguments) -> Completion:
        layout, _, checks, printed = self._form
        live = list(arrays.LIVE) if checks.searches else []  # keeps them alive during the launch
        entries = self._objects(arguments.spans, live) if checks.searches else []
        table, _ = _words([word for entry in entries for word in entry])
        room = protocol.RECORDS_A_THREAD * self._launcher.threads
        report_buffer, report = _words([_NEVER, _NEVER, 0] + [0] * len(Record._fields) * room)

        _, local_end = layout.place_locals(arguments.block)
        shadow = align_up(local_end, SCRATCH_ALIGNMENT)
        extras = self._sizes(arguments) | {
            "local_end": local_end,
            "shadow": shadow,
            "shadow_end": shadow + checks.shadow.nbytes(local_end),
            "report": report_buffer.address,
            "records": room,
            "table": table.address,
            "table_end": table.address + table.nbytes,
        }
        extra = [extras[name] for name in layout.words[len(LAUNCH_WORDS) :]]
        addresses = self._program.data.address, printed.address
        request = self._launcher.request(grid, arguments, *addresses, extra, extras["shadow_end"])
        keep, deadline = (self, arguments, live, table, report_buffer), time.monotonic() + self._time_limit

        def goes_on() -> bool:
            return not report[protocol.RECORDED] and bool(report[protocol.STOP])

        printed.clear()
        try:
            running = _runner().submit(self._launcher.run, request, arguments.block, keep, goes_on)
            if not self._watch(running, report, deadline) or report[protocol.RECORDED]:
                words = dict(zip(RANGE_WORDS, request.facts, strict=False))
                scene = Scene(self._program.module, self._signature, checks.sites, words, self._time_limit)
                raise scene.fault(_records(report))
        finally:
            printed.drain(grid)  # a trap comes before the faults that follow from it
        return Finished(running.result()[1][NANOSECONDS])

    def _watch(self, running: Future[Any], report: memoryview, deadline: float) -> bool:
        """Whether it ended in time. If not, or at Ctrl-C, it is told to stop."""
        try:
            running.result(min(deadline - time.monotonic(), threading.TIMEOUT_MAX))
        except TimeoutError:
            return False
        finally:
            while not running.done():
                report[protocol.STOP] = 0
                library().launch_cancel()
                wait([running], _STOPPING_SECONDS)
        return True


def _records(report: memoryview) -> list[Record]:
    size = len(Record._fields)
    starts = range(protocol.FIRST_RECORD, len(report), size)[: report[protocol.RECORDED]]
    return [Record(*report[start : start + size]) for start in starts]


class CheckedProgram(CpuProgram):
    def kernel(self, signature: Signature) -> LoadedKernel:
        return CheckedKernel(self, signature)
