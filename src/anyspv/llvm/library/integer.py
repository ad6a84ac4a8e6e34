"""The integer functions. The type of the operands says whether each is the signed or the unsigned one."""

from anyspv.llvm.library.call import Call
from anyspv.llvm.library.expression import Value, at_least, at_most, clamp, intrinsic, select
from anyspv.llvm.library.scalars import SIGNED, UNSIGNED, Scalar

max_, min_, clamp_ = at_least, at_most, clamp


def _doubled(type: Scalar) -> Scalar:
    return (SIGNED if type.signed else UNSIGNED)[2 * type.width]


def abs_(x: Value) -> Value:
    return abs(x) if x.type.signed else x


def abs_diff(x: Value, y: Value) -> Value:
    return at_least(x, y) - at_most(x, y)


def add_sat(x: Value, y: Value) -> Value:
    return intrinsic("sadd.sat" if x.type.signed else "uadd.sat", x, y)


def sub_sat(x: Value, y: Value) -> Value:
    return intrinsic("ssub.sat" if x.type.signed else "usub.sat", x, y)


def hadd(x: Value, y: Value) -> Value:
    return (x & y) + ((x ^ y) >> 1)


def rhadd(x: Value, y: Value) -> Value:
    return (x | y) - ((x ^ y) >> 1)


def clz(x: Value) -> Value:
    return intrinsic("ctlz", x, flag=True)


def ctz(x: Value) -> Value:
    return intrinsic("cttz", x, flag=True)


def popcount(x: Value) -> Value:
    return intrinsic("ctpop", x)


def rotate(x: Value, count: Value) -> Value:
    return intrinsic("fshl", x, x, count)


def mul24(x: Value, y: Value) -> Value:
    # The result for operands beyond 24 bits is ours to define, and the full product is the cheapest.
    return x * y


def mad24(x: Value, y: Value, z: Value) -> Value:
    return x * y + z


def mul_hi(x: Value, y: Value) -> Value:
    if x.type.width < 64:
        wide = _doubled(x.type)
        return (x.to(wide) * y.to(wide) >> x.type.width).to(x.type)
    if x.type.signed:
        # Read as unsigned, a negative factor is too large by 2**64.
        return mul_hi(x.unsigned, y.unsigned).signed - (x >> 63 & y) - (y >> 63 & x)
    low = (1 << 32) - 1
    first = (x >> 32) * (y & low) + ((x & low) * (y & low) >> 32)
    second = (x & low) * (y >> 32) + (first & low)
    return (x >> 32) * (y >> 32) + (first >> 32) + (second >> 32)


def mad_hi(x: Value, y: Value, z: Value) -> Value:
    return mul_hi(x, y) + z


def mad_sat(x: Value, y: Value, z: Value) -> Value:
    type = x.type
    if type.width < 64:
        wide = _doubled(type)
        return clamp(x.to(wide) * y.to(wide) + z.to(wide), type.lowest, type.highest).to(type)
    low = x * y + z
    high = mul_hi(x, y) + (low.unsigned < z.unsigned).to(type)
    if not type.signed:
        return select(high == 0, low, type.highest)
    high += z >> 63
    return select(high == low >> 63, low, high >> 63 ^ type.highest)


def upsample(call: Call) -> list[Value]:
    call.expect(2)
    part = call.shape(0).scalar
    call.require(call.shape(0) == call.shape(1) and not part.is_float and part.width < 64)
    wide = _doubled(part)
    return [
        high.to(wide) << part.width | low.unsigned.to(wide)
        for high, low in zip(call.lanes(0), call.lanes(1), strict=True)
    ]
