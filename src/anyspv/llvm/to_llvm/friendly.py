"""Instructions as calls to `__spirv_*` functions, and the instructions that both spellings write alike."""

from typing import Any

from anyspv.errors import UnsupportedError
from anyspv.llvm.data import chain_operands, chain_steps, member_at
from anyspv.llvm.ir.constants import constant
from anyspv.llvm.ir.model import Value
from anyspv.llvm.ir.types import is_float, lanes, like, scalar, space_of, width
from anyspv.llvm.lowering import arithmetic
from anyspv.llvm.lowering.body import Body, Handlers, is_aggregate
from anyspv.llvm.lowering.control import standard_function
from anyspv.llvm.to_llvm.mangling import Parameter, named, number, pointer_to
from anyspv.llvm.to_llvm.unit import Argument, call_builtin, call_external, unit_of
from anyspv.spirv.grammar import Enumerant, Op, OpenCLStd
from anyspv.spirv.instruction import Id, Instruction
from anyspv.spirv.sections import ACCESS_CHAINS
from anyspv.spirv.types import Type

HANDLERS = Handlers()

PURE = "nounwind readnone"
_CALLED_CATEGORIES = ("Atomic", "Barrier", "Group", "Non-Uniform", "Image", "Pipe", "Arithmetic", "Conversion", "Bit")
_OPENCL_SPELLINGS = {"fmin_common": "min", "fmax_common": "max", "fclamp": "clamp"}
_UNSIGNED_OPERANDS = {"nan": 0, "shuffle": 1, "shuffle2": 2, "s_upsample": 1}
_UNSIGNED_RESULTS = (Op.ConvertFToU, Op.UConvert, Op.SatConvertSToU)
_UNSIGNED_SOURCES = (Op.ConvertUToF, Op.UConvert, Op.SatConvertUToS)
_HANDLE_SPACES = {"Image": 1, "SampledImage": 1, "Pipe": 1, "Sampler": 2}


def opencl_type(type_: str, unsigned: bool = False) -> str:
    """As in "uchar4"."""
    name = scalar(type_) if is_float(type_) else {8: "char", 16: "short", 32: "int", 64: "long"}.get(width(type_))
    return f"{'u' * (unsigned and not is_float(type_))}{name or scalar(type_)}{lanes(type_) or ''}"


def _parameter(f: Body, own: Type | None, unsigned: bool, levels: int = 2) -> Parameter:
    if own is None or own.kind in ("struct", "array", "void", "function") or not levels:
        return "c"
    if own.kind == "pointer":
        return pointer_to(_parameter(f, own.pointee, unsigned, levels - 1), space_of(f.unit.spell(own)))
    if own.kind != "opaque":
        return number(f.unit.spell(own), unsigned)
    name, parameters = unit_of(f).handle(own) or ("Opaque", [])
    spelled = f"__spirv_{name}" + "_" * bool(parameters) + "".join(f"_{parameter}" for parameter in parameters)
    return pointer_to(named(spelled), _HANDLE_SPACES.get(name, 0))


def argument(f: Body, operand: Any, unsigned: bool = False) -> Argument:
    """A literal operand becomes an int."""
    if type(operand) is not Id:
        return constant("i32", int(operand)), "i"
    return f[operand], _parameter(f, f.module.type_of(operand), unsigned)


def spelled_out(f: Body, inst: Instruction) -> Value:
    """The call that stands for any instruction: its name, and its operands in order."""
    own, name, ids = f.module.types.get(inst.type), inst.op.name.removeprefix("Op"), inst.uses()
    types = [f.module.types.get(n) or f.module.type_of(n) for n in ids]
    if any(map(is_aggregate, types)) or any(isinstance(operand, str) for operand in inst.operands):
        raise UnsupportedError(f"{inst.op} on a struct or array cannot be translated", remedy="use its members")
    result = f.unit.spell(own) if own else "void"
    name += "KHR" * ("Dot" in name)  # every release of llvm-spirv knows the extension's names
    # Where the operands do not tell the result's type, overloads differ in this ending.
    ambiguous = inst.op.category in ("Image", "Conversion", "Arithmetic") or "BlockRead" in name
    if own and own.scalar.kind in ("int", "float") and ambiguous:
        name += f"_R{opencl_type(result)}"
    unsigned = "UMin" in name or "UMax" in name
    return call_builtin(f, result, f"__spirv_{name}", [argument(f, operand, unsigned) for operand in inst.operands])


HANDLERS.update(
    {op: spelled_out for op in Op if op.category in _CALLED_CATEGORIES and op not in arithmetic.HANDLERS}
    | dict.fromkeys((Op.GenericPtrMemSemantics, Op.ReadClockKHR, Op.BitReverse, Op.FmaKHR), spelled_out)
)


@HANDLERS.of(Op.GenericCastToPtrExplicit)
def _checked_cast(f: Body, inst: Instruction) -> Value:
    address, result = f[inst.operands[0]], f.type(inst)
    space = {0: "private", 1: "global", 3: "local"}[space_of(result)]
    if unit_of(f).target_env != "SPV-IR":
        return call_external(f, result, f"@__to_{space}", [address])
    arguments = [(address, pointer_to("v", space_of(address.type))), argument(f, inst.operands[1])]
    return call_builtin(f, result, f"__spirv_GenericCastToPtrExplicit_To{space.title()}", arguments, PURE)


@HANDLERS.of(Op.ConstantSampler)
def _sampler(f: Body, inst: Instruction) -> Value:
    addressing, normalized, filtering = inst.operands
    bits = addressing << 1 | normalized | (filtering + 1) << 4
    return call_external(f, f.type(inst), "@__translate_sampler_initializer", [constant("i32", bits)])


@HANDLERS.of(*ACCESS_CHAINS)
def _access_chain(f: Body, inst: Instruction) -> Value:
    """With the types kept, which is how a later translation tells what a pointer points to."""
    chain_steps(f.module, inst)  # refuses indices that do not fit
    held, base, ids = chain_operands(f.module, inst)
    indices, current = [f[ids[0]] if "Ptr" in inst.op.name else constant("i64", 0)], held
    for index in ids["Ptr" in inst.op.name :]:
        known = f.module.integer(index) or 0
        indices.append(constant("i32", known) if current.kind == "struct" else f[index])
        if base in f.unaligned or (current.kind == "struct" and current.alignment == 1):
            f.unaligned.add(inst.id)
        _, current = member_at(current, known)
    flags = ["inbounds"] * ("InBounds" in inst.op.name)
    address = f.add("getelementptr", f[base].type, f[base], *indices, inner=f.unit.storage(held), flags=flags)
    return f.reinterpret(address, f.type(inst))


@HANDLERS.of(*arithmetic.NUMERIC_CONVERSIONS)
def _convert(f: Body, inst: Instruction) -> Value | None:
    rounding, saturated = arithmetic.conversion_mode(f, inst)
    if rounding is None and not saturated:
        return arithmetic.HANDLERS[inst.op](f, inst)
    target, friendly = opencl_type(f.type(inst), inst.op in _UNSIGNED_RESULTS), unit_of(f).target_env == "SPV-IR"
    name = f"__spirv_{inst.op.name.removeprefix('Op')}_R{target}" if friendly else f"convert_{target}"
    name += "_sat" * (saturated and "Sat" not in name) + ("" if rounding is None else f"_{rounding.name.lower()}")
    return call_builtin(f, f.type(inst), name, [argument(f, inst.operands[0], inst.op in _UNSIGNED_SOURCES)], PURE)


def _printf(f: Body, result: str, values: list[Value]) -> Value:
    symbol = "@printf"
    if unit_of(f).target_env == "SPV-IR" or space_of(values[0].type) != 2:
        symbol = f"@_Z18__spirv_ocl_printfPU3AS{space_of(values[0].type)}Kcz"
    f.declare(result, symbol, values[:1], flags=["spir_func"], variadic=True)
    return f.call(result, symbol, values, flags=["spir_func"], inner=f"({values[0].type}, ...)")


def _standard_arguments(f: Body, name: str, result: str, ids: list[Id]) -> list[Argument]:
    arguments = [
        argument(f, n, name.startswith("u_") or _UNSIGNED_OPERANDS.get(name) == at) for at, n in enumerate(ids)
    ]
    if not ids or f.module.type_of(ids[-1]).kind != "pointer":
        return arguments
    address, held = f[ids[-1]], like(result, "i32") if name in ("frexp", "remquo", "lgamma_r") else result
    if name.startswith(("vload", "vstore")):
        arguments[-2] = argument(f, ids[-2], unsigned=True)
        held = "half" if "half" in name else scalar(result if name.startswith("vload") else f[ids[0]].type)
    return [*arguments[:-1], (address, pointer_to(number(held), space_of(address.type), "K" * ("load" in name)))]


def _opencl_name(name: str, count: int, rounding: list[Enumerant]) -> str:
    if not name.startswith(("vload", "vstore")):
        return _OPENCL_SPELLINGS.get(name) or name.removeprefix("s_").removeprefix("u_")
    stem = name.removesuffix("_r").removesuffix("n")
    return f"{stem}{count or ''}" + "".join(f"_{mode.name.lower()}" for mode in rounding)


@HANDLERS.of(Op.ExtInst, Op.ExtInstWithForwardRefsKHR)
def _extended(f: Body, inst: Instruction) -> Value | None:
    function = standard_function(f, inst)
    if function is None:
        return None
    name, result, operands = function.name, f.type(inst), inst.operands[2:]
    if function == OpenCLStd.printf:
        return _printf(f, result, f.operands(inst, 2))
    arguments = _standard_arguments(f, name, result, [n for n in operands if type(n) is Id])
    attributes = "nounwind" if arguments[-1][0].type.startswith("ptr") else PURE
    if unit_of(f).target_env == "SPV-IR":
        arguments += [argument(f, n) for n in operands if type(n) is not Id]
        name = f"__spirv_ocl_{name}" + (f"_R{opencl_type(result)}" if name.startswith("vload") else "")
    else:
        count = lanes(arguments[0][0].type if result == "void" else result)
        name = _opencl_name(name, count, [n for n in operands if isinstance(n, Enumerant)])
    return call_builtin(f, result, name, arguments, attributes)
