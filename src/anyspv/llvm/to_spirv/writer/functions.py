"""Functions: their types, parameters and linkage."""

from collections.abc import Sequence

from anyspv.errors import Error
from anyspv.llvm.ir.constants import unquoted
from anyspv.llvm.ir.metadata import text_of
from anyspv.llvm.ir.model import Function, Value, argument_of
from anyspv.llvm.ir.types import is_float
from anyspv.llvm.to_spirv.legalise.symbols import name_of
from anyspv.llvm.to_spirv.writer.annotations import decorate_as_listed, decorate_parameter, link
from anyspv.llvm.to_spirv.writer.body import Body
from anyspv.llvm.to_spirv.writer.control import write_blocks
from anyspv.llvm.to_spirv.writer.unit import Unit
from anyspv.spirv.grammar import FunctionControl, Op
from anyspv.spirv.instruction import NO_ID, Id, Instruction

_MAX_STRING_BYTES = 250_000
_CONTROLS = {"alwaysinline": FunctionControl.Inline, "noinline": FunctionControl.DontInline}


def _parameter_type(unit: Unit, function: Function, at: int) -> Id:
    parameter, attributes = function.parameters[at], function.attributes_of(at)
    if parameter.type[0] != "p":
        return unit.type(parameter.type)
    stated = argument_of(attributes, "byval") or argument_of(attributes, "sret")
    return unit.pointer(parameter.type, stated or unit.pointees.get((function.symbol, parameter.name), "i8"))


def announce(unit: Unit, function: Function) -> None:
    """Give it an id and a type, so that anything can refer to it."""
    try:
        parameters = [_parameter_type(unit, function, at) for at in range(len(function.parameters))]
        signature = unit.edit.intern(Op.TypeFunction, NO_ID, unit.type(function.type), *parameters)
    except Error as error:
        error.place = f"in the signature of {function.symbol}"
        raise
    unit.functions[function.symbol], unit.signatures[function.symbol] = unit.edit.new_id(), signature


def _receive(f: Body, function: Function, types: list[Id]) -> None:
    unit, metadata = f.unit, f.unit.metadata
    names, decorations = (
        metadata.operands(metadata.attached(function.attributes, kind))
        for kind in ("!kernel_arg_name", "!spirv.ParameterDecorations")
    )
    for at, (parameter, type_) in enumerate(zip(function.parameters, types, strict=True)):
        target = f.values[parameter.name] = f.emit(Op.FunctionParameter, type_)
        decorate_parameter(unit, target, function.attributes_of(at), parameter.type[0] == "p")
        if name := "".join(map(text_of, names[at : at + 1])) or unquoted(parameter.name[1:]):
            unit.name(target, name)
        for node in decorations[at : at + 1]:
            decorate_as_listed(unit, target, node.name)


def _record_types(unit: Unit, kernel: Function) -> None:
    """As the source spells them, if -cl-kernel-arg-info asked for that. The strings are llvm-spirv's."""

    def listed(kind: str) -> Sequence[Value]:
        return unit.metadata.operands(unit.metadata.attached(kernel.attributes, kind))

    if not unit.metadata.attached(kernel.attributes, "!kernel_arg_name"):
        return
    lists = {key: [text_of(each) for each in listed(f"!kernel_arg_{key}")] for key in ("type", "type_qual")}
    if (hint := listed("!vec_type_hint"))[1:] and not is_float(hint[0].type) and not hint[1].integer:
        lists["hint"] = ["u"]  # the execution mode has no sign
    for key, words in lists.items():
        text = f"kernel_arg_{key}.{name_of(kernel.symbol)}." + "".join(f"{word}," for word in words)
        if len(text.encode(errors="replace")) < _MAX_STRING_BYTES:
            unit.edit.declare(Op.String, NO_ID, text)


def define(unit: Unit, function: Function) -> None:
    own, signature, code = unit.functions[function.symbol], unit.signatures[function.symbol], list[Instruction]()
    result, *parameters = unit.edit.definitions[signature].operands
    f = Body(unit, {block.label: unit.edit.new_id() for block in function.blocks})
    control = sum(_CONTROLS.get(word, 0) for word in unit.metadata.function_attributes(function))
    with unit.edit.writing_to(code):
        f.emit(Op.Function, result, control if function.blocks else 0, signature, result=own)
        _receive(f, function, parameters)
        code += write_blocks(f, function) if function.blocks else ()
        f.emit(Op.FunctionEnd, NO_ID)
    unit.edit.add_function(code)
    unit.name(own, name_of(function.symbol))
    if function.is_kernel and function.blocks:
        _record_types(unit, function)
    else:
        link(unit, own, function, is_import=not function.blocks)


def declare_import(unit: Unit, function: Function) -> None:
    announce(unit, function)
    define(unit, function)
