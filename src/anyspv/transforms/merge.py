"""Merge equal declarations, and renumber ids."""

from collections import defaultdict
from collections.abc import Hashable, Mapping
from itertools import pairwise

from anyspv.spirv.grammar import Op
from anyspv.spirv.instruction import NO_ID, Id, Instruction
from anyspv.spirv.module import Module
from anyspv.spirv.sections import CONTINUATIONS
from anyspv.spirv.types import TYPE_OPS
from anyspv.transforms import layout
from anyspv.transforms.editor import Editor

_MERGED_OPS = frozenset(op for op in Op if op.has_result and (op in TYPE_OPS or op.category == "Constant-Creation")) | {
    Op.ExtInstImport,
    Op.String,
    Op.Undef,
}
_STATED_ONCE = frozenset({Op.Capability, Op.Extension, Op.TypeForwardPointer, Op.Name, Op.MemberName})
_MAX_REFINEMENTS = 16


def merge_equal(module: Module) -> Module:
    """Keep the first of each set of equal types, constants, strings and imported instruction sets.

    Declarations are equal if their operands and decorations are; names do not count. Recursive types merge too.
    """
    preamble, declarations, code = layout.split(module.instructions)
    first = _first_equals(preamble, declarations)
    edit = Editor(module)
    for inst in preamble + declarations:
        if first.get(inst.id, inst.id) != inst.id:
            edit.replace(inst, first[inst.id])
    for inst in code:
        # These two must change the type.
        if inst.op is Op.Bitcast or inst.op is Op.CopyLogical:
            source = edit.type_of(inst.operands[0])
            if first.get(source, source) == first.get(inst.type, inst.type):
                edit.change(inst, inst._replace(op=Op.CopyObject))
    merged = edit.finish()
    once: dict[Instruction, int] = {}
    return merged.rewritten(
        inst
        for n, inst in enumerate(merged.instructions)
        if inst.op not in _STATED_ONCE or once.setdefault(inst, n) == n
    )


def _first_equals(preamble: list[Instruction], declarations: list[Instruction]) -> Mapping[Id, Id]:
    """Assume that all forward-declared pointers are equal, and split them until the assumption confirms itself."""
    marks: dict[Id, set[Hashable]] = defaultdict(set)
    for inst in preamble:
        if inst.op in layout.GROUP_OPS:
            for target in list(inst.uses())[1:]:
                marks[target].add(inst.operands[0] if inst.op is Op.GroupDecorate else target)
        elif inst.op.category == "Annotation" and inst.operands:
            marks[inst.operands[0]].add((inst.op, inst.operands[1:]))
    for inst, following in pairwise(declarations):
        if following.op in CONTINUATIONS:
            marks[inst.id].add(inst.id)
    candidates = [inst for inst in preamble + declarations if inst.op in _MERGED_OPS]

    def classify(assumed: Mapping[Id, Id]) -> dict[Id, Id]:
        first: dict[Id, Id] = {}
        seen: dict[Hashable, Id] = {}
        for inst in candidates:
            shape = inst.renamed(lambda used: assumed.get(used, first.get(used, used)))
            key = (inst.op, shape.type, shape.operands, frozenset(marks.get(inst.id, ())))
            first[inst.id] = seen.setdefault(key, inst.id)
        return first

    pointers = [inst.operands[0] for inst in declarations if inst.op is Op.TypeForwardPointer]
    assumed = dict.fromkeys(pointers, NO_ID)
    for _ in range(_MAX_REFINEMENTS):
        first = classify(assumed)
        found = {pointer: first[pointer] for pointer in pointers}
        if found == assumed:
            return first
        assumed = found
    return classify({})


def compact_ids(module: Module) -> Module:
    """Number the ids from 1, in the order of their definitions."""
    numbers = {old: Id(new) for new, old in enumerate(module.definitions, 1)}
    return module.rewritten(inst.renamed(numbers.__getitem__) for inst in module.instructions)
