"""Conversions in each rounding mode, with and without saturation, built on those that round to nearest."""

from anyspv.llvm.library.call import Call
from anyspv.llvm.library.expression import Value, at_least, at_most, intrinsic, select
from anyspv.llvm.library.floats import is_nan, round_to_odd
from anyspv.llvm.library.scalars import DOUBLE, FLOAT, HALF, SIGNED, UNSIGNED, Scalar
from anyspv.spirv.grammar import Enumerant, FPRoundingMode, Op

_FLOATS = {type.width: type for type in (HALF, FLOAT, DOUBLE)}

# The types of each conversion's source and result, by width.
_CONVERSIONS = {
    Op.ConvertFToS: (_FLOATS, SIGNED),
    Op.ConvertFToU: (_FLOATS, UNSIGNED),
    Op.ConvertSToF: (SIGNED, _FLOATS),
    Op.ConvertUToF: (UNSIGNED, _FLOATS),
    Op.FConvert: (_FLOATS, _FLOATS),
    Op.SConvert: (SIGNED, SIGNED),
    Op.UConvert: (UNSIGNED, UNSIGNED),
    Op.SatConvertSToU: (SIGNED, UNSIGNED),
    Op.SatConvertUToS: (UNSIGNED, SIGNED),
}
_ROUNDERS = {FPRoundingMode.RTE: "rint", FPRoundingMode.RTP: "ceil", FPRoundingMode.RTN: "floor"}


def write(call: Call, op: Enumerant, rounding: Enumerant | None, saturated: bool) -> list[Value]:
    """Append the conversion's code to `call`, and return the lanes of its result."""
    call.require(op in _CONVERSIONS)
    source, target = (
        _typed(call, scalar, types)
        for scalar, types in zip((call.shape(0).scalar, call.result.scalar), _CONVERSIONS[op], strict=True)
    )
    lanes = [lane.view(source) for lane in call.lanes(0)]
    if target.is_float:
        convert = convert_float if source.is_float else _integer_to_float
        return [convert(x, target, FPRoundingMode.RTE if rounding is None else rounding) for x in lanes]
    if source.is_float:
        return [_float_to_integer(x, target, rounding, saturated) for x in lanes]
    saturated |= source.signed != target.signed
    return [(_saturate(x, target) if saturated else x).to(target) for x in lanes]


def _typed(call: Call, scalar: Scalar, types: dict[int, Scalar]) -> Scalar:
    call.require(scalar.is_float == (types is _FLOATS))
    return types[scalar.width]


def _saturate(x: Value, target: Scalar) -> Value:
    if target.lowest > x.type.lowest:
        x = at_least(x, target.lowest)
    return at_most(x, target.highest) if target.highest < x.type.highest else x


def _float_to_integer(x: Value, target: Scalar, mode: Enumerant | None, saturated: bool) -> Value:
    if x.type is HALF:
        x = x.to(FLOAT)
    if mode in _ROUNDERS:
        x = intrinsic(_ROUNDERS[mode], x)
    if not saturated:
        return x.to(target)
    if target.width <= x.type.fraction_bits:  # both limits are floats, and NaN becomes the lowest
        clamped = at_most(select(x > target.lowest, x, target.lowest), target.highest).to(target)
        return select(is_nan(x), 0, clamped) if target.signed else clamped
    # Unlike the highest integer, the one after it is always a float.
    in_range = at_least(x, target.lowest).to(target)
    return select(is_nan(x), 0, select(x >= target.highest + 1, target.highest, in_range))


def _rounds_away(mode: Enumerant, negative: Value) -> Value:
    """Whether a directed mode rounds the magnitude up."""
    if mode == FPRoundingMode.RTZ:
        return negative.like(False)
    return negative if mode == FPRoundingMode.RTN else ~negative


def convert_float(x: Value, target: Scalar, mode: Enumerant) -> Value:
    if target.width >= x.type.width:
        return x.to(target)
    if x.type is DOUBLE and target is HALF:
        # Few devices do this in one step. Rounding twice in one direction is harmless; twice to nearest is not.
        if mode == FPRoundingMode.RTE:
            nearest = x.to(FLOAT)
            return round_to_odd(nearest, (x - nearest.to(DOUBLE)).to(FLOAT)).to(HALF)
        x = convert_float(x, FLOAT, mode)
    nearest = x.to(target)
    if mode == FPRoundingMode.RTE:
        return nearest
    wanted, got, bits = abs(x), abs(nearest.to(x.type)), nearest.signed
    up, down = bits + (got < wanted).to(bits.type), bits - (got > wanted).to(bits.type)
    return select(_rounds_away(mode, x < 0), up, down).view(target)


def _integer_to_float(x: Value, target: Scalar, mode: Enumerant) -> Value:
    if target is HALF:
        return convert_float(_integer_to_float(x, FLOAT, mode), HALF, mode)
    precision = target.fraction_bits + 1
    if mode == FPRoundingMode.RTE or x.type.width <= precision:
        return x.to(target)
    negative = x < 0
    magnitude = (abs(x) if x.type.signed else x).unsigned
    beyond = magnitude.like(-1) >> precision >> intrinsic("ctlz", magnitude | 1, flag=True)
    truncated = (magnitude & ~beyond).to(target).signed
    rounded = (truncated + (_rounds_away(mode, negative) & (magnitude & beyond != 0)).to(truncated.type)).view(target)
    return select(negative, -rounded, rounded)
