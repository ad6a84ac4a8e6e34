"""Mend the conditions in a multi-target module that spirv-link wrote, as of its release 2026.3.

It puts the base's constants, variables and capabilities under the base's condition, even those that shared code needs.
It has the base's entry point call each variant's, under conditions that can never hold there. And it writes
OpModuleProcessed even into SPIR-V 1.0.
"""

from collections.abc import Iterator
from functools import cache

from anyspv.environments.names import with_implied
from anyspv.graph import reach
from anyspv.spirv.grammar import Op
from anyspv.spirv.instruction import Id, Instruction
from anyspv.spirv.module import Module
from anyspv.transforms import layout
from anyspv.transforms.declarations import Features, declared_by, provide
from anyspv.transforms.needs import DECLARING_OPS, needs_of
from anyspv.transforms.variants.decisions import (
    Conditions,
    condition_of,
    conditions_in,
    head,
    logic,
    registry_note,
    unconditional,
)


def mended(module: Module) -> Module:
    """Returns `module` itself if it has none of these faults."""
    if not any(map(registry_note, head(module))):
        return module
    conditions = Conditions(module)
    preamble, declarations, _ = conditions.sections
    impossible: set[Id] = set()
    code = list(_possible_code(conditions, impossible))
    shared = list(_shared_code(module, code))
    edges = {inst.id: list(inst.uses()) for inst in declarations}
    plain = [inst for inst in declarations if not condition_of(module, inst)]
    used = reach(edges, [each for inst in shared + plain for each in inst.uses()]) - module.functions.keys()
    needed = _features(module, shared + plain + [inst for inst in declarations if inst.id in used])
    kept = []
    for inst in layout.without_mentions(preamble, impossible):
        if inst.op in DECLARING_OPS:
            kept.append(unconditional(inst) if str(inst.operands[-1]) in needed else inst)
        elif inst.op is Op.ModuleProcessed and module.version < (1, 1):
            continue
        elif not (inst.op in layout.ATTACHED_OPS and conditions_in(inst) and inst.operands[0] in used):
            kept.append(inst)
    result = (*kept, *declarations, *code)
    return module if result == module.instructions else module.rewritten(result)


def _possible_code(conditions: Conditions, impossible: set[Id]) -> Iterator[Instruction]:
    """The code without what its own function's condition rules out, which is added to `impossible`."""

    @cache
    def ruled_out_by(condition: Id) -> set[Id]:
        implied, pending = set(), [(condition, True)]
        while pending:
            key, truth = fact = pending.pop()
            if fact not in implied and key in conditions.constants:
                implied.add(fact)
                op, operands = logic(conditions.constants[key])
                if op is Op.LogicalNot or op is (Op.LogicalAnd if truth else Op.LogicalOr):
                    pending += [(operand, truth != (op is Op.LogicalNot)) for operand in operands]
        return {key for key, truth in implied if not truth}

    never: set[Id] = set()
    for inst in conditions.sections.code:
        if inst.op is Op.Function:
            never = ruled_out_by(condition_of(conditions.module, inst))
        elif condition_of(conditions.module, inst) in never:
            impossible.add(inst.id)
            continue
        elif inst.op is Op.ConditionalCopyObjectINTEL:
            pairs = zip(inst.operands[::2], inst.operands[1::2], strict=True)
            inst = inst._replace(operands=tuple(each for pair in pairs if pair[0] not in never for each in pair))
        yield inst


def _shared_code(module: Module, code: list[Instruction]) -> Iterator[Instruction]:
    is_shared = False
    for inst in code:
        if inst.op is Op.Function:
            is_shared = not condition_of(module, inst)
        if is_shared and not condition_of(module, inst) and not conditions_in(inst):
            yield inst


def _features(module: Module, instructions: list[Instruction]) -> frozenset[str]:
    """The capabilities and extensions that these need, and that only a conditional declaration gives."""
    declared = declared_by(module)
    offered = Features(frozenset().union(*map(with_implied, declared.capabilities)), declared.extensions)
    plain = Features(module.capabilities, module.extensions)
    among, found = set(map(id, instructions)), Features()
    for need, sites in needs_of(module).items():
        if not among.isdisjoint(map(id, sites)):
            found = found.joined(provide(need, module.version, offered, plain) or found)
    return (found.capabilities | found.extensions) - plain.capabilities - plain.extensions
