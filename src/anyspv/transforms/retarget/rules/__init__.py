"""The retargeting rules, in the order in which they apply."""

from collections.abc import Iterable

from anyspv.transforms.retarget.rules import (
    atomics,
    barriers,
    groups,
    half,
    hints,
    images,
    integers,
    untyped,
    usm,
    versions,
    workarounds,
)
from anyspv.transforms.retarget.rules.base import Rule

# Pointer types settle first. Images wait for built-in calls to become instructions. Barriers come late, as other
# rules write collectives. Half comes last, because other rules may write half arithmetic.
RULES: tuple[Rule, ...] = tuple(
    rule
    for module in (untyped, usm, hints, versions, integers, atomics, groups, workarounds, images, barriers, half)
    for rule in vars(module).values()
    if isinstance(rule, Rule)
)
_BY_KEY = {key: rule for rule in RULES for key in rule.removes}


def rule_for(keys: Iterable[str]) -> Rule | None:
    return next((_BY_KEY[key] for key in keys if key in _BY_KEY), None)
