"""Intrinsics on floats. Most are functions of OpenCL.std."""

import math

from anyspv.errors import UnsupportedError
from anyspv.llvm.ir.builder import Builder
from anyspv.llvm.ir.constants import constant, poison
from anyspv.llvm.ir.edit import repeat
from anyspv.llvm.ir.metadata import text_of
from anyspv.llvm.ir.model import BINARY, CASTS, Instruction, Value
from anyspv.llvm.ir.types import FRACTION_BITS, aggregate, as_integers, lanes, like, scalar, width, with_elements
from anyspv.llvm.to_spirv.legalise.intrinsics.table import EXPANSIONS, as_standard, expands, intrinsic, standard

_ALIKE = "sqrt sin cos tan asin acos atan atan2 sinh cosh tanh pow exp exp2 exp10 log log2 log10 fma fabs copysign"
_ROUNDINGS = {"round.towardzero": "rtz", "round.upward": "rtp", "round.downward": "rtn"}
_DEFAULT_ROUNDINGS = ("round.tonearest", "round.dynamic")
_CONVERSIONS = {"fptrunc": "FConvert", "sitofp": "ConvertSToF", "uitofp": "ConvertUToF"}

_others = set(EXPANSIONS)
as_standard({name: name for name in f"{_ALIKE} floor ceil trunc rint round".split()})
as_standard({"minnum": "fmin", "maxnum": "fmax", "nearbyint": "rint", "roundeven": "rint", "fmuladd": "mad"})


def in_float(f: Builder, inst: Instruction) -> Value:
    """SPIR-V only stores and converts bfloat. A float has digits enough that rounding twice does no harm."""

    def widened(type_: str) -> str:
        return with_elements(type_, lambda element: "float" if element == "bfloat" else element)

    operands = [f.cast("fpext", value, widened(value.type)) for value in inst.operands]
    result = repeat(f, inst, type=widened(inst.type), operands=operands)
    if (pair := aggregate(inst.type)) is None or lanes(inst.type):
        return f.cast("fptrunc", result, inst.type)
    members = [f.add("extractvalue", widened(own), result, indices=[at]) for at, own in enumerate(pair.members)]
    return f.record(*(f.cast("fptrunc", member, own) for member, own in zip(members, pair.members, strict=True)))


@expands("canonicalize")
def _canonical(f: Builder, inst: Instruction, value: Value) -> Value:
    return f.binary("fmul", value, 1.0)


@expands("minimum maximum minimumnum maximumnum")
def _extreme(f: Builder, inst: Instruction, left: Value, right: Value) -> Value:
    """Unlike fmin and fmax these put -0 below +0, and the first two keep a NaN."""
    least = inst.intrinsic.startswith("min")
    bits = [f.reinterpret(value, as_integers(value.type)) for value in (left, right)]
    tied = f.reinterpret(f.binary("or" if least else "and", bits[0], bits[1]), left.type)
    if inst.intrinsic.endswith("num"):
        return f.select(f.compare("oeq", left, right), tied, standard(f, "fmin" if least else "fmax", left, right))
    ordered = f.select(f.compare("olt" if least else "ogt", left, right), left, right)
    number = f.select(f.compare("oeq", left, right), tied, ordered)
    return f.select(f.compare("uno", left, right), f.binary("fadd", left, right), number)


@expands("powi ldexp")
def _with_exponent(f: Builder, inst: Instruction, value: Value, exponent: Value) -> Value:
    if width(exponent.type) > 32:
        exponent = intrinsic(f, "smin", exponent, constant(exponent.type, 2**31 - 1))
        exponent = intrinsic(f, "smax", exponent, constant(exponent.type, -(2**31)))
    exponent = f.resize(exponent, like(exponent.type, "i32"), signed=True)
    if lanes(value.type) != lanes(exponent.type):
        exponent = f.splat(exponent, lanes(value.type))
    return standard(f, "pown" if inst.intrinsic == "powi" else "ldexp", value, exponent)


@expands("frexp modf sincos")
def _two_results(f: Builder, inst: Instruction, value: Value) -> Value:
    """OpenCL.std gives the second through a pointer."""
    name, pair = inst.intrinsic, aggregate(inst.type)
    assert pair
    held = "i32" if name == "frexp" else scalar(value.type)
    slot, first, second = f.alloca(held), poison(value.type), poison(like(value.type, held))
    for at, lane in enumerate(f.split(value)):
        results = standard(f, name, lane, slot), f.load(held, slot)
        first, second = map(f.insert, (first, second), results, (at, at)) if lanes(value.type) else results
    return f.record(first, f.resize(second, pair.members[1], signed=True))


@expands("sincospi")
def _of_half_turns(f: Builder, inst: Instruction, value: Value) -> Value:
    return f.record(standard(f, "sinpi", value), standard(f, "cospi", value))


@expands("lround llround lrint llrint")
def _to_integer(f: Builder, inst: Instruction, value: Value) -> Value:
    return f.cast("fptosi", standard(f, inst.intrinsic.lstrip("l"), value), inst.type)


@expands("fptosi.sat fptoui.sat")
def _saturating_conversion(f: Builder, inst: Instruction, value: Value) -> Value:
    result, signed = inst.type, inst.intrinsic == "fptosi.sat"
    value = f.resize(value, like(value.type, "float")) if scalar(value.type) == "half" else value
    beyond = 1 << width(result) - signed
    limit = beyond if beyond.bit_length() <= (128 if width(value.type) == 32 else 1024) else math.inf
    number = f.cast(inst.intrinsic[:6], value, result)
    number = f.select(f.compare("oge", value, limit), constant(result, beyond - 1), number)
    number = f.select(f.compare("ole", value, -limit if signed else 0), constant(result, -beyond * signed), number)
    return f.select(f.compare("uno", value, 0), constant(result, 0), number)


ARITHMETIC = frozenset(EXPANSIONS.keys() - _others)
"""Those above, which do not look at bits."""


@expands("is.fpclass")
def _in_classes(f: Builder, inst: Instruction, value: Value, classes: Value) -> Value:
    """Each class is one range of the bits; the NaNs' ranges come with either sign."""
    bits, sign = f.reinterpret(value, as_integers(value.type)), 1 << width(value.type) - 1
    normal = 1 << FRACTION_BITS[scalar(value.type)]
    infinity, quiet = sign - normal, sign - normal // 2
    finite = [(0, 0), (1, normal - 1), (normal, infinity - 1), (infinity, infinity)]
    ranges = [
        *([(low, high), (sign + low, sign + high)] for low, high in ((infinity + 1, quiet - 1), (quiet, sign - 1))),
        *([(sign + low, sign + high)] for low, high in reversed(finite)),
        *([pair] for pair in finite),
    ]
    chosen = [pair for bit, pairs in enumerate(ranges) if (classes.integer or 0) >> bit & 1 for pair in pairs]
    tests = [f.compare("ule", f.binary("sub", bits, low), high - low) for low, high in chosen]
    return f.fold("or", [constant(inst.type, 0), *tests])


@expands("fptrunc.round experimental.constrained.*")
def _with_rounding(f: Builder, inst: Instruction, *operands: Value) -> Value:
    """No device raises exceptions, or has a mode of rounding other than "to nearest"."""
    name = inst.intrinsic.removeprefix("experimental.constrained.").removesuffix(".round" * (inst.intrinsic[0] == "f"))
    values = [value for value in operands if value.type != "metadata"]
    words = [text_of(value) for value in operands if value.type == "metadata"]
    if mode := next((word for word in words if word.startswith("round.") and word not in _DEFAULT_ROUNDINGS), ""):
        if name not in _CONVERSIONS or mode not in _ROUNDINGS:
            raise UnsupportedError(f"SPIR-V has no {name} with {mode}", remedy="round to nearest")
        return f.call(inst.type, f"@__spirv_{_CONVERSIONS[name]}_{_ROUNDINGS[mode]}", values)
    if name in ("fcmp", "fcmps"):
        return f.compare(words[0], *values)
    if name in BINARY or name in CASTS:
        return f.add(name, inst.type, *values)
    return intrinsic(f, name, *values, result=inst.type)
