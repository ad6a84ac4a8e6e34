"""Specialise a module: freeze its constants, and keep the function variants that a device gets."""

from collections.abc import Iterable, Iterator

from anyspv.errors import ArgumentError, Error, InvalidModuleError, UnsupportedError
from anyspv.graph import reach
from anyspv.spirv.constants import to_signed
from anyspv.spirv.grammar import Capability, Decoration, Op
from anyspv.spirv.instruction import Id, Instruction
from anyspv.spirv.module import Module
from anyspv.spirv.sections import CONTINUATIONS, ENTRY_OPS
from anyspv.spirv.validate.repairs import repaired
from anyspv.transforms import layout
from anyspv.transforms.variants.catalogue import explain
from anyspv.transforms.variants.decisions import (
    EXTENSION,
    SETTABLE_OPS,
    UNCONDITIONAL,
    Conditions,
    Decisions,
    condition_of,
    conditions_in,
    head,
    is_multi_target,
    registry_note,
    unconditional,
)
from anyspv.transforms.variants.selector import TESTS, Selector, Truth
from anyspv.transforms.variants.spec_values import SpecValues, given_bits
from anyspv.transforms.variants.spirv_link_faults import mended

_OWN_CAPABILITIES = (Capability.SpecConditionalINTEL, Capability.FunctionVariantsINTEL)
_ASSEMBLY = ((Op.Capability, Capability.AsmINTEL), (Op.Extension, "SPV_INTEL_inline_assembly"))
_OPEN_OPS = SETTABLE_OPS | {Op.SpecConstantOp, Op.SpecConstantComposite}
# These describe how a constant is set or computed, so a plain constant cannot carry them.
_OPEN_DECORATIONS = frozenset(
    {Decoration.SpecId, Decoration.NoSignedWrap, Decoration.NoUnsignedWrap, Decoration.FPFastMathMode}
)


def specialized(module: Module, selector: Selector, spec: SpecValues | None = None, defaults: bool = False) -> Module:
    """`spec` freezes constants, and `defaults` the others too. Gives the same object if there is nothing to do."""
    given = given_bits(module, spec)
    if not (given or is_multi_target(module) or (defaults and any(inst.op in _OPEN_OPS for inst in head(module)))):
        return module
    result = _Pruner(Decisions(Conditions(mended(module)), selector, given, defaults)).instructions()
    return module if tuple(result) == module.instructions else repaired(module.rewritten(result))


class _Pruner:
    """Removes what the decisions rule out, and makes what they confirm unconditional."""

    def __init__(self, decisions: Decisions) -> None:
        self.decisions, self.module = decisions, decisions.conditions.module
        self.gone: set[Id] = set()
        self.waiting: set[Id] = set()  # calls that stay conditional, as an undecided rival may yet displace them

    def instructions(self) -> list[Instruction]:
        preamble, _, code = self.decisions.conditions.sections
        self.gone.update(inst.id for inst in preamble if self._is_ruled_out(inst))
        code = list(self._code(code)) if self.decisions.conditions.used else code
        declarations = list(self._declarations())
        preamble = self._preamble(preamble)
        declarations = self._without_spent_conditions(preamble, declarations, code)
        if self.decisions.conditions.used and self.module.with_opcode(Op.AsmINTEL):
            preamble, declarations = self._without_unused_assembly(preamble, declarations, code)
        result = [*layout.without_mentions(preamble + declarations, self.gone), *code]
        self._check(result)
        if not any(inst.op in TESTS or conditions_in(inst) for inst in result):
            result = [inst for inst in result if not _declares_extension(inst)]
        return result

    def _truth(self, inst: Instruction) -> Truth:
        condition = condition_of(self.module, inst)
        return self.decisions.truth(condition) if condition else True

    def _is_ruled_out(self, inst: Instruction) -> bool:
        return self._truth(inst) is False

    def _no_variant(self, inst: Instruction, cause: str) -> Error:
        reason = explain(self.decisions).reason
        remedy = "link in a variant for this device, or a base without conditions"
        return self.module.error(UnsupportedError, inst, f"{cause}: {reason}" if reason else cause, remedy)

    def _code(self, code: Iterable[Instruction]) -> Iterator[Instruction]:
        dead_function = False
        made: dict[object, dict[Id, Id]] = {}  # the conditional calls just before this instruction
        for inst in code:
            if inst.op is Op.Function:
                dead_function = self._is_ruled_out(inst)
            if dead_function or self._is_ruled_out(inst) or self._repeats_call(inst, made):
                self.gone.add(inst.id)
            else:
                yield self._copy(inst) if inst.op is Op.ConditionalCopyObjectINTEL else inst

    def _repeats_call(self, inst: Instruction, made: dict[object, dict[Id, Id]]) -> bool:
        """Whether a call is to a later variant of a function just called. spirv-link lets conditions overlap."""
        condition = condition_of(self.module, inst)
        if inst.op is not Op.FunctionCall or not condition:
            made.clear()
            return False
        callee, *arguments = inst.operands
        earlier = made.setdefault((self.module.names.get(callee) or callee, *arguments), {})
        rivals = [self.decisions.truth(key) for key, other in earlier.items() if key != condition and other != callee]
        earlier[condition] = callee
        if None in rivals:
            self.waiting.add(inst.id)
        return True in rivals

    def _copy(self, inst: Instruction) -> Instruction:
        kept: list[Id] = []
        for condition, value in zip(inst.operands[::2], inst.operands[1::2], strict=True):
            truth = self.decisions.truth(condition)
            if truth and not kept:
                return inst._replace(op=Op.CopyObject, operands=(value,))
            if truth is not False:
                kept += (condition, value)
            if truth:
                break
        if not kept:
            raise self._no_variant(inst, "none of its conditions is true")
        return inst._replace(operands=tuple(kept))

    def _declarations(self) -> Iterator[Instruction]:
        dead = False
        for inst in self.decisions.declarations:
            if inst.op not in CONTINUATIONS:
                dead = self._is_ruled_out(inst) or not self.gone.isdisjoint(inst.uses())
            if dead:
                self.gone.add(inst.id)
                continue
            if inst.op is Op.TypeArray:
                self._check_length(inst)
            elif inst.op is Op.ConditionalCopyObjectINTEL:
                raise self.module.error(InvalidModuleError, inst, "it stands outside a function")
            yield inst

    def _check_length(self, array: Instruction) -> None:
        length = array.operands[1]
        bits = self.decisions.bits(length)
        if bits is not None and self.module.definitions[length].op in _OPEN_OPS:
            width = self.module.type_of(length).width
            if (count := to_signed(bits, width) if width >= 32 else bits) < 1:
                cause = f"the specialisation constants give it a length of {count}"
                raise self.module.error(ArgumentError, array, cause, "give values that make it 1 or more")

    def _preamble(self, preamble: list[Instruction]) -> list[Instruction]:
        entries = self._entries([inst for inst in preamble if inst.op in ENTRY_OPS])
        entered = set(map(layout.entry_function, entries.values()))
        frozen = {key for key, inst in self.decisions.conditions.constants.items() if inst.op in _OPEN_OPS}
        frozen -= {inst.id for inst in self.decisions.declarations if inst.op in _OPEN_OPS}
        result: list[Instruction] = []
        stated: set[Instruction] = set()
        for inst in preamble:
            truths = [*map(self.decisions.truth, conditions_in(inst))]
            if inst.op in ENTRY_OPS:
                result += filter(None, [entries.get(id(inst))])
            elif inst.op in (Op.Capability, Op.Extension) or (inst.op in UNCONDITIONAL and truths[0]):
                inst = unconditional(inst)
                result += [] if inst in stated else [inst]
                stated.add(inst)
            elif truths:
                result += [inst] * (truths[0] is None or inst.operands[0] in self.waiting)
            elif not self._is_stale(inst, entered, frozen):
                result.append(inst)
        return result

    def _is_stale(self, inst: Instruction, entered: set[Id], frozen: set[Id]) -> bool:
        if inst.op in (Op.ExecutionMode, Op.ExecutionModeId):
            return inst.operands[0] not in entered
        if inst.op is Op.Decorate:
            return inst.operands[0] in frozen and inst.operands[1] in _OPEN_DECORATIONS
        return bool(inst.id) and inst.id in self.gone

    def _entries(self, entries: list[Instruction]) -> dict[int, Instruction]:
        """What becomes of each entry point that stays, by its identity. Of several with one name, the first wins."""
        kept: dict[int, Instruction] = {}
        earlier: dict[object, Truth] = {}
        for inst in entries:
            truth = self.decisions.truth(inst.operands[0]) if inst.op in UNCONDITIONAL else True
            name = (unconditional(inst).operands[0], layout.entry_name(inst))
            if truth is not False and not earlier.get(name):
                kept[id(inst)] = unconditional(inst) if truth and name not in earlier else inst
                earlier[name] = truth
        if entries and not kept:
            raise self._no_variant(entries[0], "no kernel in the module is for this device")
        return kept

    def _without_spent_conditions(
        self, preamble: list[Instruction], declarations: list[Instruction], code: list[Instruction]
    ) -> list[Instruction]:
        """Drop the constants that only served to decide conditions."""
        inputs = self.decisions.conditions.inputs
        if not inputs:
            return declarations
        settable = {inst.id for inst in declarations if inst.op in SETTABLE_OPS}
        edges = {inst.id: list(inst.uses()) for inst in declarations if inst.id in inputs}
        used, conditions = set(settable), set[Id]()
        for inst in (*layout.without_mentions(preamble, self.gone), *declarations, *code):
            conditions.update(conditions_in(inst))
            if inst.id not in inputs:
                used.update(list(inst.uses())[inst.op in layout.ATTACHED_OPS :])
        spent = inputs - reach(edges, used)
        self.gone |= spent
        # A condition that is true, but waits on an undecided one before it, must stay a specialisation constant.
        return [
            inst._replace(op=Op.SpecConstantTrue) if inst.op is Op.ConstantTrue and inst.id in conditions else inst
            for inst in declarations
            if inst.id not in spent
        ]

    def _without_unused_assembly(
        self, preamble: list[Instruction], declarations: list[Instruction], code: list[Instruction]
    ) -> tuple[list[Instruction], list[Instruction]]:
        """It cannot have a condition, so another target's is still here."""
        assembly = {inst.id: list(inst.uses()) for inst in declarations if inst.op in (Op.AsmTargetINTEL, Op.AsmINTEL)}
        used = reach(assembly, [each for inst in code for each in inst.uses() if each in assembly])
        self.gone |= assembly.keys() - used
        if not used:
            preamble = [inst for inst in preamble if (inst.op, *inst.operands) not in _ASSEMBLY]
        return preamble, [inst for inst in declarations if inst.id not in assembly or inst.id in used]

    def _check(self, result: list[Instruction]) -> None:
        for inst in result if self.gone else ():
            if missing := self.gone.intersection(inst.uses()):
                cause = f"it uses {min(missing)!r}, which its condition removes for this device"
                raise self.module.error(InvalidModuleError, inst, cause, "link the variants again with anyspv")


def _declares_extension(inst: Instruction) -> bool:
    if inst.op is Op.Capability:
        return inst.operands[0] in _OWN_CAPABILITIES
    return bool(registry_note(inst)) or (inst.op is Op.Extension and inst.operands[0] == EXTENSION)
