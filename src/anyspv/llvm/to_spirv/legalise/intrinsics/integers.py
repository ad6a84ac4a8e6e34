"""Intrinsics on integers. At a usual width most are functions of OpenCL.std."""

from anyspv.llvm.ir.builder import Builder
from anyspv.llvm.ir.constants import constant, zero
from anyspv.llvm.ir.model import Instruction, Value
from anyspv.llvm.ir.types import like, width
from anyspv.llvm.to_spirv.legalise.intrinsics.table import expands, intrinsic, standard
from anyspv.llvm.to_spirv.legalise.shapes import USUAL_WIDTHS

_COUNTS = {"ctpop": "popcount", "ctlz": "clz", "cttz": "ctz", "bitreverse": "OpBitReverse"}


def _is_usual(value: Value) -> bool:
    return width(value.type) in USUAL_WIDTHS


@expands("smin smax umin umax")
def _extreme(f: Builder, inst: Instruction, left: Value, right: Value) -> Value:
    sign, which = inst.intrinsic[0], inst.intrinsic[1:]
    if _is_usual(left):
        return standard(f, f"{sign}_{which}", left, right)
    return f.select(f.compare(sign + ("lt" if which == "min" else "gt"), left, right), left, right)


@expands("abs")
def _magnitude(f: Builder, inst: Instruction, value: Value, *_: Value) -> Value:
    if _is_usual(value):
        return standard(f, "s_abs", value)
    return f.select(f.compare("slt", value, 0), f.binary("sub", constant(value.type, 0), value), value)


@expands("scmp ucmp")
def _three_way(f: Builder, inst: Instruction, left: Value, right: Value) -> Value:
    above, below = (f.resize(f.compare(inst.intrinsic[0] + order, left, right), inst.type) for order in ("gt", "lt"))
    return f.binary("sub", above, below)


def _doubled(f: Builder, value: Value, signed: bool) -> Value:
    return f.resize(value, like(value.type, f"i{2 * width(value.type)}"), signed)


def _product_wraps(f: Builder, signed: bool, low: Value, left: Value, right: Value) -> Value:
    if _is_usual(left):
        high = standard(f, "s_mul_hi" if signed else "u_mul_hi", left, right)
        return f.compare("ne", high, f.binary("ashr", low, width(low.type) - 1) if signed else 0)
    whole = f.binary("mul", _doubled(f, left, signed), _doubled(f, right, signed))
    return f.compare("ne", whole, _doubled(f, low, signed))


def _overflowing(f: Builder, name: str, left: Value, right: Value) -> tuple[Value, Value]:
    """The wrapped result of sadd, usub, umul, sshl and so on, and whether it wrapped."""
    signed, op = name[0] == "s", name[1:4]
    result = f.binary(op, left, right)
    if op == "mul":
        return result, _product_wraps(f, signed, result, left, right)
    if op == "shl":
        return result, f.compare("ne", f.binary("ashr" if signed else "lshr", result, right), left)
    if not signed:
        return result, f.compare("ult", result, left) if op == "add" else f.compare("ult", left, right)
    other = f.binary("xor", right, result if op == "add" else left)
    return result, f.compare("slt", f.binary("and", f.binary("xor", left, result), other), 0)


@expands(" ".join(f"{sign}{op}.with.overflow" for sign in "su" for op in ("add", "sub", "mul")))
def _with_overflow(f: Builder, inst: Instruction, left: Value, right: Value) -> Value:
    return f.record(*_overflowing(f, inst.intrinsic, left, right))


@expands("sadd.sat ssub.sat sshl.sat uadd.sat usub.sat ushl.sat")
def _saturating(f: Builder, inst: Instruction, left: Value, right: Value) -> Value:
    name, top = inst.intrinsic[:4], width(left.type) - 1
    if _is_usual(left) and name[1:] != "shl":
        return standard(f, f"{name[0]}_{name[1:]}_sat", left, right)
    result, wrapped = _overflowing(f, name, left, right)
    if name[0] == "u":
        return f.select(wrapped, constant(left.type, -(name != "usub")), result)
    return f.select(wrapped, f.binary("xor", f.binary("ashr", left, top), (1 << top) - 1), result)


@expands(" ".join(f"{sign}{op}.fix{end}" for sign in "su" for op in ("mul", "div") for end in ("", ".sat")))
def _fixed_point(f: Builder, inst: Instruction, left: Value, right: Value, scale: Value) -> Value:
    """Signed quotients round down, as they do on LLVM's own targets."""
    name, bits, places = inst.intrinsic, width(left.type), scale.integer or 0
    signed = name[0] == "s"
    left, right = _doubled(f, left, signed), _doubled(f, right, signed)
    if name[1:4] == "mul":
        result = f.binary("ashr" if signed else "lshr", f.binary("mul", left, right), places)
    else:
        result = f.binary(f"{name[0]}div", left := f.binary("shl", left, places), right)
        if signed:
            inexact = f.compare("ne", f.binary("mul", result, right), left)
            too_high = f.binary("and", inexact, f.compare("slt", f.binary("xor", left, right), 0))
            result = f.binary("sub", result, f.resize(too_high, result.type))
    if name.endswith(".sat"):
        result = intrinsic(f, f"{name[0]}min", result, constant(result.type, (1 << bits - signed) - 1))
        result = intrinsic(f, "smax", result, constant(result.type, -1 << bits - 1)) if signed else result
    return f.resize(result, inst.type)


@expands("fshl fshr")
def _funnel_shift(f: Builder, inst: Instruction, high: Value, low: Value, count: Value) -> Value:
    """The far half moves in two steps, so that neither is by the whole width."""
    leftwards, bits = inst.intrinsic == "fshl", width(high.type)
    if bits == 1:
        return high if leftwards else low
    if high == low and _is_usual(high):
        return standard(f, "rotate", high, count if leftwards else f.binary("sub", constant(count.type, 0), count))
    near = f.binary("and", count, bits - 1) if bits.bit_count() == 1 else f.binary("urem", count, bits)
    far = f.binary("sub", constant(high.type, bits - 1), near)
    if leftwards:
        return f.binary("or", f.binary("shl", high, near), f.binary("lshr", f.binary("lshr", low, 1), far))
    return f.binary("or", f.binary("shl", f.binary("shl", high, 1), far), f.binary("lshr", low, near))


@expands("bswap")
def _swap_bytes(f: Builder, inst: Instruction, value: Value) -> Value:
    last = width(value.type) - 8
    pieces = (f.binary("and", f.binary("lshr", value, at), 0xFF) for at in range(0, last + 1, 8))
    return f.fold("or", [f.binary("shl", piece, last - 8 * at) for at, piece in enumerate(pieces)])


@expands("clmul")
def _carryless_product(f: Builder, inst: Instruction, left: Value, right: Value) -> Value:
    terms = (f.binary("mul", left, f.binary("and", right, 1 << bit)) for bit in range(width(left.type)))
    return f.fold("xor", terms)


def _by_halves(f: Builder, name: str, value: Value) -> Value:
    bits = width(value.type)
    cut = 1 << (bits - 1).bit_length() - 1
    low = f.resize(value, like(value.type, f"i{cut}"))
    high = f.resize(f.binary("lshr", value, cut), like(value.type, f"i{bits - cut}"))
    of_low, of_high = (f.resize(intrinsic(f, name, half), value.type) for half in (low, high))
    if name == "bitreverse":
        return f.binary("or", f.binary("shl", of_low, bits - cut), of_high)
    both = f.binary("add", of_low, of_high)
    if name == "ctpop":
        return both
    first, of_first = (high, of_high) if name == "ctlz" else (low, of_low)
    return f.select(f.compare("eq", first, 0), both, of_first)


@expands(" ".join(_COUNTS))
def _count_bits(f: Builder, inst: Instruction, value: Value, *_: Value) -> Value:
    name, bits = inst.intrinsic, width(value.type)
    if _is_usual(value):
        return standard(f, _COUNTS[name], value)
    if bits > 64:
        return _by_halves(f, name, value)
    room = min(usual for usual in USUAL_WIDTHS if usual > bits)
    wide = f.resize(value, like(value.type, f"i{room}"))
    result = intrinsic(f, name, f.binary("or", wide, 1 << bits) if name == "cttz" else wide)
    if name in ("ctlz", "bitreverse"):
        result = f.binary("sub" if name == "ctlz" else "lshr", result, room - bits)
    return f.resize(result, value.type)


@expands("ptrmask")
def _mask_address(f: Builder, inst: Instruction, address: Value, mask: Value) -> Value:
    """A step back, rather than a cast from an integer, keeps it known what the pointer points into."""
    cleared = f.binary("and", f.cast("ptrtoint", address, mask.type), f.binary("xor", mask, -1))
    return f.element("i8", address, f.binary("sub", zero(mask.type), cleared))
