"""Widen a module of 32-bit addresses, where that keeps its meaning.

Indices are signed, so they need no change. What changes is the size of a pointer, and so the layout of all that holds
one. That is harmless if the module reaches such memory only by its own type, and makes no pointer from a number.
"""

from collections import defaultdict
from collections.abc import Iterator

from anyspv.spirv.grammar import AddressingModel, BuiltIn, Decoration, Op, Scope, StorageClass
from anyspv.spirv.instruction import Id, Instruction
from anyspv.spirv.module import Module
from anyspv.spirv.sections import ACCESS_CHAINS
from anyspv.spirv.types import Type
from anyspv.transforms.builtin_calls import lower_builtin_calls
from anyspv.transforms.builtin_calls.names import PER_DIMENSION
from anyspv.transforms.editor import Declined, Editor
from anyspv.transforms.retarget.gaps import NARROW_ADDRESSES
from anyspv.transforms.retarget.rules.base import Rewriter, rule

_SIZED_BUILT_INS = {*PER_DIMENSION.values(), BuiltIn.GlobalLinearId, BuiltIn.LocalInvocationIndex}
_COMPARISONS = {Op.IEqual, Op.INotEqual, Op.ULessThan, Op.ULessThanEqual, Op.UGreaterThan, Op.UGreaterThanEqual}
_LIFETIMES = (Op.LifetimeStart, Op.LifetimeStop)
_SIZE_OPERANDS = {Op.GroupAsyncCopy: (3, 4), Op.GroupBroadcast: (2,)}


def _is_address(type_: Type) -> bool:
    return type_.kind == "pointer" or (type_.kind == "opaque" and not type_.width)


class _Widening:
    def __init__(self, module: Module) -> None:
        self.module, self.edit = module, Editor(module)
        self.growing: set[Id] = set()  # the types whose size changes
        for declared in module.types.values():
            holds = declared.kind != "function" and any(member.id in self.growing for member in declared.members)
            if holds or _is_address(declared):
                self.growing.add(declared.id)
        self.users: dict[Id, list[Instruction]] = defaultdict(list)
        for inst in module.instructions:
            is_mention = inst.op.category in ("Annotation", "Debug", "Mode-Setting")
            if not is_mention and not (inst.op is Op.ExtInst and module.is_non_semantic(inst)):
                for used in dict.fromkeys(inst.uses()):
                    self.users[used].append(inst)

    def _grows_behind(self, pointer: Type) -> bool:
        return pointer.pointee_id in self.growing

    def _compares_addresses(self, inst: Instruction) -> bool:
        operands = [self.module.definitions[each] for each in inst.operands] if inst.op in _COMPARISONS else []
        return bool(operands) and all(i.op is Op.ConvertPtrToU or self.edit.literal(i.id) == 0 for i in operands)

    def _needs_only_low_bits(self, user: Instruction) -> bool:
        """As a distance and a test of alignment do."""
        if user.op is Op.ISub:
            return all(self.module.definitions[each].op is Op.ConvertPtrToU for each in user.operands)
        return user.op is Op.BitwiseAnd and any(
            (self.edit.literal(each) or 1 << 16) < 1 << 16 for each in user.operands
        )

    def _cast_obstacle(self, inst: Instruction, source: Type) -> str:
        result = self.module.types[inst.type]
        if source.kind != result.kind:
            return "it casts between a pointer and a number" * ("pointer" in (source.kind, result.kind))
        if not (self._grows_behind(source) or self._grows_behind(result)):
            return ""
        both_plain = all(each.pointee and _is_address(each.pointee) for each in (source, result))
        is_harmless = both_plain or all(user.op in _LIFETIMES for user in self.users[inst.id])
        return "it takes memory that holds a pointer for another type" * (not is_harmless)

    def _obstacle(self, inst: Instruction) -> str:
        module = self.module
        op, operands = inst.operation
        if op is Op.ConvertUToPtr and self.edit.literal(operands[0]) != 0:
            return "it makes a pointer from a number"
        if op is Op.ConvertPtrToU:
            harmless = (
                self._compares_addresses(each) or self._needs_only_low_bits(each) for each in self.users[inst.id]
            )
            return "it keeps a pointer as a number" * (inst.op is Op.SpecConstantOp or not all(harmless))
        if op is Op.Bitcast:
            return self._cast_obstacle(inst, module.type_of(operands[0]))
        if op is Op.CopyMemorySized and any(self._grows_behind(module.type_of(each)) for each in operands[:2]):
            return "it copies memory that holds a pointer by its size in bytes"
        if op in (Op.Load, Op.Store) and not module.type_of(operands[0]).pointee:
            moved = inst.type or module.type_of(operands[1]).id
            return "it keeps a pointer in memory that has no type" * (moved in self.growing)
        return ""

    def obstacles(self) -> Iterator[tuple[str, Instruction]]:
        for signature in self.module.kernels.values():
            for parameter in signature.parameters:
                held = parameter.type.pointee_id if _is_address(parameter.type) else parameter.type.id
                if held in self.growing:
                    yield f"the argument `{parameter}` holds a pointer", self.module.definitions[parameter.id]
        yield from ((why, inst) for inst in self.module.instructions if (why := self._obstacle(inst)))

    def _long(self, like: Id) -> Id:
        return self.edit.int_type(64, self.edit.lanes(like))

    def _widen_built_in(self, pointer: Instruction) -> None:
        """A variable, or the address of one of its lanes."""
        edit, held = self.edit, self.edit.definitions[pointer.type].operands[1]
        if edit.width(held) == 64:
            return
        edit.change(pointer, pointer._replace(type=edit.pointer_type(StorageClass.Input, self._long(held))))
        for user in self.users[pointer.id]:
            if user.op is Op.Load:
                edit.replace(user, edit.emit(Op.UConvert, held, edit.emit(Op.Load, self._long(held), pointer.id)))
            elif user.op in ACCESS_CHAINS:
                self._widen_built_in(user)
            else:
                raise Declined("it does more with a built-in variable than load it", sites=[user])

    def _widen_sizes(self, inst: Instruction, positions: tuple[int, ...]) -> None:
        edit, operands = self.edit, list(inst.operands)
        for at in positions:
            operands[at] = edit.convert(Op.SConvert, self._long(edit.type_of(operands[at])), operands[at])
        edit.change(inst, inst._replace(operands=tuple(operands)))

    def _whole_address(self, number: Id) -> Id:
        inst, long = self.module.definitions[number], self.edit.int_type(64)
        return (
            self.edit.emit(inst.op, long, *inst.operands)
            if inst.op is Op.ConvertPtrToU
            else self.edit.constant(long, 0)
        )

    def rewrite(self, inst: Instruction) -> None:
        edit, function = self.edit, str(inst.operands[1]) if inst.op is Op.ExtInst else ""
        if inst.op is Op.MemoryModel:
            edit.change(inst, inst._replace(operands=(AddressingModel.Physical64, inst.operands[1])))
        elif inst.op is Op.Variable:
            if not _SIZED_BUILT_INS.isdisjoint(self.module.decorations_of(inst.id).get(Decoration.BuiltIn, ())):
                self._widen_built_in(inst)
        elif inst.op in _LIFETIMES:  # their sizes may no longer hold
            edit.erase(inst)
        elif self._compares_addresses(inst):
            edit.change(inst, inst._replace(operands=tuple(map(self._whole_address, inst.operands))))
        elif function.startswith(("vload", "vstore", "prefetch")):
            self._widen_sizes(inst, (2 if function.startswith("vload") else 3,))
        elif inst.op in _SIZE_OPERANDS and edit.literal(inst.operands[0]) == Scope.Workgroup:
            self._widen_sizes(inst, _SIZE_OPERANDS[inst.op])


@rule("addresses", NARROW_ADDRESSES, whole_module=True, summary="widened its addresses and sizes to 64 bits")
def addresses(edit: Rewriter) -> Module:
    if found := list(_Widening(edit.module).obstacles()):
        why = found[0][0]
        remedy = "compile it for a 64-bit target, such as spir64 or spirv64"
        raise Declined(f"they cannot be widened, as {why}", remedy, [inst for each, inst in found if each == why])
    widening = _Widening(lower_builtin_calls(edit.module))  # those take and give sizes too
    for inst in widening.module.instructions:
        widening.rewrite(inst)
    return widening.edit.finish()
