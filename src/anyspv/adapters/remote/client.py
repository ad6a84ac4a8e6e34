"""An adapter whose calls go to the process in server.py. Launches finish before they return, and arrays are copied."""

import threading
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import TypeVar

from anyspv.adapters.base import Arguments, Buffer, Completion, Found, Grid, LoadedKernel, LoadedProgram, Options, Span
from anyspv.adapters.remote import server
from anyspv.environments.model import Environment
from anyspv.errors import DeviceError, Error, KernelFault
from anyspv.files import show
from anyspv.process import EndedError, Process
from anyspv.spirv.module import Module
from anyspv.spirv.signature import Signature

Result = TypeVar("Result")

COPY_BYTES = 16 << 20  # at a time


class _Link:
    """One process, shared by the devices of a kind."""

    def __init__(self, kind: str) -> None:
        self.kind, self._lock, self._process = kind, threading.Lock(), Process(resident=True)
        self.dropped: list[int] = []

    def call(self, function: Callable[..., Result], *arguments: object) -> Result:
        with self._lock:
            dropped = [self.dropped.pop() for _ in range(len(self.dropped))]
            try:
                result: Result = self._process.call(server.drop_and_call, dropped, function, *arguments)
            except EndedError as fate:
                remedy = "if a kernel faulted, find out why with checked=True on cpu; then start again"
                raise DeviceError(f"its driver, in another process, {fate}", place=self.kind, remedy=remedy) from None
        return result


@dataclass(eq=False)
class _Held:
    link: _Link
    number: int

    def __del__(self) -> None:
        self.link.dropped.append(self.number)  # it goes with the next call, as this may be in the middle of one


@dataclass(eq=False)
class _Buffer(_Held):
    address: int
    nbytes: int


def _place(span: Span) -> server.Place:
    assert isinstance(span.buffer, _Buffer)
    return span.buffer.number, span.start, span.nbytes


@dataclass
class _Finished:
    time: float | Error

    def wait(self) -> None:
        """There is nothing left to wait for."""

    def seconds(self) -> float:
        if isinstance(self.time, Error):
            raise self.time
        return self.time


class _Kernel(_Held):
    def compile(self) -> None:
        self.link.call(server.compile_kernel, self.number)

    def report(self) -> Mapping[str, object]:
        return self.link.call(server.report, self.number) | {"separate_process": True}

    def launch(self, grid: Grid, arguments: Arguments) -> Completion:
        places = {offset: _place(span) for offset, span in arguments.spans.items()}
        time, printed = self.link.call(server.launch, self.number, grid, arguments.block, places)
        show(printed)
        if isinstance(time, KernelFault):
            raise time
        return _Finished(time)


class _Program(_Held):
    def kernel(self, signature: Signature) -> LoadedKernel:
        return _Kernel(self.link, self.link.call(server.kernel, self.number, signature.name))


class RemoteAdapter:
    environment: Environment

    def __init__(self, link: _Link, found: int) -> None:
        self._link = link
        self._number, self.environment = link.call(server.open_device, found)

    def allocate(self, nbytes: int) -> Buffer:
        return _Buffer(self._link, *self._link.call(server.allocate, self._number, nbytes), nbytes)

    def share(self, address: int, nbytes: int) -> None:
        return None

    def write(self, span: Span, source: memoryview) -> None:
        number, start, nbytes = _place(span)
        for at in range(0, nbytes, COPY_BYTES):
            data = bytes(source.cast("B")[at : at + COPY_BYTES])
            self._link.call(server.write, self._number, (number, start + at, len(data)), data)

    def read(self, span: Span, destination: memoryview) -> None:
        number, start, nbytes = _place(span)
        for at in range(0, nbytes, COPY_BYTES):
            data = self._link.call(server.read, self._number, (number, start + at, min(COPY_BYTES, nbytes - at)))
            destination.cast("B")[at : at + len(data)] = data

    def load(self, module: Module, options: Options) -> LoadedProgram:
        return _Program(self._link, self._link.call(server.load, self._number, module, options))


def discover(kind: str) -> list[Found]:
    link = _Link(kind)
    listed = link.call(server.discover, kind)
    return [Found(platform, name, partial(RemoteAdapter, link, found), why) for platform, name, found, why in listed]
