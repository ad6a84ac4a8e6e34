"""Divide integers of over 64 bits, and convert them to and from floats, by their shifts and sums."""

from collections.abc import Sequence

from anyspv.llvm.ir.builder import Builder
from anyspv.llvm.ir.constants import constant, poison, zero
from anyspv.llvm.ir.edit import repeat
from anyspv.llvm.ir.model import Instruction, Value
from anyspv.llvm.ir.types import FRACTION_BITS, as_integers, lanes, scalar, width
from anyspv.llvm.to_spirv.legalise.helpers import call_helper, loop
from anyspv.llvm.to_spirv.legalise.intrinsics.table import intrinsic
from anyspv.llvm.to_spirv.legalise.shapes import is_wide


def _each_lane(f: Builder, inst: Instruction) -> Value:
    result = poison(inst.type)
    for at, row in enumerate(zip(*map(f.split, inst.operands), strict=True)):
        result = f.insert(result, repeat(f, inst, type=scalar(inst.type), operands=row), at)
    return result


def _negated_if(f: Builder, condition: Value, value: Value) -> Value:
    return f.select(condition, f.binary("sub", zero(value.type), value), value)


def _long_division(f: Builder, dividend: Value, divisor: Value) -> Value:
    """The quotient's bits move in as the dividend's move out."""
    top = width(dividend.type) - 1

    def step(bits: Value, rest: Value, left: Value) -> tuple[Value, Sequence[Value]]:
        grown = f.binary("or", f.binary("shl", rest, 1), f.binary("lshr", bits, top))
        fits = f.binary("or", f.compare("slt", rest, 0), f.compare("uge", grown, divisor))
        bits = f.binary("or", f.binary("shl", bits, 1), f.resize(fits, bits.type))
        rest = f.select(fits, f.binary("sub", grown, divisor), grown)
        return f.compare("ne", left, 0), [bits, rest, f.binary("sub", left, 1)]

    return f.record(*loop(f, [dividend, zero(dividend.type), constant("i32", top)], step)[:2])


def divide(f: Builder, inst: Instruction) -> Value | None:
    if not is_wide(scalar(inst.type)):
        return None
    if lanes(inst.type):
        return _each_lane(f, inst)
    is_remainder = inst.op[1:] == "rem"
    if inst.op[0] == "u":
        both = call_helper(f, "divide", inst.operands, _long_division)
        return f.add("extractvalue", inst.type, both, indices=[int(is_remainder)])
    signs = [f.compare("slt", value, 0) for value in inst.operands]
    left, right = (_negated_if(f, *pair) for pair in zip(signs, inst.operands, strict=True))
    return _negated_if(f, signs[0] if is_remainder else f.fold("xor", signs), f.binary(f"u{inst.op[1:]}", left, right))


def _to_float(f: Builder, value: Value, type_: str) -> Value:
    """Of the bits below the top 64, rounding needs to know only whether any is set."""
    spare = width(value.type) - 64
    zeros = f.resize(intrinsic(f, "ctlz", value, constant("i1", 0)), "i32")
    dropped = intrinsic(f, "smax", f.binary("sub", constant("i32", spare), zeros), constant("i32", 0))
    top = f.binary("lshr", value, count := f.resize(dropped, value.type))
    inexact = f.resize(f.compare("ne", f.binary("shl", top, count), value), "i64")
    return intrinsic(f, "ldexp", f.cast("uitofp", f.binary("or", f.resize(top, "i64"), inexact), type_), dropped)


def _from_float(f: Builder, value: Value, type_: str) -> Value:
    fraction, bits = FRACTION_BITS[value.type], f.reinterpret(value, as_integers(value.type))
    exponents = 1 << width(value.type) - 1 - fraction
    biased = f.resize(f.binary("and", f.binary("lshr", bits, fraction), exponents - 1), "i32")
    power = f.binary("sub", biased, exponents // 2 - 1 + fraction)
    digits = f.resize(f.binary("or", f.binary("and", bits, (1 << fraction) - 1), 1 << fraction), "i64")
    down, up = (
        intrinsic(f, "smin", intrinsic(f, "smax", count, zero("i32")), constant("i32", most))
        for count, most in ((f.binary("sub", zero("i32"), power), 63), (power, width(type_) - 1))
    )
    whole = f.resize(f.binary("lshr", digits, f.resize(down, "i64")), type_)
    return _negated_if(f, f.compare("slt", bits, 0), f.binary("shl", whole, f.resize(up, type_)))


def convert(f: Builder, inst: Instruction) -> Value | None:
    (value,) = inst.operands
    if not (is_wide(scalar(inst.type)) or is_wide(scalar(value.type))):
        return None
    if lanes(inst.type):
        return _each_lane(f, inst)
    if inst.op.startswith("fp"):
        return _from_float(f, value, inst.type)
    if inst.op == "uitofp":
        return _to_float(f, value, inst.type)
    negative = f.compare("slt", value, 0)
    magnitude = _to_float(f, _negated_if(f, negative, value), inst.type)
    return f.select(negative, f.add("fneg", inst.type, magnitude), magnitude)
