"""Which facts to compile a kernel for next, given the forms that it has.

Optimistic at first: assume all that is true of a launch, then give up whatever turns out to change.
"""

import json
from collections.abc import Collection, Sequence
from typing import NamedTuple

from anyspv.adapters.base import Size
from anyspv.codegen.abi.form import Facts

MAX_GUESSES = 4  # forms compiled because none fitted; the next one assumes only the modes
MAX_MODES = 8  # sets of image formats and samplers that get code of their own at first sight
MAX_PROMOTIONS = 8  # forms compiled because launches that took long had more in common than was assumed
LARGE_LAUNCH = 4096  # work-items; a smaller launch is not worth code of its own at first sight
HUGE_LAUNCH = 1 << 16  # work-items; a smaller launch is not worth a second guess

# How much a form is worth. Any but FINAL may give a draft, which is optimised once it has run for a while.
QUICK, USUAL, FINAL = "quick", "usual", "final"
RIVAL = "rival"  # as FINAL, in another shape, which is used only if it turns out faster


class Made(NamedTuple):
    """What later choices need to know of a form."""

    offered: Facts
    assumed: Facts  # those of the facts offered that the code relies on
    effort: str
    draft: bool
    shape: int
    shapes: int

    def to_json(self) -> str:
        return json.dumps([sorted(self.offered, key=repr), sorted(self.assumed, key=repr), *self[2:]])

    @classmethod
    def from_json(cls, text: bytes) -> "Made":
        offered, assumed, *rest = json.loads(text)
        return cls(frozenset(map(tuple, offered)), frozenset(map(tuple, assumed)), *rest)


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


def _apt_to_change(held: Facts, assumed: Facts) -> Facts:
    """A program that varies one size of its work-groups varies them all."""
    sizes = sizes_of_groups(assumed)
    return frozenset() if sizes <= held else frozenset(fact for fact in sizes if fact[1] != 1)


def best(history: Sequence[Made], facts: Facts) -> Made | None:
    """As native/launch/launch.c chooses, but for rivals."""
    fitting = (form for form in history if form.assumed <= facts and form.effort != RIVAL)
    return max(fitting, key=lambda form: (not form.draft, len(form.assumed)), default=None)


def next_guess(history: Sequence[Made], facts: Facts, items: int, mode_keys: Collection[int]) -> tuple[Facts, str]:
    """The facts and the effort, for a launch that no form serves."""
    guesses = [*(form.offered for form in history if form.effort in (QUICK, USUAL)), facts]
    *earlier, modes = (frozenset(fact for fact in guess if fact[0] in mode_keys) for guess in guesses)
    if (mode_count := len({*earlier, modes})) > MAX_MODES:
        return frozenset(), USUAL
    # New modes need new code in any case, so they count as no wrong guess.
    if len(guesses) - (mode_count - 1) > MAX_GUESSES:
        return modes, USUAL
    if not history:
        return (facts, USUAL) if items >= LARGE_LAUNCH else (likely_to_last(facts) | modes, QUICK)
    held = facts & history[-1].assumed
    if items >= HUGE_LAUNCH:
        return held | sizes_of_groups(facts) | modes, USUAL
    return likely_to_last(held) - _apt_to_change(held, history[-1].assumed) | modes, QUICK


def is_news(history: Sequence[Made], facts: Facts) -> bool:
    """Whether to compile for what a form's recent launches had in common."""
    if (form := best(history, facts)) and facts <= form.offered and not form.draft:
        return False
    promotions = sum(form.effort == FINAL for form in history)
    return promotions < MAX_PROMOTIONS and not any(facts == form.offered and not form.draft for form in history)


def next_rival(history: Sequence[Made], form: Made) -> int | None:
    """A shape that has not been timed for the form's facts."""
    tried = {other.shape for other in history if other.offered == form.offered and not other.draft}
    return next((shape for shape in range(form.shapes) if shape not in tried), None)
