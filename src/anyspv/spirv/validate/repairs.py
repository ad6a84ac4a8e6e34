"""Mend the tolerated faults, so that what we write is valid even where what we read was not."""

import itertools
from collections.abc import Callable, Container, Iterator, Sequence

from anyspv.spirv.flow import dominators_of
from anyspv.spirv.grammar import Op
from anyspv.spirv.index import Block, Function
from anyspv.spirv.instruction import NO_ID, Id, Instruction
from anyspv.spirv.module import Module
from anyspv.spirv.sections import EXTENDED_OPS, SECTION_OF, SPEC_CONSTANT_OPS, VARIABLE_OPS, Section
from anyspv.spirv.validate.faults import (
    COPY_COUNTS,
    Fault,
    FaultKind,
    early_blocks,
    producer_faults,
    repeated_types,
    signless,
    strangers_in_interfaces,
    uncast_pointers,
)

Faults = Sequence[Fault]


def _without(module: Module, gone: Container[Id]) -> Iterator[Instruction]:
    """The instructions, less those that define, name or decorate one of `gone`."""
    for inst in module.instructions:
        attached = inst.op == Op.Name or (SECTION_OF.get(inst.op) == Section.ANNOTATIONS and inst.operands)
        if (inst.operands[0] if attached else inst.id) not in gone:
            yield inst


def _drop_merges(module: Module, faults: Faults) -> Iterator[Instruction]:
    faulty = {id(fault.instruction) for fault in faults}  # an equal instruction elsewhere may be in order
    return (inst for inst in module.instructions if id(inst) not in faulty)


def _drop_debug_info(module: Module, faults: Faults) -> Iterator[Instruction]:
    debug = [inst for inst in module.with_opcode(*EXTENDED_OPS) if module.is_non_semantic(inst)]
    return _without(module, {inst.id for inst in debug} | {inst.operands[0] for inst in debug})


def _trim_interfaces(module: Module, faults: Faults) -> Iterator[Instruction]:
    by_entry = strangers_in_interfaces(module)
    for inst in module.instructions:
        if inst.op == Op.ConditionalEntryPointINTEL and (strangers := by_entry.get(inst)):
            yield inst._replace(operands=(*inst.operands[:4], *(v for v in inst.operands[4:] if v not in strangers)))
        else:
            yield inst


def _merge_types(module: Module, faults: Faults) -> Iterator[Instruction]:
    repeated = repeated_types(module)

    def first(used: Id) -> Id:
        return repeated.get(used, used)

    for original in _without(module, repeated):
        inst = signless(original).renamed(first)
        # Without a sign a narrow literal is not sign-extended, and a conversion may have nothing left to change.
        if inst.op in (Op.Constant, Op.SpecConstant) and (width := module.types[inst.type].width) < 32:
            inst = inst._replace(operands=(inst.operands[0] % (1 << width),))
        elif inst.op == Op.Switch and (width := module.type_of(inst.operands[0]).width) < 32:
            inst = inst._replace(operands=tuple(n if type(n) is Id else n % (1 << width) for n in inst.operands))
        elif inst.op == Op.Bitcast and first(module.definitions[inst.operands[0]].type) == inst.type:
            inst = inst._replace(op=Op.CopyObject)
        yield inst


def _mend_constants(module: Module, faults: Faults) -> Iterator[Instruction]:
    fresh = map(Id, itertools.count(module.header.bound))
    specialisable = {inst.id for inst in module.with_opcode(*SPEC_CONSTANT_OPS)}
    for inst in module.instructions:
        if inst.op not in (Op.ConstantComposite, Op.SpecConstantComposite, Op.Variable):
            yield inst
            continue
        op, operands = inst.op, list(inst.operands)
        for position, wanted in uncast_pointers(module, inst).items():
            cast = Instruction(Op.SpecConstantOp, wanted, next(fresh), (Op.Bitcast, operands[position]))
            operands[position] = cast.id
            specialisable.add(cast.id)
            yield cast
        if op == Op.ConstantComposite and not specialisable.isdisjoint(operands):
            op = Op.SpecConstantComposite
            specialisable.add(inst.id)
        yield Instruction(op, inst.type, inst.id, tuple(operands))


def _shorten_nulls(module: Module, faults: Faults) -> Iterator[Instruction]:
    return (inst._replace(operands=()) if inst.op == Op.ConstantNull else inst for inst in module.instructions)


def _dominators_first(function: Function) -> list[Block]:
    """Dominators are found in depth-first order, in which each comes before the blocks that it dominates."""
    if not function.blocks or not early_blocks(function):
        return list(function.blocks)
    rank = {label: n for n, label in enumerate([function.blocks[0].label, *dominators_of(function)])}
    return sorted(function.blocks, key=lambda block: rank.get(block.label, len(rank)))


def _initialiser_at(variable: Instruction) -> int:
    return 1 if variable.op == Op.Variable else 2


def _without_variables(block: Block) -> Iterator[Instruction]:
    """Their initialisers still apply each time that the block runs."""
    for inst in block.body:
        if inst.op not in VARIABLE_OPS:
            yield inst
        elif initialiser := inst.operands[_initialiser_at(inst) :]:
            yield Instruction(Op.Store, operands=(inst.id, *initialiser))


def _sort_code(module: Module, faults: Faults) -> Iterator[Instruction]:
    for inst in module.instructions:
        if inst.op == Op.Function:
            break
        yield inst
    for function in sorted(module.functions.values(), key=lambda function: bool(function.blocks)):
        yield from (function.definition, *function.parameters)
        blocks = _dominators_first(function)
        late = [inst for block in blocks[1:] for inst in block.body if inst.op in VARIABLE_OPS]
        for block in blocks[:1]:
            yield Instruction(Op.Label, NO_ID, block.label)
            yield from (inst._replace(operands=inst.operands[: _initialiser_at(inst)]) for inst in late)
            yield from sorted(block.body, key=lambda inst: inst.op not in VARIABLE_OPS)
        for block in blocks[1:]:
            yield Instruction(Op.Label, NO_ID, block.label)
            yield from _without_variables(block)
        yield Instruction(Op.FunctionEnd)


def _shorten_phis(module: Module, faults: Faults) -> Iterator[Instruction]:
    for inst in module.instructions:
        if inst.op == Op.Phi:
            pairs = dict.fromkeys(zip(inst.operands[::2], inst.operands[1::2], strict=True))
            yield inst._replace(operands=tuple(operand for pair in pairs for operand in pair))
        else:
            yield inst


def _widen_counts(module: Module, faults: Faults) -> Iterator[Instruction]:
    fresh = map(Id, itertools.count(module.header.bound))
    declared = next((inst.id for inst in module.with_opcode(Op.TypeInt) if inst.operands[0] == 64), None)
    long = declared or next(fresh)
    for inst in module.instructions:
        if inst.op == Op.Function and not declared:
            yield Instruction(Op.TypeInt, NO_ID, declared := long, (64, 0))
        operands = list(inst.operands)
        for position in range(len(operands))[COPY_COUNTS] if inst.op == Op.GroupAsyncCopy else ():
            if module.type_of(operands[position]).width != 64:
                yield Instruction(Op.UConvert, long, widened := next(fresh), (operands[position],))
                operands[position] = widened
        yield inst._replace(operands=tuple(operands))


_REPAIRS: dict[FaultKind, Callable[[Module, Faults], Iterator[Instruction]]] = {
    "merge": _drop_merges,
    "debug-info": _drop_debug_info,
    "interface": _trim_interfaces,
    "type": _merge_types,
    "constant": _mend_constants,
    "null": _shorten_nulls,
    "order": _sort_code,
    "phi": _shorten_phis,
    "narrow-count": _widen_counts,
}


def repaired(module: Module) -> Module:
    """A valid module without its `producer_faults`; the same object if it has none."""
    faults = producer_faults(module)
    for kind, repair in _REPAIRS.items():
        if own := [fault for fault in faults if fault.kind == kind]:
            module = module.rewritten(repair(module, own))
    return module
