"""Declare the Boolean constants that say when each variant applies, and when each presence holds."""

import functools
from collections.abc import Iterable, Sequence
from pathlib import Path

from anyspv.spirv.grammar import Op
from anyspv.spirv.instruction import NO_ID, Id
from anyspv.transforms.editor import Editor
from anyspv.transforms.link.conditions import Condition
from anyspv.transforms.link.presence import ALWAYS, Presence, Rivalry
from anyspv.transforms.link.units import BASE, Unit
from anyspv.transforms.variants.selector import TESTS


def _label(unit: Unit, units: Sequence[Unit]) -> str:
    """The file's name, which is how spirv-link labels a variant too."""
    name = Path(unit.module.source).name
    if name.startswith("<") or sum(other.variant == unit.variant for other in units) > 1:
        return f"variant {unit.variant}" if unit.variant else "base"
    return name if sum(Path(other.module.source).name == name for other in units) == 1 else unit.module.source


class Guards:
    """`named` holds one condition for each variant, and one for the base."""

    def __init__(self, edit: Editor, units: Sequence[Unit], rivalry: Rivalry) -> None:
        self._edit, self._rivalry = edit, rivalry
        self._variants = frozenset(unit.variant for unit in units) - {BASE}
        self._base_condition = units[0].condition if units[0].variant == BASE else None
        self.named: dict[int, Id] = {}
        for unit in units:
            if unit.variant != BASE and unit.condition:
                earlier = [rival for rival in rivalry.rivals[unit.variant] if rival < unit.variant]
                self._name(unit, units, [self._test(unit.condition), *self._none_of(earlier)])
        if units[0].variant == BASE and (self._variants or self._base_condition):
            own = [self._test(self._base_condition)] if self._base_condition else []
            self._name(units[0], units, [*own, *self._none_of(self._variants)])

    def _name(self, unit: Unit, units: Sequence[Unit], parts: list[Id]) -> None:
        # A constant of its own, as an equal one may be part of another variant's condition.
        whole = self._edit.definitions[self._chain(Op.LogicalAnd, parts)]
        self.named[unit.variant] = self._edit.declare(whole.op, whole.type, *whole.operands)
        self._edit.declare(Op.Name, NO_ID, self.named[unit.variant], _label(unit, units))

    def _apply(self, *operands: int) -> Id:
        return self._edit.intern(Op.SpecConstantOp, self._edit.bool_type(), *operands)

    def _chain(self, op: int, parts: Iterable[Id]) -> Id:
        return functools.reduce(lambda left, right: self._apply(op, left, right), parts)

    def _test(self, condition: Condition) -> Id:
        if condition.op in TESTS:
            return self._edit.intern(condition.op, self._edit.bool_type(), *condition.operands)
        parts = [self._test(part) for part in condition.operands]
        return self._apply(Op.LogicalNot, *parts) if condition.op is Op.LogicalNot else self._chain(condition.op, parts)

    def _each(self, variants: Iterable[int]) -> list[Id]:
        return [self.named[variant] for variant in sorted(variants)]

    def _none_of(self, variants: Iterable[int]) -> list[Id]:
        each = self._each(variants)
        return [self._apply(Op.LogicalNot, self._chain(Op.LogicalOr, each))] if each else []

    def of(self, presence: Presence) -> Id:
        """The constant that is true where `presence` holds, or NO_ID if that is everywhere."""
        live, absent = presence = self._rivalry.simplified(presence)
        if presence == ALWAYS:
            return NO_ID
        is_base = absent == self._variants and BASE in self.named and not self._base_condition
        return self._chain(
            Op.LogicalOr, self._each(live) + ([self.named[BASE]] if is_base else self._none_of(absent or ()))
        )

    def without(self, presence: Presence) -> Id:
        """The opposite of `of`, or NO_ID if that is true nowhere."""
        condition = self.of(presence)
        return condition and self._apply(Op.LogicalNot, condition)

    def of_kernel(self, presence: Presence) -> Id:
        """As `of`; but on a device that fails the base's own condition and gets no variant, no kernel is left."""
        if not self._base_condition or presence.absent is None:
            return self.of(presence)
        if presence == Presence(absent=self._variants):
            return self.named[BASE]
        return self._chain(
            Op.LogicalAnd, filter(None, [self.of(presence), self._chain(Op.LogicalOr, self._each(self.named))])
        )
