"""Launch through native/launch, which runs a kernel on every usable core without the GIL."""

import ctypes
import os
import weakref
from collections.abc import Callable, Iterable, Sequence
from enum import IntEnum
from functools import cache
from typing import Any, NamedTuple

from anyspv.adapters.base import Arguments, Grid
from anyspv.adapters.cpu import words
from anyspv.codegen.abi.form import Facts
from anyspv.codegen.cpu.plan import RUN_SYMBOL
from anyspv.errors import ArgumentError, DeviceError
from anyspv.libraries import LAUNCH_LIBRARY
from anyspv.spirv.signature import Signature

_WORD, _POINTER, _BYTES = ctypes.c_uint64, ctypes.c_void_p, ctypes.c_char_p


class Inspection(ctypes.Structure):
    """The extra words follow it."""

    _fields_ = tuple((name, _WORD) for name in ("report", "report_words", "mapping", "mapping_bytes", "extra_count"))


_PROTOTYPES: dict[str, tuple[Any, ...]] = {
    "launcher_create": (_POINTER, _BYTES),
    "launcher_add": (ctypes.c_bool, _POINTER, _POINTER, _BYTES),
    "launcher_destroy": (None, _POINTER),
    "launch_step": (ctypes.c_int, _POINTER),
    "launch_step_on": (ctypes.c_int, _POINTER, _BYTES),
    "launch_cancel": (None,),
    "range_facts": (ctypes.c_bool, _BYTES, _WORD, _POINTER),
    "inspection_open": (ctypes.POINTER(Inspection), _BYTES, _BYTES, _WORD, _BYTES, _WORD, ctypes.c_bool),
    "inspection_conclude": (ctypes.c_bool, _POINTER),
    "inspection_close": (None, _POINTER),
    "fill_as_unwritten": (None, _POINTER, _WORD),
    "threads_wanted": (_WORD,),
    "threads_in_pool": (_WORD,),
}
_MAX_PARTS = 8
_PADDING = bytes(8)  # a block is read up to the next word
NANOSECONDS, LATEST, SHAPE, _RUNNING = 20, 21, 22, 25  # places in a Launch
_LAUNCH_WORDS = 27 + _MAX_PARTS
_Launch = _WORD * _LAUNCH_WORDS


class Status(IntEnum):
    DONE = 0
    RUNNING = 1
    NEXT_PART = 2
    NO_FORM = 3
    RIPE = 4
    NO_MEMORY = 5


@cache
def library() -> Any:
    loaded = ctypes.CDLL(str(LAUNCH_LIBRARY))
    for name, (result, *parameters) in _PROTOTYPES.items():
        getattr(loaded, name).restype, getattr(loaded, name).argtypes = result, parameters
    return loaded


def thread_count() -> int:
    if not library().threads_wanted():
        cause = f"{os.environ.get('ANYSPV_THREADS')!r} is not a number from 1 to 1024"
        raise ArgumentError(cause, place="ANYSPV_THREADS", remedy="correct or unset it")
    return int(library().threads_in_pool())


def range_facts(grid: Grid) -> Facts:
    """Of its first part."""
    facts, given = (_WORD * len(words.RANGE_FACTS))(), words.packed(words.range_of(grid))
    any(library().range_facts(given, part, facts) for part in range(_MAX_PARTS))
    return words.named_facts(words.RANGE_FACTS, facts[:]) if all(grid.global_size) else frozenset()


class Request(NamedTuple):
    launch: bytes
    facts: Any
    pointed_to: object


_unfinished: list[tuple[Any, object]] = []  # a launch that has the threads, and what it needs
os.register_at_fork(after_in_child=_unfinished.clear)


def _finish_part() -> None:
    while _unfinished:
        if _unfinished[0][0][_RUNNING]:
            library().launch_step(_unfinished[0][0])
        else:
            _unfinished.clear()


def _as_words(values: Iterable[int]) -> Any:
    listed = list(values)
    return (_WORD * len(listed))(*listed)


class Launcher:
    """The forms of one kernel that are loaded in this process."""

    def __init__(self, signature: Signature) -> None:
        self.threads, self._words, self._libraries = thread_count(), words.KernelWords(signature), list[object]()
        self._step, self._handle = library().launch_step_on, library().launcher_create(self._words.arguments)
        if not self._handle:
            raise MemoryError
        weakref.finalize(self, library().launcher_destroy, self._handle).atexit = False

    def add(self, code: bytes, described: bytes) -> None:
        """`described` is from `KernelWords.plan`."""
        from anyspv.adapters.cpu.linking import link

        self._libraries.append(linked := link(code, [RUN_SYMBOL]))
        if not library().launcher_add(self._handle, linked[RUN_SYMBOL], described):
            raise MemoryError

    def request(
        self, grid: Grid, arguments: Arguments, data: int, printed: int, extra: Sequence[int] = (), threads: int = 0
    ) -> Request:
        """It serves any arguments whose spans have the same places and sizes.

        `data` and `printed` are the addresses of the program's variables and the print buffer.
        """
        places = [word for offset, span in arguments.spans.items() for word in (offset, span.nbytes)]
        spans, more = _as_words(places * 2), _as_words(extra)
        facts, at = (_WORD * (2 * len(self._words.keys)))(), ctypes.addressof
        given = [self._handle, *words.range_of(grid), 0, at(spans), len(arguments.spans), data, printed]
        launch = _Launch(*given, at(more), len(extra), at(facts), threads)
        return Request(bytes(launch), facts, (spans, more))

    def facts(self, request: Request) -> Facts:
        """After NO_FORM or RIPE."""
        return words.named_facts(self._words.keys, request.facts[:])

    def run(
        self, request: Request, block: bytes, keep: object, goes_on: Callable[[], bool] | None = None
    ) -> tuple[int, Any]:
        """A Status, and the Launch. `keep` must stay alive meanwhile, and `goes_on` is asked between parts.

        Python gets control every few milliseconds, so a signal's exception ends the launch between units.
        """
        if _unfinished:  # a second interrupt came while it was stopping, or a signal handler is the caller
            _finish_part()
        launch, step, block = _Launch.from_buffer_copy(request.launch), self._step, block + _PADDING
        try:
            while True:
                _unfinished[:] = ((launch, (self, request, block, keep)),)
                status = step(launch, block)
                if (
                    not status
                    or status > Status.NEXT_PART
                    or (status == Status.NEXT_PART and goes_on and not goes_on())
                ):
                    break
            _unfinished.clear()
        finally:
            if _unfinished:
                library().launch_cancel()
                _finish_part()
        if status and status == Status.NO_MEMORY:
            cause = "there is not enough memory for its threads' private and local variables"
            raise DeviceError(cause, place="cpu", remedy="use smaller arrays or work-groups")
        return status, launch
