"""Programs and kernels on the built-in device."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from math import prod
from operator import attrgetter
from typing import Any

from anyspv.adapters.base import Arguments, Completion, Grid, LoadedKernel, Options
from anyspv.adapters.cpu import memory
from anyspv.adapters.cpu.guessing import facts_before_launch
from anyspv.adapters.cpu.launcher import LATEST, NANOSECONDS, SHAPE, Launcher, Request, Status
from anyspv.adapters.cpu.specialiser import Compiled, Specialiser
from anyspv.adapters.launching import Placed, PrintBuffer
from anyspv.llvm.data import program_data
from anyspv.spirv.module import Module
from anyspv.spirv.signature import Signature

MAX_REMEMBERED = 64
_nbytes = attrgetter("nbytes")


@dataclass(slots=True)
class Finished:
    nanoseconds: int

    def wait(self) -> None:
        """There is nothing left to wait for."""

    def seconds(self) -> float:
        return self.nanoseconds / 1e9


class CpuKernel:
    def __init__(self, program: "CpuProgram", signature: Signature) -> None:
        self._program, self._signature = program, signature
        self._specialiser = Specialiser(program.module, signature, program.options)
        self._launcher = Launcher(signature)
        # A plain dict, since a cache around a bound method would keep the kernel and its code alive in a cycle.
        self._requests: dict[tuple[Any, ...], Request] = {}
        self._printed = PrintBuffer(memory.HostMemory(), (), signature.name)
        self._latest, self._has_form = -1, False

    def _add(self, form: Compiled) -> None:
        if form.formats and not self._printed.address:
            self._printed = PrintBuffer(memory.HostMemory(), form.formats, self._signature.name)
            self._requests.clear()
        self._launcher.add(form.code, form.described(self._specialiser.words))
        self._has_form = True

    def compile(self) -> None:
        """Sizes and scalars are not known yet, so this form assumes only what the kernel itself requires."""
        if not self._has_form:
            self._add(self._specialiser.compile(facts_before_launch(self._signature.required_local_size)))

    def report(self) -> Mapping[str, object]:
        """Describes the code that ran last."""
        self.compile()
        return {**self._specialiser.report(self._latest), "threads": self._launcher.threads}

    def _request(self, key: tuple[Any, ...], grid: Grid, arguments: Arguments) -> Request:
        if len(self._requests) >= MAX_REMEMBERED:
            self._requests.clear()
        self._requests[key] = self._launcher.request(grid, arguments, self._program.data.address, self._printed.address)
        return self._requests[key]

    def launch(self, grid: Grid, arguments: Arguments) -> Completion:
        block, spans = arguments
        key = (grid, *spans, *map(_nbytes, spans.values()))
        while True:
            request, printed = self._requests.get(key) or self._request(key, grid, arguments), self._printed
            if printed.address:
                printed.clear()
            try:
                status, launch = self._launcher.run(request, block, (self, spans))
            finally:
                if printed.address:
                    printed.drain(grid)
            if not status:
                self._latest = launch[LATEST]
                return Finished(launch[NANOSECONDS])
            facts, specialiser = self._launcher.facts(request), self._specialiser
            if status == Status.NO_FORM:
                self._add(specialiser.serving(facts, prod(grid.global_size)))
                continue
            specialiser.keep_winner(facts, launch[SHAPE])
            if step := specialiser.next_step(facts, specialiser.history):
                self._add(specialiser.compile(*step))


class CpuProgram:
    def __init__(self, module: Module, options: Options) -> None:
        self.module, self.options = module, options

    @cached_property
    def data(self) -> Placed:
        """The program-scope variables."""
        return Placed(memory.HostMemory(), program_data(self.module))

    def kernel(self, signature: Signature) -> LoadedKernel:
        return CpuKernel(self, signature)
