"""The condition of a variant as plain data, and its written form, such as "x86_64+avx2 or gpu/nvidia>=sm80"."""

import difflib
import re
from collections.abc import Iterable
from typing import Any, NamedTuple

from anyspv.environments import registry
from anyspv.errors import ArgumentError
from anyspv.spirv.grammar import Capability, Enumerant, Op
from anyspv.transforms.variants.selector import COMPARISONS, WHOLE_FAMILY, find_capability

MAX_NESTING = 32

_OPERATORS = {
    "or": "or",
    "|": "or",
    "||": "or",
    "and": "and",
    "&": "and",
    "&&": "and",
    ",": "and",
    "not": "not",
    "!": "not",
}
_TOKEN = re.compile(r"[\w.:-]+(?:\s*(?:[+/]|[<>=!]=|[<>=])\s*[\w.:-]+)*|&&|\|\||\S")
_ARCHITECTURE = re.compile(r"([^/<>=!]+)/([^/<>=!]+)(?:([<>=!]+)([^/<>=!]+))?")
_COMPARISONS = {"=": Op.IEqual} | {
    spelling.lower(): Op.by_value[op]
    for op, (sign, _) in COMPARISONS.items()
    for spelling in (sign, str(int(op)), Op.by_value[op].name, Op.by_value[op].name[2:])
}


class Condition(NamedTuple):
    """One of the extension's three tests with its literals, or an And, Or or Not of any number of conditions."""

    op: Enumerant
    operands: tuple[Any, ...]


def _joined(op: Enumerant, parts: Iterable[Condition]) -> Condition:
    operands = tuple(dict.fromkeys(parts))
    return operands[0] if len(operands) == 1 else Condition(op, operands)


def all_of(parts: Iterable[Condition]) -> Condition:
    return _joined(Op.LogicalAnd, parts)


def any_of(parts: Iterable[Condition]) -> Condition:
    return _joined(Op.LogicalOr, parts)


def on_target(target: str, features: Iterable[str]) -> Condition:
    value = registry.TARGETS.value(target)
    # 0 is the feature "none".
    wanted = sorted(set(map(registry.features(value).value, features)) - {0})
    return Condition(Op.SpecConstantTargetINTEL, (value, *wanted))


def on_architecture(category: str, family: str, comparison: str, architecture: str) -> Condition:
    kind = registry.CATEGORIES.value(category)
    line = registry.families(kind).value(family)
    op, value = WHOLE_FAMILY
    if comparison or architecture:
        if comparison.lower() not in _COMPARISONS:
            choices = ", ".join(f"{sign} ({int(op)})" for op, (sign, _) in COMPARISONS.items())
            raise ArgumentError(f"{comparison[:80]!r} is not a comparison", remedy=f"use one of {choices}")
        op, value = _COMPARISONS[comparison.lower()], registry.architectures(kind, line).value(architecture)
    return Condition(Op.SpecConstantArchitectureINTEL, (kind, line, int(op), value))


def on_capabilities(capabilities: Iterable[Enumerant]) -> Condition:
    return Condition(Op.SpecConstantCapabilitiesINTEL, tuple(sorted(set(capabilities))))


def _test(word: str) -> Condition:
    if found := _ARCHITECTURE.fullmatch(word):
        return on_architecture(*found.groups(default=""))
    first, *rest = words = word.split("+")
    if first.lower().startswith("target:") or registry.TARGETS.find(first) is not None:
        return on_target(first.rpartition(":")[2], rest)
    if category := registry.CATEGORIES.find(word):
        return any_of(on_architecture(word, family, "", "") for family in registry.families(category).values)
    capabilities = [capability for capability in map(find_capability, words) if capability is not None]
    if len(capabilities) == len(words):
        return on_capabilities(capabilities)
    unknown = next(each for each in words if find_capability(each) is None)
    raise ArgumentError(f"{unknown[:80]!r} is no target, architecture or capability", remedy=_suggestion(unknown))


def _suggestion(word: str) -> str:
    """A feature or architecture needs the name of what it belongs to."""
    spelled = {name: name for name in (*registry.TARGETS.values, *Capability.by_name)}
    for target, value in registry.TARGETS.values.items():
        spelled |= {feature: f"{target}+{feature}" for feature in registry.features(value).values}
    for category in registry.CATEGORIES.values.values():
        for family, line in registry.families(category).values.items():
            name = spelled[family] = registry.family_name(category, line)
            spelled |= {each: f"{name}>={each}" for each in registry.architectures(category, line).values}
    close = difflib.get_close_matches(re.split(r"[<>=!]+", word)[-1], spelled, 1)
    return f"did you mean {spelled[close[0]]}?" if close else "write it as in x86_64+avx2, gpu/nvidia>=sm80 or Float64"


class _Parser:
    def __init__(self, text: str) -> None:
        words = ["".join(word.split()) for word in _TOKEN.findall(text)]
        self.tokens = [_OPERATORS.get(word.lower(), word) for word in reversed(words)]

    def take(self, token: str) -> bool:
        return self.tokens[-1:] == [token] and bool(self.tokens.pop())

    def expected(self, what: str) -> ArgumentError:
        found = repr(self.tokens[-1][:80]) if self.tokens else "the end"
        remedy = "write it as in 'x86_64+avx2 or (gpu/nvidia>=sm80 and Float16)', in quotes for the shell"
        return ArgumentError(f"expected {what}, and found {found}", remedy=remedy)

    def alternatives(self, depth: int) -> Condition:
        groups = [[self.single(depth)]]
        while self.tokens[-1:] in (["and"], ["or"]):
            if self.tokens.pop() == "or":
                groups.append([])
            groups[-1].append(self.single(depth))
        return any_of(map(all_of, groups))

    def single(self, depth: int) -> Condition:
        if depth > MAX_NESTING:
            raise ArgumentError(f"it nests more than {MAX_NESTING} deep", remedy="flatten it")
        if self.take("not"):
            return Condition(Op.LogicalNot, (self.single(depth + 1),))
        if self.take("("):
            inner = self.alternatives(depth + 1)
            if not self.take(")"):
                raise self.expected("')'")
            return inner
        if not self.tokens or not self.tokens[-1][0].isalnum() or self.tokens[-1] in _OPERATORS:
            raise self.expected("a target, architecture or capability")
        return _test(self.tokens.pop())


def parse(text: str) -> Condition:
    """`not` binds tightest, then `and`, then `or`."""
    try:
        parser = _Parser(text)
        condition = parser.alternatives(0)
        if parser.tokens:
            raise parser.expected("'and' or 'or'")
    except ArgumentError as error:
        raise ArgumentError(error.cause, place=f"the condition {text[:200]!r}", remedy=error.remedy) from None
    return condition
