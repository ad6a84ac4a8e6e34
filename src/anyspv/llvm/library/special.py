"""The error and gamma functions."""

import math

from anyspv.llvm.library.coefficients import approximation, evaluate, terms
from anyspv.llvm.library.exponential import LOG2_E, doublings, near_one
from anyspv.llvm.library.expression import Value, at_most, branch, select
from anyspv.llvm.library.floats import copysign, fused, mad, rint
from anyspv.llvm.library.logarithm import log, log_pair
from anyspv.llvm.library.pairs import exact_sum
from anyspv.llvm.library.scalars import DOUBLE, FLOAT, INF, INT, NAN
from anyspv.llvm.library.trigonometric import sinpi

# From here on erf rounds to 1, and erfc to 0. The approximations reach as far.
_ERF_END = {FLOAT: 3.92, DOUBLE: 5.93}
_ERFC_END = {FLOAT: 10.1, DOUBLE: 27.3}
# Past this, gamma has overflowed, and underflowed for negative arguments.
_GAMMA_END = {FLOAT: 44, DOUBLE: 190}
_LARGE_LGAMMA = 8


def erf(x: Value) -> Value:
    a = abs(x)
    return copysign(select(a >= _ERF_END[x.type], 1, at_most(a * approximation("erf", a * a), 1)), x)


def erfc(x: Value) -> Value:
    type = x.type
    a = at_most(abs(x), _ERFC_END[type])
    # The power of two is raised by the headroom and the numerator lowered, so that one factor reaches denormals.
    headroom = type.width
    n = doublings(a * a, -LOG2_E, type.bias + headroom)
    high, low = terms("ln(2)", type)
    r = mad(n.whole, -low, fused(-a, a, n.whole * -high))
    numerator = [term * 2.0**-headroom for term in (1, *terms("erfc", type)[1:])]
    tail = evaluate(numerator, a) / evaluate(terms("erfc/denominator", type), a) * near_one("loose exp", r) * n.power()
    return select(x < 0, 2 - tail, tail)


def tgamma(x: Value) -> Value:
    """From gamma(1 + |x|): divided by x, or reflected for negative x."""
    type = x.type
    a = at_most(abs(x), _GAMMA_END[type])
    base = exact_sum(a, 1)
    logarithm = log_pair(base.high).plus_small(base.low / base.high)
    product = logarithm.times(exact_sum(a, 0.5))
    exponent = exact_sum(product.high, -a).plus_small(product.low)
    n = doublings(exponent.high, LOG2_E, 2 * type.bias)
    factor = near_one("exp", n.taken_from(exponent.high) + exponent.low)
    factor = mad(factor, approximation("gamma", a), factor)

    def reflected() -> list[Value]:
        sine = sinpi(x)
        inverse = doublings(-n.whole, 1, 2 * type.bias)
        return [select(sine == 0, NAN, inverse.scale(math.pi / (sine * factor)))]

    direct = n.scale(factor / copysign(a, x))
    # Factorials are integers, so rounding makes the small ones exact.
    return branch(x < 0, reflected, [select(x == rint(x), rint(direct), direct)], rare=False)[0]


def lgamma_r(x: Value) -> tuple[Value, Value]:
    a = abs(x)
    # Below 1, take lgamma(1 + a) and divide by a. Both zeros are factors, which keeps the relative error small.
    shifted = a < 1
    t = select(shifted, a, a - 1)
    moderate = mad(t * (t - 1), approximation("lgamma", t), 0)  # adding 0 turns -0 into 0
    large = mad(a - 0.5, log(a) - 1, approximation("large lgamma", 1 / a))
    core = select(a < _LARGE_LGAMMA, moderate, large)

    def reflected() -> list[Value]:
        sine = sinpi(x)
        divisor = select(a < x.type.epsilon, a, abs(sine) * (1 / math.pi) * select(shifted, 1, a))
        return [select((sine == 0) | (a == INF), INF, -core - log(divisor)), select(a == INF, 0, sine)]

    direct = select(shifted, core - log(a), core)
    result, sign = branch(x < 0, reflected, [direct, x], rare=False)
    return result, (sign > 0).to(INT) - (sign < 0).to(INT)


def lgamma(x: Value) -> Value:
    return lgamma_r(x)[0]
