"""The compiled forms of one kernel, and the choice of what to specialise on."""

import json
import logging
import time
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

from anyspv import cache as disk
from anyspv.adapters.base import Options
from anyspv.adapters.cpu import native
from anyspv.codegen.cpu.plan import RUN_SYMBOL, Facts, Geometry, Plan
from anyspv.codegen.cpu.target import host_target
from anyspv.errors import UnsupportedError
from anyspv.spirv.module import Module
from anyspv.spirv.signature import Signature

if TYPE_CHECKING:
    from anyspv.llvm.kernel import KernelCode

log = logging.getLogger(__name__)

MAX_GUESSES = 4  # forms compiled because none fitted; the next one assumes nothing
MAX_PROMOTIONS = 8  # forms compiled because one launch kept coming back
LARGE_LAUNCH = 4096  # work-items; a smaller launch is not worth code of its own at first sight
ASSEMBLER_TIME_LIMIT = 300.0


@dataclass(eq=False)
class Variant:
    offered: Facts
    assumed: Facts  # those of the facts offered that the code relies on
    plan: Plan
    formats: tuple[str, ...]
    library: Any
    seconds: float  # that compiling it took

    @cached_property
    def address(self) -> int:
        return int(self.library[RUN_SYMBOL])


def likely_to_last(facts: Facts) -> Facts:
    """Leave out the scalars and the size of the range, except where a dimension is unused."""

    def lasts(key: str | int, value: int) -> bool:
        if isinstance(key, int):
            return False
        return value == {"global": 1, "offset": 0}.get(key.partition(".")[0], value)

    return frozenset(fact for fact in facts if lasts(*fact))


class Variants:
    """Optimistic at first: assume all that is true of a launch, then give up whatever turns out to change."""

    def __init__(self, module: Module, signature: Signature, options: Options) -> None:
        self.module, self.signature, self.options = module, signature, options
        self.compiled: list[Variant] = []
        self._guesses = self._promotions = 0

    @cached_property
    def _code(self) -> "KernelCode":
        from anyspv.llvm.kernel import translate_kernel

        return translate_kernel(self.module, self.signature.name)

    def serving(self, facts: Facts, items: int) -> Variant:
        """The most specialised form that is right for a launch."""
        if fitting := [variant for variant in self.compiled if variant.assumed <= facts]:
            return max(fitting, key=lambda variant: len(variant.assumed))
        self._guesses += 1
        if self._guesses > MAX_GUESSES:
            return self.compile(frozenset())
        if self.compiled:
            return self.compile(facts & self.compiled[-1].assumed | _sizes_of_groups(facts))
        return self.compile(facts if items >= LARGE_LAUNCH else likely_to_last(facts))

    def promote(self, variant: Variant, facts: Facts) -> Variant:
        """Called when one launch has run on `variant` for longer than compiling takes."""
        if self._promotions >= MAX_PROMOTIONS or variant.offered == facts:
            return variant
        self._promotions += 1
        return self.compile(facts)

    def compile(self, facts: Facts) -> Variant:
        key = (
            "cpu",
            self.module.digest,
            self.signature.name,
            *map(repr, (self.options, host_target(), sorted(facts, key=repr))),
        )
        if (entry := disk.fetch(key)) is None:
            disk.store(key, entry := self._generate(facts))
        heading, _, code = entry.partition(b"\n")
        assumed, plan, formats, seconds = json.loads(heading)
        axes, width, rows = (plan := Plan(*plan)).geometry
        plan = plan._replace(geometry=Geometry(tuple(axes), width, rows))
        library = native.link(code, [RUN_SYMBOL])
        self.compiled.append(Variant(facts, frozenset(map(tuple, assumed)), plan, tuple(formats), library, seconds))
        return self.compiled[-1]

    def _generate(self, facts: Facts) -> bytes:
        """A line of JSON, then an object file."""
        from anyspv.codegen.cpu.compiler import finish, generate

        started, target, place = time.perf_counter(), host_target(), f"{self.module.source}, {self.signature.name}"
        text, plan, assumed = generate(self._code.text, self.signature, facts, target, self.options.width)
        if " asm " in text:  # LLVM ends the process when it cannot assemble
            from anyspv import worker

            remedy = "correct the inline assembly, or give it a condition that this processor does not meet"
            details: dict[str, Any] = {"error": UnsupportedError, "place": place, "remedy": remedy}
            code = worker.call(finish, text, target, what="the assembler", time_limit=ASSEMBLER_TIME_LIMIT, **details)
        else:
            code = finish(text, target)
        seconds = time.perf_counter() - started
        log.info("compiled %s in %.3f s: %s", place, seconds, plan)
        return json.dumps([list(assumed), plan, self._code.formats, seconds]).encode() + b"\n" + code


def _sizes_of_groups(facts: Facts) -> Facts:
    """Programs use few, and they matter most."""
    return frozenset(fact for fact in facts if str(fact[0]).startswith(("local", "group")))
