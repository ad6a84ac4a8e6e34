"""Extended instructions, conversions and generic pointers."""

from anyspv.llvm.ir.constants import constant, zero
from anyspv.llvm.ir.model import Value
from anyspv.llvm.ir.types import is_float, is_pointer, space_of
from anyspv.llvm.kernel.printf import printf
from anyspv.llvm.kernel.unit import unit_of
from anyspv.llvm.lowering import arithmetic
from anyspv.llvm.lowering.body import Body, Handlers
from anyspv.llvm.lowering.control import standard_function
from anyspv.llvm.primitives import GLOBAL, LOCAL, PURE
from anyspv.spirv.grammar import MemorySemantics, Op, OpenCLStd
from anyspv.spirv.instruction import Id, Instruction

HANDLERS = Handlers()


@HANDLERS.of(Op.ExtInst, Op.ExtInstWithForwardRefsKHR)
def _extended(f: Body, inst: Instruction) -> Value | None:
    function = standard_function(f, inst)
    if function is None:
        return None
    result, operands = f.type(inst), inst.operands[2:]
    if function == OpenCLStd.printf:
        return printf(f, result, operands)
    arguments = f.operands(inst, 2)
    types = [argument.type for argument in arguments]
    if function == OpenCLStd.mad and is_float(result) and types == [result] * 3:
        return f.intrinsic("fmuladd", *arguments)
    if inst.id in f.values:  # with its partner
        return None
    if (partner := unit_of(f).same_angles.get(inst.id)) and types == [result]:
        slot = f.alloca(result)
        sine = f.call(
            result, unit_of(f).library.extended(OpenCLStd.sincos, result, [result, "ptr"]), [*arguments, slot]
        )
        pair = sine, f.load(result, slot)
        own, f.values[partner] = pair if function == OpenCLStd.sin else pair[::-1]
        return own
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
