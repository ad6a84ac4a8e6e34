"""What is known of the device that a module is specialised for, and how the extension's three tests come out on it."""

import difflib
import operator
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, fields, replace
from typing import Any

from anyspv.environments import registry
from anyspv.environments.model import Environment
from anyspv.environments.names import with_implied
from anyspv.errors import ArgumentError
from anyspv.spirv.grammar import Capability, Enumerant, Op

Name = str | int
Names = str | Iterable[Name]
Truth = bool | None  # None is undecided

COMPARISONS: dict[int, tuple[str, Callable[[float, float], bool]]] = {
    Op.IEqual: ("==", operator.eq),
    Op.INotEqual: ("!=", operator.ne),
    Op.ULessThan: ("<", operator.lt),
    Op.ULessThanEqual: ("<=", operator.le),
    Op.UGreaterThan: (">", operator.gt),
    Op.UGreaterThanEqual: (">=", operator.ge),
}
WHOLE_FAMILY = (Op.UGreaterThanEqual, 0)  # at least "any"
_CAPABILITIES = {key: member for name, member in Capability.by_name.items() for key in (name.lower(), str(int(member)))}


def find_capability(text: Name) -> Enumerant | None:
    return _CAPABILITIES.get(str(text).strip().lower())


def _capability(text: Name) -> Enumerant:
    if (found := find_capability(text)) is not None:
        return found
    close = difflib.get_close_matches(str(text), Capability.by_name, 3)
    remedy = f"use {', '.join(close or ['a name such as Float64'])}, or its number"
    raise ArgumentError(f"{str(text)[:80]!r} is no SPIR-V capability", remedy=remedy)


def _with_implied(capabilities: Iterable[Enumerant]) -> frozenset[Enumerant]:
    return frozenset(Capability.by_name[name] for each in capabilities for name in with_implied(each.name))


def _split(names: Names) -> list[Name]:
    return [word for word in names.replace("/", ",").split(",") if word.strip()] if isinstance(names, str) else [*names]


def _allowed(table: registry.Table, name: Name | None) -> set[int]:
    if name is None or name == "":
        return set(table.values.values())
    return {value for value in [table.find(name)] if value is not None}


def _require(name: Name, tables: list[registry.Table], what: str) -> None:
    """Refuse a name that none of the tables has."""
    if len(tables) == 1:
        tables[0].value(name)
    elif all(table.find(name) is None for table in tables):
        registry.Table(what, " ".join(word for table in tables for word in table.values)).value(name)


def _all(truths: Iterable[Truth]) -> Truth:
    seen = set(truths)
    return False if False in seen else None if None in seen else True


@dataclass(frozen=True)
class Selector:
    """None is a field left out: it matches anything or, if `partial`, stays undecided. "" matches nothing.

    Names stay names, because a feature's number depends on the target, and an architecture's on the family.
    """

    target: Name | None = None
    features: frozenset[Name] | None = None
    category: Name | None = None
    family: Name | None = None
    architecture: Name | None = None
    capabilities: frozenset[Enumerant] | None = None
    partial: bool = False

    @classmethod
    def of(cls, env: Environment | None, partial: bool = False) -> "Selector":
        """What an environment does not know of itself matches nothing, so that it gets the base variant."""
        if env is None:
            return cls(partial=partial)
        own = env.identity
        known: dict[str, Any] = {field.name: getattr(own, field.name) for field in fields(own)}
        if partial:
            known = {key: value for key, value in known.items() if value or (key == "features" and own.target)}
        capabilities = _with_implied(Capability.by_name[name] for name in env.capabilities & Capability.by_name.keys())
        return cls(**known, capabilities=capabilities, partial=partial)

    def overridden(self, features: Names | None, capabilities: Names | None, **names: Name | None) -> "Selector":
        """With the fields that the caller gives, checked."""
        given: dict[str, Any] = {key: name for key, name in names.items() if name is not None}
        if features is not None:
            given["features"] = frozenset(_split(features))
        if capabilities is not None:
            given["capabilities"] = _with_implied(map(_capability, _split(capabilities)))
        result = replace(self, **given)
        result._check(given.keys())
        return result

    def _check(self, given: Collection[str]) -> None:
        """Each name must be in some table that the wider fields allow."""
        targets, categories = _allowed(registry.TARGETS, self.target), _allowed(registry.CATEGORIES, self.category)
        for field, table in (("target", registry.TARGETS), ("category", registry.CATEGORIES)):
            if field in given:
                table.value(getattr(self, field))
        if "features" in given:
            for feature in self.features or ():
                _require(feature, [*map(registry.features, targets)], "feature")
        if "family" in given and self.family:
            _require(self.family, [*map(registry.families, categories)], "family")
        if "architecture" in given and self.architecture:
            pairs = [(n, family) for n in categories for family in _allowed(registry.families(n), self.family)]
            tables = [registry.architectures(*pair) for pair in pairs]
            if all(registry.rank(table, self.architecture) is None for table in tables):
                _require(self.architecture, tables, "architecture")

    def test(self, op: Enumerant, operands: tuple[Any, ...]) -> Truth:
        """The value of OpSpecConstantTargetINTEL, -ArchitectureINTEL or -CapabilitiesINTEL."""
        return _all(TESTS[op](self, *operands))

    @property
    def _left_out(self) -> Truth:
        return None if self.partial else True

    def _equals(self, own: Name | None, table: registry.Table, wanted: int) -> Truth:
        return self._left_out if own is None else table.find(own) == wanted

    def _test_target(self, target: int, *wanted: int) -> Iterable[Truth]:
        yield self._equals(self.target, registry.TARGETS, target)
        table = registry.features(target)
        for feature in filter(None, wanted):  # 0 is "none", which every device has
            yield self._left_out if self.features is None else feature in map(table.find, self.features)

    def _test_architecture(self, category: int, family: int, op: int, wanted: int) -> Iterable[Truth]:
        yield self._equals(self.category, registry.CATEGORIES, category)
        yield self._equals(self.family, registry.families(category), family)
        whole_family = (op, wanted) == WHOLE_FAMILY
        if self.architecture is None:
            yield whole_family or self._left_out
        elif (own := registry.rank(registry.architectures(category, family), self.architecture)) is None:
            yield whole_family and self.family is not None
        else:
            # Numbers only grow, so an operand from a later registry is later than any device that we can name.
            yield COMPARISONS[op][1](own, wanted)

    def _test_capabilities(self, *wanted: Enumerant) -> Iterable[Truth]:
        yield self._left_out if self.capabilities is None else self.capabilities.issuperset(wanted)


TESTS: dict[Enumerant, Callable[..., Iterable[Truth]]] = {
    Op.SpecConstantTargetINTEL: Selector._test_target,
    Op.SpecConstantArchitectureINTEL: Selector._test_architecture,
    Op.SpecConstantCapabilitiesINTEL: Selector._test_capabilities,
}
