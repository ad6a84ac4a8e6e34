"""Pass in memory each argument and result that becomes several values, as C passes a struct."""

from collections.abc import Sequence
from functools import partial

from anyspv.errors import UnsupportedError
from anyspv.llvm.ir.builder import NOTHING, Builder
from anyspv.llvm.ir.edit import repeat, rewrite_function
from anyspv.llvm.ir.model import Function, Instruction, Module, Value
from anyspv.llvm.ir.types import lanes, scalar
from anyspv.llvm.to_spirv.legalise.intrinsics.table import NATIVE
from anyspv.llvm.to_spirv.legalise.shapes import Shapes, is_odd
from anyspv.llvm.to_spirv.legalise.symbols import name_of
from anyspv.transforms.builtin_calls import is_builtin

_RESULT = Value("ptr", "%anyspv.result")


def _is_indirect(shapes: Shapes, type_: str) -> bool:
    return shapes.is_split(scalar(type_) if lanes(type_) == 1 else type_)


def _passed(shapes: Shapes, how: str, type_: str) -> Sequence[str]:
    return f"{how}({shapes.stored(type_)})", f"align {shapes.layout.alignment(type_)}"


def _call(shapes: Shapes, f: Builder, inst: Instruction) -> Value | None:
    types = [value.type for value in (inst.result, *inst.operands)]
    unusual = [type_ for type_ in types if _is_indirect(shapes, type_) or is_odd(type_)]
    if not unusual:
        return None
    callee = f.llvm.functions.get(inst.callee)
    if inst.intrinsic.startswith(NATIVE):  # it works lane by lane
        return None
    if inst.is_assembly or inst.intrinsic or (not (callee and callee.blocks) and is_builtin(name_of(inst.callee))):
        raise UnsupportedError(f"a built-in function cannot take or give {unusual[0]}", remedy="use OpenCL's types")

    def slot(type_: str) -> Value:
        return f.alloca(shapes.stored(type_), shapes.layout.alignment(type_))

    operands, attributes = list(inst.operands), [inst.attributes_of(at) for at in range(len(inst.operands))]
    for at, value in enumerate(inst.operands):
        if _is_indirect(shapes, value.type):
            operands[at], attributes[at] = slot(value.type), _passed(shapes, "byval", value.type)
            f.store(value, operands[at], shapes.layout.alignment(value.type))
    if not _is_indirect(shapes, inst.type):
        return repeat(f, inst, operands=operands, operand_attributes=attributes)
    result, attributes = slot(inst.type), [_passed(shapes, "sret", inst.type), *attributes]
    f.code.append(inst._replace(type="void", name="", operands=[result, *operands], operand_attributes=attributes))
    return f.load(inst.type, result, shapes.layout.alignment(inst.type))


def _rewrite(shapes: Shapes, f: Builder, inst: Instruction) -> Value | None:
    if inst.op == "ret" and inst.operands and _is_indirect(shapes, inst.operands[0].type):
        f.store(inst.operands[0], _RESULT, shapes.layout.alignment(inst.operands[0].type))
        f.ret()
        return NOTHING
    return _call(shapes, f, inst) if inst.op == "call" else None


def _receive(shapes: Shapes, f: Builder, function: Function) -> dict[str, Value]:
    """Change the signature, and load the arguments. Each keeps its name, which users see."""
    parameters, loaded = list(function.parameters), {}
    attributes = [function.attributes_of(at) for at in range(len(parameters))]
    for at, given in enumerate(function.parameters):
        if _is_indirect(shapes, given.type):
            parameters[at], attributes[at] = Value("ptr", given.name), _passed(shapes, "byval", given.type)
            loaded[given.name] = f.load(given.type, parameters[at], shapes.layout.alignment(given.type))
    if _is_indirect(shapes, function.type):
        parameters, attributes = [_RESULT, *parameters], [_passed(shapes, "sret", function.type), *attributes]
        function.type = "void"
    function.parameters, function.parameter_attributes = parameters, attributes
    return loaded


def pass_in_memory(module: Module, shapes: Shapes) -> None:
    for function in module.functions.values():
        f = Builder(module, "anyspv.passed.")
        loaded, loads = _receive(shapes, f, function), f.code
        if function.blocks:
            rewrite_function(f, function, partial(_rewrite, shapes), loaded)
            function.blocks[0].code[:0] = loads
