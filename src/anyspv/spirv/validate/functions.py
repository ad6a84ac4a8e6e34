"""Check each function's control flow, phis and dominance, and the call graph."""

from collections.abc import Iterator
from graphlib import CycleError, TopologicalSorter

from anyspv.errors import InvalidModuleError
from anyspv.spirv.flow import MERGES, dominators_of, targets, terminator
from anyspv.spirv.grammar import Decoration, LinkageType, Op, StorageClass
from anyspv.spirv.index import Block, Function
from anyspv.spirv.instruction import Id, Instruction
from anyspv.spirv.module import Module
from anyspv.spirv.sections import EXTENDED_OPS, LINE_OPS, TERMINATORS, VARIABLE_OPS
from anyspv.spirv.types import Type
from anyspv.spirv.validate.constraints import VALUE
from anyspv.spirv.validate.continuations import with_continuations
from anyspv.spirv.validate.instructions import Checker
from anyspv.spirv.validate.rules import Mismatch, function_type, require, require_arguments, require_same

_HANDLED_HERE = TERMINATORS | MERGES | VARIABLE_OPS | {Op.Phi}


class _FunctionChecker:
    def __init__(self, checker: Checker, function: Function) -> None:
        self.checker, self.function = checker, function
        self.blocks = {block.label: block for block in function.blocks}
        self.predecessors: dict[Id, set[Id]] = {label: set() for label in self.blocks}
        self.incoming: dict[Id, list[tuple[Instruction, Id]]] = {label: [] for label in self.blocks}
        """For each block, the phis that take a value from its end."""
        self.inst = function.definition  # the one to blame for a Mismatch

    def check(self) -> None:
        checker, function = self.checker, self.function
        checker.check(function.parameters)
        parameters = [checker.type_of(inst.id) for inst in function.parameters]
        declared = function_type(checker.module, function.definition)
        require_arguments(declared, checker.result_type(function.definition), parameters, "parameter")
        linkage = checker.module.decorations_of(function.definition.id).get(Decoration.LinkageAttributes, ())
        imported = LinkageType.Import in linkage
        require(imported != bool(function.blocks), "an imported function has no body, and any other needs one")
        if function.blocks:
            self.connect_blocks()
            for block in function.blocks:
                self.check_head(block)
            self.check_bodies()
        self.hide(function.parameters)

    def require_labels(self, inst: Instruction) -> tuple[Id, ...]:
        self.inst, labels = inst, targets(inst)
        for label in labels:
            if label not in self.blocks:
                raise Mismatch(f"{label!r} is not a block of this function")
        return labels

    def connect_blocks(self) -> None:
        entry = self.function.blocks[0].label
        for block in self.function.blocks:
            for successor in self.require_labels(terminator(block)):
                self.predecessors[successor].add(block.label)
            require(not self.predecessors[entry], "nothing may branch to a function's first block")

    def check_head(self, block: Block) -> None:
        """Phis come first. A phi's values are checked later, at the end of each predecessor."""
        leading = True
        for inst in block.body:
            if inst.op == Op.Phi:
                self.inst = inst
                require(leading, "OpPhi must come before the other instructions of its block")
                self.check_phi(inst, self.predecessors[block.label])
            elif inst.op in VARIABLE_OPS:
                self.inst = inst
                require(
                    inst.operands[0] == StorageClass.Function, "a variable in a function must be in Function storage"
                )
            elif leading and inst.op not in LINE_OPS:
                leading = inst.op in EXTENDED_OPS and self.checker.module.is_non_semantic(inst)

    def check_phi(self, inst: Instruction, predecessors: set[Id]) -> None:
        values: dict[Id, Id] = {}
        require(VALUE.test(self.checker.result_type(inst), ()), "its result must be a value")
        for value, parent in zip(inst.operands[::2], inst.operands[1::2], strict=True):
            if parent not in predecessors:
                raise Mismatch(f"{parent!r} does not branch to this block")
            # LLVM repeats a predecessor for each edge from it, and some producers pass that on.
            if values.setdefault(parent, value) != value:
                raise Mismatch(f"it has two values for the block {parent!r}")
            self.incoming[parent].append((inst, value))
        if len(values) < len(predecessors):
            raise Mismatch(f"it has no value for the block {min(predecessors - values.keys())!r}")
        require(predecessors, "its block has no predecessors")

    def check_bodies(self) -> None:
        """Walk the dominator tree, so that exactly the dominating definitions are visible in each block."""
        entry = self.function.blocks[0].label
        dominators = dominators_of(self.function)
        children: dict[Id, list[Id]] = {label: [] for label in self.blocks}
        for label in reversed(self.blocks):
            if label in dominators:
                children[dominators[label]].append(label)
        pending = [(entry, False)]
        while pending:
            label, leaving = pending.pop()
            if leaving:
                self.hide(self.blocks[label].body)
            else:
                self.check_block(self.blocks[label])
                self.check_incoming(label)
                pending += [(label, True), *((child, False) for child in children[label])]
        if unreachable := [block for block in self.function.blocks[1:] if block.label not in dominators]:
            self.check_unreachable(unreachable)

    def check_unreachable(self, unreachable: list[Block]) -> None:
        """Everything dominates an unreachable block, so only the order of the text limits what it uses."""
        labels = {block.label for block in unreachable}
        for block in self.function.blocks:
            if block.label in labels:
                self.check_block(block)
            else:
                self.checker.visible.update((inst.id, inst.type) for inst in block.body if inst.id)
        for block in unreachable:
            self.check_incoming(block.label)
        for block in self.function.blocks:
            self.hide(block.body)

    def hide(self, instructions: tuple[Instruction, ...]) -> None:
        visible = self.checker.visible
        for inst in instructions:
            if inst.id:
                visible.pop(inst.id, None)

    def plain_instructions(self, block: Block) -> Iterator[Instruction]:
        """Those that the Checker knows. The rest are checked here as their turn comes."""
        for inst in with_continuations(self.checker.module, block.body):
            if inst.op not in _HANDLED_HERE or inst.op in VARIABLE_OPS:
                yield inst
            elif inst.op == Op.Phi:
                self.checker.visible[inst.id] = inst.type
            elif inst.op in MERGES:
                self.require_labels(inst)
            else:
                self.check_terminator(inst)

    def check_block(self, block: Block) -> None:
        self.checker.check(self.plain_instructions(block))

    def operand_type(self, inst: Instruction, value: Id) -> Type:
        self.inst = inst
        if value not in self.checker.visible:
            raise self.checker.unseen(inst, value)
        return self.checker.type_of(value)

    def check_incoming(self, label: Id) -> None:
        for phi, value in self.incoming[label]:
            if self.checker.visible.get(value) != phi.type:
                require_same(f"the value {value!r}", self.operand_type(phi, value), self.checker.types[phi.type])

    def check_terminator(self, inst: Instruction) -> None:
        self.inst, returned = inst, self.checker.types[self.function.definition.type]
        if inst.op == Op.Return:
            require(returned.kind == "void", "the function must return a value of type {}", returned)
        elif inst.op == Op.ReturnValue:
            require(returned.kind != "void", "the function returns void")
            require_same("the value", self.operand_type(inst, inst.operands[0]), returned)
        elif inst.op == Op.BranchConditional:
            require(self.operand_type(inst, inst.operands[0]).kind == "bool", "the condition must be a Boolean")
            require(len(inst.operands) in (3, 5), "it takes two branch weights or none")
        elif inst.op == Op.Switch:
            selector = self.operand_type(inst, inst.operands[0])
            require(selector.kind == "int", "the selector must be an integer")
            cases = [case % (1 << selector.width) for case in inst.operands[2::2]]
            require(len(set(cases)) == len(cases), "two of its cases have the same value")
        elif inst.op == Op.AbortKHR:
            self.operand_type(inst, inst.operands[1])


def _refuse_recursion(module: Module) -> None:
    calls: dict[Id, dict[Id, Instruction]] = {}
    pending = [entry.function for entry in module.entry_points]
    while pending:
        if (caller := pending.pop()) not in calls:
            body = (inst for block in module.functions[caller].blocks for inst in block.body)
            calls[caller] = {inst.operands[0]: inst for inst in body if inst.op == Op.FunctionCall}
            pending += calls[caller]
    try:
        TopologicalSorter(calls).prepare()
    except CycleError as error:
        ring = error.args[1][::-1]
        names = [module.names.get(function) or repr(function) for function in ring[:12]]
        cause = f"a kernel may not use recursion, but {' calls '.join(names)}{' ...' * (len(ring) > 12)}"
        raise module.error(InvalidModuleError, calls[ring[0]][ring[1]], cause, "rewrite it as a loop") from None


def check_functions(checker: Checker) -> None:
    for function in checker.module.functions.values():
        own = _FunctionChecker(checker, function)
        try:
            own.check()
        except Mismatch as mismatch:
            raise checker.error(own.inst, str(mismatch)) from None
    _refuse_recursion(checker.module)
