"""Integers of every width, on a device that has only 32 and 64 bits.

A value is held zero-extended in the type that `holder` names. Each operation takes the width that it stands for.
"""

from collections.abc import Callable
from functools import reduce
from operator import add, and_, mul, or_, sub, xor

from anyspv.codegen import ir
from anyspv.codegen.vulkan.builder import GLSL, Value, select
from anyspv.codegen.vulkan.wide import Limbs, leading_zeros
from anyspv.spirv.grammar import Enumerant, Op

_PLAIN = {"add": add, "sub": sub, "mul": mul, "and": and_, "or": or_, "xor": xor}
_SIGNED_TESTS = {"slt": Op.SLessThan, "sle": Op.SLessThanEqual, "sgt": Op.SGreaterThan, "sge": Op.SGreaterThanEqual}
_TESTS = {"ult": Op.ULessThan, "ule": Op.ULessThanEqual, "ugt": Op.UGreaterThan, "uge": Op.UGreaterThanEqual}
_TESTS |= {"eq": Op.IEqual, "ne": Op.INotEqual, **_SIGNED_TESTS}


def holder(type_: str) -> str:
    """The shader's type for one of the kernel IR's. A half is held as its bits, and a pointer as an address."""
    if type_ in ("void", "i1", "float", "double"):
        return type_
    width = ir.bits(type_)
    return "i32" if width <= 32 else f"i{-(-width // 64) * 64}"


def resized(x: Value, type_: str) -> Value:
    """Cut or zero-extend one holder to another."""
    if type_ == x.type:
        return x
    if type_ == "i1":
        return (resized(x, "i32") & 1).differs(0)
    if ir.bits(type_) > 64:
        return Limbs.of(x, ir.bits(type_) // 64).value()
    return (Limbs.of(x).parts[0] if x.width > 64 else x).to(type_)


def wrapped(x: Value, width: int) -> Value:
    """Clear the bits above `width`."""
    return x if width == x.width else binary("and", x.width, x, x.like((1 << width) - 1))


def sign_extended(x: Value, width: int) -> Value:
    """Fill the rest of the holder with the sign."""
    if width == x.width:
        return x
    sign = x.like(1 << (width - 1))
    return binary("sub", x.width, binary("xor", x.width, x, sign), sign)


def convert(op: str, x: Value, source: int, target: int) -> Value:
    """trunc, zext or sext."""
    x = resized(x, holder(f"i{target}"))
    if op == "sext":
        x = sign_extended(x, source)
    return x if op == "zext" else wrapped(x, target)


def compare(predicate: str, width: int, a: Value, b: Value) -> Value:
    if width == 1:
        a, b = a.to("i32"), b.to("i32")
    if predicate in _SIGNED_TESTS and width not in (32, 64):
        a, b = (binary("xor", a.width, x, x.like(1 << (width - 1))) for x in (a, b))
        predicate = f"u{predicate[1:]}"
    if width <= 64:
        return a.test(_TESTS[predicate], b)
    left, right = Limbs.of(a), Limbs.of(b)
    if predicate in ("ugt", "ule"):
        left, right = right, left
    result = left.differs(right) if predicate in ("eq", "ne") else left < right
    return ~result if predicate in ("eq", "uge", "ule") else result


def _is_negative(width: int, x: Value) -> Value:
    return compare("slt", width, x, x.like(0))


def _negated_if(condition: Value, width: int, x: Value) -> Value:
    return select(condition, binary("sub", width, x.like(0), x), x)


def _absolute(width: int, x: Value) -> Value:
    return _negated_if(_is_negative(width, x), width, x)


def _wide_binary(op: str, width: int, a: Value, b: Value) -> Value:
    if op in _PLAIN:
        result: Limbs = _PLAIN[op](Limbs.of(a), Limbs.of(b))
        return result.value()
    if op in ("shl", "lshr"):
        limbs, amount = Limbs.of(a), resized(b, "i32")
        return (limbs << amount if op == "shl" else limbs >> amount).value()
    if op in ("udiv", "urem"):
        return Limbs.of(a).divided(Limbs.of(b))[op == "urem"].value()
    negative = _is_negative(width, a)
    if op == "ashr":
        flip = select(negative, a.like((1 << width) - 1), 0)
        return binary("xor", width, binary("lshr", width, binary("xor", width, a, flip), b), flip)
    magnitude = binary(f"u{op[1:]}", width, _absolute(width, a), _absolute(width, b))
    return _negated_if(negative ^ _is_negative(width, b) if op == "sdiv" else negative, width, magnitude)


def _narrow_binary(op: str, width: int, a: Value, b: Value) -> Value:
    if op in _PLAIN:
        result: Value = _PLAIN[op](a, b)
        return result
    if op == "ashr":
        return sign_extended(a, width).apply(Op.ShiftRightArithmetic, b)
    if op in ("sdiv", "srem"):
        a, b = sign_extended(a, width), sign_extended(b, width)
        quotient = a.apply(Op.SDiv, b)
        return quotient if op == "sdiv" else a - quotient * b  # Vulkan's OpSRem takes no negative operand
    return a.apply({"shl": Op.ShiftLeftLogical, "lshr": Op.ShiftRightLogical, "udiv": Op.UDiv, "urem": Op.UMod}[op], b)


def binary(op: str, width: int, a: Value, b: Value) -> Value:
    stays_in_range = op in ("and", "or", "xor", "lshr", "udiv", "urem")
    if a.type == "i1" and op not in ("and", "or", "xor"):
        return resized(binary(op, 1, a.to("i32"), b.to("i32")), "i1")
    result = (_wide_binary if width > 64 else _narrow_binary)(op, width, a, b)
    return result if stays_in_range else wrapped(result, width)


def _words(x: Value) -> list[Value]:
    """Vulkan counts and reverses bits only in 32-bit integers."""
    if x.type == "i32":
        return [x]
    return [(limb >> shift).to("i32") for limb in Limbs.of(x).parts for shift in (0, 32)]


def _from_words(words: list[Value]) -> Value:
    if len(words) == 1:
        return words[0]
    limbs = [low.to("i64") | high.to("i64") << 32 for low, high in zip(words[::2], words[1::2], strict=True)]
    return limbs[0] if len(limbs) == 1 else Limbs(limbs).value()


def _mirrored(width: int, x: Value, mirror: Callable[[Value], Value]) -> Value:
    whole = _from_words([mirror(word) for word in reversed(_words(x))])
    return binary("lshr", x.width, whole, x.like(x.width - width))


def _reverse_bits(width: int, x: Value) -> Value:
    return _mirrored(width, x, lambda word: word.apply(Op.BitReverse))


def _reverse_bytes(width: int, x: Value) -> Value:
    return _mirrored(width, x, lambda word: word << 24 | (word & 0xFF00) << 8 | word >> 8 & 0xFF00 | word >> 24)


def _leading_zeros(width: int, x: Value) -> Value:
    count = Limbs.of(x).leading_zeros() if width > 64 else leading_zeros(x)
    return resized(count - (x.width - width), x.type)


def _extreme(predicate: str, function: Enumerant) -> Callable[[int, Value, Value], Value]:
    def choose(width: int, a: Value, b: Value) -> Value:
        return a.glsl(function, b) if width in (32, 64) else select(compare(predicate, width, a, b), a, b)

    return choose


def _saturating(name: str) -> Callable[[int, Value, Value], Value]:
    def operate(width: int, a: Value, b: Value) -> Value:
        result = binary(name[1:], width, a, b)
        if name == "uadd":
            return select(compare("ult", width, result, a), (1 << width) - 1, result)
        if name == "usub":
            return select(compare("ult", width, a, b), 0, result)
        should_shrink = compare("slt" if name == "sadd" else "sgt", width, b, b.like(0))
        bound = select(should_shrink, a.like(1 << (width - 1)), (1 << (width - 1)) - 1)
        return select(compare("slt", width, result, a) ^ should_shrink, bound, result)

    return operate


def _funnel(width: int, high: Value, low: Value, amount: Value, *, left: bool) -> Value:
    amount = binary("urem", width, amount, amount.like(width))
    rest = binary("sub", width, amount.like(width), amount)
    up, down = (amount, rest) if left else (rest, amount)
    mixed = binary("or", width, binary("shl", width, high, up), binary("lshr", width, low, down))
    return select(compare("eq", width, amount, amount.like(0)), high if left else low, mixed)


INTRINSICS: dict[str, Callable[..., Value]] = {
    "abs": _absolute,
    "ctpop": lambda width, x: resized(reduce(add, (word.apply(Op.BitCount) for word in _words(x))), x.type),
    "ctlz": _leading_zeros,
    "cttz": lambda width, x: _leading_zeros(width, _reverse_bits(width, x)),
    "bitreverse": _reverse_bits,
    "bswap": _reverse_bytes,
    "smin": _extreme("slt", GLSL.SMin),
    "smax": _extreme("sgt", GLSL.SMax),
    "umin": _extreme("ult", GLSL.UMin),
    "umax": _extreme("ugt", GLSL.UMax),
    **{f"{name}.sat": _saturating(name) for name in ("sadd", "uadd", "ssub", "usub")},
    "fshl": lambda width, *operands: _funnel(width, *operands, left=True),
    "fshr": lambda width, *operands: _funnel(width, *operands, left=False),
}


def intrinsic(name: str, width: int, *operands: Value) -> Value:
    if width == 1:
        return resized(INTRINSICS[name](1, *(operand.to("i32") for operand in operands)), "i1")
    return INTRINSICS[name](width, *operands)
