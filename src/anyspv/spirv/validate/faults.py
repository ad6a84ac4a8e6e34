"""What validation lets pass although the specification forbids it, because real tools write it and drivers run it.

A missing capability, extension or version is tolerated too. That is found by comparing a module with its own needs.
"""

from collections.abc import Callable, Iterator
from itertools import pairwise
from typing import Literal, NamedTuple

from anyspv.spirv.flow import MERGES, dominators_of, targets
from anyspv.spirv.grammar import Decoration, Op
from anyspv.spirv.index import Function
from anyspv.spirv.instruction import NO_ID, Id, Instruction
from anyspv.spirv.module import Module
from anyspv.spirv.sections import EXTENDED_OPS, LINE_OPS, SPEC_CONSTANT_OPS, VARIABLE_OPS
from anyspv.spirv.types import TYPE_OPS
from anyspv.spirv.validate.debug_info import ill_typed_debug_info
from anyspv.spirv.validate.rules import differ_in_pointee

FaultKind = Literal["merge", "debug-info", "interface", "type", "constant", "null", "order", "phi", "narrow-count"]


class Fault(NamedTuple):
    kind: FaultKind
    instruction: Instruction
    cause: str
    remedy: str  # what `repairs.repaired` does about it


COPY_COUNTS = slice(3, 5)  # the operands of OpGroupAsyncCopy that give its length and stride
_DROPPED_MERGE = "dropped it, as in a kernel it is only a hint"
_MUST_PRECEDE = {
    Op.LoopMerge: (Op.Branch, Op.BranchConditional),
    Op.LoopControlINTEL: (Op.Branch, Op.BranchConditional),
    Op.SelectionMerge: (Op.BranchConditional, Op.Switch),
}
_DECLARED_ONCE = TYPE_OPS - {
    Op.TypeArray,
    Op.TypeRuntimeArray,
    Op.TypeStruct,
    Op.TypePointer,
    Op.TypeUntypedPointerKHR,
    Op.TypeForwardPointer,
}


def _merges(module: Module) -> Iterator[Fault]:
    if not module.opcodes.isdisjoint(_MUST_PRECEDE):
        for inst, following in pairwise(inst for inst in module.instructions if inst.op not in LINE_OPS):
            if inst.op in _MUST_PRECEDE and following.op not in _MUST_PRECEDE[inst.op]:
                yield Fault("merge", inst, f"{inst.op} is not just before its block's branch", _DROPPED_MERGE)


def _merge_blocks(module: Module) -> Iterator[Fault]:
    if module.opcodes.isdisjoint(MERGES):
        return
    claimed: set[Id] = set()
    for inst in module.with_opcode(Op.Label, *MERGES):
        if inst.op == Op.Label:
            header = inst.id
            continue
        merge, *continued = targets(inst)
        if merge in claimed or merge in (header, *continued):
            yield Fault(
                "merge", inst, "its merge block already has a role in this or another construct", _DROPPED_MERGE
            )
        claimed.add(merge)


def _debug_info(module: Module) -> Iterator[Fault]:
    for inst, cause in ill_typed_debug_info(module):
        yield Fault("debug-info", inst, cause, "dropped the debug instructions")


def strangers_in_interfaces(module: Module) -> dict[Instruction, set[Id]]:
    """For each conditional entry point that has any, the variables it lists that belong to another's variant."""
    variants = {entry.condition for entry in module.entry_points} - {NO_ID}
    found: dict[Instruction, set[Id]] = {}
    for entry in module.entry_points:
        for variable in entry.interface if entry.condition else ():
            (own,) = module.decorations_of(variable).get(Decoration.ConditionalINTEL, (NO_ID,))
            if own != entry.condition and own in variants:
                found.setdefault(entry.declaration, set()).add(variable)
    return found


def _interfaces(module: Module) -> Iterator[Fault]:
    for entry in strangers_in_interfaces(module):
        yield Fault("interface", entry, "it lists variables of other function variants", "took them out")


def signless(declaration: Instruction) -> Instruction:
    return declaration._replace(operands=(declaration.operands[0], 0)) if declaration.op == Op.TypeInt else declaration


def repeated_types(module: Module) -> dict[Id, Id]:
    """Each type that may be declared only once and is declared again, with the first declaration."""
    first: dict[Instruction, Id] = {}
    repeated: dict[Id, Id] = {}
    for inst in module.with_opcode(*_DECLARED_ONCE):
        shape = signless(inst).renamed(lambda used: repeated.get(used, used))._replace(id=NO_ID)
        if first.setdefault(shape, inst.id) != inst.id:
            repeated[inst.id] = first[shape]
    return repeated


def _types(module: Module) -> Iterator[Fault]:
    for inst in module.with_opcode(Op.TypeInt):
        if inst.operands[1]:
            yield Fault("type", inst, "a kernel's integer types carry no sign", "cleared its signedness")
    for again, first in repeated_types(module).items():
        yield Fault("type", module.definitions[again], f"it declares the type {first!r} again", "merged the two")


def uncast_pointers(module: Module, inst: Instruction) -> dict[int, Id]:
    """Positions of the pointers of a wrong type in a constant or an initialiser, each with the right type."""
    declared = module.types[inst.type]
    if inst.op == Op.Variable:
        wanted = {1: declared.pointee} if declared.pointee and inst.operands[1:] else {}
    elif any(member.kind == "pointer" for member in declared.members):
        wanted = dict(
            enumerate(declared.members if declared.kind == "struct" else declared.members * len(inst.operands))
        )
    else:
        return {}
    given = {n: module.type_of(inst.operands[n]) for n in wanted if n < len(inst.operands)}
    return {n: wanted[n].id for n, found in given.items() if differ_in_pointee(found, wanted[n])}


def _constants(module: Module) -> Iterator[Fault]:
    specialisable = {inst.id for inst in module.with_opcode(*SPEC_CONSTANT_OPS)}
    for inst in module.with_opcode(Op.ConstantComposite, Op.SpecConstantComposite, Op.Variable):
        if inst.op == Op.ConstantComposite and not specialisable.isdisjoint(inst.operands):
            yield Fault("constant", inst, "it holds a specialisation constant", "made it an OpSpecConstantComposite")
        if uncast_pointers(module, inst):
            yield Fault("constant", inst, "it holds a pointer to another type than it declares", "added a cast")


def _nulls(module: Module) -> Iterator[Fault]:
    for inst in module.with_opcode(Op.ConstantNull):
        if inst.operands:
            yield Fault("null", inst, "it repeats its type as an operand", "dropped the operand")


def _function_order(module: Module) -> Iterator[Fault]:
    for earlier, later in pairwise(module.functions.values()):
        if earlier.blocks and not later.blocks:
            yield Fault("order", later.definition, "an import follows a function with a body", "moved it up")


def early_blocks(function: Function) -> list[Id]:
    """The blocks that stand before their immediate dominator."""
    position = {block.label: n for n, block in enumerate(function.blocks)}
    return [label for label, dominator in dominators_of(function).items() if position[label] < position[dominator]]


def _block_order(module: Module) -> Iterator[Fault]:
    for function in module.functions.values():
        for label in early_blocks(function) if len(function.blocks) > 2 else ():
            cause = "the block stands before one that dominates it"
            yield Fault("order", module.definitions[label], cause, "sorted the function's blocks")


def _variable_order(module: Module) -> Iterator[Fault]:
    for function in module.functions.values():
        body = function.blocks[0].body if function.blocks else ()
        code = (inst for inst in body if inst.op not in LINE_OPS and inst.op not in EXTENDED_OPS)
        for earlier, later in pairwise(code):
            if later.op in VARIABLE_OPS and earlier.op not in VARIABLE_OPS:
                yield Fault("order", later, "a variable follows other instructions of its function", "moved it up")
        for late in (inst for block in function.blocks[1:] for inst in block.body if inst.op in VARIABLE_OPS):
            yield Fault("order", late, "a variable is outside its function's first block", "moved it up")


def _phis(module: Module) -> Iterator[Fault]:
    for inst in module.with_opcode(Op.Phi):
        if 2 * len(set(inst.operands[1::2])) < len(inst.operands):
            yield Fault("phi", inst, "it lists a predecessor more than once", "listed each once")


def _copy_counts(module: Module) -> Iterator[Fault]:
    for inst in () if module.is_32_bit else module.with_opcode(Op.GroupAsyncCopy):
        if any(module.type_of(count).width != 64 for count in inst.operands[COPY_COUNTS]):
            yield Fault("narrow-count", inst, "its count or stride is narrower than an address", "widened it")


_FINDERS: tuple[Callable[[Module], Iterator[Fault]], ...] = (
    _merges,
    _merge_blocks,
    _debug_info,
    _interfaces,
    _types,
    _constants,
    _nulls,
    _function_order,
    _block_order,
    _variable_order,
    _phis,
    _copy_counts,
)


def producer_faults(module: Module) -> tuple[Fault, ...]:
    """The tolerated faults of a valid module."""
    return tuple(fault for find in _FINDERS for fault in find(module))
