"""Drop the dead code inside functions: branches on constants, the blocks behind them, and unused values."""

from collections.abc import Iterator

from anyspv.graph import reach
from anyspv.spirv.flow import MERGES, targets, terminator
from anyspv.spirv.grammar import Op
from anyspv.spirv.index import Function
from anyspv.spirv.instruction import NO_ID, Id, Instruction
from anyspv.spirv.module import Module
from anyspv.spirv.sections import TERMINATORS
from anyspv.transforms.editor import Editor

_PURE_CATEGORIES = ("Arithmetic", "Bit", "Composite", "Conversion", "Relational_and_Logical")
PURE_OPS = frozenset(op for op in Op if op.category in _PURE_CATEGORIES or "AccessChain" in op.name) | {
    Op.Undef,
    Op.ExpectKHR,
    Op.PtrEqual,
    Op.PtrNotEqual,
    Op.PtrDiff,
}
"""Their result depends on their operands alone, and they do nothing else."""

_WITHOUT_EFFECT = PURE_OPS | {Op.Phi, Op.Variable}
_MERGES = MERGES | {Op.LoopControlINTEL}


def _decided(branch: Instruction, edit: Editor) -> Instruction:
    """The branch itself, or a plain one if a constant decides it."""
    if branch.op not in (Op.BranchConditional, Op.Switch) or (value := edit.literal(branch.operands[0])) is None:
        return branch
    if branch.op is Op.BranchConditional:
        return Instruction(Op.Branch, operands=(branch.operands[1 if value else 2],))
    cases = dict(zip(branch.operands[2::2], branch.operands[3::2], strict=True))
    return Instruction(Op.Branch, operands=(cases.get(value, branch.operands[1]),))


def _live_form(function: Function, edit: Editor) -> Iterator[tuple[Instruction, Instruction]]:
    """Each instruction in a block that can still be reached, with what it becomes."""
    branches = {block.label: _decided(terminator(block), edit) for block in function.blocks}
    edges = {label: set(targets(branch)) for label, branch in branches.items()}
    live = reach(edges, [function.blocks[0].label])
    for label, body in function.blocks:
        if label not in live:
            continue
        yield edit.definitions[label], edit.definitions[label]
        for inst in body:
            if inst.op is Op.Phi:
                pairs = zip(inst.operands[::2], inst.operands[1::2], strict=True)
                kept = [pair for pair in pairs if pair[1] in live and label in edges[pair[1]]]
                yield inst, inst._replace(operands=tuple(operand for pair in kept for operand in pair))
            elif inst.op not in _MERGES or (len(edges[label]) > 1 and live.issuperset(inst.uses())):
                yield inst, branches[label] if inst.op in TERMINATORS else inst


def _prune(function: Function, edit: Editor) -> bool:
    forms = {id(old): new for old, new in _live_form(function, edit)}
    uses: dict[Id, list[Id]] = {NO_ID: []}  # NO_ID stands for all that has an effect
    for inst in forms.values():
        uses.setdefault(inst.id if inst.op in _WITHOUT_EFFECT else NO_ID, []).extend(inst.uses())
    used, changed = reach(uses, [NO_ID]), False
    for inst in (inst for label, body in function.blocks for inst in (edit.definitions[label], *body)):
        if id(inst) not in forms or (inst.op in _WITHOUT_EFFECT and inst.id not in used):
            edit.erase(inst)
        elif forms[id(inst)] != inst:
            edit.change(inst, forms[id(inst)])
        changed |= edit.edited(inst)
    return changed


def has_constant_branch(module: Module) -> bool:
    conditions = (module.definitions[inst.operands[0]] for inst in module.with_opcode(Op.BranchConditional, Op.Switch))
    return any(inst.op in (Op.Constant, Op.ConstantTrue, Op.ConstantFalse, Op.ConstantNull) for inst in conditions)


def prune_functions(module: Module) -> Module:
    """Returns `module` itself if nothing is dead."""
    edit = Editor(module)
    changed = [_prune(function, edit) for function in module.functions.values() if function.blocks]
    return edit.finish() if any(changed) else module
