"""A kernel's code in a form whose blocks can be split and joined freely: chosen calls are inlined, and it has no phis.

Whoever compiles the result turns its variables back into registers.
"""

from collections import deque
from collections.abc import Container
from typing import NamedTuple

from anyspv import graph
from anyspv.errors import Error
from anyspv.spirv.flow import MERGES, RETURNS, targets, terminator
from anyspv.spirv.grammar import Decoration, Enumerant, FunctionParameterAttribute, Op
from anyspv.spirv.index import Function
from anyspv.spirv.instruction import NO_ID, Id, Instruction
from anyspv.spirv.module import Module
from anyspv.spirv.sections import EXTENDED_OPS, VARIABLE_OPS
from anyspv.transforms.editor import Declined, Editor
from anyspv.transforms.flow.calls import CallGraph, instructions_of

# Hints that would no longer hold, or stand where they must.
_DROPPED = MERGES | {Op.LoopControlINTEL, Op.LifetimeStart, Op.LifetimeStop}


def is_by_value(module: Module, parameter: Instruction) -> bool:
    attributes = module.decorations_of(parameter.id).get(Decoration.FuncParamAttr, ())
    return FunctionParameterAttribute.ByVal in attributes and module.types[parameter.type].pointee is not None


def unname_twins(edit: Editor, kernel: Id) -> None:
    """llvm-spirv's entry points call a function of the same name, and drivers run that one in their place."""
    names = {entry.name for entry in edit.module.entry_points if entry.function == kernel}
    for inst in edit.module.with_opcode(Op.Name, Op.Decorate):
        target, *rest = inst.operands
        if target != kernel and target in edit.module.functions and not names.isdisjoint(rest):
            edit.erase(inst)


class _Call(NamedTuple):
    """A function that is yet to be copied."""

    function: Function
    arguments: list[Id]
    start: Id  # the label of the copy's first block
    after: Id = NO_ID  # the block that it returns to; none for the kernel
    result: Id = NO_ID  # the variable for what it returns


class Body:
    """`blocks` has each block's instructions, of which the terminator is the last. The first block is `start`."""

    def __init__(self, edit: Editor, calls: CallGraph, kernel: Id, inlined: Container[Id]) -> None:
        self.edit, self.module, self._kernel, self._inlined = edit, edit.module, kernel, inlined
        self.variables: list[Instruction] = []
        self.blocks: dict[Id, list[Instruction]] = {}
        self.start = edit.new_id()
        function = self.module.functions[kernel]
        try:
            calls.callees_first(kernel)
        except Error as error:
            raise Declined(
                f"its calls must be inlined, and {error.cause}", error.remedy, [function.definition]
            ) from None
        self._waiting = deque([_Call(function, [each.id for each in function.parameters], self.start)])
        while self._waiting:
            self._copy(self._waiting.popleft())

    def variable(self, of_type: Id, *initializer: Id) -> Id:
        with self.edit.writing_to(self.variables):
            return self.edit.variable(of_type, *initializer)

    def close(self, label: Id, op: Enumerant, *operands: object) -> None:
        """Make the editor's new code, and this terminator, the block `label`."""
        self.edit.emit(op, NO_ID, *operands)
        self.blocks[label] = self.edit.take()

    def edges(self) -> dict[Id, tuple[Id, ...]]:
        """Of the reachable blocks, in reverse postorder."""
        order = graph.reverse_postorder([self.start], lambda label: targets(self.blocks[label][-1]))
        return {label: targets(self.blocks[label][-1]) for label in order}

    def _receive(self, parameter: Instruction, argument: Id) -> Id:
        held = self.module.types[parameter.type].pointee
        if not (held and is_by_value(self.module, parameter)):
            return argument
        copy = self.variable(held.id)
        self.edit.emit(Op.CopyMemorySized, NO_ID, copy, argument, self.edit.constant(self.edit.int_type(64), held.size))
        return self.edit.convert(Op.PtrCastToGeneric, parameter.type, copy)

    def _annotate(self, old: Id, new: Id) -> None:
        if old in self.module.names:
            self.edit.declare(Op.Name, NO_ID, new, self.module.names[old])
        for decoration, parameters in self.module.decorations_of(old).items():
            if not any(type(each) in (Id, str) for each in parameters):
                self.edit.decorate(new, decoration, *parameters)

    def _is_kept(self, inst: Instruction) -> bool:
        return inst.op not in _DROPPED and not (inst.op in EXTENDED_OPS and self.module.is_non_semantic(inst))

    def _copy(self, call: _Call) -> None:
        edit, function = self.edit, call.function
        code = [inst for inst in instructions_of(function) if inst.id and self._is_kept(inst)]
        names = {old: edit.new_id() for old in (*(block.label for block in function.blocks), *(i.id for i in code))}
        for inst in code:
            self._annotate(inst.id, names[inst.id])
        for parameter, argument in zip(function.parameters, call.arguments, strict=True):
            names[parameter.id] = self._receive(parameter, argument) if call.after else argument
        self.close(call.start, Op.Branch, names[function.blocks[0].label])

        # A phi is a variable, which each predecessor sets last.
        phis = {inst.id: self.variable(inst.type) for inst in code if inst.op is Op.Phi}
        passed: dict[Id, list[tuple[Id, Id]]] = {}
        for phi in (inst for inst in code if inst.op is Op.Phi):
            for value, source in zip(phi.operands[::2], phi.operands[1::2], strict=True):
                passed.setdefault(source, []).append((phis[phi.id], names.get(value, value)))

        for block in function.blocks:
            label, end = names[block.label], terminator(block)
            for inst in filter(self._is_kept, block.body[: block.body.index(end)]):
                copy = inst.renamed(lambda old: names.get(old, old))
                if inst.op is Op.Phi:
                    edit.emit(Op.Load, copy.type, phis[inst.id], result=copy.id)
                else:
                    label = self._write(copy, label)
            for variable, value in passed.get(block.label, ()):
                edit.emit(Op.Store, NO_ID, variable, value)
            end = end.renamed(lambda old: names.get(old, old))
            if call.after and end.op is Op.ReturnValue:
                edit.emit(Op.Store, NO_ID, call.result, *end.operands)
            self.close(
                label, *((Op.Branch, call.after) if call.after and end.op in RETURNS else (end.op, *end.operands))
            )

    def _write(self, inst: Instruction, label: Id) -> Id:
        """Returns the label of the block that is open afterwards."""
        edit = self.edit
        if inst.op in VARIABLE_OPS:
            count = 1 if inst.op is Op.Variable else 2  # of the operands before the initialiser
            with edit.writing_to(self.variables):
                edit.emit(inst.op, inst.type, *inst.operands[:count], result=inst.id)
            for value in inst.operands[count:]:
                edit.emit(Op.Store, NO_ID, inst.id, value)
        elif inst.op is Op.FunctionCall and inst.operands[0] in self._inlined:
            callee, *arguments = inst.operands
            result = NO_ID if self.module.types[inst.type].kind == "void" else self.variable(inst.type)
            self._waiting.append(
                call := _Call(self.module.functions[callee], arguments, edit.new_id(), edit.new_id(), result)
            )
            self.close(label, Op.Branch, call.start)
            if result:
                edit.emit(Op.Load, inst.type, result, result=inst.id)
            return call.after
        else:
            edit.emit(inst.op, inst.type, *inst.operands, result=inst.id)
        return label

    def keep_in_variables(self) -> None:
        """For when no block dominates another any more: each value that leaves its own goes through a variable."""
        edit = self.edit
        blocks = {label: self.blocks[label] for label in self.edges()}
        home = {inst.id: label for label, code in blocks.items() for inst in code if inst.type}
        variables = {}
        for label, code in blocks.items():
            for value in (value for inst in code for value in inst.uses() if home.get(value, label) != label):
                if value not in variables:
                    of_type = edit.type_of(value)
                    # A work-item that is not due still hands a collective its operands, which may be indices.
                    is_number = edit.definitions[edit.scalar(of_type)].op in (Op.TypeInt, Op.TypeBool)
                    variables[value] = self.variable(of_type, *[edit.intern(Op.ConstantNull, of_type)] * is_number)
        for label, code in blocks.items():
            loaded: dict[Id, Id] = {}
            for inst in code:
                for value in inst.uses():
                    if home.get(value, label) != label and value not in loaded:
                        loaded[value] = edit.emit(Op.Load, edit.type_of(value), variables[value])
                operands = [loaded.get(each, each) if type(each) is Id else each for each in inst.operands]
                edit.emit(inst.op, inst.type, *operands, result=inst.id)
                if inst.id in variables:
                    edit.emit(Op.Store, NO_ID, variables[inst.id], inst.id)
            self.blocks[label] = edit.take()

    def finish(self) -> None:
        """Put it in the place of the kernel's own code."""
        edit, function = self.edit, self.module.functions[self._kernel]
        first, *others = (edit.definitions[block.label] for block in function.blocks)
        for inst in (*others, *instructions_of(function)):
            edit.erase(inst)
        code, live = [first, *self.variables, Instruction(Op.Branch, operands=(self.start,))], self.edges()
        for label in live:
            code += [Instruction(Op.Label, id=label), *self.blocks[label]]
        edit.forget(inst.id for label in self.blocks.keys() - live.keys() for inst in self.blocks[label])
        edit.change(first, *code)
        unname_twins(edit, self._kernel)
