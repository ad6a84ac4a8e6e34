"""Checked programs and kernels."""

import os
import pickle
import struct
import threading
import time
from collections.abc import Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from functools import cache, cached_property

from anyspv import cache as disk
from anyspv.adapters.base import Arguments, Completion, Grid, LoadedKernel, Span
from anyspv.adapters.cpu import memory, ranges
from anyspv.adapters.cpu.checked import arrays
from anyspv.adapters.cpu.checked.faults import Scene
from anyspv.adapters.cpu.program import CpuProgram, Finished, drain
from anyspv.adapters.cpu.threads import SHORT_LAUNCH_NS, LoadedCode, job, load_kernel, pool
from anyspv.adapters.cpu.variants import machine_code
from anyspv.codegen.checks import protocol
from anyspv.codegen.checks.compiler import CheckedCode, generate_checked
from anyspv.codegen.checks.protocol import WORD, Entry, Home, Owner, Record
from anyspv.codegen.cpu.plan import SCRATCH_ALIGNMENT
from anyspv.codegen.cpu.target import host_target
from anyspv.llvm import printing
from anyspv.spirv.signature import Signature
from anyspv.spirv.types import align_up

DEFAULT_TIME_LIMIT = 30.0
_STOPPING_SECONDS = 0.01
_NEVER = (1 << 64) - 1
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


class CheckedKernel:
    def __init__(self, program: CpuProgram, signature: Signature) -> None:
        self._program, self._signature, self._pool = program, signature, pool()
        self._offsets = protocol.extra_offsets(signature)
        self._time_limit = program.options.time_limit or DEFAULT_TIME_LIMIT
        self._last_ns = SHORT_LAUNCH_NS

    @cached_property
    def _compiled(self) -> tuple[CheckedCode, LoadedCode]:
        module, name, width = self._program.module, self._signature.name, self._program.options.width
        key = ("cpu checked", module.digest, name, repr((width, host_target())))
        if (entry := disk.fetch(key)) is None:
            text, code = generate_checked(module, self._signature, host_target(), width)
            entry = pickle.dumps((code, machine_code(text, host_target(), f"{module.source}, {name}")))
            disk.store(key, entry)
        code, image = pickle.loads(entry)  # it is as trusted as the machine code in it
        return code, load_kernel(image)

    @property
    def _code(self) -> CheckedCode:
        return self._compiled[0]

    @cached_property
    def _print_buffer(self) -> memory.HostBuffer:
        return memory.allocate(printing.BUFFER_BYTES if self._code.formats else 0, dense=False)

    def compile(self) -> None:
        self._compiled  # noqa: B018

    def report(self) -> Mapping[str, object]:
        checked = {"checked": True, "time_limit": self._time_limit, "threads": self._pool.threads}
        return {**self._code.plan.report(), **checked}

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

    def _lay_out_locals(self, block: bytearray) -> dict[str | int, int]:
        """Place the local arguments, and the shadow after them. Gives the extra words that describe these."""
        extras: dict[str | int, int] = {}
        end = self._code.plan.local_bytes
        for parameter in self._signature.parameters:
            if parameter.kind == "local":
                (extras[parameter.offset],) = _WORD.unpack_from(block, parameter.offset)
                _WORD.pack_into(block, parameter.offset, start := align_up(end, SCRATCH_ALIGNMENT))
                end = start + extras[parameter.offset]
        shadow = align_up(end, SCRATCH_ALIGNMENT)
        return extras | {
            "local_end": end,
            "shadow": shadow,
            "shadow_end": shadow + self._code.checks.shadow.nbytes(end),
        }

    def launch(self, grid: Grid, arguments: Arguments) -> Completion:
        live = list(arrays.LIVE) if self._code.checks.searches else []  # keeps them alive during the launch
        entries = self._objects(arguments.spans, live) if self._code.checks.searches else []
        table, _ = _words([word for entry in entries for word in entry])
        room = protocol.RECORDS_A_THREAD * self._pool.threads
        report_buffer, report = _words([_NEVER, _NEVER, 0] + [0] * len(Record._fields) * room)

        block = bytearray(arguments.block.ljust(max(self._offsets.values()) + WORD, b"\0"))
        extras = self._lay_out_locals(block) | {offset: span.nbytes for offset, span in arguments.spans.items()}
        extras |= {"report": report_buffer.address, "table": table.address, "table_end": table.address + table.nbytes}
        extras["records"] = room
        for name, offset in self._offsets.items():
            _WORD.pack_into(block, offset, extras.get(name, 0))

        addresses: ranges.Words = {
            "program_data": self._program.data.address,
            "print_buffer": self._print_buffer.address,
        }
        deadline, elapsed = time.monotonic() + self._time_limit, 0
        keep = (self, arguments, live, table, report_buffer)
        try:
            for words in map(dict, ranges.range_parts(grid)):
                layout = ranges.lay_out(self._code.plan, words | addresses, extras["shadow_end"], self._pool.threads)
                in_time = self._watch(_runner().submit(self._run, layout, bytes(block), keep), report, deadline)
                if report[protocol.RECORDED] or not in_time:
                    sites = self._code.checks.sites
                    raise Scene(self._program.module, self._signature, sites, words, self._time_limit).fault(
                        _records(report)
                    )
                elapsed += self._last_ns
        finally:
            if self._code.formats:  # a trap comes before the faults that follow from it
                drain(self._print_buffer, self._code.formats, self._signature.name, grid)
        return Finished(elapsed)

    def _run(self, layout: ranges.Layout, block: bytes, keep: object) -> None:
        header, units, scratch_size = layout
        prepared = job(self._compiled[1], header + block, scratch_size, units)
        self._last_ns = self._pool.run(prepared, self._last_ns < SHORT_LAUNCH_NS, keep)

    def _watch(self, running: Future[None], report: memoryview, deadline: float) -> bool:
        """Whether it ended in time. If not, or at Ctrl-C, it is told to stop."""
        try:
            running.result(min(deadline - time.monotonic(), threading.TIMEOUT_MAX))
        except TimeoutError:
            return False
        finally:
            while not running.done():
                report[protocol.STOP] = 0
                self._pool.cancel()
                wait([running], _STOPPING_SECONDS)
        return True


def _records(report: memoryview) -> list[Record]:
    size = len(Record._fields)
    starts = range(protocol.FIRST_RECORD, len(report), size)[: report[protocol.RECORDED]]
    return [Record(*report[start : start + size]) for start in starts]


class CheckedProgram(CpuProgram):
    def kernel(self, signature: Signature) -> LoadedKernel:
        return CheckedKernel(self, signature)
