"""The lowest SPIR-V version in which a module's instructions are allowed."""

from collections.abc import Iterator, Mapping, Sequence

from anyspv.spirv.grammar import VERSIONS, Op, StorageClass, Version
from anyspv.spirv.instruction import Instruction
from anyspv.spirv.operands import kinds_of, tokens_of

_NOTHING = Instruction(Op.Nop)


def _by_form(inst: Instruction, definitions: Mapping[int, Instruction], declared: set[str]) -> Iterator[Version]:
    """Later versions also allowed new forms of old instructions, which the grammar does not record."""

    def definition(of: int) -> Instruction:
        return definitions.get(of, _NOTHING)

    if inst.op == Op.EntryPoint:
        listed = [definition(variable) for variable in inst.operands[3:]]
        if any(v.op == Op.Variable and v.operands[0] not in (StorageClass.Input, StorageClass.Output) for v in listed):
            yield 1, 4
    elif inst.op == Op.Select:
        result, condition = definition(inst.type).op, definition(definition(inst.operands[0]).type).op
        if result in (Op.TypeStruct, Op.TypeArray) or (result == Op.TypeVector and condition == Op.TypeBool):
            yield 1, 4
    elif inst.op in (Op.CopyMemory, Op.CopyMemorySized):
        if sum(not isinstance(kind, str) for kind, _ in kinds_of(inst)) > 1:
            yield 1, 4
    elif inst.op == Op.GroupNonUniformBroadcast:
        if definition(inst.operands[2]).op.category != "Constant-Creation":
            yield 1, 5
    elif inst.op == Op.ExtInstImport and inst.operands[0].startswith("NonSemantic."):
        yield (1, 0) if "SPV_KHR_non_semantic_info" in declared else (1, 6)


def lowest_version(instructions: Sequence[Instruction]) -> Version:
    """A feature needs no version where the module declares the extension that it came from."""
    declared = {inst.operands[0] for inst in instructions if inst.op == Op.Extension}
    definitions: dict[int, Instruction] = {inst.id: inst for inst in instructions if inst.id}
    needed = {VERSIONS[0]}
    for inst in instructions:
        needed.update(_by_form(inst, definitions, declared))
        needed.update(
            token.version for token in tokens_of(inst) if token.version and declared.isdisjoint(token.extensions)
        )
    return max(needed)
