"""The compiled forms of one kernel."""

import logging
import time
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

from anyspv.adapters.base import Options
from anyspv.adapters.cpu import guessing
from anyspv.adapters.cpu.guessing import FINAL, QUICK, RIVAL, USUAL, Made
from anyspv.adapters.cpu.words import FLAGS, KernelWords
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
RIVAL_PAYBACK = 8  # the same, where only another shape could be better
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

    def described(self, words: KernelWords) -> bytes:
        """To a Launcher."""
        is_rival = self.made.effort == RIVAL
        return words.plan(self.number, self.code, self.plan, self.made.assumed, self.payback_seconds, is_rival)


def _level(effort: str, lines: int, plan: Plan, has_loops: bool) -> int:
    """Without loops, a small launch is soon over however poor its code."""
    is_draft = effort == QUICK and lines > SMALL_CODE
    if (effort != FINAL and lines > LARGE_CODE) or (is_draft and not has_loops):
        return 0 if plan.geometry.width * plan.geometry.rows <= MAX_DRAFT_PACK else 1
    return 1 if is_draft else 2


class Specialiser:
    def __init__(self, module: Module, signature: Signature, options: Options) -> None:
        self.module, self.signature, self.options = module, signature, options
        self.words = KernelWords(signature)
        self.compiled: list[Compiled] = []
        self.history: list[Made] = []  # of those, and of the forms that other processes have compiled
        self._asked: dict[tuple[Facts, str, int], Compiled] = {}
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

    def next_step(self, facts: Facts, loaded: Sequence[Made]) -> tuple[Facts, str, int] | None:
        """What to `compile`, if anything, for a ripe form whose recent launches had `facts` in common."""
        if guessing.is_news(self.history, facts):
            return facts, FINAL, 0
        if not (best := guessing.best([*loaded, *self.history], facts)):
            return None
        if best not in loaded:  # another program had it compiled
            return best.offered, best.effort, 0
        shape = guessing.next_rival(loaded, best) if self._can_be_timed(best) else None
        return None if shape is None else (best.offered, RIVAL, shape)

    def _can_be_timed(self, form: Made) -> bool:
        """Launches can be compared only if their ranges and integers are the same."""
        return not form.draft and {*self.words.keys} - {*FLAGS} <= {key for key, _ in form.offered}

    def keep_winner(self, facts: Facts, shape: int) -> bool:
        """Have later processes start with the shape that has won. Returns whether that is news."""
        if not (best := guessing.best(self.history, facts)) or not self._can_be_timed(best):
            return False
        if not any(form.offered == best.offered and form.shape == shape for form in self.history):
            return False  # it won for another form, of a program that shares this specialiser
        kept = forms.fetch(key := self._key(best.offered))
        if not kept or Plan.from_json(kept.details["plan"]).shape == shape:
            return False
        forms.store(key, self._form(best.offered, RIVAL, shape))
        return True

    def _key(self, facts: Facts) -> tuple[str | bytes, ...]:
        settings = map(repr, (self.options, host_target(), sorted(facts, key=repr)))
        return "cpu", self.module.digest, self.signature.name, *settings

    def _form(self, facts: Facts, effort: str, shape: int) -> Form:
        key = self._key(facts)
        if effort == RIVAL:
            return forms.cached((*key, f"shape {shape}"), lambda: self._generate(facts, FINAL, shape))
        if not (kept := forms.fetch(key) or (forms.fetch((*key, effort)) if effort != FINAL else None)):
            kept = self._generate(facts, effort, 0)
            forms.store((*key, effort) if kept.details["plan"].draft else key, kept)
        return kept

    def compile(self, facts: Facts, effort: str = USUAL, shape: int = 0) -> Compiled:
        if known := self._asked.get((facts, effort, shape)):
            return known
        kept = self._form(facts, effort, shape)
        plan = Plan.from_json(kept.details["plan"])
        self.learn([made := Made(facts, kept.assumed, effort, plan.draft, plan.shape, plan.shapes)])
        payback = (RIVAL_PAYBACK if self._can_be_timed(made) else PAYBACK) * kept.details["seconds"]
        self.compiled.append(Compiled(len(self.compiled), made, plan, kept.code, kept.layout.formats, payback))
        return self._asked.setdefault((facts, effort, shape), self.compiled[-1])

    def report(self, number: int) -> Mapping[str, object]:
        form = self.compiled[number]
        if self.options.width == 1 or not form.plan.has_slow_parts:
            return form.plan.report()
        if form.number not in self._reports:
            from anyspv.codegen.cpu.lines import report_with_lines

            given = self.module, self.signature, form.made.offered, host_target(), self.options.width
            self._reports[form.number] = report_with_lines(form.plan, *given)
        return self._reports[form.number]

    def _generate(self, facts: Facts, effort: str, shape: int) -> Form:
        from anyspv.codegen.cpu.compiler import generate, machine_code

        started, target, place = time.perf_counter(), host_target(), f"{self.module.source}, {self.signature.name}"
        generated = generate(self.code, self.signature, facts, target, self.options.width, shape)
        text, plan, assumed, *_ = generated
        level = _level(effort, lines := text.count("\n"), plan, generated.has_loops)
        code, draft = machine_code(generated, target, place, level=level), level < 2
        seconds = time.perf_counter() - started
        log.info("compiled %s in %.3f s, assuming %s: %s", place, seconds, dict(assumed), plan.report())
        seconds += LARGE_CODE_SECONDS * (lines / LARGE_CODE) ** 2 if draft else 0
        layout = lay_out(self.signature, LAUNCH_WORDS, plan.local_bytes, SCRATCH_ALIGNMENT, self.code.formats)
        return Form(code, layout, assumed, {"plan": plan._replace(draft=draft), "seconds": seconds})
