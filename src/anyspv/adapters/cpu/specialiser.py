"""The compiled forms of one kernel, and the choice of what to specialise on."""

import logging
import time
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

from anyspv.adapters.base import Options, Size
from anyspv.codegen.abi import form as forms
from anyspv.codegen.abi.form import Facts, Form
from anyspv.codegen.abi.layout import lay_out
from anyspv.codegen.cpu.plan import LAUNCH_WORDS, SCRATCH_ALIGNMENT, Plan
from anyspv.codegen.cpu.target import host_target
from anyspv.spirv.module import Module
from anyspv.spirv.signature import Signature

if TYPE_CHECKING:
    from anyspv.llvm.kernel import KernelCode

log = logging.getLogger(__name__)

MAX_GUESSES = 4  # forms compiled because none fitted; the next one assumes only the modes
MAX_MODES = 8  # sets of image formats and samplers that get code of their own at first sight
MAX_PROMOTIONS = 8  # forms compiled because launches that took long had more in common than was assumed
PAYBACK = 2  # how many times its compile time a form runs before it is worth compiling again
LARGE_LAUNCH = 4096  # work-items; a smaller launch is not worth code of its own at first sight
HUGE_LAUNCH = 1 << 16  # work-items; a smaller launch is not worth a second guess
LARGE_CODE, LARGE_CODE_SECONDS = 24_000, 5.0  # lines of LLVM IR, and about how long optimising that many takes
MAX_DRAFT_PACK = 16  # work-items; a draft keeps its values on the stack
SMALL_CODE = 400  # lines of LLVM IR, which take hardly longer to optimise than to tidy

# How much a form is worth. Any but the last may give a draft, which is optimised once it has run for a while.
QUICK, USUAL, FINAL = "quick", "usual", "final"


class Compiled(NamedTuple):
    number: int  # its place among the kernel's forms
    offered: Facts
    assumed: Facts  # those of the facts offered that the code relies on
    plan: Plan
    code: bytes
    formats: Sequence[str]
    payback_seconds: float  # after running so long, it is worth compiling again


def sizes_of_groups(facts: Facts) -> Facts:
    """Programs use few of these, and they matter most to the code."""
    return frozenset(fact for fact in facts if str(fact[0]).startswith(("local", "group")))


def facts_before_launch(local_size: Size | None) -> Facts:
    """What nearly every launch with this local size has in common."""
    sizes = {(f"{name}_size.{d}", size) for name in ("local", "group") for d, size in enumerate(local_size or ())}
    return frozenset({*sizes, ("small", 1)})


def likely_to_last(facts: Facts) -> Facts:
    """Leave out the scalars and the size of the range, except where a dimension is unused."""

    def lasts(key: str | int, value: int) -> bool:
        if isinstance(key, int):
            return False
        return value == {"global_size": 1, "global_offset": 0}.get(key.partition(".")[0], value)

    return frozenset(fact for fact in facts if lasts(*fact))


def _level(effort: str, lines: int, plan: Plan) -> int:
    if effort != FINAL and lines > LARGE_CODE:
        return 0 if plan.geometry.width * plan.geometry.rows <= MAX_DRAFT_PACK else 1
    return 1 if effort == QUICK and lines > SMALL_CODE else 2


def _apt_to_change(held: Facts, assumed: Facts) -> Facts:
    """A program that varies one size of its work-groups varies them all."""
    sizes = sizes_of_groups(assumed)
    return frozenset() if sizes <= held else frozenset(fact for fact in sizes if fact[1] != 1)


class Specialiser:
    """Optimistic at first: assume all that is true of a launch, then give up whatever turns out to change."""

    def __init__(self, module: Module, signature: Signature, options: Options) -> None:
        self.module, self.signature, self.options = module, signature, options
        self.compiled: list[Compiled] = []
        self._guesses = self._promotions = 0
        self._modes_seen: set[Facts] = set()
        self._reports: dict[int, Mapping[str, object]] = {}

    @cached_property
    def code(self) -> "KernelCode":
        from anyspv.llvm.kernel import translate_kernel

        return translate_kernel(self.module, self.signature.name)

    def best(self, facts: Facts) -> Compiled | None:
        fitting = (form for form in self.compiled if form.assumed <= facts)
        return max(fitting, key=lambda form: (not form.plan.draft, len(form.assumed)), default=None)

    def serving(self, facts: Facts, items: int) -> Compiled:
        """A form that is right for a launch. Programs that share this specialiser may have asked for it before."""
        if best := self.best(facts):
            return best
        modes = frozenset(fact for fact in facts if fact[0] in self.signature.modes)
        # New modes need new code in any case, so they count as no wrong guess.
        self._guesses += not (self._modes_seen and modes not in self._modes_seen)
        self._modes_seen.add(modes)
        if len(self._modes_seen) > MAX_MODES:
            return self.compile(frozenset())
        if self._guesses > MAX_GUESSES:
            return self.compile(modes)
        if not self.compiled:
            return self.compile(facts) if items >= LARGE_LAUNCH else self.compile(likely_to_last(facts) | modes, QUICK)
        held = facts & self.compiled[-1].assumed
        if items >= HUGE_LAUNCH:
            return self.compile(held | sizes_of_groups(facts) | modes)
        return self.compile(likely_to_last(held) - _apt_to_change(held, self.compiled[-1].assumed) | modes, QUICK)

    def promote(self, facts: Facts) -> Compiled | None:
        """Compile for what a form's recent launches had in common, if that is news."""
        if (best := self.best(facts)) and facts <= best.offered and not best.plan.draft:
            return None
        if self._promotions >= MAX_PROMOTIONS or any(facts == f.offered and not f.plan.draft for f in self.compiled):
            return None
        self._promotions += 1
        return self.compile(facts, FINAL)

    def compile(self, facts: Facts, effort: str = USUAL) -> Compiled:
        key = (
            "cpu",
            self.module.digest,
            self.signature.name,
            *map(repr, (self.options, host_target(), sorted(facts, key=repr))),
        )
        if not (kept := forms.fetch(key) or (forms.fetch((*key, effort)) if effort != FINAL else None)):
            kept = self._generate(facts, effort)
            forms.store((*key, effort) if kept.details["plan"].draft else key, kept)
        plan, payback = Plan.from_json(kept.details["plan"]), PAYBACK * kept.details["seconds"]
        number = len(self.compiled)
        self.compiled.append(Compiled(number, facts, kept.assumed, plan, kept.code, kept.layout.formats, payback))
        return self.compiled[-1]

    def report(self, number: int) -> Mapping[str, object]:
        form = self.compiled[number]
        if self.options.width == 1 or not form.plan.has_slow_parts:
            return form.plan.report()
        if form.number not in self._reports:
            from anyspv.codegen.cpu.lines import report_with_lines

            given = self.module, self.signature, form.offered, host_target(), self.options.width
            self._reports[form.number] = report_with_lines(form.plan, *given)
        return self._reports[form.number]

    def _generate(self, facts: Facts, effort: str) -> Form:
        from anyspv.codegen.cpu.compiler import generate, machine_code

        started, target, place = time.perf_counter(), host_target(), f"{self.module.source}, {self.signature.name}"
        text, plan, assumed, _ = generated = generate(self.code, self.signature, facts, target, self.options.width)
        level = _level(effort, lines := text.count("\n"), plan)
        code, draft = machine_code(generated, target, place, level=level), level < 2
        seconds = time.perf_counter() - started
        log.info("compiled %s in %.3f s, assuming %s: %s", place, seconds, dict(assumed), plan.report())
        seconds += LARGE_CODE_SECONDS * (lines / LARGE_CODE) ** 2 if draft else 0
        layout = lay_out(self.signature, LAUNCH_WORDS, plan.local_bytes, SCRATCH_ALIGNMENT, self.code.formats)
        return Form(code, layout, assumed, {"plan": plan._replace(draft=draft), "seconds": seconds})
