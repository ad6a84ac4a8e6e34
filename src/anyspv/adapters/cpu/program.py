"""Programs and kernels on the built-in device."""

import struct
import sys
import time
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from math import prod
from typing import Any, NamedTuple

from anyspv.adapters.base import Arguments, Completion, Grid, LoadedKernel, Options, Span
from anyspv.adapters.cpu import memory, ranges
from anyspv.adapters.cpu.threads import SHORT_LAUNCH_NS, pool
from anyspv.adapters.cpu.variants import Variant, Variants
from anyspv.codegen.cpu.plan import SCRATCH_ALIGNMENT, Facts
from anyspv.codegen.entry import Field, argument_fields
from anyspv.llvm import printing
from anyspv.llvm.data import program_data
from anyspv.spirv.module import Module
from anyspv.spirv.signature import Signature
from anyspv.spirv.types import align_up

MAX_REMEMBERED_LAUNCHES = 256
_WORD = struct.Struct("Q")
_INTEGER_CODES = {"i8": "b", "i16": "h", "i32": "i", "i64": "q"}


class Finished(NamedTuple):
    nanoseconds: int

    def wait(self) -> None:
        """There is nothing left to wait for."""

    def seconds(self) -> float:
        return self.nanoseconds / 1e9


@dataclass(slots=True)
class _Part:
    """All that one part of a range needs to run, kept for the next launch that is like it."""

    words: ranges.Words
    facts: Facts
    variant: Variant
    layout: ranges.Layout
    local_starts: list[tuple[int, int]]  # each local argument's offset in the block, and its place in the scratch
    last_ns: int = SHORT_LAUNCH_NS
    total_ns: int = 0


def _reader(fields: list[Field], codes: Mapping[str, str]) -> struct.Struct:
    """Unpacks `fields`, which are in order, from an argument block."""
    ends = [0, *(field.offset + field.size for field in fields)]
    gaps = (f"{field.offset - end}x{codes.get(field.type, 'Q')}" for field, end in zip(fields, ends, strict=False))
    return struct.Struct("<" + "".join(gaps))


def _are_disjoint(spans: Mapping[int, Span]) -> bool:
    end = 0
    for start, nbytes in sorted([(buffer.address + start, nbytes) for buffer, start, nbytes in spans.values()]):
        if start < end:
            return False
        end = start + nbytes
    return True


class CpuKernel:
    def __init__(self, program: "CpuProgram", signature: Signature) -> None:
        self._program, self._signature = program, signature
        self._variants = Variants(program.module, signature, program.options)
        fields = (
            field for field in argument_fields(signature) if field.kind == "local" or field.type in _INTEGER_CODES
        )
        self._fields = sorted(field for field in fields if field.kind != "padding")
        self._read_fields = _reader(self._fields, _INTEGER_CODES).unpack_from
        self._prepared: dict[tuple[Any, ...], list[_Part]] = {}
        self._latest: Variant | None = None
        self._pool = pool()

    @cached_property
    def _print_buffer(self) -> memory.HostBuffer:
        return memory.allocate(printing.BUFFER_BYTES, dense=False)

    def compile(self) -> None:
        """Sizes and scalars are not known yet, so this form assumes only what the kernel itself requires."""
        if not self._variants.compiled:
            facts: Facts = frozenset({("small", 1)})
            if size := self._signature.required_local_size:
                (words,) = ranges.range_parts(Grid(3, size, size, (0, 0, 0)))
                facts |= {fact for fact in words.items() if str(fact[0]).startswith(("local", "group"))}
            self._latest = self._variants.compile(facts)

    def report(self) -> Mapping[str, object]:
        """Describes the code that ran last."""
        self.compile()
        return {**(self._latest or self._variants.compiled[-1]).plan.report(), "threads": self._pool.threads}

    def _part(self, words: ranges.Words, facts: Facts, variant: Variant, values: tuple[int, ...]) -> _Part:
        local_starts, end = [], variant.plan.local_bytes
        for field, nbytes in zip(self._fields, values, strict=True):
            if field.kind == "local":
                local_starts.append((field.offset, start := align_up(end, SCRATCH_ALIGNMENT)))
                end = start + nbytes
        addresses: ranges.Words = {
            "program_data": self._program.data.address,
            "print_buffer": self._print_buffer.address if variant.formats else 0,
        }
        layout = ranges.lay_out(variant.plan, words | addresses, end, self._pool.threads)
        return _Part(words, facts, variant, layout, local_starts)

    def _prepare(self, grid: Grid, values: tuple[int, ...], disjoint: bool) -> list[_Part]:
        known: ranges.Words = {"disjoint": 1} if disjoint else {}
        known |= {
            field.offset: value for field, value in zip(self._fields, values, strict=True) if field.kind != "local"
        }
        parts = []
        for words in ranges.range_parts(grid):
            facts = frozenset(fact for fact in (words | known).items() if not str(fact[0]).startswith("units"))
            parts.append(self._part(words, facts, self._variants.serving(facts, prod(grid.global_size)), values))
            if not parts[-1].variant.plan.grouped:  # tiles cover the whole range, whatever its work-groups
                return parts[-1:]
        return parts

    def launch(self, grid: Grid, arguments: Arguments) -> Completion:
        block, spans = arguments
        key = (grid, values := self._read_fields(block), _are_disjoint(spans))
        if (parts := self._prepared.get(key)) is None:
            if len(self._prepared) >= MAX_REMEMBERED_LAUNCHES:
                self._prepared.clear()
            parts = self._prepared[key] = self._prepare(*key)
        elapsed = 0
        for number, part in enumerate(parts):
            if part.total_ns > 2e9 * part.variant.seconds:
                part = parts[number] = self._part(
                    part.words, part.facts, self._variants.promote(part.variant, part.facts), values
                )
            elapsed += self._run(part, block, arguments)
        return Finished(elapsed)

    def _run(self, part: _Part, block: bytes, keep: object) -> int:
        variant = self._latest = part.variant
        for offset, start in part.local_starts:
            block = block[:offset] + _WORD.pack(start) + block[offset + _WORD.size :]
        header, units, scratch_size = part.layout
        started = time.perf_counter_ns()
        try:
            short = part.last_ns < SHORT_LAUNCH_NS
            self._pool.run(variant.address, header + block, scratch_size, units, short, (self, keep))
            part.last_ns = time.perf_counter_ns() - started
        finally:
            if variant.formats:
                self._flush(variant.formats)
        part.total_ns += part.last_ns
        return part.last_ns

    def _flush(self, formats: tuple[str, ...]) -> None:
        records = memory.view(self._print_buffer.address, printing.BUFFER_BYTES)
        text = printing.render(records, formats)
        records[: printing.HEADER_BYTES] = bytes(printing.HEADER_BYTES)
        print(text, end="", file=sys.stdout)


class CpuProgram:
    def __init__(self, module: Module, options: Options) -> None:
        self.module, self.options = module, options

    @cached_property
    def data(self) -> memory.HostBuffer:
        """The program-scope variables."""
        image, alignment, relocations = program_data(self.module)
        block = memory.allocate(len(image), max(alignment, memory.ALIGNMENT), dense=False)
        contents = memory.view(block.address, len(image))
        contents[:] = image
        for at in relocations:
            _WORD.pack_into(contents, at, (_WORD.unpack_from(contents, at)[0] + block.address) % (1 << 64))
        return block

    def kernel(self, signature: Signature) -> LoadedKernel:
        return CpuKernel(self, signature)
