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
from typing import Any

from anyspv.llvm.library.call import Call
from anyspv.llvm.library.expression import Value
from anyspv.llvm.library.scalars import FLOAT, HALF, INT, UNSIGNED, Scalar

WHOLE = ""

_FAMILIES = {
    "basic": {
        "f f": "ceil floor rint round trunc sqrt rsqrt logb degrees radians sign native_recip",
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
SYNONYMS |= {f"{prefix}_{name}": name for prefix in ("half", "native") for name in ("sqrt", "rsqrt")}
SYNONYMS |= {"fmax_common": "fmax", "fmin_common": "fmin"}


def write(call: Call) -> Sequence[Value]:
    """Append the instruction's code to `call`, and return the lanes of its result."""
    name = SYNONYMS.get(call.name, call.name)
    call.require(name in ENTRIES)
    family, signature = ENTRIES[name]
    name = name.removeprefix("s_").removeprefix("u_")
    module = import_module(f"{__package__}.{family}")
    # A trailing underscore keeps a function from hiding one of Python's or the builder's.
    function = getattr(module, f"{name}_", None) or getattr(module, name)
    return function(call) if signature == WHOLE else _lane_by_lane(call, function, signature.split())


def _lane_by_lane(call: Call, function: Callable[..., Any], signature: list[str]) -> list[Value]:
    result_letter, *letters = signature
    call.expect(len(letters))
    scalar, count = call.shape(0).scalar, call.result.lanes
    call.require(scalar.is_float == (letters[0] in "fh"))

    def stored(letter: str) -> Scalar:
        return INT if letter.endswith("i") else scalar

    def computed(letter: str) -> Scalar:
        if letter == "f" and scalar is HALF:
            return FLOAT
        return UNSIGNED[scalar.width] if letter == "u" else stored(letter)

    columns = []
    for index, letter in enumerate(letters):
        if not letter.startswith("*"):
            # OpenCL C allows a scalar beside vectors, and not every producer widens it.
            call.require(call.shape(index) in ((stored(letter), count), (stored(letter), 1)))
            lanes = [lane.to(computed(letter)) for lane in call.lanes(index)]
            columns.append(lanes * (count // len(lanes)))
    results = [function(*operands) for operands in zip(*columns, strict=True)]
    if letters[-1].startswith("*"):
        call.store([second.to(stored(letters[-1])) for _, second in results], call.pointer(len(letters) - 1))
        results = [first for first, _ in results]
    return [result.to(stored(result_letter)) for result in results]
