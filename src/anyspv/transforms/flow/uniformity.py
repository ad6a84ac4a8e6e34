"""Which values, and which blocks, may differ between the work-items of one sub-group, or of one work-group.

A value varies if something that it is computed from varies. A block varies if only some work-items reach it.
"""

import itertools
from collections import defaultdict

from anyspv.graph import reach
from anyspv.spirv.flow import edges_of, post_dominators_of
from anyspv.spirv.grammar import (
    BuiltIn,
    Decoration,
    Enumerant,
    GroupOperation,
    LinkageType,
    MemoryAccess,
    Op,
    Scope,
    StorageClass,
)
from anyspv.spirv.index import Function
from anyspv.spirv.instruction import NO_ID, Id, Instruction
from anyspv.spirv.module import Module
from anyspv.spirv.sections import VARIABLE_OPS
from anyspv.transforms.branches import PURE_OPS
from anyspv.transforms.flow.calls import instructions_of

_PER_LANE = frozenset(
    each
    for each in BuiltIn
    if "Invocation" in each.name or each.name.endswith("Mask") or each is BuiltIn.GlobalLinearId
)
_PER_SUBGROUP = frozenset({BuiltIn.SubgroupId, BuiltIn.SubgroupSize})
_SAME_FOR_ALL = frozenset({Op.GroupAll, Op.GroupAny, Op.GroupBroadcast})
_SHARED = frozenset(StorageClass) - {StorageClass.Function, StorageClass.Generic, StorageClass.Private}


def plain_variables(module: Module) -> set[Id]:
    """Private variables that are only loaded and stored whole, as unoptimised code keeps its locals."""
    cells = {inst.id for inst in module.with_opcode(Op.Variable) if inst.operands[0] is StorageClass.Function}
    for function in module.functions.values():
        for inst in instructions_of(function):
            if inst.op not in (Op.Load, Op.LifetimeStart, Op.LifetimeStop):
                cells.difference_update(list(inst.uses())[inst.op is Op.Store :])
    return cells


class Uniformity:
    def __init__(self, module: Module, scope: Enumerant = Scope.Subgroup) -> None:
        self.module, self._scope = module, scope
        self._affects: dict[Id, list[Id]] = defaultdict(list)  # a function's id stands for its result
        self._block_of: dict[int, Id] = {}  # by the identity of the instruction
        self._unknown: set[Id] = set()
        self._spare = map(Id, itertools.count(module.header.bound))
        self._cells = plain_variables(module)
        for function in module.functions.values():
            self._add_function(function)
        for pointer in module.with_opcode(Op.ConstantFunctionPointerINTEL):
            self._add_unknown_callers(module.functions[pointer.operands[0]])
        inputs = (inst.id for inst in module.with_opcode(*VARIABLE_OPS) if inst.operands[0] is StorageClass.Input)
        built_ins = {each: module.decorations_of(each).get(Decoration.BuiltIn, (None,))[0] for each in inputs}
        self._unknown.update(each for each, which in built_ins.items() if which is None)
        differing = _PER_LANE if scope is Scope.Subgroup else _PER_LANE | _PER_SUBGROUP
        lanes = [each for each, which in built_ins.items() if which in differing]
        self._unproven = reach(self._affects, [*lanes, *self._unknown])

    def is_uniform(self, value: Id) -> bool:
        """Whether every work-item is sure to hold the same."""
        return value not in self._unproven

    def is_reached_by_all(self, inst: Instruction) -> bool:
        """Whether the whole group is sure to reach it together."""
        return self._block_of[id(inst)] not in self._unproven

    def _depends(self, node: Id, *sources: Id) -> None:
        for source in sources:
            self._affects[source].append(node)

    def _add_unknown_callers(self, function: Function) -> None:
        self._unknown.update(inst.id for inst in function.parameters)
        self._unknown.update(block.label for block in function.blocks[:1])

    def _add_function(self, function: Function) -> None:
        own = function.definition.id
        name, linkage = self.module.decorations_of(own).get(Decoration.LinkageAttributes, ("", None))
        if linkage is LinkageType.Import:
            self._unknown.add(own)
        elif linkage is not None and name not in self.module.kernels:  # any other module may call it
            self._add_unknown_callers(function)
        if function.blocks:
            self._add_control(function)
        for label, body in function.blocks:
            for inst in body:
                self._block_of[id(inst)] = label
                self._add_instruction(inst, label, own)

    def _add_control(self, function: Function) -> None:
        """A block depends on each branch that decides whether it runs. A negated label stands for a branch."""
        edges, after = edges_of(function), post_dominators_of(function)
        self._unknown.update(edges.keys() - after.keys())  # these never return, so nothing waits for them
        for label in edges:
            self._depends(label, function.blocks[0].label)
            self._depends(Id(-label), label)
        depth = {NO_ID: 0}
        for label, later in after.items():
            depth[label] = depth[later] + 1
        # A branch decides a stretch of the post-dominator tree. Longer stretches take shorter ones whole.
        stretches: dict[Id, tuple[Id, Id]] = {}  # by first block: the node that stands for it, and the block after it
        for label in sorted(after, key=lambda label: -depth[label]):
            for first in edges[label]:
                stretch, block = next(self._spare), first
                self._depends(stretch, Id(-label))
                while block in after and depth[block] >= depth[label]:
                    part, block = stretches.get(block, (block, after[block]))
                    self._depends(part, stretch)
                if block != first:
                    stretches[first] = stretch, block

    def _add_instruction(self, inst: Instruction, block: Id, function: Id) -> None:
        op, operands = inst.op, inst.operands
        if op in PURE_OPS or (op is Op.ExtInst and not any(map(self._is_pointer, inst.uses()))):
            self._depends(inst.id, *inst.uses())
        elif op in (Op.BranchConditional, Op.Switch):
            self._depends(Id(-block), operands[0])
        elif op is Op.Phi:
            self._depends(inst.id, *operands[::2], *(Id(-label) for label in operands[1::2]))
        elif op is Op.Store and operands[0] in self._cells:
            self._depends(operands[0], operands[1], block)
        elif op is Op.Load and self._is_followed(inst):
            self._depends(inst.id, operands[0], block)
        elif op is Op.ReturnValue:
            self._depends(function, operands[0], block)
        elif op is Op.FunctionCall:
            callee = self.module.functions[operands[0]]
            self._depends(inst.id, operands[0])
            for parameter, argument in zip(callee.parameters, operands[1:], strict=True):
                self._depends(parameter.id, argument)
            for first in callee.blocks[:1]:
                self._depends(first.label, block)
        elif self._gives_all_the_same(inst):
            self._depends(inst.id, block)
        elif inst.id and inst.id not in self._cells:
            self._unknown.add(inst.id)

    def _gives_all_the_same(self, inst: Instruction) -> bool:
        reduces = inst.op.category == "Group" and any(each is GroupOperation.Reduce for each in inst.operands)
        if not (reduces or inst.op in _SAME_FOR_ALL):
            return False
        return self._scope is Scope.Subgroup or self.module.integer(inst.operands[0]) == Scope.Workgroup

    def _is_pointer(self, value: Id) -> bool:
        return (
            of_type := self.module.types.get(self.module.definitions[value].type)
        ) is not None and of_type.kind == "pointer"

    def _is_followed(self, load: Instruction) -> bool:
        """Memory that work-items share gives them all the same value, unless they race."""
        pointer, *access = load.operands
        if access and access[0] & MemoryAccess.Volatile:
            return False
        return pointer in self._cells or self.module.type_of(pointer).storage in _SHARED
