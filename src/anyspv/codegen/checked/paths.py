"""Number each place in a kernel together with the calls that lead to it.

A function's places and calls have consecutive numbers, and a call has as many as its callee. So a function is passed
its first number, and once all is inlined every number is a constant.
"""

import os
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from anyspv.codegen.checked.protocol import Frame
from anyspv.llvm.primitives import KERNEL_SYMBOL
from anyspv.spirv.module import Module
from anyspv.spirv.positions import Position

_KERNEL_BODY = "__clang_ocl_kern_imp_"  # clang has each kernel call a copy of itself


class _Step(NamedTuple):
    first: int
    position: int  # among the translator's, or -1
    callee: str


class Paths:
    def __init__(self, positions: Sequence[Position]) -> None:
        self.positions = positions
        self._steps: dict[str, list[_Step]] = {}
        self._sizes: dict[str, int] = {}

    def add(self, function: str, position: int, callee: str = "") -> int:
        """Gives its number within the function."""
        first = self._sizes.get(function, 0)
        self._steps.setdefault(function, []).append(_Step(first, position, callee))
        self._sizes[function] = first + (self._sizes[callee] if callee else 1)
        return first

    def _follow(self, module: Module, number: int) -> Iterator[Position]:
        function: str = KERNEL_SYMBOL
        while function and number >= 0:
            steps = self._steps[function]
            first, position, function = steps[bisect_right(steps, number, key=lambda step: step.first) - 1]
            number -= first
            found = self.positions[position] if position >= 0 else None
            name = module.names.get(found.instruction.operands[0], "") if found and function else ""
            if found and not name.startswith(_KERNEL_BODY):
                yield found

    def frames(self, module: Module, number: int) -> list[Frame]:
        """The innermost first. Where any has a line, those without are left out: anyspv or a library wrote them."""
        path = list(self._follow(module, number))[::-1]
        with_lines = [Frame(os.path.normpath(file), line, column) for _, file, line, column in path if line]
        return with_lines or [Frame(module.place(each.instruction), 0, 0) for each in path]
