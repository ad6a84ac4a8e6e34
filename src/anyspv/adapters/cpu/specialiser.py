"""The compiled forms of one kernel."""

import logging
import time
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

from anyspv.adapters.base import Options
from anyspv.adapters.cpu import guessing
from anyspv.adapters.cpu.guessing import FINAL, QUICK, USUAL, Made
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

PAYBACK = 2  # how many times its compile time a form runs before it is worth compiling again
LARGE_CODE, LARGE_CODE_SECONDS = 24_000, 5.0  # lines of LLVM IR, and about how long optimising that many takes
MAX_DRAFT_PACK = 16  # work-items; a draft keeps its values on the stack
SMALL_CODE = 400  # lines of LLVM IR, which take hardly longer to optimise than to tidy


class Compiled(NamedTuple):
    number: int  # its place among the kernel's forms
    made: Made
    plan: Plan
    code: bytes
    formats: Sequence[str]
    payback_seconds: float  # after running so long, it is worth compiling again


def _level(effort: str, lines: int, plan: Plan) -> int:
    if effort != FINAL and lines > LARGE_CODE:
        return 0 if plan.geometry.width * plan.geometry.rows <= MAX_DRAFT_PACK else 1
    return 1 if effort == QUICK and lines > SMALL_CODE else 2


class Specialiser:
    def __init__(self, module: Module, signature: Signature, options: Options) -> None:
        self.module, self.signature, self.options = module, signature, options
        self.compiled: list[Compiled] = []
        self.history: list[Made] = []  # of those, and of the forms that other processes have compiled
        self._reports: dict[int, Mapping[str, object]] = {}

    @cached_property
    def code(self) -> "KernelCode":
        from anyspv.llvm.kernel import translate_kernel

        return translate_kernel(self.module, self.signature.name)

    def learn(self, forms: Iterable[Made]) -> None:
        self.history = list(dict.fromkeys([*self.history, *forms]))

    def serving(self, facts: Facts, items: int) -> Compiled:
        """A form that is right for a launch. Programs that share this specialiser may have asked for it before."""
        if best := guessing.best(self.history, facts):
            return self.compile(best.offered, best.effort)
        return self.compile(*guessing.next_guess(self.history, facts, items, self.signature.modes))

    def promote(self, facts: Facts) -> Compiled | None:
        """Compile for what a form's recent launches had in common, if that is news."""
        return self.compile(facts, FINAL) if guessing.is_news(self.history, facts) else None

    def compile(self, facts: Facts, effort: str = USUAL) -> Compiled:
        if known := next(
            (form for form in self.compiled if (form.made.offered, form.made.effort) == (facts, effort)), None
        ):
            return known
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
        made = Made(facts, kept.assumed, effort, plan.draft)
        self.learn([made])
        self.compiled.append(Compiled(len(self.compiled), made, plan, kept.code, kept.layout.formats, payback))
        return self.compiled[-1]

    def report(self, number: int) -> Mapping[str, object]:
        form = self.compiled[number]
        if self.options.width == 1 or not form.plan.has_slow_parts:
            return form.plan.report()
        if form.number not in self._reports:
            from anyspv.codegen.cpu.lines import report_with_lines

            given = self.module, self.signature, form.made.offered, host_target(), self.options.width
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
