"""Floating-point atomics as compare-and-swap loops, and memory scopes that a device lacks."""

from collections.abc import Sequence

from anyspv.spirv.grammar import Enumerant, MemorySemantics, Op, OpenCLStd, Scope
from anyspv.spirv.instruction import Id, Instruction
from anyspv.transforms.editor import Declined
from anyspv.transforms.needs import FLOAT_ATOMIC_OPS
from anyspv.transforms.retarget.gaps import MEMORY_SCOPE, MEMORY_SCOPE_POSITIONS
from anyspv.transforms.retarget.rules.base import Rewriter, rule

_NARROWEST_FIRST = (Scope.Invocation, Scope.Subgroup, Scope.Workgroup, Scope.Device, Scope.CrossDevice)


def _combine(op: Enumerant, old: Id, value: Id, edit: Rewriter) -> Id:
    if op is Op.AtomicFAddEXT:
        return edit.apply(Op.FAdd, old, value)
    return edit.std(OpenCLStd.fmin if op is Op.AtomicFMinEXT else OpenCLStd.fmax, edit.type_of(old), old, value)


def _containing_word(pointer: Id, edit: Rewriter) -> tuple[Id, Id]:
    """For a half: the aligned 32-bit word around it, and its position in that word. Devices are little-endian."""
    word = edit.int_type(32)
    address = edit.emit(Op.ConvertPtrToU, edit.int_type(64), pointer)
    offset = edit.by(Op.BitwiseAnd, address, 2)
    back = edit.apply(Op.SNegate, edit.by(Op.ShiftRightLogical, offset, 1))
    start = edit.apply(Op.PtrAccessChain, edit.point_at(edit.int_type(16), pointer), back)
    return edit.point_at(word, start), edit.by(Op.ShiftLeftLogical, edit.convert(Op.UConvert, word, offset), 3)


@rule("float-atomics", *FLOAT_ATOMIC_OPS, summary="used a compare-and-swap loop on the bits")
def float_atomics(inst: Instruction, edit: Rewriter) -> None:
    if edit.lanes(inst.type) > 1 or edit.module.types[inst.type].kind != "float":
        raise Declined("only half, float and double can be emulated")
    pointer, scope, semantics, value = inst.operands
    bits = edit.int_type(edit.width(inst.type))
    # Drivers want a constant scope and order to stay constants, so those are no parameters.
    fixed = [each for each in (scope, semantics) if edit.literal(each) is not None]
    passed = [each for each in (scope, semantics) if each not in fixed]

    def body(entry: Id, pointer: Id, value: Id, *parameters: Id) -> Id:
        inner = iter(parameters)
        own_scope, order = (each if each in fixed else next(inner) for each in (scope, semantics))
        relaxed = edit.uint(MemorySemantics.Relaxed)
        cell, shift = _containing_word(pointer, edit) if edit.width(bits) < 32 else (edit.point_at(bits, pointer), None)
        word = edit.int_type(max(32, edit.width(bits)))

        def own_bits(whole: Id) -> Id:
            return edit.emit(Op.UConvert, bits, edit.apply(Op.ShiftRightLogical, whole, shift)) if shift else whole

        def attempt(expected: Id) -> tuple[Id, Sequence[Id]]:
            old = own_bits(expected)
            new = edit.emit(Op.Bitcast, bits, _combine(inst.op, edit.emit(Op.Bitcast, inst.type, old), value, edit))
            if shift:
                flipped = edit.emit(Op.UConvert, word, edit.apply(Op.BitwiseXor, old, new))
                new = edit.apply(Op.BitwiseXor, expected, edit.apply(Op.ShiftLeftLogical, flipped, shift))
            found = edit.emit(Op.AtomicCompareExchange, word, cell, own_scope, order, relaxed, new, expected)
            return edit.compare(Op.INotEqual, found, expected), [found]

        (before,) = edit.loop(entry, [edit.emit(Op.AtomicLoad, word, cell, own_scope, relaxed)], attempt)
        return edit.emit(Op.Bitcast, inst.type, own_bits(before))

    key = (inst.op, *(each if each in fixed else None for each in (scope, semantics)))
    edit.replace(inst, edit.call(key, inst.type, [pointer, value, *passed], body))


@rule("memory-scopes", MEMORY_SCOPE, summary="used the next wider scope, or the whole device where it shares no memory")
def memory_scopes(inst: Instruction, edit: Rewriter) -> None:
    at = MEMORY_SCOPE_POSITIONS[inst.op]
    scope = edit.literal(inst.operands[at])
    # A device without CrossDevice shares no memory with another while a kernel runs, so Device covers all there is.
    wider = _NARROWEST_FIRST[min(_NARROWEST_FIRST.index(scope), 3) :] if scope in _NARROWEST_FIRST else ()
    usable = [each for each in wider if each.name in edit.env.memory_scopes]
    if not usable:
        raise Declined("it has no wider one either")
    edit.change(inst, inst._replace(operands=(*inst.operands[:at], edit.uint(usable[0]), *inst.operands[at + 1 :])))
