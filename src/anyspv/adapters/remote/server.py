"""The process that holds the driver. Its objects go by number."""

import contextlib
import importlib
import io
import itertools
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

from anyspv.adapters.base import Arguments, Grid, Options, Span
from anyspv.errors import Error, KernelFault
from anyspv.spirv.module import Module

Result = TypeVar("Result")
Place = tuple[int, int, int]  # a Span, with its buffer's number

_held: dict[int, Any] = {}
_numbers = itertools.count()


def _hold(value: object) -> int:
    _held[number := next(_numbers)] = value
    return number


def _span(place: Place) -> Span:
    return Span(_held[place[0]], *place[1:])


def discover(kind: str) -> list[tuple[str, str, int, str]]:
    found = importlib.import_module(f"anyspv.adapters.{kind}").discover()
    return [(entry.platform, entry.name, _hold(entry), entry.unusable) for entry in found]


def open_device(found: int) -> tuple[int, Any]:
    adapter = _held[found].open()
    return _hold(adapter), adapter.environment


def allocate(adapter: int, nbytes: int) -> tuple[int, int]:
    buffer = _held[adapter].allocate(nbytes)
    return _hold(buffer), buffer.address


def write(adapter: int, place: Place, data: bytes) -> None:
    _held[adapter].write(_span(place), memoryview(bytearray(data)))


def read(adapter: int, place: Place) -> bytearray:
    data = bytearray(place[2])
    _held[adapter].read(_span(place), memoryview(data))
    return data


def load(adapter: int, module: Module, options: Options) -> int:
    return _hold((module, _held[adapter].load(module, options)))


def kernel(program: int, name: str) -> int:
    module, loaded = _held[program]
    return _hold(loaded.kernel(module.kernels[name]))


def compile_kernel(kernel: int) -> None:
    _held[kernel].compile()


def report(kernel: int) -> dict[str, object]:
    return dict(_held[kernel].report())


def launch(kernel: int, grid: Grid, block: bytes, places: Mapping[int, Place]) -> tuple[float | Error, str]:
    """Waits. Returns the kernel's time, or its fault or why there is no time; and what it printed."""
    spans = {offset: _span(place) for offset, place in places.items()}
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        try:
            completion = _held[kernel].launch(grid, Arguments(block, spans))
            completion.wait()
        except KernelFault as fault:
            return fault, printed.getvalue()
    try:
        return completion.seconds(), printed.getvalue()
    except Error as error:
        return error, printed.getvalue()


def drop_and_call(dropped: list[int], function: Callable[..., Result], *arguments: object) -> Result:
    for number in dropped:
        del _held[number]
    return function(*arguments)
