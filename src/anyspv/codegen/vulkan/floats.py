"""LLVM's float operations, to OpenCL's accuracy, out of Vulkan's weaker ones.

A half is held as its bits and computed with as a float, which has enough precision to round correctly. That needs no
feature of the device, and keeps the denormals that it might flush.
"""

from collections.abc import Callable
from operator import add, mul, sub

from anyspv.codegen import ir
from anyspv.codegen.vulkan import integers, softfloat
from anyspv.codegen.vulkan.builder import GLSL, Value, select
from anyspv.codegen.vulkan.softfloat import FRACTION_BITS, bias, infinity, magnitude, quiet_nan, sign_bit
from anyspv.errors import UnsupportedError
from anyspv.spirv.grammar import Enumerant, Op

_RELATIONS = {
    "eq": "Equal",
    "ne": "NotEqual",
    "lt": "LessThan",
    "le": "LessThanEqual",
    "gt": "GreaterThan",
    "ge": "GreaterThanEqual",
}
_HALF_SHIFT = FRACTION_BITS[32] - FRACTION_BITS[16]
_HALF_REBIAS = (bias(32) - bias(16)) << FRACTION_BITS[32]
_LEAST_NORMAL_HALF = 1 << FRACTION_BITS[16]


def widened(type_: str, x: Value) -> Value:
    """A held value as one that the shader can compute with."""
    if type_ != "half":
        return x
    size = x & (sign_bit(16) - 1)
    denormal = x.builder.emit(Op.ConvertUToF, "float", size) * 2.0**-24
    normal = select(size < infinity(16), (size << _HALF_SHIFT) + _HALF_REBIAS, size << _HALF_SHIFT | infinity(32))
    return (select(size < _LEAST_NORMAL_HALF, denormal.bits, normal) | (x & sign_bit(16)) << 16).view("float")


def narrowed(type_: str, x: Value) -> Value:
    """Round a float or double to the nearest value of `type_`, as it is held."""
    if type_ != "half":
        return x.to(type_)
    size, sign = magnitude(x), (x.bits >> (x.width - 16)).to("i32") & sign_bit(16)
    if x.type == "double":
        rounded = softfloat.rounded_bits(softfloat.unpack(x), 16).to("i32")
    else:
        rebiased = size - _HALF_REBIAS
        normal = (rebiased + (rebiased >> _HALF_SHIFT & 1) + ((1 << (_HALF_SHIFT - 1)) - 1)) >> _HALF_SHIFT
        denormal = x.builder.emit(Op.ConvertFToU, "i32", (size.view("float") * 2.0**24).glsl(GLSL.RoundEven))
        is_denormal = size < _HALF_REBIAS + (_LEAST_NORMAL_HALF << _HALF_SHIFT)
        rounded = select(is_denormal, denormal, normal.glsl(GLSL.UMin, infinity(16)))
    return select(size > infinity(x.width), quiet_nan(16), rounded) | sign


def _is_exact(operation: str, x: Value) -> bool:
    """Whether the device's own instruction is known to round correctly."""
    if known := x.builder.has(feature := f"exact.{operation}.{x.type}"):
        x.builder.require(feature)
    return known


def _divide(x: Value, y: Value) -> Value:
    if _is_exact("fdiv", x):
        return x / y
    if x.type == "double":
        return x.builder.call(softfloat.divide, x, y)
    # Vulkan's 2.5 ulp, which is OpenCL's too, holds only for divisors whose reciprocal is a normal number.
    size = magnitude(y).view(y.type)
    scale = select(size > 2.0**96, 2.0**-32, select(size < 2.0**-96, 2.0**32, y.like(1.0)))
    return x / (y * scale) * scale


def _square_root(x: Value) -> Value:
    if _is_exact("sqrt", x):
        return x.glsl(GLSL.Sqrt)
    if x.type == "double":
        return x.builder.call(softfloat.square_root, x)
    # Vulkan allows a reciprocal of a reciprocal root. One Newton step brings that within OpenCL's 3 ulp.
    tiny = x < 2.0**-96
    scaled = x * select(tiny, 2.0**64, x.like(1.0))
    guess = scaled.glsl(GLSL.Sqrt)
    root = (guess + scaled / guess) * select(tiny, 2.0**-33, x.like(0.5))
    return select(scaled.equals(0.0), scaled, softfloat.with_special_roots(x, root))


def _fused_multiply_add(x: Value, y: Value, z: Value) -> Value:
    if _is_exact("fma", x):
        return x.glsl(GLSL.Fma, y, z)
    if x.type == "float" and x.builder.has("shaderFloat64"):
        return softfloat.sum_rounded_to_odd(x.to("double") * y.to("double"), z.to("double")).to("float")
    return x.builder.call(softfloat.fused_multiply_add, x, y, z)


def _with_sign(width: int, size: Value, sign: Value) -> Value:
    return (size.bits & (sign_bit(width) - 1) | sign.bits & sign_bit(width)).view(size.type)


def _whole_double(function: Enumerant, x: Value, size: Value) -> Value:
    """The size of the result. Vulkan asks only single precision of its own functions, and lavapipe gives no more."""
    nearest = (size + 2.0**52) - 2.0**52
    if function is GLSL.RoundEven:
        return nearest
    below = select(nearest > size, nearest - 1.0, nearest)
    if function is GLSL.Trunc:
        return below
    grows = x < 0.0 if function is GLSL.Floor else x > 0.0
    return select(grows & (below < size), below + 1.0, below)


def _to_whole(function: Enumerant) -> Callable[[Value], Value]:
    """GLSL.std.450's functions need not honour infinities, NaNs or the sign of zero."""

    def round_(x: Value) -> Value:
        size = magnitude(x).view(x.type)
        whole = x.glsl(function) if x.type == "float" else _whole_double(function, x, size)
        return select(size < 2.0 ** FRACTION_BITS[x.width], _with_sign(x.width, whole, x), x)

    return round_


def _round_half_away(x: Value) -> Value:
    whole = _to_whole(GLSL.Trunc)(x)
    return select(magnitude(x - whole).view(x.type) >= 0.5, whole + _with_sign(x.width, x.like(1.0), x), whole)


def _extreme(*, least: bool, keeps_nan: bool) -> Callable[[Value, Value], Value]:
    def choose(a: Value, b: Value) -> Value:
        chosen = select((a < b if least else a > b) | (a if keeps_nan else b).test(Op.IsNan), a, b)
        if not keeps_nan:
            return chosen
        return select(a.equals(b) & (a.bits >= sign_bit(a.width) if least else a.bits < sign_bit(a.width)), a, chosen)

    return choose


_OPERATIONS: dict[str, Callable[..., Value]] = {
    "fadd": add,
    "fsub": sub,
    "fmul": mul,
    "fdiv": _divide,
    "frem": lambda x, y: x.builder.call(softfloat.remainder, x, y),
    "sqrt": _square_root,
    "fma": _fused_multiply_add,
    "fmuladd": lambda x, y, z: x.glsl(GLSL.Fma, y, z),
    "floor": _to_whole(GLSL.Floor),
    "ceil": _to_whole(GLSL.Ceil),
    "trunc": _to_whole(GLSL.Trunc),
    **dict.fromkeys(("rint", "nearbyint", "roundeven"), _to_whole(GLSL.RoundEven)),
    "round": _round_half_away,
    "minnum": _extreme(least=True, keeps_nan=False),
    "maxnum": _extreme(least=False, keeps_nan=False),
    "minimum": _extreme(least=True, keeps_nan=True),
    "maximum": _extreme(least=False, keeps_nan=True),
}


def operate(name: str, type_: str, *operands: Value) -> Value:
    """An arithmetic instruction or intrinsic, on held values."""
    width, first = ir.bits(type_), operands[0]
    if name == "fneg":
        return (first.bits ^ sign_bit(width)).view(first.type)
    if name in ("fabs", "copysign"):
        return _with_sign(width, first, operands[1] if name == "copysign" else first.like(0))
    values = [widened(type_, operand) for operand in operands]
    if type_ == "half" and name in ("fma", "fmuladd"):
        return narrowed(type_, softfloat.sum_rounded_to_odd(values[0] * values[1], values[2]))
    if type_ == "half" and name in ("fdiv", "sqrt") and not _is_exact(name, values[0]):
        return narrowed(
            type_, first.builder.call(softfloat.divide if name == "fdiv" else softfloat.square_root, *values)
        )
    return narrowed(type_, _OPERATIONS[name](*values))


def compare(predicate: str, type_: str, a: Value, b: Value) -> Value:
    a, b = widened(type_, a), widened(type_, b)
    if predicate in ("true", "false"):
        return a.builder.constant("i1", predicate == "true")
    if predicate in ("ord", "uno"):
        either = a.test(Op.IsNan) | b.test(Op.IsNan)
        return either if predicate == "uno" else ~either
    return a.test(Op.by_name[f"OpF{'Ord' if predicate[0] == 'o' else 'Unord'}{_RELATIONS[predicate[1:]]}"], b)


def _bits_of_double(x: Value) -> Value:
    """printf stores a float as a double, even in a module that has none."""
    bits = softfloat.rounded_bits(softfloat.unpack(x), 64)
    special = bits & sign_bit(64) | select(x.test(Op.IsNan), bits.like(quiet_nan(64)), infinity(64))
    return select(magnitude(x) < infinity(32), bits, special)


def convert(op: str, x: Value, source: str, target: str) -> Value:
    """Between floats, or between a float and an integer."""
    if max(ir.bits(source), ir.bits(target)) > 64:
        raise UnsupportedError(f"it converts {source} to {target}", remedy="convert through a 64-bit integer")
    if op == "fpext" and target == "double" and not x.builder.has("shaderFloat64"):
        return _bits_of_double(widened(source, x))
    if op in ("fpext", "fptrunc"):
        return narrowed(target, widened(source, x))
    if op in ("fptoui", "fptosi"):
        width = 32 if ir.bits(target) <= 32 else 64
        whole = x.builder.emit(Op.ConvertFToS if op == "fptosi" else Op.ConvertFToU, f"i{width}", widened(source, x))
        return integers.convert("trunc", whole, width, ir.bits(target))
    x = x.to("i32") if x.type == "i1" else x
    if op == "sitofp":
        x = integers.sign_extended(x, ir.bits(source))
    # Every integer that a half can hold is exact in a float, so rounding twice does no harm.
    wide = x.builder.emit(
        Op.ConvertSToF if op == "sitofp" else Op.ConvertUToF, "float" if target == "half" else target, x
    )
    return narrowed(target, x.builder.exact(wide))
