"""Programs and kernels on the built-in device."""

import struct
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from math import prod
from operator import attrgetter
from typing import Any, TypeVar

from anyspv.adapters.base import Arguments, Completion, Grid, LoadedKernel, Options, Span
from anyspv.adapters.cpu import memory, tiling
from anyspv.adapters.cpu.specialiser import LoadedForm, Specialiser
from anyspv.adapters.cpu.threads import SHORT_LAUNCH_NS, Job, job, pool
from anyspv.adapters.launching import Placed, PrintBuffer
from anyspv.codegen.abi.fields import Field, argument_fields
from anyspv.codegen.abi.form import Facts
from anyspv.llvm.data import program_data
from anyspv.spirv.module import Module
from anyspv.spirv.signature import Signature

T = TypeVar("T")

MAX_REMEMBERED = 64
_nbytes = attrgetter("nbytes")
_INTEGER_CODES = {"i8": "b", "i16": "h", "i32": "i", "i64": "q"}


@dataclass(slots=True)
class Finished:
    nanoseconds: int

    def wait(self) -> None:
        """There is nothing left to wait for."""

    def seconds(self) -> float:
        return self.nanoseconds / 1e9


@dataclass(slots=True)
class _Part:
    """How one part of a range runs on one form."""

    form: LoadedForm
    units: tiling.Units
    printed: PrintBuffer
    last_ns: int = SHORT_LAUNCH_NS


_Step = tuple[_Part, Facts, Job]


def _reader(fields: list[Field]) -> Callable[[bytes], tuple[int, ...]]:
    """Unpacks `fields`, which are in order, from an argument block."""
    ends = [0, *(field.offset + field.size for field in fields)]
    pairs = zip(fields, ends, strict=False)
    codes = (f"{field.offset - end}x{_INTEGER_CODES[field.type]}" for field, end in pairs)
    return struct.Struct("<" + "".join(codes)).unpack_from


def _remember(table: dict[Any, T], key: Any, value: T) -> T:
    if len(table) >= MAX_REMEMBERED:
        table.clear()
    table[key] = value
    return value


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
        self._specialiser = Specialiser(program.module, signature, program.options)
        fields = sorted(argument_fields(signature))
        integers = [field for field in fields if field.kind == "number" and field.type in _INTEGER_CODES]
        self._integer_offsets, self._read_integers = [field.offset for field in integers], _reader(integers)
        # Plain dicts, since a cache around a bound method would keep the kernel and its code alive in a cycle.
        self._parts: dict[tuple[Any, ...], _Part] = {}
        self._launches: dict[tuple[Any, ...], list[_Step]] = {}
        self._latest: LoadedForm | None = None
        self._ripe: LoadedForm | None = None
        self._printed: PrintBuffer | None = None
        self._pool = pool()

    def compile(self) -> None:
        """Sizes and scalars are not known yet, so this form assumes only what the kernel itself requires."""
        if not self._specialiser.compiled:
            self._specialiser.compile(tiling.facts_before_launch(self._signature.required_local_size))

    def report(self) -> Mapping[str, object]:
        """Describes the code that ran last."""
        self.compile()
        return {**(self._latest or self._specialiser.compiled[-1]).plan.report(), "threads": self._pool.threads}

    def _part(self, form: LoadedForm, words: Facts, local_end: int) -> _Part:
        printed = self._printed or PrintBuffer(memory.HostMemory(), form.layout.formats, self._signature.name)
        self._printed = printed
        addresses: tiling.Words = {"program_data": self._program.data.address, "print_buffer": printed.address}
        units = tiling.divide(form.plan, form.layout, dict(words) | addresses, local_end, self._pool.threads)
        return _Part(form, units, printed)

    def _prepare(self, grid: Grid, block: bytes, spans: Mapping[int, Span]) -> list[_Step]:
        known: list[tuple[str | int, int]] = list(zip(self._integer_offsets, self._read_integers(block), strict=True))
        known += [("disjoint", 1)] if _are_disjoint(spans) else []
        steps = []
        for words in tiling.range_parts(grid):
            facts = words.union(known)
            form = self._specialiser.serving(facts, prod(grid.global_size))
            placed, local_end = form.layout.place_locals(block)
            part = self._parts.get(key := (form, words, local_end)) or _remember(self._parts, key, self._part(*key))
            record, total, scratch_size = part.units
            steps.append((part, facts, job(form.code, placed + record, scratch_size, total)))
            if not form.plan.grouped:  # tiles cover the whole range, whatever its work-groups
                return steps[-1:]
        return steps

    def launch(self, grid: Grid, arguments: Arguments) -> Completion:
        block, spans = arguments
        if self._ripe:  # only now is it certain that there is another launch to gain from it
            ripe, self._ripe = self._ripe, None
            if self._specialiser.promote(ripe):
                self._launches.clear()
        key = (grid, block, *map(_nbytes, spans.values()))
        elapsed = 0
        steps = self._launches.get(key) or _remember(self._launches, key, self._prepare(grid, block, spans))
        if (printed := steps[0][0].printed).address:
            printed.clear()
        try:
            for part, facts, prepared in steps:
                form = self._latest = part.form
                part.last_ns = self._pool.run(prepared, part.last_ns < SHORT_LAUNCH_NS, (self, spans))
                elapsed += part.last_ns
                if form.note(facts, part.last_ns):
                    self._ripe = form
        finally:
            if printed.address:
                printed.drain(grid)
        return Finished(elapsed)


class CpuProgram:
    def __init__(self, module: Module, options: Options) -> None:
        self.module, self.options = module, options

    @cached_property
    def data(self) -> Placed:
        """The program-scope variables."""
        return Placed(memory.HostMemory(), program_data(self.module))

    def kernel(self, signature: Signature) -> LoadedKernel:
        return CpuKernel(self, signature)
