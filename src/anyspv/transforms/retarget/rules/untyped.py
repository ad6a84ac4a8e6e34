"""Turn untyped pointers into pointers to bytes, cast wherever an instruction implies another type."""

from typing import Any

from anyspv.spirv.grammar import Capability, Enumerant, Op, OpenCLStd, StorageClass
from anyspv.spirv.instruction import NO_ID, Id, Instruction
from anyspv.spirv.module import Module
from anyspv.transforms import layout
from anyspv.transforms.branches import prune_functions
from anyspv.transforms.editor import Declined
from anyspv.transforms.merge import merge_equal
from anyspv.transforms.retarget.rules.base import Rewriter, rule

_CHAINS = {
    Op.UntypedAccessChainKHR: Op.AccessChain,
    Op.UntypedInBoundsAccessChainKHR: Op.InBoundsAccessChain,
    Op.UntypedPtrAccessChainKHR: Op.PtrAccessChain,
    Op.UntypedInBoundsPtrAccessChainKHR: Op.InBoundsPtrAccessChain,
}
_CASTS = frozenset(
    {Op.PtrCastToGeneric, Op.GenericCastToPtr, Op.GenericCastToPtrExplicit}
    | {Op.PtrCastToCrossWorkgroupINTEL, Op.CrossWorkgroupCastToPtrINTEL}
)
_WRITE_THEIR_TYPE = frozenset({OpenCLStd.fract, OpenCLStd.modf, OpenCLStd.sincos})
_WRITE_INTEGERS = frozenset({OpenCLStd.frexp, OpenCLStd.lgamma_r, OpenCLStd.remquo})


class _Typing:
    def __init__(self, edit: Rewriter) -> None:
        self.edit = edit
        self.byte = edit.int_type(8)
        self.untyped = {inst.id for inst in edit.module.with_opcode(Op.TypeUntypedPointerKHR)}
        # A variable keeps its id, with its names and decorations, and takes a typed pointer.
        self.variables = {
            inst.id: inst.operands[1] if len(inst.operands) > 1 else self.byte
            for inst in edit.module.with_opcode(Op.UntypedVariableKHR)
        }
        self.typed: dict[tuple[Id, Id], Id] = {}  # an access chain's result before its cast, by what it points to
        self.as_bytes: dict[Id, Id] = {}  # each such variable, for the uses that want the old type
        self.function = NO_ID  # the one being rewritten; none among the declarations

    def write(self, op: Enumerant, result_type: Id, *operands: Any) -> Id:
        if not self.function:
            return self.edit.declare(Op.SpecConstantOp, result_type, op, *operands)
        return self.edit.emit(op, result_type, *operands)

    def pointee(self, pointer_type: Id) -> Id:
        return self.byte if pointer_type in self.untyped else Id(self.edit.definitions[pointer_type].operands[1])

    def cast(self, pointer: Id, pointee: Id) -> Id:
        if (self.variables.get(pointer) or self.pointee(self.edit.type_of(pointer))) == pointee:
            return pointer
        return self.typed.get((pointer, pointee)) or self.write(
            Op.Bitcast, self.edit.pointer_type(self.edit.storage(pointer), pointee), pointer
        )

    def is_untyped(self, operand: object) -> bool:
        return type(operand) is Id and self.edit.type_of(operand) in self.untyped

    def run(self) -> None:
        _, declarations, code = layout.split(self.edit.module.instructions)
        for inst in declarations + code:
            if inst.op is Op.Function:
                self.function = inst.id
            self.retype(inst)

    def retype(self, inst: Instruction) -> None:
        edit = self.edit
        inner = inst._replace(op=inst.operands[0], operands=inst.operands[1:]) if inst.op is Op.SpecConstantOp else inst
        if inst.op is Op.TypeUntypedPointerKHR:
            edit.change(inst, inst._replace(op=Op.TypePointer, operands=(*inst.operands, self.byte)))
        elif inst.op is Op.UntypedVariableKHR:
            self.variable(inst)
        elif inner.op in _CHAINS:
            self.chain(inst, inner)
        elif inst.op is Op.UntypedPrefetchKHR:
            edit.erase(inst)
        elif inst.op is Op.UntypedGroupAsyncCopyKHR:
            self.async_copy(inst)
        elif (inner.op in _CASTS and inst.type in self.untyped) or any(map(self.is_untyped, inst.operands)):
            wanted = self.implied(inner)
            operands = [
                self.cast(operand, wanted[n]) if n in wanted else self.bytes_of(operand)
                for n, operand in enumerate(inner.operands)
            ]
            edit.change(inst, inst._replace(operands=(*inst.operands[: inst is not inner], *operands)))

    def bytes_of(self, operand: Any) -> Any:
        """A variable as a pointer to bytes, made once and where it comes before all uses. Anything else as it is."""
        if type(operand) is not Id or operand not in self.variables:
            return operand
        if operand not in self.as_bytes:
            edit, own = self.edit, self.edit.type_of(operand)
            if self.variables[operand] == self.byte:
                self.as_bytes[operand] = operand
            elif edit.storage(operand) is StorageClass.Function:
                with edit.prologue(self.function):
                    self.as_bytes[operand] = edit.emit(Op.Bitcast, own, operand)
            else:
                self.as_bytes[operand] = edit.declare(Op.SpecConstantOp, own, Op.Bitcast, operand)
        return self.as_bytes[operand]

    def variable(self, inst: Instruction) -> None:
        storage, initial = inst.operands[0], map(self.bytes_of, inst.operands[2:])
        typed = self.edit.pointer_type(storage, self.variables[inst.id])
        self.edit.change(inst, Instruction(Op.Variable, typed, inst.id, (storage, *initial)))

    def chain(self, inst: Instruction, inner: Instruction) -> None:
        base_type, base, *indices = inner.operands
        reached = self.edit.module.types[base_type]
        for index in indices["Ptr" in inner.op.name :]:
            reached = reached.members[self.edit.module.integer(index) or 0 if reached.kind == "struct" else 0]
        typed = self.edit.pointer_type(self.edit.storage(base), reached.id)
        element = self.typed[inst.id, reached.id] = self.write(
            _CHAINS[inner.op], typed, self.cast(base, base_type), *indices
        )
        self.edit.replace(inst, self.write(Op.Bitcast, inst.type, element))

    def async_copy(self, inst: Instruction) -> None:
        edit = self.edit
        scope, target, source, element_bytes, *rest = inst.operands[:7]
        size = edit.literal(element_bytes)
        if size not in (1, 2, 4, 8, 16, 32, 64, 128):
            raise Declined("its element size is not that of a scalar or vector", sites=[inst])
        element = edit.int_type(8 * min(size, 8), max(size // 8, 1))
        operands = (scope, self.cast(target, element), self.cast(source, element), *rest)
        edit.change(inst, inst._replace(op=Op.GroupAsyncCopy, operands=operands))

    def implied(self, inst: Instruction) -> dict[int, Id]:
        """For each operand that must point to a certain type, that type."""
        edit, op, operands = self.edit, inst.op, inst.operands
        if op in _CASTS:
            return {0: self.pointee(inst.type)}
        if op in (Op.AtomicFlagTestAndSet, Op.AtomicFlagClear):
            return {0: edit.int_type(32)}
        if op in (Op.Load, Op.Store) or op.category == "Atomic":
            return {0: inst.type or edit.type_of(operands[1 if op is Op.Store else -1])}
        if op in (Op.SubgroupBlockReadINTEL, Op.SubgroupBlockWriteINTEL):
            return {0: edit.scalar(inst.type or edit.type_of(operands[1]))}
        if op in (Op.CopyMemory, Op.PtrEqual, Op.PtrNotEqual, Op.PtrDiff):
            typed = [self.pointee(edit.type_of(each)) for each in operands[:2] if not self.is_untyped(each)]
            return dict.fromkeys((0, 1), typed[0] if typed else self.byte)
        if op is Op.GroupWaitEvents:
            return {2: edit.intern(Op.TypeEvent, NO_ID)}
        if op in (Op.LifetimeStart, Op.LifetimeStop) and not operands[1] and operands[0] in self.variables:
            return {0: self.variables[operands[0]]}
        if op is Op.ExtInst and getattr(operands[1], "kind", None) is OpenCLStd:
            return self.implied_by_library(inst)
        return {}

    def implied_by_library(self, inst: Instruction) -> dict[int, Id]:
        edit, function = self.edit, inst.operands[1]
        if function in _WRITE_THEIR_TYPE:
            pointee = inst.type
        elif function in _WRITE_INTEGERS:
            pointee = edit.int_type(32, edit.lanes(inst.type))
        elif function.name.startswith(("vload", "vstore")) and "half" in function.name:
            pointee = edit.float_type(16)
        elif function in (OpenCLStd.vloadn, OpenCLStd.vstoren):
            pointee = edit.scalar(inst.type if function is OpenCLStd.vloadn else edit.type_of(inst.operands[2]))
        else:
            return {}
        return {n: pointee for n, operand in enumerate(inst.operands) if self.is_untyped(operand)}


@rule(
    "untyped-pointers", Capability.UntypedPointersKHR, whole_module=True, summary="used pointers to bytes, with casts"
)
def untyped_pointers(edit: Rewriter) -> Module:
    if foreign := edit.module.with_opcode(Op.UntypedArrayLengthKHR):
        raise Declined("kernels have no run-time arrays", sites=foreign)
    _Typing(edit).run()
    # A cast that nothing uses must go too: drivers allow none on the way to a built-in variable.
    return merge_equal(prune_functions(edit.finish()))
