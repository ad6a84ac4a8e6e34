"""Functions, calls and returns. An aggregate result goes through a hidden first parameter."""

from anyspv.llvm.data import import_name
from anyspv.llvm.defining import define_inlined
from anyspv.llvm.ir.builder import NOTHING
from anyspv.llvm.ir.constants import zero
from anyspv.llvm.ir.model import Value
from anyspv.llvm.kernel.imports import call_import
from anyspv.llvm.kernel.unit import TranslationUnit
from anyspv.llvm.lowering.body import Body, Handlers, is_aggregate
from anyspv.llvm.lowering.control import write_blocks
from anyspv.llvm.primitives import MARKER
from anyspv.spirv.grammar import Decoration, FunctionParameterAttribute, Op
from anyspv.spirv.index import Function
from anyspv.spirv.instruction import Id, Instruction

HANDLERS = Handlers()


def symbol_of(function: Id) -> str:
    return f"@function.{function:d}"


@HANDLERS.of(Op.FunctionCall)
def _call(f: Body, inst: Instruction) -> Value:
    callee, *arguments = inst.operands
    f.unit.mark(f, inst)
    if not f.module.functions[callee].blocks:
        return call_import(f, inst, import_name(f.module, callee) or f.module.names.get(callee, repr(callee)))
    values = [f.private(argument) for argument in arguments]
    if not is_aggregate(f.module.types[inst.type]):
        return f.call(f.type(inst), symbol_of(callee), values)
    result = f.slot(inst)
    f.call("void", symbol_of(callee), [result, *values])
    return result


@HANDLERS.of(Op.ReturnValue)
def _return_value(f: Body, inst: Instruction) -> None:
    (value,) = inst.operands
    if f.result:
        own = f.module.type_of(value)
        f.assign(own, f.result, value, own.alignment)
    f.ret(NOTHING if f.result else f[value])


@HANDLERS.of(Op.Unreachable)
def _unreachable(f: Body, inst: Instruction) -> None:
    f.unit.mark(f, inst)
    f.external("void", "@anyspv.unreachable", [], MARKER)
    f.ret(zero(f.returns))


def _receive(f: Body, inst: Instruction) -> Value:
    """Declare a parameter. The callee makes the copy that ByVal asks for."""
    received = f.values[inst.id] = f.register(f.type(inst))
    held = f.module.types[inst.type].pointee
    if held and FunctionParameterAttribute.ByVal in f.module.decorations_of(inst.id).get(Decoration.FuncParamAttr, ()):
        own = f.slot(inst, held)
        f.copy(own, received, held.size, f.unit.alignment(held, held.alignment))
        f.values[inst.id] = f.reinterpret(own, received.type)
    return received


def define_function(unit: TranslationUnit, function: Function) -> None:
    f, definition = Body(unit), function.definition
    with f.placed(definition):
        if is_aggregate(unit.module.types[definition.type]):
            f.result = f.register("ptr")
        else:
            f.returns = f.type(definition)
        parameters = [*filter(None, [f.result])] + [_receive(f, inst) for inst in function.parameters]
        write_blocks(f, function)
    define_inlined(f, symbol_of(definition.id), f.returns, parameters)
