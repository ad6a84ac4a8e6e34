"""From each OpenCL.std instruction to the function that writes it.

An instruction is the function of its name, less any `s_` or `u_`, in its family's module. Most act lane by lane,
and their function takes and returns scalar Values. A signature lists the result and then the operands:

    f       the instruction's float type; half is computed as float
    h       the same, but the function handles half itself
    s, u    the instruction's integer type, as signed or unsigned
    i       32-bit integers
    *f, *i  a pointer, through which the function's second result is stored

The others have the signature WHOLE. Their function takes the Call and returns the result's lanes.
"""

from collections.abc import Callable, Sequence
from importlib import import_module
from typing import Any, NamedTuple

from anyspv.llvm.ir import model as ll
from anyspv.llvm.library.call import Call
from anyspv.llvm.library.expression import Value
from anyspv.llvm.library.scalars import FLOAT, HALF, INT, UNSIGNED, Scalar

WHOLE = ""

_FAMILIES = {
    "basic": {
        "f f": "ceil floor rint round trunc sqrt rsqrt logb degrees radians sign native_recip native_rsqrt",
        "f f f": "fdim fmax fmin maxmag minmag step native_divide",
        "f f f f": "fclamp mix smoothstep",
        "h h": "fabs",
        "h h h": "copysign nextafter",
        "h h h h": "fma mad",
        "h h *f": "fract",
        "f f *f": "modf",
        "f f *i": "frexp",
        "f f i": "ldexp",
        "i f": "ilogb",
        WHOLE: "nan",
    },
    "remainders": {"f f f": "fmod remainder", "f f f *i": "remquo"},
    "exponential": {"f f": "exp exp2 exp10 expm1 native_exp native_exp2 native_exp10"},
    "logarithm": {"f f": "log log2 log10 log1p native_log native_log2 native_log10"},
    "power": {"f f": "cbrt", "f f f": "pow powr native_powr", "f f i": "pown rootn"},
    "trigonometric": {"f f": "sin cos tan sinpi cospi tanpi native_sin native_cos native_tan", "f f *f": "sincos"},
    "inverse_trigonometric": {"f f": "asin acos atan asinpi acospi atanpi", "f f f": "atan2 atan2pi"},
    "hyperbolic": {"f f": "sinh cosh tanh asinh acosh atanh"},
    "special": {"f f": "erf erfc tgamma lgamma", "f f *i": "lgamma_r"},
    "geometric": {
        "f f f": "hypot",
        WHOLE: "cross length distance normalize fast_length fast_distance fast_normalize",
    },
    "integer": {
        "s s": "s_abs",
        "u u": "u_abs clz ctz popcount",
        "s s s": "s_abs_diff s_add_sat s_sub_sat s_hadd s_rhadd s_max s_min s_mul_hi s_mul24",
        "u u u": "u_abs_diff u_add_sat u_sub_sat u_hadd u_rhadd u_max u_min u_mul_hi u_mul24 rotate",
        "s s s s": "s_clamp s_mad_hi s_mad_sat s_mad24",
        "u u u u": "u_clamp u_mad_hi u_mad_sat u_mad24",
        WHOLE: "s_upsample u_upsample",
    },
    "selection": {WHOLE: "select bitselect shuffle shuffle2"},
    "memory": {
        WHOLE: "vloadn vload_half vload_halfn vloada_halfn vstoren vstore_half vstore_half_r "
        "vstore_halfn vstore_halfn_r vstorea_halfn vstorea_halfn_r prefetch"
    },
}

ENTRIES = {
    name: (family, signature)
    for family, signatures in _FAMILIES.items()
    for signature, names in signatures.items()
    for name in names.split()
}

# Every native_ function meets the bound of its half_ namesake.
SYNONYMS = {name.replace("native_", "half_"): name for name in ENTRIES if name.startswith("native_")}
SYNONYMS |= {"half_sqrt": "sqrt", "native_sqrt": "sqrt"}
SYNONYMS |= {"fmax_common": "fmax", "fmin_common": "fmin"}


Define = Callable[[Call], str]  # adds an instruction's function to the library, and gives its symbol


class _Role(NamedTuple):
    """One letter of a signature, and the type that it stands for in one call."""

    letter: str
    stored: Scalar

    @property
    def is_pointer(self) -> bool:
        return self.letter.startswith("*")

    @property
    def computed(self) -> Scalar:
        if self.letter == "f" and self.stored is HALF:
            return FLOAT
        return UNSIGNED[self.stored.width] if self.letter == "u" else self.stored


def write(call: Call, define: Define) -> Sequence[Value]:
    """Append the instruction's code to `call`, and return the lanes of its result."""
    name = SYNONYMS.get(call.name, call.name)
    call.require(name in ENTRIES)
    family, signature = ENTRIES[name]
    name = name.removeprefix("s_").removeprefix("u_")
    module = import_module(f"{__package__}.{family}")
    # A trailing underscore keeps a function from hiding one of Python's or the builder's.
    function: Callable[..., Any] = getattr(module, f"{name}_", None) or getattr(module, name)
    if signature == WHOLE:
        return list(function(call))

    letters = signature.split()
    call.expect(len(letters) - 1)
    scalar = call.shape(0).scalar
    call.require(scalar.is_float == (letters[1] in "fh"))
    result, *operands = (_Role(letter, INT if letter.endswith("i") else scalar) for letter in letters)
    call.require(call.result.scalar is result.stored)
    for index, operand in enumerate(operands):
        if operand.is_pointer:
            call.pointer(index)
        else:
            # OpenCL C allows a scalar beside vectors, and not every producer widens it.
            call.require(call.shape(index) in ((operand.stored, call.result.lanes), (operand.stored, 1)))
    return [_scalar(call, function, operands)] if call.result.lanes == 1 else _vector(call, define, operands)


def _scalar(call: Call, function: Callable[..., Any], operands: list[_Role]) -> Value:
    result = function(*(call.lanes(n)[0].to(role.computed) for n, role in enumerate(operands) if not role.is_pointer))
    if operands[-1].is_pointer:
        result, second = result
        call.store([second.to(operands[-1].stored)], call.pointer(len(operands) - 1))
    assert isinstance(result, Value)
    return result.to(call.result.scalar)


def _vector(call: Call, define: Define, operands: list[_Role]) -> list[Value]:
    """Call the scalar function for each lane."""
    scalar, count = call.result
    types = [call.parameters[n] if role.is_pointer else role.stored.name for n, role in enumerate(operands)]
    symbol = define(Call(call.code.llvm, call.name, scalar.name, types, ()))

    def column(index: int, role: _Role) -> list[ll.Value]:
        if role.is_pointer:
            return [call.code.offset(call.pointer(index), n * role.stored.width // 8) for n in range(count)]
        return [lane.raw for lane in call.lanes(index)] * (count // call.shape(index).lanes)

    rows = zip(*(column(index, role) for index, role in enumerate(operands)), strict=True)
    return [Value(call.code, scalar, call.code.call(scalar.name, symbol, row)) for row in rows]
