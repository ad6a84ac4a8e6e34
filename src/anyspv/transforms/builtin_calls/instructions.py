"""Calls in LLVM's SPIR-V-friendly form, whose name is an instruction's and whose arguments are its operands."""

import re

from anyspv.spirv.grammar import Decoration, Enumerant, Op
from anyspv.spirv.instruction import NO_ID, Id
from anyspv.spirv.operands import by_grammar
from anyspv.spirv.sections import ACCESS_CHAINS, CONSTANT_OPS, SECTION_OF, TERMINATORS, VARIABLE_OPS
from anyspv.transforms.builtin_calls.call import Call, rewrites
from anyspv.transforms.builtin_calls.names import GIVE_PREDICATE, TAKE_PREDICATE

_NOT_CALLED = ("Control-Flow", "Function", "Debug", "Extension")
_COUNTING_ELEMENTS = ("OpPtrDiff", "OpCooperativeMatrix")  # so that what their pointer points to matters


def instruction_named(text: str) -> Enumerant | None:
    """What follows an underscore only tells overloads apart."""
    found = re.fullmatch(r"__spirv_([A-Za-z0-9]+)(?:_.*)?", text)
    op = Op.by_name.get(f"Op{found[1]}") if found else None
    if op is None or op in SECTION_OF or op in TERMINATORS | VARIABLE_OPS | ACCESS_CHAINS or op.category in _NOT_CALLED:
        return None
    return op


def _is_pointer(call: Call, value: Id) -> bool:
    return call.edit.definitions[call.edit.type_of(value)].op is Op.TypePointer


def _pointee(call: Call, op: Enumerant, arguments: list[Id]) -> Id:
    """What the instruction needs its pointers to point to; NO_ID if that does not matter."""
    edit = call.edit
    if "AtomicFlag" in op.name:
        return edit.int_type(32)
    if op.category == "Atomic" or op is Op.Load:
        return call.type if op.has_type else edit.type_of(arguments[-1])
    if op is Op.Store:
        return edit.type_of(arguments[1])
    if op in (Op.SubgroupBlockReadINTEL, Op.SubgroupBlockWriteINTEL):
        return edit.scalar(call.type if op.has_type else edit.type_of(arguments[1]))
    if op.name.startswith(_COUNTING_ELEMENTS) and call.name.pointee:
        return call.pointee()
    matrices = (call.type, *map(edit.type_of, arguments))
    matrix = next((each for each in map(edit.definitions.__getitem__, matrices) if "Matrix" in each.op.name), None)
    return matrix.operands[0] if matrix else edit.int_type(8) if op in (Op.PtrEqual, Op.PtrNotEqual) else NO_ID


def spelled_out(call: Call, op: Enumerant) -> Id:
    edit, arguments, result_type = call.edit, call.arguments, call.type
    output = None
    if op.has_type and edit.definitions[result_type].op is Op.TypeVoid:  # it gives a struct through a pointer
        output, *arguments = arguments
        result_type = edit.definitions[edit.type_of(output)].operands[1]
    if pointee := _pointee(call, op, arguments):
        first = 1 if op.category == "Atomic" or op is Op.Store else len(arguments)
        cast = [edit.point_at(pointee, each) if _is_pointer(call, each) else each for each in arguments[:first]]
        arguments = cast + arguments[first:]
    if op in (*TAKE_PREDICATE, Op.Any, Op.All):
        arguments = [*arguments[:-1], call.to_bool(arguments[-1])]
    elif op is Op.SampledImage:  # older IR has a mere pointer for it
        result_type = edit.intern(Op.TypeSampledImage, NO_ID, edit.type_of(arguments[0]))
    elif op is Op.CooperativeMatrixLengthKHR:
        arguments = [edit.type_of(arguments[0])]
    operands = by_grammar(op, arguments, literal=call.literal)
    if op in GIVE_PREDICATE or (op.category == "Relational_and_Logical" and op is not Op.Select):
        return call.from_bool(edit.emit(op, edit.bool_type(edit.lanes(result_type)), *operands))
    result = edit.emit(op, result_type if op.has_type else NO_ID, *operands)
    return result if output is None else edit.emit(Op.Store, NO_ID, output, result)


@rewrites("__spirv_SpecConstant")
def _spec_constant(call: Call) -> Id:
    """Each call with one id gives the same constant."""
    edit, (number, default) = call.edit, map(call.literal, call.arguments)
    if (key := (Op.SpecConstant, number, call.type)) not in call.declared:
        if call.is_bool(call.type):
            call.declared[key] = edit.declare(Op.SpecConstantTrue if default else Op.SpecConstantFalse, call.type)
        else:
            bits = edit.definitions[edit.constant(call.type, default)].operands
            call.declared[key] = edit.declare(Op.SpecConstant, call.type, *bits)
        edit.decorate(call.declared[key], Decoration.SpecId, number)
    return call.declared[key]


@rewrites(r"__spirv_SpecConstantComposite(?:_R.*)?")
def _spec_composite(call: Call) -> Id:
    if all(call.edit.definitions[member].op in CONSTANT_OPS | {Op.Undef} for member in call.arguments):
        return call.edit.intern(Op.SpecConstantComposite, call.type, *call.arguments)
    return call.emit(Op.CompositeConstruct, *call.arguments)
