"""The bounds of the OpenCL specification, references of higher precision, and arguments that are hard to get right.

A reference is NumPy code, run in double for half and float and in long double for double.
"""

import math
from typing import NamedTuple

import mpmath
import numpy as np

from support import elementwise
from support.library import Rows, extended

HALF, FLOAT, DOUBLE = TYPES = tuple(map(np.dtype, ("float16", "float32", "float64")))
HAS_LONG_DOUBLE = np.finfo(np.longdouble).nmant > np.finfo(np.float64).nmant
EXACT = 0.5  # correctly rounded


def pi(x):
    return np.arccos(x.dtype.type(-1))


def sinpi(x):
    nearest = np.rint(x)
    sine = np.sin(pi(x) * (x - nearest)) * np.where(np.fmod(nearest, 2) == 0, 1, -1)
    return np.where(sine == 0, np.copysign(0, x), sine)


def cospi(x):
    return sinpi(0.5 - np.abs(x - 2 * np.rint(x / 2))) + 0


def powr(x, y):
    undefined = (x < 0) | np.isnan(x) | np.isnan(y) | ((y == 0) & ((x == 0) | np.isinf(x))) | ((x == 1) & np.isinf(y))
    return np.where(undefined, np.nan, np.abs(x) ** y)


def rootn(x, n):
    odd = n % 2 == 1
    root = np.abs(x) ** (1 / n)
    return np.where((n == 0) | ((x < 0) & ~odd), np.nan, np.where(odd, np.copysign(root, x), root))


def special(in_double, in_mpmath, at_pole=None):
    """NumPy lacks these. Python's own serve as references for float, and mpmath's for double."""

    def rough(x):
        try:
            return in_double(x)
        except OverflowError:
            return math.copysign(math.inf, x) if in_double is math.gamma else math.inf
        except ValueError:
            return at_pole(x)

    def precise(x):
        estimate = rough(float(x))
        if not math.isfinite(estimate) or not 0 < abs(x) < 1e15 or (estimate == 0 and abs(x) > 2):
            return np.longdouble(estimate)
        with mpmath.workprec(80):
            return np.longdouble(mpmath.nstr(in_mpmath(mpmath.mpf(float(x))), 24))

    return lambda x: np.array([*map(rough, x.tolist())] if x.dtype == DOUBLE else [*map(precise, x)], x.dtype)


class Case(NamedTuple):
    reference: object
    bound: float  # in ULP, for float and double
    half_bound: float = 2
    operands: str = "f"  # f for a float and i for an integer
    span: tuple = (-10, 10)  # where a large share of the first operand lies
    limit: float = math.inf  # of the magnitude of the first operand
    floor: float = 0  # an error in a smaller result is measured in the ULP of this
    flushes: bool = False  # may give 0 for a denormal result


def exact(reference, operands="f"):
    return Case(reference, EXACT, EXACT, operands)


def remainder(x, y):
    rest = np.fmod(x, 2 * y)
    return np.where(np.isinf(y), np.fmod(x, y), rest - y * np.rint(rest / y)) + 0 * np.fmod(x, y)


def signed_like(x, result):
    return np.where(result == 0, np.copysign(0, x), result)


UNIT, POSITIVE = (-1, 1), (0, 4)
CASES = {
    "acos": Case(np.arccos, 4, span=UNIT),
    "acosh": Case(np.arccosh, 4, span=(1, 3)),
    "acospi": Case(lambda x: np.arccos(x) / pi(x), 5, span=UNIT),
    "asin": Case(np.arcsin, 4, span=UNIT),
    "asinh": Case(np.arcsinh, 4, span=(-2, 2)),
    "asinpi": Case(lambda x: np.arcsin(x) / pi(x), 5, span=UNIT),
    "atan": Case(np.arctan, 5, span=(-3, 3)),
    "atan2": Case(np.arctan2, 6, operands="ff"),
    "atan2pi": Case(lambda y, x: np.arctan2(y, x) / pi(x), 6, operands="ff"),
    "atanh": Case(np.arctanh, 5, span=UNIT),
    "atanpi": Case(lambda x: np.arctan(x) / pi(x), 5, span=(-3, 3)),
    "cbrt": Case(np.cbrt, 2),
    "cos": Case(np.cos, 4),
    "cosh": Case(np.cosh, 4, span=(-3, 3)),
    "cospi": Case(cospi, 4),
    "degrees": Case(lambda x: x * (180 / pi(x)), 2),
    "erf": Case(special(math.erf, mpmath.erf), 16, 4, span=(-6, 6)),
    "erfc": Case(special(math.erfc, mpmath.erfc), 16, 4, span=(-3, 28)),
    "exp": Case(np.exp, 3),
    "exp10": Case(lambda x: 10**x, 3),
    "exp2": Case(np.exp2, 3),
    "expm1": Case(np.expm1, 3, span=(-2, 2)),
    "hypot": Case(np.hypot, 4, operands="ff"),
    # The specification sets no bound. Ours is absolute for small results, as negative arguments have many zeros.
    "lgamma": Case(special(math.lgamma, lambda x: mpmath.loggamma(x).real, lambda x: math.inf), 16, 4, floor=4),
    "log": Case(np.log, 3, span=POSITIVE),
    "log10": Case(np.log10, 3, span=POSITIVE),
    "log1p": Case(np.log1p, 2, span=(-1, 2)),
    "log2": Case(np.log2, 3, span=POSITIVE),
    "pow": Case(np.power, 16, 4, "ff", POSITIVE),
    "pown": Case(np.power, 16, 4, "fi", (-2, 2)),
    "powr": Case(powr, 16, 4, "ff", POSITIVE),
    "radians": Case(lambda x: x * (pi(x) / 180), 2),
    "rootn": Case(rootn, 16, 4, "fi"),
    "rsqrt": Case(lambda x: 1 / np.sqrt(x), 2, 1, span=POSITIVE),
    "sin": Case(np.sin, 4),
    "sincos": Case(lambda x: np.stack([np.sin(x), np.cos(x)]), 4),
    "sinh": Case(np.sinh, 4, span=(-3, 3)),
    "sinpi": Case(sinpi, 4),
    "tan": Case(np.tan, 5, 2.5),
    "tanh": Case(np.tanh, 5, span=(-2, 2)),
    "tanpi": Case(lambda x: sinpi(x) / cospi(x), 6),
    "tgamma": Case(
        special(math.gamma, mpmath.gamma, lambda x: math.nan if x else math.copysign(math.inf, x)),
        16,
        4,
        span=(-40, 40),
    ),
    "ceil": exact(np.ceil),
    "copysign": exact(np.copysign, "ff"),
    "fabs": exact(np.abs),
    "fdim": exact(lambda x, y: np.where(x <= y, 0, x - y), "ff"),
    "floor": exact(np.floor),
    "fmod": exact(np.fmod, "ff"),
    "ldexp": exact(lambda x, n: np.ldexp(x, n.astype(np.int32)), "fi"),
    "logb": exact(lambda x: np.where(np.isfinite(x), np.where(x == 0, -np.inf, np.frexp(x)[1] - 1), np.abs(x))),
    "modf": exact(lambda x: np.stack(np.modf(x))),
    "remainder": exact(lambda x, y: signed_like(x, remainder(x, y)), "ff"),
    "rint": exact(np.rint),
    "round": exact(lambda x: np.where(np.abs(np.modf(x)[0]) >= 0.5, np.trunc(x) + np.sign(x), np.trunc(x))),
    "sign": exact(lambda x: np.where(np.isnan(x), 0, np.copysign(np.sign(x), x))),
    "sqrt": exact(np.sqrt),
    "step": exact(lambda edge, x: np.where(x < edge, 0, np.ones_like(x)), "ff"),
    "trunc": exact(np.trunc),
}
# These are for float, may flush denormals, and the trigonometric ones reach 2**16.
CASES |= {
    f"half_{name}": case._replace(bound=8192, flushes=True, limit=2**16 if name in ("sin", "cos", "tan") else np.inf)
    for name, case in (CASES | {"divide": exact(np.divide, "ff"), "recip": exact(np.reciprocal)}).items()
    if name in "cos divide exp exp10 exp2 log log10 log2 powr recip rsqrt sin sqrt tan".split()  # noqa: SIM905
}


def types_of(name):
    return [FLOAT] if name.startswith("half_") else [HALF, FLOAT, DOUBLE] if HAS_LONG_DOUBLE else [HALF, FLOAT]


def bound(name, dtype):
    return CASES[name].half_bound if dtype == HALF else CASES[name].bound


def affordable(name, dtype, count):
    """Fewer arguments where mpmath is the reference."""
    return count // 20 if dtype == DOUBLE and name in ("erf", "erfc", "lgamma", "tgamma") else count


def edges(dtype):
    """Zeros, infinities, NaN, the ends of each range, and small integers and halves with their neighbours."""
    info = np.finfo(dtype)
    whole = 2.0**info.nmant
    marks = np.array([0, 0.25, 0.5, 1, 1.5, 2, 2.5, 3, info.smallest_normal, whole, 2 * whole, np.inf], dtype)
    near = np.concatenate([marks, np.nextafter(marks, dtype.type(0)), np.nextafter(marks, dtype.type(np.inf))])
    near = np.unique(near)
    return np.concatenate([near, -near, np.array([np.nan], dtype)])


def random_bits(rng, dtype, count):
    """Every bit pattern is as likely, but NaNs are quiet."""
    values = np.frombuffer(rng.bytes(count * dtype.itemsize), dtype).copy()
    if dtype.kind == "f":
        values[np.isnan(values)] = np.nan
    return values


def floats(rng, dtype, count, span=(-10, 10)):
    info = np.finfo(dtype)
    share = count // 8
    signs = rng.choice([-1, 1], share)
    parts = [
        random_bits(rng, dtype, share),
        rng.uniform(*span, 3 * share),
        signs * 2 ** rng.uniform(-info.nmant - 4, info.nmant + 4, share),
        rng.uniform(-1, 1, share) * (info.maxexp + info.nmant + 4) / rng.choice([1, 1.44, 3.32, 6], share),
        rng.integers(-6, 7, share) / 2 + signs * 2 ** rng.uniform(-info.nmant, 0, share),
        np.rint(signs * 2 ** rng.uniform(0, info.nmant, share)) * (np.pi / 2),
    ]
    return rng.permutation(np.concatenate([part.astype(dtype) for part in parts]))


@np.errstate(all="ignore")
def arguments(name, dtype, count, seed):
    """Every combination of edges, and about `count` random rows."""
    case, rng = CASES[name], np.random.default_rng(seed)
    first = floats(rng, dtype, count, case.span)
    columns, marks = [first], [edges(dtype)]
    if len(case.operands) == 2:
        second = floats(rng, dtype, count).astype(np.float64)
        if "pow" in name:
            # Spread the results over the whole range, where the logarithm's error is magnified most.
            reach = np.finfo(dtype).maxexp * rng.uniform(-1.1, 1.1, len(first))
            second[::2] = (reach / np.log2(np.abs(first.astype(np.float64))))[::2]
            second[::3] = np.rint(second[::3])
        if case.operands == "fi":
            columns.append(np.clip(np.nan_to_num(second), -(2**31), 2**31 - 1).astype(np.int32))
            marks.append(np.array([*range(-4, 5), -(2**31), 2**31 - 1], np.int32))
        else:
            columns.append(second.astype(dtype))
            marks.append(edges(dtype))
    elif dtype == HALF and count >= 2**16:
        columns = [np.arange(2**16, dtype=np.uint16).view(HALF)]
    grids = np.meshgrid(*marks)
    columns = [np.concatenate([grid.ravel(), column]) for grid, column in zip(grids, columns, strict=True)]
    return [column[~(np.abs(columns[0]) > case.limit)] for column in columns]


@np.errstate(all="ignore")
def expected(name, operands):
    wide = np.longdouble if operands[0].dtype == DOUBLE else np.float64
    return CASES[name].reference(*(operand.astype(wide) for operand in operands))


def computed(name, operands, fuse=True, device=None):
    """By the library's function alone, or by a kernel on the device."""
    second = np.empty_like(operands[0]) if name in ("sincos", "modf") else None
    if device:
        first = elementwise.extended(device, name, *operands, second=second)
    else:
        first = extended(name, *operands, *([] if second is None else [Rows(second)]), fuse=fuse)
    return first if second is None else np.stack([first, second])


@np.errstate(all="ignore")
def ulp_errors(got, wanted, floor=0):
    """Infinite for a wrong NaN, and for a wrong value or sign where the answer is exactly 0 or infinite."""
    info = np.finfo(got.dtype)
    beyond = wanted.dtype.type(info.max) * (1 + wanted.dtype.type(info.eps) / 2)
    value, target = (np.clip(x.astype(wanted.dtype), -beyond, beyond) for x in (got, wanted))
    magnitude = np.clip(np.abs(target), max(floor, float(info.smallest_normal)), info.max)
    errors = np.abs(value - target) / np.ldexp(wanted.dtype.type(1), np.frexp(magnitude)[1] - 1 - info.nmant)
    prescribed = (wanted == 0) | np.isinf(wanted)
    same = (got == wanted) & (np.signbit(got) == np.signbit(wanted))
    errors = np.where(prescribed, np.where(same, 0, np.inf), errors)
    return np.where(np.isnan(got) | np.isnan(wanted), np.where(np.isnan(got) == np.isnan(wanted), 0, np.inf), errors)


def worst(name, operands, got, wanted):
    """The largest error, and a description of where it is."""
    errors = ulp_errors(got, wanted, CASES[name].floor)
    if CASES[name].flushes:
        errors[(got == 0) & (np.abs(wanted) < 1.001 * np.finfo(got.dtype).smallest_normal)] = 0
    at = np.unravel_index(np.argmax(errors), errors.shape)
    listed = ", ".join(repr(operand[at[-1]].item()) for operand in operands)
    return float(errors[at]), f"{name}({listed}) = {got[at]}, not {wanted[at]}"
