"""The retargeting rules, in the order in which they apply."""

from collections.abc import Iterable

from anyspv.transforms.retarget.rules import (
    addresses,
    assertions,
    atomics,
    ballots,
    barriers,
    dynamic_arrays,
    function_pointers,
    groups,
    hints,
    images,
    integers,
    orderings,
    single_lanes,
    small_floats,
    untyped,
    usm,
    versions,
    workarounds,
)
from anyspv.transforms.retarget.rules.base import Rule

_STAGES = (
    (addresses, untyped, usm, single_lanes),  # types settle first
    (hints, versions, integers, atomics, groups, ballots, workarounds),
    (function_pointers, dynamic_arrays, assertions, images),  # once built-in calls have become instructions
    (barriers,),  # other rules write collectives and traps
    (orderings,),  # and barriers
    (small_floats,),  # and half arithmetic
)
RULES: tuple[Rule, ...] = tuple(
    rule for stage in _STAGES for module in stage for rule in vars(module).values() if isinstance(rule, Rule)
)
_BY_KEY = {key: rule for rule in RULES for key in rule.removes}


def rule_for(keys: Iterable[str]) -> Rule | None:
    return next((_BY_KEY[key] for key in keys if key in _BY_KEY), None)
