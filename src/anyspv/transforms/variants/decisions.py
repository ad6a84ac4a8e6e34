"""Find a module's conditions, and decide them and its specialisation constants for one device."""

import itertools
from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Any

from anyspv.environments import registry
from anyspv.errors import InvalidModuleError, UnsupportedError
from anyspv.graph import reach
from anyspv.spirv.grammar import Decoration, Op
from anyspv.spirv.instruction import NO_ID, Id, Instruction
from anyspv.spirv.module import Module
from anyspv.spirv.sections import CONSTANT_OPS
from anyspv.transforms import layout
from anyspv.transforms.variants.folding import Folder
from anyspv.transforms.variants.selector import COMPARISONS, TESTS, Selector, Truth

EXTENSION = "SPV_INTEL_function_variants"
REGISTRY_NOTE = f"{EXTENSION} registry version "  # spirv-link's OpModuleProcessed

UNCONDITIONAL = {
    Op.ConditionalCapabilityINTEL: Op.Capability,
    Op.ConditionalExtensionINTEL: Op.Extension,
    Op.ConditionalEntryPointINTEL: Op.EntryPoint,
}
"""Each of these is the plain instruction with a condition in front."""

SETTABLE_OPS = frozenset({Op.SpecConstant, Op.SpecConstantTrue, Op.SpecConstantFalse})
_FIXED_OPS = (Op.ConstantTrue, Op.ConstantFalse)
_TELLING_OPS = {*UNCONDITIONAL, *TESTS, Op.ConditionalCopyObjectINTEL, Op.Decorate, Op.DecorateId, Op.ModuleProcessed}


def head(module: Module) -> Iterator[Instruction]:
    """The instructions before the first function."""
    return itertools.takewhile(lambda inst: inst.op is not Op.Function, module.instructions)


def conditions_in(inst: Instruction) -> tuple[Id, ...]:
    if inst.op in UNCONDITIONAL:
        return inst.operands[:1]
    if inst.op is Op.ConditionalCopyObjectINTEL:
        return inst.operands[::2]
    if inst.op in (Op.Decorate, Op.DecorateId) and inst.operands[1] is Decoration.ConditionalINTEL:
        return inst.operands[2:]
    return ()


def condition_of(module: Module, inst: Instruction) -> Id:
    """The condition that an instruction is decorated with, or NO_ID."""
    condition: Id = module.decorations_of(inst.id).get(Decoration.ConditionalINTEL, [NO_ID])[0]
    return condition


def unconditional(inst: Instruction) -> Instruction:
    return Instruction(UNCONDITIONAL[inst.op], operands=inst.operands[1:]) if inst.op in UNCONDITIONAL else inst


def registry_note(inst: Instruction) -> str:
    """The version of the registry, if this instruction tells it."""
    text: str = inst.operands[0] if inst.op is Op.ModuleProcessed else ""
    return text.removeprefix(REGISTRY_NOTE) if text.startswith(REGISTRY_NOTE) else ""


def is_multi_target(module: Module) -> bool:
    return any(
        inst.op in TESTS or conditions_in(inst) or (inst.op is Op.Extension and inst.operands[0] == EXTENSION)
        for inst in head(module)
    )


def logic(inst: Instruction) -> tuple[Any, tuple[Id, ...]]:
    """The operator and operands of an And, Or or Not; (None, ()) for any other constant."""
    is_logic = inst.op is Op.SpecConstantOp and inst.operands[0] in (Op.LogicalAnd, Op.LogicalOr, Op.LogicalNot)
    return (inst.operands[0], inst.operands[1:]) if is_logic else (None, ())


class Conditions:
    """The Boolean constants that a module's conditional instructions depend on."""

    def __init__(self, module: Module) -> None:
        self.module = module
        self.sections = layout.split(module.instructions)
        self.constants = {
            inst.id: inst for inst in self.sections.declarations if inst.op in CONSTANT_OPS or inst.op in TESTS
        }
        self.used: dict[Id, None] = {}  # in order
        for inst in module.instructions:
            if inst.op in _TELLING_OPS:
                self._check(inst)
                self.used.update(dict.fromkeys(conditions_in(inst)))

    def _check(self, inst: Instruction) -> None:
        module = self.module
        for condition in conditions_in(inst):
            if condition not in self.constants or module.type_of(condition).kind != "bool":
                raise module.error(InvalidModuleError, inst, f"its condition {condition!r} is not a Boolean constant")
        if inst.op is Op.ConditionalCopyObjectINTEL and (len(inst.operands) % 2 or not inst.operands):
            raise module.error(InvalidModuleError, inst, "its operands are not pairs of a condition and a value")
        if inst.op in TESTS and module.types[inst.type].kind != "bool":
            raise module.error(InvalidModuleError, inst, "its type is not Boolean")
        if inst.op is Op.SpecConstantArchitectureINTEL and inst.operands[2] not in COMPARISONS:
            raise module.error(InvalidModuleError, inst, f"opcode {inst.operands[2]} is not an unsigned comparison")
        if (version := registry_note(inst)) not in ("", str(registry.VERSION)):
            cause = f"it uses version {version} of the targets registry, and anyspv has {registry.VERSION}"
            raise module.error(UnsupportedError, inst, cause, "link the variants again with anyspv")

    @cached_property
    def inputs(self) -> set[Id]:
        """The conditions and tests, and every constant that they are computed from."""
        edges = {key: [used for used in inst.uses() if used in self.constants] for key, inst in self.constants.items()}
        # A base's condition may be there only to name it.
        tested = {key for key, inst in self.constants.items() if inst.op in TESTS}
        for key, inst in self.constants.items():
            operands = set(logic(inst)[1])
            fixed = {each for each in operands if self.module.definitions[each].op in _FIXED_OPS}
            if operands - fixed and operands - fixed <= tested:
                tested.add(key)
        return reach(edges, [*self.used, *tested])


class Decisions:
    """`declarations` are the module's own, with every constant that is decided made plain.

    A settable constant takes its value from `given`. Failing that it takes its default if `defaults` says so,
    or if a condition needs it and the selector is not partial.
    """

    def __init__(self, conditions: Conditions, selector: Selector, given: Mapping[int, int], defaults: bool) -> None:
        self.conditions, self.selector = conditions, selector
        module = conditions.module
        self._folder = folder = Folder(module)
        for inst in conditions.sections.declarations:
            bits: int | None = None
            if inst.op in TESTS:
                bits = selector.test(inst.op, inst.operands)
            elif inst.id in given:
                bits = given[inst.id]
            elif inst.op in SETTABLE_OPS:
                settable = Decoration.SpecId in module.decorations_of(inst.id)
                if defaults or not settable or (inst.id in conditions.inputs and not selector.partial):
                    inst = inst._replace(op=Op.by_name[inst.op.name.replace("Spec", "")])
            folder.add(inst if bits is None else folder.scalar(module.types[inst.type], bits)._replace(id=inst.id))
        self.declarations = folder.output
        for condition in conditions.used:
            if self.truth(condition) is None and not selector.partial:
                cause = "it is a condition, and its value cannot be computed before the kernel runs"
                raise module.error(UnsupportedError, module.definitions[condition], cause, "simplify the condition")

    def bits(self, constant: Id) -> int | None:
        return self._folder.bits(constant)

    def truth(self, condition: Id) -> Truth:
        bits = self._folder.bits(condition)
        return None if bits is None else bool(bits)
