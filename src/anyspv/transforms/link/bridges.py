"""Let code use a symbol whose pointers it types differently from the symbol's definition.

Compilers guess pointee types from how a pointer is used, so an import, which has no body, rarely gets them right.
"""

from anyspv.spirv.grammar import FunctionControl, Op
from anyspv.spirv.instruction import NO_ID, Id, Instruction
from anyspv.spirv.module import Module
from anyspv.spirv.types import Type
from anyspv.transforms.editor import Editor


def type_of_symbol(symbol: Instruction) -> Id:
    return Id(symbol.operands[1]) if symbol.op is Op.Function else symbol.type


def spelled(module: Module, symbol: Instruction) -> str:
    declared = module.types[type_of_symbol(symbol)]
    if symbol.op is not Op.Function:
        return f"a variable at {declared}"
    result, *parameters = declared.members
    return f"{result}({', '.join(map(str, parameters))})"


def _castable(first: Type, second: Type) -> bool:
    return first.id == second.id or (first.kind == second.kind == "pointer" and first.storage is second.storage)


def can_bridge(module: Module, seen: Instruction, real: Instruction) -> bool:
    expected, actual = (module.types[type_of_symbol(symbol)] for symbol in (seen, real))
    if Op.Function not in (seen.op, real.op):
        return _castable(expected, actual)
    same_shape = expected.kind == actual.kind and len(expected.members) == len(actual.members)
    return same_shape and all(map(_castable, expected.members, actual.members))


def bridge(edit: Editor, seen: Instruction, real: Instruction) -> Id:
    """Something of the type of `seen` that stands for `real`. A new function waits in the editor for its place."""
    if type_of_symbol(seen) == type_of_symbol(real):
        return real.id
    if real.op is not Op.Function:
        return edit.intern(Op.SpecConstantOp, seen.type, Op.Bitcast, real.id)
    given, taken = (edit.definitions[type_of_symbol(symbol)].operands[1:] for symbol in (seen, real))
    function = edit.emit(Op.Function, seen.type, int(FunctionControl.Inline), type_of_symbol(seen))
    parameters = [edit.emit(Op.FunctionParameter, each) for each in given]
    edit.emit(Op.Label, NO_ID)
    arguments = [edit.convert(Op.Bitcast, *pair) for pair in zip(taken, parameters, strict=True)]
    result = edit.emit(Op.FunctionCall, real.type, real.id, *arguments)
    if edit.definitions[seen.type].op is Op.TypeVoid:
        edit.emit(Op.Return, NO_ID)
    else:
        edit.emit(Op.ReturnValue, NO_ID, edit.convert(Op.Bitcast, seen.type, result))
    edit.emit(Op.FunctionEnd, NO_ID)
    return function
