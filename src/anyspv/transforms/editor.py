"""Collect changes to a module, and apply them all in one pass.

    edit = Editor(module)
    half = edit.apply(Op.ShiftRightLogical, value, edit.constant(inst.type, 1))
    edit.replace(inst, half)
    module = edit.finish()

New code waits in the editor until `replace`, `change` or `erase` says where it goes. Types, constants
and annotations find their own place. Instructions are told apart by identity, and each takes one edit.
"""

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from functools import cached_property
from typing import Any

from anyspv.spirv.grammar import Decoration, Enumerant, FunctionControl, LinkageType, Op, StorageClass, Version
from anyspv.spirv.instruction import NO_ID, Id, Instruction, Wide
from anyspv.spirv.module import Module
from anyspv.spirv.sections import VARIABLE_OPS
from anyspv.transforms import layout

_INTERNED_OPS = frozenset(
    {Op.ExtInstImport, Op.Undef, Op.Constant, Op.ConstantTrue, Op.ConstantFalse, Op.ConstantNull, Op.ConstantComposite}
    | {Op.TypeVoid, Op.TypeBool, Op.TypeInt, Op.TypeFloat, Op.TypeVector, Op.TypePointer, Op.TypeFunction}
    | {Op.TypeArray, Op.TypeEvent, Op.TypeUntypedPointerKHR}
)
_FIXED_BITS = {Op.ConstantNull: 0, Op.ConstantFalse: 0, Op.ConstantTrue: 1}


class Declined(Exception):
    """A rewrite cannot keep the meaning of this instruction; or, if it is of the whole module, of these `sites`."""

    def __init__(self, why: str, remedy: str = "", sites: Sequence[Instruction] = ()) -> None:
        self.why, self.remedy, self.sites = why, remedy, list(sites)


class Editor:
    def __init__(self, module: Module) -> None:
        self.module = module
        self.definitions: dict[int, Instruction] = dict(module.definitions)  # new ids join; none leaves or changes
        self._sections = layout.split(module.instructions)
        self._bound = max(self.definitions, default=0) + 1
        self._pending: list[Instruction] = []
        self._edits: dict[int, list[Instruction]] = {}  # by the identity of the instruction that they displace
        self._prologues: dict[int, list[Instruction]] = {}
        self._renames: dict[Id, Id] = {}
        self._gone: set[Id] = set()

    # Declarations

    @cached_property
    def _interned(self) -> dict[Hashable, Id]:
        marks = (inst.operands for inst in self.module.with_opcode(Op.Decorate, Op.DecorateId))
        conditional = {mark[0] for mark in marks if mark[1] is Decoration.ConditionalINTEL}
        return {
            (inst.op, inst.type, inst.operands): inst.id
            for inst in reversed(self._sections.preamble + self._sections.declarations)
            if inst.op in _INTERNED_OPS and inst.id not in conditional and inst.id in self.module.definitions
        }

    def new_id(self) -> Id:
        self._bound += 1
        return Id(self._bound - 1)

    def _make(self, op: Enumerant, result_type: Id, operands: tuple[Any, ...], result: Id = NO_ID) -> Instruction:
        inst = Instruction(op, result_type, (result or self.new_id()) if op.has_result else NO_ID, operands)
        if inst.id:
            self.definitions[inst.id] = inst
        return inst

    def declare(self, op: Enumerant, result_type: Id, *operands: Any) -> Id:
        """Add an instruction outside the functions: a type, constant, variable, annotation, mode, and so on."""
        inst = self._make(op, result_type, operands)
        (self._sections.preamble if op in layout.PREAMBLE_OPS else self._sections.declarations).append(inst)
        return inst.id

    def intern(self, op: Enumerant, result_type: Id, *operands: Any) -> Id:
        """Like `declare`, but reuse an equal declaration."""
        key = (op, result_type, operands)
        if key not in self._interned:
            self._interned[key] = self.declare(op, result_type, *operands)
        return self._interned[key]

    def decorate(self, target: Id, decoration: Enumerant, *parameters: Any) -> None:
        self.declare(Op.Decorate, NO_ID, target, decoration, *parameters)

    def bool_type(self, lanes: int = 1) -> Id:
        return self.vector_type(self.intern(Op.TypeBool, NO_ID), lanes)

    def int_type(self, width: int, lanes: int = 1) -> Id:
        return self.vector_type(self.intern(Op.TypeInt, NO_ID, width, 0), lanes)

    def float_type(self, width: int, lanes: int = 1) -> Id:
        return self.vector_type(self.intern(Op.TypeFloat, NO_ID, width), lanes)

    def vector_type(self, scalar: Id, lanes: int) -> Id:
        """With one lane, the scalar itself."""
        return scalar if lanes == 1 else self.intern(Op.TypeVector, NO_ID, scalar, lanes)

    def pointer_type(self, storage: Enumerant, pointee: Id) -> Id:
        return self.intern(Op.TypePointer, NO_ID, storage, pointee)

    def constant(self, of_type: Id, bits: int) -> Id:
        """A Boolean, integer or float with these bits, in every lane of a vector."""
        if (lanes := self.lanes(of_type)) > 1:
            return self.intern(Op.ConstantComposite, of_type, *[self.constant(self.scalar(of_type), bits)] * lanes)
        if self.definitions[of_type].op is Op.TypeBool:
            return self.intern(Op.ConstantTrue if bits else Op.ConstantFalse, of_type)
        width = self.width(of_type)
        return self.intern(Op.Constant, of_type, (Wide if width > 32 else int)(int(bits) % (1 << width)))

    def uint(self, value: int) -> Id:
        return self.constant(self.int_type(32), value)

    # Questions, which hold for new ids too

    def type_of(self, value: Id) -> Id:
        return self.definitions[value].type

    def lanes(self, of_type: Id) -> int:
        declared = self.definitions[of_type]
        return int(declared.operands[1]) if declared.op is Op.TypeVector else 1

    def scalar(self, of_type: Id) -> Id:
        declared = self.definitions[of_type]
        return Id(declared.operands[0]) if declared.op is Op.TypeVector else of_type

    def width(self, of_type: Id) -> int:
        """Bits in an integer or float, or in one lane."""
        return int(self.definitions[self.scalar(of_type)].operands[0])

    def literal(self, value: Id) -> int | None:
        """The bits of a scalar constant that no specialisation can change."""
        constant = self.definitions[value]
        return int(constant.operands[0]) if constant.op is Op.Constant else _FIXED_BITS.get(constant.op)

    def storage(self, pointer: Id) -> Enumerant:
        storage: Enumerant = self.definitions[self.type_of(pointer)].operands[0]
        return storage

    # New code

    def emit(self, op: Enumerant, result_type: Id, *operands: Any, result: Id = NO_ID) -> Id:
        """Write an instruction. `result` is an id from `new_id`, for labels and values used ahead of time."""
        self._pending.append(self._make(op, result_type, operands, result))
        return self._pending[-1].id

    def apply(self, op: Enumerant, first: Id, *rest: Any) -> Id:
        """Write an instruction whose result has the type of its first operand."""
        return self.emit(op, self.type_of(first), first, *rest)

    def compare(self, op: Enumerant, first: Id, *rest: Id) -> Id:
        return self.emit(op, self.bool_type(self.lanes(self.type_of(first))), first, *rest)

    def select(self, condition: Id, chosen: Id, otherwise: Id) -> Id:
        return self.emit(Op.Select, self.type_of(chosen), condition, chosen, otherwise)

    def convert(self, op: Enumerant, to_type: Id, value: Id) -> Id:
        """Write a conversion or bitcast, unless the value has that type already."""
        return value if self.type_of(value) == to_type else self.emit(op, to_type, value)

    def point_at(self, pointee: Id, pointer: Id) -> Id:
        """The same address, as a pointer to another type."""
        return self.convert(Op.Bitcast, self.pointer_type(self.storage(pointer), pointee), pointer)

    def std(self, function: Enumerant, result_type: Id, *operands: Any) -> Id:
        """Call a function of OpenCL.std."""
        return self.emit(
            Op.ExtInst, result_type, self.intern(Op.ExtInstImport, NO_ID, "OpenCL.std"), function, *operands
        )

    def variable(self, of_type: Id, *initializer: Id) -> Id:
        """A private variable, for the start of a function."""
        pointer = self.pointer_type(StorageClass.Function, of_type)
        return self.emit(Op.Variable, pointer, StorageClass.Function, *initializer)

    def built_in(self, which: Enumerant, of_type: Id) -> Id:
        """Load an integer built-in, through the module's own variable if it has one."""
        if which not in self._built_ins:
            variable = self.declare(Op.Variable, self.pointer_type(StorageClass.Input, of_type), StorageClass.Input)
            self.decorate(variable, Decoration.BuiltIn, which)
            self.decorate(variable, Decoration.Constant)
            self._built_ins[which] = variable
        found = self.definitions[self._built_ins[which]]
        own = (self.definitions[found.type] if found.op is Op.Variable else found).operands[1]
        return self.convert(Op.UConvert, of_type, self.emit(Op.Load, own, found.id))

    @cached_property
    def _built_ins(self) -> dict[Enumerant, Id]:
        marks = (inst.operands for inst in self.module.with_opcode(Op.Decorate))
        return {mark[2]: mark[0] for mark in marks if mark[1] is Decoration.BuiltIn}

    def call(self, key: Hashable, result_type: Id, arguments: Sequence[Id], body: Callable[..., Id]) -> Id:
        """Call a new function, which is how a rewrite gets loops and variables without splitting blocks.

        `body(entry_label, *parameters)` writes its code and returns its result, or NO_ID if that code ends its
        last block itself. It runs once per key and signature.
        """
        signature = self.intern(Op.TypeFunction, NO_ID, result_type, *map(self.type_of, arguments))
        if (key, signature) not in self._interned:
            outer, self._pending = self._pending, []
            function = self.emit(Op.Function, result_type, int(FunctionControl.Inline), signature)
            parameters = [self.emit(Op.FunctionParameter, self.type_of(argument)) for argument in arguments]
            if result := body(self.emit(Op.Label, NO_ID), *parameters):
                self.emit(Op.ReturnValue, NO_ID, result)
            self.emit(Op.FunctionEnd, NO_ID)
            self.add_function(self._pending)
            self._interned[key, signature], self._pending = function, outer
        return self.emit(Op.FunctionCall, result_type, self._interned[key, signature], *arguments)

    def abort(self) -> Id:
        """End the block with a trap."""
        return self.emit(Op.AbortKHR, NO_ID, self.int_type(32), self.uint(0))

    def trap(self) -> None:
        """In the middle of a block, and so by a call."""
        self.call(Op.AbortKHR, self.intern(Op.TypeVoid, NO_ID), [], lambda entry: self.abort())

    def add_function(self, code: Sequence[Instruction]) -> None:
        """From its OpFunction to its OpFunctionEnd. Imports come before all others."""
        at = len(self._sections.code) if any(inst.op is Op.Label for inst in code) else 0
        self._sections.code[at:at] = code

    def import_function(self, symbol: str, result_type: Id, *parameter_types: Id) -> Id:
        """Declare one, once."""
        if (key := (Op.Function, symbol)) in self._interned:
            return self._interned[key]
        code: list[Instruction] = []
        with self.writing_to(code):
            signature = self.intern(Op.TypeFunction, NO_ID, result_type, *parameter_types)
            function = self._interned[key] = self.emit(Op.Function, result_type, 0, signature)
            for parameter_type in parameter_types:
                self.emit(Op.FunctionParameter, parameter_type)
            self.emit(Op.FunctionEnd, NO_ID)
        self.add_function(code)
        self.decorate(function, Decoration.LinkageAttributes, symbol, LinkageType.Import)
        return function

    # Edits

    def edited(self, inst: Instruction) -> bool:
        return id(inst) in self._edits

    def change(self, inst: Instruction, *replacements: Instruction) -> None:
        """Put the new code, then `replacements`, where `inst` stands. Its id keeps its names and decorations."""
        self._edits[id(inst)], self._pending = [*self._pending, *replacements], []

    def erase(self, inst: Instruction) -> None:
        """Put the new code where `inst` stands. Its names, decorations and interface entries go with it."""
        self.change(inst)
        if inst.id:
            self._gone.add(inst.id)

    def replace(self, inst: Instruction, value: Id) -> None:
        """Erase `inst`, and use `value` wherever its result was used."""
        self.erase(inst)
        self._renames[inst.id] = value

    def take(self) -> list[Instruction]:
        """Hand over the new code, for the caller to place."""
        taken, self._pending = self._pending, []
        return taken

    def discard(self) -> None:
        """Forget the new code that has not been placed."""
        self._pending = []

    def forget(self, ids: Iterable[Id]) -> None:
        """Drop the names and decorations of new code that will not be placed."""
        self._gone.update(filter(None, ids))

    @contextmanager
    def writing_to(self, code: list[Instruction]) -> Iterator[None]:
        outer, self._pending = self._pending, code
        yield
        self._pending = outer

    def prologue(self, function: Id) -> AbstractContextManager[None]:
        """The code written meanwhile goes to the start of a function, where its OpVariables join the function's own."""
        return self.writing_to(self._prologues.setdefault(function, []))

    def finish(self, version: Version | None = None) -> Module:
        """The edited module. Instructions that nothing touched are the same objects as before."""
        preamble, declarations, code = map(self._with_edits, self._sections)
        if self._gone:
            preamble = list(layout.without_mentions(preamble, self._gone))
            # A forward declaration passes to the type that replaces its pointer, which may close the same cycle.
            declarations = list(layout.without_mentions(declarations, self._gone - self._renames.keys()))
        if self._prologues:
            code = self._with_prologues(code)
        sections = layout.Sections(self._renamed(preamble), self._renamed(declarations), self._renamed(code))
        # A new declaration follows all that it uses, so only a change to an old one can upset the order.
        in_order = sections.declarations == self._sections.declarations
        return self.module.rewritten(layout.join(sections, in_order=in_order), version)

    def _with_edits(self, instructions: list[Instruction]) -> list[Instruction]:
        edits = self._edits
        result: list[Instruction] = []
        for inst in instructions:
            if id(inst) in edits:
                result += edits[id(inst)]
            else:
                result.append(inst)
        return result

    def _with_prologues(self, code: Iterable[Instruction]) -> list[Instruction]:
        result: list[Instruction] = []
        prologue: list[Instruction] = []
        entry: list[Instruction] | None = None  # the first block, while it is being read
        for inst in code:
            if entry is not None and inst.op in (Op.Label, Op.FunctionEnd):
                result += sorted(prologue + entry, key=lambda each: not _is_variable(each))
                prologue, entry = [], None
            (result if entry is None else entry).append(inst)
            if inst.op is Op.Function:
                prologue = self._prologues.get(inst.id, [])
            elif inst.op is Op.Label and prologue:
                entry = []
        return result

    def _renamed(self, instructions: list[Instruction]) -> list[Instruction]:
        renames = self._renames
        if not renames:
            return instructions

        def final(value: Id) -> Id:
            chain = []
            while value in renames:
                chain.append(value)
                value = renames[value]
            renames.update(dict.fromkeys(chain, value))
            return value

        untouched = renames.keys().isdisjoint
        return [
            inst if inst.type not in renames and untouched(inst.operands) else inst.renamed(final)
            for inst in instructions
        ]


def _is_variable(inst: Instruction) -> bool:
    return inst.op in VARIABLE_OPS and inst.operands[0] is StorageClass.Function
