"""Functions and kernels, with their attributes and metadata. Aggregates cross calls as LLVM values."""

import re

from anyspv.llvm.ir.model import Value
from anyspv.llvm.ir.printer import identifier, quoted
from anyspv.llvm.ir.types import space_of
from anyspv.llvm.lowering.body import Body, Handlers, is_aggregate
from anyspv.llvm.lowering.control import write_blocks
from anyspv.llvm.to_llvm.lines import LinedBody, body_for
from anyspv.llvm.to_llvm.unit import PortableUnit, unit_of
from anyspv.spirv.grammar import KINDS, Decoration, ExecutionMode, FunctionControl, FunctionParameterAttribute, Op
from anyspv.spirv.index import Function
from anyspv.spirv.instruction import Id, Instruction
from anyspv.spirv.module import Module
from anyspv.spirv.signature import Parameter, Signature

HANDLERS = Handlers()

_FREE_NAME = re.compile(r"(?![tvb]\d+$|entry$)[A-Za-z_]\w{0,200}", re.ASCII)  # unlike our registers and labels
_POINTER_ATTRIBUTES = {
    FunctionParameterAttribute.ByVal: "byval({})",
    FunctionParameterAttribute.Sret: "sret({})",
    FunctionParameterAttribute.NoAlias: "noalias",
    FunctionParameterAttribute.NoCapture: "nocapture",
    FunctionParameterAttribute.NoWrite: "readonly",
}
_INTEGER_ATTRIBUTES = {FunctionParameterAttribute.Zext: "zeroext", FunctionParameterAttribute.Sext: "signext"}
_ACCESS_QUALIFIERS = dict(zip(KINDS["AccessQualifier"], ("read_only", "write_only", "read_write"), strict=True))


def _attributes_of(module: Module, parameter: Id) -> tuple[int, ...]:
    return module.decorations_of(parameter).get(Decoration.FuncParamAttr, ())


def _llvm_attributes(unit: PortableUnit, inst: Instruction) -> list[str]:
    """Of a parameter. A call repeats them."""
    own = unit.module.types[inst.type]
    table = _POINTER_ATTRIBUTES if own.kind == "pointer" else _INTEGER_ATTRIBUTES if own.kind in ("int", "bool") else {}
    words = [text for attribute, text in table.items() if attribute in _attributes_of(unit.module, inst.id)]
    if any("{}" in word for word in words):
        held = own.pointee
        words = [word.format(unit.storage(held)) for word in words] + [f"align {held.alignment}"] if held else []
    return words


def _outgoing(f: Body, value: Id) -> Value:
    own = f.module.type_of(value)
    return f.load(unit_of(f).passed_as(own), f[value], 1) if is_aggregate(own) else f[value]


def _incoming(f: Body, inst: Instruction, value: Value) -> Value:
    if not is_aggregate(f.module.types[inst.type]):
        return value
    slot = f.slot(inst)
    f.store(value, slot)
    return slot


def _convention(symbol: str) -> list[str]:
    return [] if symbol.startswith(("@llvm.", '@"llvm.')) else ["spir_func"]


@HANDLERS.of(Op.FunctionCall)
def _call(f: Body, inst: Instruction) -> Value:
    unit, (callee, *values) = unit_of(f), inst.operands
    attributes = [_llvm_attributes(unit, parameter) for parameter in f.module.functions[callee].parameters]
    arguments = [_outgoing(f, value) for value in values]
    result, symbol = unit.passed_as(f.module.types[inst.type]), unit.symbol(callee)
    return _incoming(
        f, inst, f.call(result, symbol, arguments, flags=_convention(symbol), operand_attributes=attributes)
    )


@HANDLERS.of(Op.ReturnValue)
def _return_value(f: Body, inst: Instruction) -> None:
    f.ret(_outgoing(f, inst.operands[0]))


@HANDLERS.of(Op.Unreachable)
def _unreachable(f: Body, inst: Instruction) -> None:
    f.add("unreachable", "void")


@HANDLERS.of(Op.AbortKHR)
def _abort(f: Body, inst: Instruction) -> None:
    f.external("void", "@llvm.trap")
    f.add("unreachable", "void")


def _write(unit: PortableUnit, function: Function, flags: list[str], symbol: str, metadata: str = "") -> None:
    f, definition = body_for(unit, function, symbol), function.definition
    with f.placed(definition):
        attributed = [_llvm_attributes(unit, inst) for inst in function.parameters]
        parameters = [Value(unit.passed_as(unit.module.types[inst.type]), "") for inst in function.parameters]
        result = unit.passed_as(unit.module.types[definition.type])
        if not function.blocks:
            f.declare(result, symbol, parameters, flags=_convention(symbol), parameter_attributes=attributed)
            return
        taken = set()
        for at, inst in enumerate(function.parameters):
            name = unit.module.names.get(inst.id, "")
            name = name if _FREE_NAME.fullmatch(name) and name not in taken else f"arg.{at}"
            taken.add(name)
            parameters[at] = Value(parameters[at].type, f"%{name}")
            f.values[inst.id] = _incoming(f, inst, parameters[at])
        write_blocks(f, function)
    control = definition.operands[0]
    inlining = (
        "noinline " if control & FunctionControl.DontInline else "alwaysinline " * (control & FunctionControl.Inline)
    )
    metadata += f" !dbg {f.subprogram}" if isinstance(f, LinedBody) else ""
    attributes = f"{inlining}convergent nounwind{metadata}"
    f.define(symbol, result, parameters, flags=flags, parameter_attributes=attributed, attributes=attributes)


def define_function(unit: PortableUnit, function: Id) -> None:
    _write(unit, unit.module.functions[function], [*unit.linkage_flags(function), "spir_func"], unit.symbol(function))


def _describe(unit: PortableUnit, parameter: Parameter) -> dict[str, str]:
    """Its entry in each kernel_arg_* list."""
    own, inst = parameter.type, unit.module.definitions[parameter.type.id]
    name, access = own.spelled(), "none"
    space = space_of(unit.spell(own)) if own.kind == "pointer" else int(inst.op in (Op.TypeImage, Op.TypePipe))
    if own.kind == "pointer":
        name = name.partition(" ")[2]
    elif inst.op == Op.TypeImage:
        _, dimensions, depth, arrayed = inst.operands[:4]
        shape = "1d_buffer" if dimensions.name == "Buffer" else dimensions.name.lower()
        name = f"image{shape}{'_array' * arrayed}{'_depth' * (depth == 1)}_t"
        access = _ACCESS_QUALIFIERS[inst.operands[7]] if inst.operands[7:] else "read_only"
    elif inst.op == Op.TypeSampler:
        name = "sampler_t"
    attributes = _attributes_of(unit.module, parameter.id)
    qualifiers = ["restrict"] * (FunctionParameterAttribute.NoAlias in attributes)
    qualifiers += ["volatile"] * (Decoration.Volatile in unit.module.decorations_of(parameter.id))
    texts = {
        "access_qual": access,
        "type": name,
        "base_type": name,
        "type_qual": " ".join(qualifiers),
        "name": parameter.name,
    }
    return {"addr_space": f"i32 {space}"} | {key: f"!{quoted(text)}" for key, text in texts.items()}


def _real_body(module: Module, signature: Signature) -> Function:
    """llvm-spirv makes each entry point a wrapper that only calls a function exported under the same name."""
    own = module.functions[signature.function]
    code = [inst for block in own.blocks for inst in block.body if inst.op not in (Op.Line, Op.NoLine, Op.Return)]
    if len(code) == 1 and code[0].op == Op.FunctionCall and code[0].operands[1:] == tuple(p.id for p in own.parameters):
        callee = code[0].operands[0]
        linkage = module.decorations_of(callee).get(Decoration.LinkageAttributes, ("",))
        if linkage[0] == signature.name and module.functions[callee].blocks:
            return module.functions[callee]
    return own


def define_kernel(unit: PortableUnit, signature: Signature) -> None:
    """A kernel that is also called gets written a second time, since LLVM does not let one be called."""
    described = [_describe(unit, parameter) for parameter in signature.parameters]
    keys = ("addr_space", "access_qual", "type", "base_type", "type_qual", "name")
    nodes = {f"kernel_arg_{key}": unit.node(*(entry[key] for entry in described)) for key in keys}
    sizes = {
        "reqd_work_group_size": signature.required_local_size,
        "work_group_size_hint": unit.module.execution_modes.get(signature.function, {}).get(
            ExecutionMode.LocalSizeHint
        ),
        "intel_reqd_sub_group_size": [signature.required_subgroup_size] if signature.required_subgroup_size else None,
    }
    nodes |= {key: unit.node(*(f"i32 {size}" for size in given)) for key, given in sizes.items() if given}
    metadata = "".join(f" !{key} {node}" for key, node in nodes.items())
    _write(unit, _real_body(unit.module, signature), ["spir_kernel"], f"@{identifier(signature.name)}", metadata)
