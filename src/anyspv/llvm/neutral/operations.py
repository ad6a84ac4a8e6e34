"""Extended instructions, conversions, generic pointers and inline assembly."""

from anyspv.errors import UnsupportedError
from anyspv.llvm.data import builtin_of
from anyspv.llvm.lowering import arithmetic, memory
from anyspv.llvm.lowering.body import Body, Handlers, is_aggregate
from anyspv.llvm.neutral.builtins import builtin_value
from anyspv.llvm.neutral.printf import printf
from anyspv.llvm.neutral.unit import unit_of
from anyspv.llvm.primitives import GLOBAL, LOCAL, PURE
from anyspv.llvm.text import Value, constant, is_float, is_pointer, listed, quoted, space_of, zero
from anyspv.spirv.grammar import Decoration, MemorySemantics, Op, OpenCLStd
from anyspv.spirv.instruction import Id, Instruction
from anyspv.transforms.dead_code import is_debug_set

HANDLERS = Handlers()


@HANDLERS.of(Op.ExtInst, Op.ExtInstWithForwardRefsKHR)
def _extended(f: Body, inst: Instruction) -> Value | None:
    imported, number, *operands = inst.operands
    name = f.module.definitions[imported].operands[0]
    if is_debug_set(name):
        return None
    function = OpenCLStd.by_value.get(number) if name == "OpenCL.std" else None
    if function is None:
        raise UnsupportedError(f"instruction {number} of {name!r} is not supported", remedy="use OpenCL.std")
    if function == OpenCLStd.prefetch:
        return None
    result = f.type(inst)
    if function == OpenCLStd.printf:
        return printf(f, result, operands)
    arguments = f.operands(inst, 2)
    types = [argument.type for argument in arguments]
    if function == OpenCLStd.mad and is_float(result) and types == [result] * 3:
        return f.intrinsic("fmuladd", *arguments)
    symbol = unit_of(f).library.extended(function, result, types, [n for n in operands if type(n) is not Id])
    if any(map(is_pointer, types)):
        f.unit.mark(f, inst)
    return f.call(result, symbol, arguments)


@HANDLERS.of(Op.FRem)
def _float_remainder(f: Body, inst: Instruction) -> Value:
    """LLVM's own becomes a call to the C library, which devices lack."""
    type_ = f.type(inst)
    return f.call(type_, unit_of(f).library.extended(OpenCLStd.fmod, type_, [type_, type_]), f.operands(inst))


@HANDLERS.of(*arithmetic.NUMERIC_CONVERSIONS)
def _convert(f: Body, inst: Instruction) -> Value | None:
    rounding, saturated = arithmetic.conversion_mode(f, inst)
    if rounding is not None or saturated:
        result, value = f.type(inst), f[inst.operands[0]]
        return f.call(result, unit_of(f).library.conversion(inst.op, result, value.type, rounding, saturated), [value])
    plain = arithmetic.HANDLERS[inst.op](f, inst)
    # Out of range, a float gives some integer in SPIR-V, but poison in LLVM.
    return f.freeze(plain) if plain and inst.op in (Op.ConvertFToU, Op.ConvertFToS) else plain


@HANDLERS.of(Op.Load)
def _load(f: Body, inst: Instruction) -> Value | None:
    """Most built-ins are loaded whole, and then need no memory."""
    builtin = builtin_of(f.module, inst.operands[0])
    return memory.HANDLERS[Op.Load](f, inst) if builtin is None else builtin_value(f, builtin, f.type(inst))


def _is_in(f: Body, address: Value, space: int) -> Value:
    return f.compare("eq", f.external("i32", "@anyspv.space_of", [address], PURE), space)


@HANDLERS.of(Op.GenericCastToPtrExplicit)
def _checked_cast(f: Body, inst: Instruction) -> Value:
    address, type_ = f[inst.operands[0]], f.type(inst)
    return f.select(_is_in(f, address, space_of(type_)), f.reinterpret(address, type_), zero(type_))


@HANDLERS.of(Op.GenericPtrMemSemantics)
def _memory_semantics(f: Body, inst: Instruction) -> Value:
    address, result = f[inst.operands[0]], constant(f.type(inst), 0)
    for space, bits in ((GLOBAL, MemorySemantics.CrossWorkgroupMemory), (LOCAL, MemorySemantics.WorkgroupMemory)):
        result = f.select(_is_in(f, address, space), constant(result.type, int(bits)), result)
    return result


@HANDLERS.of(Op.AsmCallINTEL)
def _inline_assembly(f: Body, inst: Instruction) -> Value:
    assembly = f.module.definitions[inst.operands[0]]
    types = [f.module.types[inst.type], *map(f.module.type_of, inst.operands[1:])]
    if assembly.op != Op.AsmINTEL or any(map(is_aggregate, types)):
        cause = "inline assembly must be an OpAsmINTEL that takes and gives scalars, vectors or pointers"
        raise UnsupportedError(cause, remedy="give each statement one output")
    effect = "sideeffect " * (Decoration.SideEffectsINTEL in f.module.decorations_of(assembly.id))
    code, constraints = map(quoted, assembly.operands[2:])
    result = f.type(inst)
    return f.emit(result, f"call {result} asm {effect}{code}, {constraints}({listed(f.operands(inst, 1))})")
