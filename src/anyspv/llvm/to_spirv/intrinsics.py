"""Spell out the intrinsics and printf calls that LLVM's SPIR-V back end refuses or gets wrong."""

from collections.abc import Callable
from functools import partial, reduce

from anyspv.environments.translated import TRAPS
from anyspv.llvm.ir import model as ll
from anyspv.llvm.ir.builder import NOTHING, Builder
from anyspv.llvm.ir.constants import constant, poison
from anyspv.llvm.ir.edit import rewrite_module
from anyspv.llvm.ir.model import Instruction, Value
from anyspv.llvm.ir.types import as_integers, like, pointer, scalar, struct, suffix, width
from anyspv.llvm.primitives import CONSTANT
from anyspv.llvm.to_spirv.odd_integers import is_odd, widened
from anyspv.transforms.builtin_calls import DISGUISE

_HINTS = ("lifetime.", "invariant.end", "donothing", "sideeffect", "prefetch", "experimental.noalias.")
_EXTREMES = {"smin": "slt", "smax": "sgt", "umin": "ult", "umax": "ugt"}


def _extreme(name: str, f: Builder, left: Value, right: Value) -> Value:
    return f.select(f.compare(_EXTREMES[name], left, right), left, right)


def _float_extreme(name: str, f: Builder, left: Value, right: Value) -> Value:
    """Unlike fmin and fmax these keep a NaN, and put -0 below +0."""
    bits = [f.reinterpret(value, as_integers(value.type)) for value in (left, right)]
    tied = f.reinterpret(f.binary("or" if name == "minimum" else "and", bits[0], bits[1]), left.type)
    ordered = f.select(f.compare("olt" if name == "minimum" else "ogt", left, right), left, right)
    number = f.select(f.compare("oeq", left, right), tied, ordered)
    return f.select(f.compare("uno", left, right), f.binary("fadd", left, right), number)


def _three_way(sign: str, f: Builder, result: str, left: Value, right: Value) -> Value:
    above, below = (f.resize(f.compare(sign + relation, left, right), result) for relation in ("gt", "lt"))
    return f.binary("sub", above, below)


def _overflowing(f: Builder, name: str, left: Value, right: Value) -> tuple[Value, Value]:
    """The wrapped result of sadd, usub, umul and so on, and whether it wrapped."""
    op = name[1:]
    result = f.binary(op, left, right)
    if op == "mul":
        return result, _product_wraps(f, name == "smul", left, right)
    if name[0] == "u":
        return result, f.compare("ult", result, left) if op == "add" else f.compare("ult", left, right)
    other = f.binary("xor", right, result if op == "add" else left)
    return result, f.compare("slt", f.binary("and", f.binary("xor", left, result), other), 0)


def _magnitude(f: Builder, value: Value, *_: Value) -> Value:
    return f.select(f.compare("slt", value, 0), f.binary("sub", constant(value.type, 0), value), value)


def _product_wraps(f: Builder, signed: bool, left: Value, right: Value) -> Value:
    limit = constant(left.type, -1)
    if signed:
        negative = f.resize(f.compare("slt", f.binary("xor", left, right), 0), left.type)
        limit = f.binary("add", negative, (1 << width(left.type) - 1) - 1)
        left, right = _magnitude(f, left), _magnitude(f, right)
    return f.compare("ugt", left, f.binary("udiv", limit, _extreme("umax", f, right, constant(right.type, 1))))


def _with_overflow(name: str, f: Builder, left: Value, right: Value) -> Value:
    result, wrapped = _overflowing(f, name, left, right)
    pair = struct([result.type, wrapped.type])
    first = f.add("insertvalue", pair, poison(pair), result, indices=[0])
    return f.add("insertvalue", pair, first, wrapped, indices=[1])


def _saturating(name: str, f: Builder, left: Value, right: Value) -> Value:
    result, wrapped = _overflowing(f, name, left, right)
    if name[0] == "u":
        return f.select(wrapped, constant(left.type, -(name == "uadd")), result)
    top = width(left.type) - 1
    return f.select(wrapped, f.binary("xor", f.binary("ashr", left, top), (1 << top) - 1), result)


def _funnel_shift(leftwards: bool, f: Builder, high: Value, low: Value, count: Value) -> Value:
    """The far half moves in two steps, so that neither is by the whole width."""
    if width(high.type) == 1:
        return high if leftwards else low
    near = f.binary("urem", count, width(high.type))
    far = f.binary("sub", constant(high.type, width(high.type) - 1), near)
    if leftwards:
        return f.binary("or", f.binary("shl", high, near), f.binary("lshr", f.binary("lshr", low, 1), far))
    return f.binary("or", f.binary("shl", f.binary("shl", high, 1), far), f.binary("lshr", low, near))


def _swap_bytes(f: Builder, value: Value) -> Value:
    last = width(value.type) - 8
    moved = [
        f.binary("shl", f.binary("and", f.binary("lshr", value, at), 0xFF), last - at) for at in range(0, last + 1, 8)
    ]
    return f.fold("or", moved)


def _odd_bits(name: str, f: Builder, value: Value, *_: Value) -> Value:
    """ctpop, ctlz, cttz or bitreverse, done at the next usual width."""
    wide = f.resize(value, like(value.type, "i8") if width(value.type) == 1 else widened(value.type))
    spare = width(wide.type) - width(value.type)
    if name == "cttz":
        wide = f.binary("or", wide, 1 << width(value.type))
    result = f.intrinsic(name, wide, *[constant("i1", 0)] * (name in ("ctlz", "cttz")))
    if name in ("ctlz", "bitreverse"):
        result = f.binary("sub" if name == "ctlz" else "lshr", result, spare)
    return f.resize(result, value.type)


def _saturating_conversion(signed: bool, f: Builder, result: str, value: Value) -> Value:
    value = f.resize(value, like(value.type, "float")) if scalar(value.type) == "half" else value
    beyond = 1 << width(result) - signed
    lowest = -beyond * signed
    number = f.cast("fptosi" if signed else "fptoui", value, result)
    number = f.select(f.compare("oge", value, beyond), constant(result, beyond - 1), number)
    number = f.select(f.compare("ole", value, lowest), constant(result, lowest), number)
    return f.select(f.compare("uno", value, 0), constant(result, 0), number)


def _in_classes(f: Builder, result: str, value: Value, classes: Value) -> Value:
    """@llvm.is.fpclass. Each class is one range of the bits; the NaNs' ranges come with either sign."""
    bits, sign = f.reinterpret(value, as_integers(value.type)), 1 << width(value.type) - 1
    normal = 1 << {16: 10, 32: 23, 64: 52}[width(value.type)]
    infinity, quiet = sign - normal, sign - normal // 2
    finite = [(0, 0), (1, normal - 1), (normal, infinity - 1), (infinity, infinity)]
    ranges = [
        *([(low, high), (sign + low, sign + high)] for low, high in ((infinity + 1, quiet - 1), (quiet, sign - 1))),
        *([(sign + low, sign + high)] for low, high in reversed(finite)),
        *([pair] for pair in finite),
    ]
    chosen = [pair for bit, pairs in enumerate(ranges) if (classes.integer or 0) >> bit & 1 for pair in pairs]
    tests = [f.compare("ule", f.binary("sub", bits, low), high - low) for low, high in chosen]
    return f.fold("or", [constant(result, 0), *tests])


def _reduce(name: str, f: Builder, *operands: Value) -> Value:
    parts = [part for operand in operands for part in f.split(operand)]
    if name in ("fmin", "fmax"):
        return reduce(partial(f.intrinsic, f"{name[1:]}num"), parts)
    if combine := _ALWAYS.get(name.removeprefix("f")) or _WHEN_ODD.get(name):
        return reduce(partial(combine, f), parts)
    return f.fold(name, parts)


_ALWAYS: dict[str, Callable[..., Value]] = {
    **{name: partial(_float_extreme, name) for name in ("minimum", "maximum")},
    **{
        f"{sign}{op}.with.overflow": partial(_with_overflow, sign + op) for sign in "su" for op in ("add", "sub", "mul")
    },
    **{
        f"vector.reduce.{name}": partial(_reduce, name)
        for name in (
            *_EXTREMES,
            "add",
            "mul",
            "and",
            "or",
            "xor",
            "fadd",
            "fmul",
            "fmin",
            "fmax",
            "fminimum",
            "fmaximum",
        )
    },
    "fshl": partial(_funnel_shift, True),
    "fshr": partial(_funnel_shift, False),
    "bswap": _swap_bytes,
    "expect.with.probability": lambda f, value, *_: value,
}
_WHEN_ODD: dict[str, Callable[..., Value]] = {
    **{name: partial(_extreme, name) for name in _EXTREMES},
    **{f"{name}.sat": partial(_saturating, name) for name in ("sadd", "ssub", "uadd", "usub")},
    **{name: partial(_odd_bits, name) for name in ("ctpop", "ctlz", "cttz", "bitreverse")},
    "abs": _magnitude,
    "expect": lambda f, value, *_: value,
}
_TAKING_RESULT_TYPE: dict[str, Callable[..., Value]] = {
    **{f"{sign}cmp": partial(_three_way, sign) for sign in "su"},
    "fptosi.sat": partial(_saturating_conversion, True),
    "fptoui.sat": partial(_saturating_conversion, False),
    "is.fpclass": _in_classes,
}


def _intrinsic(f: Builder, inst: Instruction) -> Value | None:
    name = inst.intrinsic
    if name.startswith(_HINTS):
        return NOTHING
    if f"llvm.{name}" in TRAPS:
        return f.external("void", f"@{DISGUISE}llvm.trap")
    if name in _TAKING_RESULT_TYPE:
        return _TAKING_RESULT_TYPE[name](f, inst.type, *inst.operands)
    is_unusual = is_odd(inst.type) or scalar(inst.type) == "i1"
    expand = _ALWAYS.get(name) or (_WHEN_ODD.get(name) if is_unusual else None)
    return expand(f, *inst.operands) if expand else None


def _printf(f: Builder, inst: Instruction) -> Value | None:
    """The back end crashes on a pointer among variadic arguments, so each list of types gets its own function."""
    if not inst.operands or inst.operands[0].type != pointer(CONSTANT):
        return None
    types = "_".join(suffix(argument.type) for argument in inst.operands)
    return f.external("i32", f"@{DISGUISE}__spirv_ocl_printf_R{types}", inst.operands)


def _rewrite(f: Builder, inst: Instruction) -> Value | None:
    if inst.callee == "@printf" or inst.callee.startswith("@_Z18__spirv_ocl_printf"):
        return _printf(f, inst)
    return _intrinsic(f, inst) if inst.intrinsic else None


def expand_intrinsics(module: ll.Module) -> None:
    rewrite_module(module, "expanded", _rewrite)
