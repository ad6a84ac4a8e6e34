"""Tell people about a multi-target module: its variants, their conditions, and which one a device gets."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from anyspv.environments import registry
from anyspv.environments.model import Environment
from anyspv.spirv.grammar import Decoration, Enumerant, Op
from anyspv.spirv.instruction import Id, Instruction
from anyspv.spirv.module import Module
from anyspv.transforms import layout
from anyspv.transforms.variants.decisions import Conditions, Decisions, is_multi_target, logic
from anyspv.transforms.variants.selector import COMPARISONS, TESTS, WHOLE_FAMILY, Selector
from anyspv.transforms.variants.spec_values import SpecValues, given_bits

# Conditions share their parts, so the text of one could grow exponentially.
MAX_TEXT = 1000
MAX_FACTS = 32

Fact = tuple[str, str]  # a sentence with a gap, and what fills it

_JOINERS = {Op.LogicalOr: "or", Op.LogicalAnd: "and"}
# The extension has no test for a category alone, so a linker lists its families.
_WHOLE_CATEGORIES = {
    " or ".join(f"{name}/{family}" for family in registry.families(value).values): name
    for name, value in registry.CATEGORIES.values.items()
}


class Variant(NamedTuple):
    name: str  # the file that it was linked from, where the module tells
    condition: str
    defines: tuple[str, ...]  # its kernels and named functions


class Verdict(NamedTuple):
    name: str
    applies: bool
    reason: str


class Choice(NamedTuple):
    """The variant that a device gets. Variants of different functions may apply together."""

    verdicts: tuple[Verdict, ...]

    @property
    def name(self) -> str:
        return ", ".join(verdict.name for verdict in self.verdicts if verdict.applies) or "no variant"

    @property
    def reason(self) -> str:
        decisive = [verdict for verdict in self.verdicts if verdict.applies] or self.verdicts
        return _short("; ".join(dict.fromkeys(verdict.reason for verdict in decisive)))

    def __str__(self) -> str:
        return f"{self.name}, because {self.reason}"


def _short(text: str) -> str:
    return text if len(text) <= MAX_TEXT else text[: MAX_TEXT - 3] + "..."


def _spell_target(target: int, *features: int) -> str:
    name = registry.TARGETS.name(target)
    return "+".join([f"target:{name}" if name.isdigit() else name, *map(registry.features(target).name, features)])


def _spell_architecture(category: int, family: int, op: int, architecture: int) -> str:
    name = registry.family_name(category, family)
    if (op, architecture) == WHOLE_FAMILY:
        return name
    return f"{name}{COMPARISONS[op][0]}{registry.architectures(category, family).name(architecture)}"


_SPELLINGS: dict[Enumerant, Callable[..., str]] = {
    Op.SpecConstantTargetINTEL: _spell_target,
    Op.SpecConstantArchitectureINTEL: _spell_architecture,
    Op.SpecConstantCapabilitiesINTEL: lambda *capabilities: "+".join(map(str, capabilities)) or "true",
}


class _Catalogue:
    """The variants of a module by their conditions' ids, and the text of each condition."""

    def __init__(self, conditions: Conditions) -> None:
        self.module = module = conditions.module
        self.inputs = [inst for key, inst in conditions.constants.items() if key in conditions.inputs]
        self.defines = self._definitions()
        # Linkers name a variant's condition after its file. Without names, whatever guards code is a variant.
        computed = [inst.id for inst in self.inputs if inst.op in TESTS or inst.op is Op.SpecConstantOp]
        self.names = {key: module.names[key] for key in computed if module.names.get(key)}
        self._texts: dict[Id, tuple[str, Any]] = {}  # with the outermost operator
        for inst in self.inputs:
            op, operands = logic(inst)
            self._texts[inst.id] = _short(self._combined(op, operands) if op else self._single(inst)), op
        unnamed = [key for key in self.defines if not self.names or self.text(key) == self._setting(key)]
        self.variants = self.names | {key: self.text(key) for key in unnamed}

    def _definitions(self) -> Mapping[Id, dict[str, None]]:
        found: dict[Id, dict[str, None]] = defaultdict(dict)
        for inst in self.module.instructions:
            if inst.op is Op.ConditionalEntryPointINTEL:
                found[inst.operands[0]][layout.entry_name(inst)] = None
            elif inst.op is Op.Function:
                decorations = self.module.decorations_of(inst.id)
                name = self.module.names.get(inst.id) or decorations.get(Decoration.LinkageAttributes, [""])[0]
                for condition in decorations.get(Decoration.ConditionalINTEL, ()):
                    found[condition][name] = None
        return dict(found)

    def text(self, condition: Id) -> str:
        return self._texts.get(condition, (repr(condition),))[0]

    def _setting(self, constant: Id) -> str | None:
        spec_id = self.module.decorations_of(constant).get(Decoration.SpecId)
        return (self.module.names.get(constant) or f"spec:{spec_id[0]}") if spec_id else None

    def _single(self, inst: Instruction) -> str:
        if inst.op in _SPELLINGS:
            return _SPELLINGS[inst.op](*inst.operands)
        if inst.op is Op.SpecConstantOp:
            op, *operands = inst.operands
            return f"{op.name[2:]}({', '.join(self.text(n) if type(n) is Id else str(n) for n in operands)})"
        value = self.module.integer(inst.id)
        if value is not None and self.module.types[inst.type].kind == "bool":
            value = bool(value)
        return self._setting(inst.id) or str(repr(inst.id) if value is None else value).lower()

    def _combined(self, op: Enumerant, operands: tuple[Id, ...]) -> str:
        parts = []
        for operand in operands:
            text, inner = self._texts.get(operand, (repr(operand), None))
            parts.append(self.names.get(operand) or (f"({text})" if inner in _JOINERS and inner != op else text))
        if op is Op.LogicalNot:
            return f"not {parts[0]}"
        neutral = "false" if op is Op.LogicalOr else "true"  # what partial specialisation leaves behind
        text = f" {_JOINERS[op]} ".join(part for part in parts if part != neutral) or neutral
        return _WHOLE_CATEGORIES.get(text, text)

    def facts(self, decisions: Decisions) -> dict[Id, list[Fact]]:
        """For each condition, what settles it."""
        facts: dict[Id, list[Fact]] = {}
        for inst in self.inputs:
            op, operands = logic(inst)
            truth = decisions.truth(inst.id)
            if op is None:
                forms = ("the device lacks {}", "the device has {}") if inst.op in TESTS else ("{}: false", "{}: true")
                facts[inst.id] = [(forms[bool(truth)], self.text(inst.id))]
                continue
            deciding = [n for n in operands if op is Op.LogicalNot or decisions.truth(n) == truth]
            if truth == (op is Op.LogicalOr):
                deciding = deciding[:1]  # one false operand settles an And, and one true operand an Or
            found: list[Fact] = []
            for n in deciding:
                found += [("{} applies", self.names[n])] if n in self.names and decisions.truth(n) else facts.get(n, [])
            facts[inst.id] = list(dict.fromkeys(found))[:MAX_FACTS]
        return facts


def _sentence(facts: list[Fact]) -> str:
    subjects = defaultdict(list)
    for form, subject in facts:
        subjects[form].append(subject)
    return _short("; ".join(form.format(", ".join(listed)) for form, listed in subjects.items()))


def list_variants(module: Module) -> tuple[Variant, ...]:
    """The variants of a multi-target module; a plain one has none."""
    if not is_multi_target(module):
        return ()
    catalogue = _Catalogue(Conditions(module))
    return tuple(
        Variant(name, catalogue.text(key), tuple(filter(None, catalogue.defines.get(key, ()))))
        for key, name in catalogue.variants.items()
    )


def explain(decisions: Decisions) -> Choice:
    catalogue = _Catalogue(decisions.conditions)
    facts = catalogue.facts(decisions)
    return Choice(
        tuple(
            Verdict(name, bool(decisions.truth(key)), _sentence(facts[key])) for key, name in catalogue.variants.items()
        )
    )


def choose(module: Module, env: Environment, spec: SpecValues | None = None) -> Choice | None:
    """Which variant `specialize(module, env, spec=spec)` gives, and why; None if the module has no variants."""
    if not is_multi_target(module):
        return None
    choice = explain(Decisions(Conditions(module), Selector.of(env), given_bits(module, spec), defaults=False))
    return choice if choice.verdicts else None
