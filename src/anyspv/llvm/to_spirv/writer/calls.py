"""Calls: to the module's own functions, to built-in ones, to imports, through pointers, and into inline assembly."""

import re

from anyspv.errors import UnsupportedError
from anyspv.llvm.ir.constants import unquoted
from anyspv.llvm.ir.model import Function, Instruction, argument_of
from anyspv.llvm.to_spirv.legalise.intrinsics.table import NATIVE
from anyspv.llvm.to_spirv.legalise.symbols import name_of
from anyspv.llvm.to_spirv.writer.body import HANDLERS, Body, writes
from anyspv.llvm.to_spirv.writer.functions import declare_import
from anyspv.spirv.grammar import Decoration, Op, OpenCLStd
from anyspv.spirv.instruction import NO_ID, Id
from anyspv.transforms.builtin_calls import find_builtin

_ASSEMBLY_TARGET = "spirv64-unknown-unknown"


def _arguments(f: Body, inst: Instruction) -> list[Id]:
    """A pointer keeps its pointee, unless an attribute names one."""
    found = []
    for at, value in enumerate(inst.operands):
        held = argument_of(inst.attributes_of(at), "byval") or argument_of(inst.attributes_of(at), "sret")
        found.append(f.pointing(value, held) if held else f[value])
    return found


@writes("@assume")
def _assume(f: Body, inst: Instruction) -> Id:
    (condition,) = inst.operands
    return NO_ID if condition.is_constant else f.apply(Op.AssumeTrueKHR, inst, f[condition])


def _native(f: Body, inst: Instruction, name: str) -> Id:
    if name in Op.by_name:
        return f.apply(Op.by_name[name], inst, *_arguments(f, inst))
    return f.edit.std(OpenCLStd.by_name[name], f.type(inst.type), *_arguments(f, inst))


def _signature(f: Body, inst: Instruction, arguments: list[Id]) -> Id:
    return f.edit.intern(Op.TypeFunction, NO_ID, f.type(inst.type), *map(f.edit.type_of, arguments))


def _assembly(f: Body, inst: Instruction) -> Id:
    text, constraints = map(unquoted, re.findall('"[^"]*"', inst.callee))
    arguments, target = list(map(f.exact, inst.operands)), f.edit.intern(Op.AsmTargetINTEL, NO_ID, _ASSEMBLY_TARGET)
    code = f.edit.declare(Op.AsmINTEL, f.type(inst.type), _signature(f, inst, arguments), target, text, constraints)
    if "sideeffect" in inst.callee.partition('"')[0]:
        f.edit.decorate(code, Decoration.SideEffectsINTEL)
    return f.apply(Op.AsmCallINTEL, inst, code, *arguments)


def _through_pointer(f: Body, inst: Instruction) -> Id:
    if inst.callee[0] != "%":
        raise UnsupportedError("it calls something that is no function", remedy="call a function")
    arguments, address = list(map(f.exact, inst.operands)), f.values[inst.callee]
    return f.apply(
        Op.FunctionPointerCallINTEL, inst, f.edit.point_at(_signature(f, inst, arguments), address), *arguments
    )


def _direct(f: Body, inst: Instruction, callee: Function) -> Id:
    if callee.symbol not in f.unit.functions:
        declare_import(f.unit, callee)
    result, *parameters = f.edit.definitions[f.unit.signatures[callee.symbol]].operands
    if len(parameters) != len(inst.operands) or inst.type not in (callee.type, "void"):
        cause = (
            "SPIR-V has no variadic functions but printf" if callee.variadic else "it does not fit the function's type"
        )
        raise UnsupportedError(cause, remedy="declare just the parameters that are passed")
    return f.emit(Op.FunctionCall, result, f.unit.functions[callee.symbol], *map(f.fitted, inst.operands, parameters))


@writes("call")
def _call(f: Body, inst: Instruction) -> Id:
    callee = f.unit.llvm.functions.get(inst.callee)
    if callee and callee.blocks:
        return _direct(f, inst, callee)
    if handler := HANDLERS.get(f"@{inst.intrinsic}"):
        return handler(f, inst)
    if inst.intrinsic.startswith(NATIVE):
        return _native(f, inst, inst.intrinsic.removeprefix(NATIVE))
    if inst.is_assembly:
        return _assembly(f, inst)
    if inst.callee[0] == "@" and (builtin := find_builtin(name_of(inst.callee))):
        return builtin.write(f.edit, f.type(inst.type), _arguments(f, inst), f.unit.built_ins)
    if inst.callee.startswith(("@__enqueue_kernel_", "@__get_kernel_")):
        raise UnsupportedError("device-side enqueue is not supported", remedy="launch that kernel from the host")
    return _direct(f, inst, callee) if callee else _through_pointer(f, inst)
