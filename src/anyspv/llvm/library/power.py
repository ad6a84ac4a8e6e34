"""Powers and roots: exp(y * log|x|) with the logarithm in a pair, and then the sign."""

from collections.abc import Callable

from anyspv.llvm.library.coefficients import terms
from anyspv.llvm.library.exponential import LOG2_E, doublings, native_exp2, near_one, reach
from anyspv.llvm.library.expression import Value, at_least, branch, select
from anyspv.llvm.library.floats import copysign, fused, has_sign, mad, outside, rint
from anyspv.llvm.library.logarithm import log2, log_pair, unless_singular
from anyspv.llvm.library.pairs import Pair, exact_sum
from anyspv.llvm.library.scalars import FLOAT, INF, INT, NAN


def _power(x: Value, y: Value | Pair, amend: Callable[[Value], Value]) -> Value:
    """|x|**y. Unless x is positive and the result well within range, it passes through `amend`."""
    type = x.type
    logarithm, exponent = log_pair(abs(x)), y.high if isinstance(y, Pair) else y
    estimate = exponent * logarithm.high
    n = doublings(estimate, LOG2_E, 0)
    high, low = terms("ln(2)", type)
    r = mad(exponent, logarithm.low, mad(n.whole, -low, fused(exponent, logarithm.high, n.whole * -high)))
    factor = near_one("loose exp", mad(y.low, logarithm.high, r) if isinstance(y, Pair) else r)

    def unusual() -> list[Value]:
        scaled = doublings(n.whole, 1, 2 * type.bias).scale(factor)
        # 0 * inf is NaN, which is what powr prescribes in each such case.
        extent = exponent * unless_singular(abs(x), logarithm.high)
        return [amend(select(abs(extent) < reach(type) / LOG2_E, scaled, at_least(extent * INF, 0)))]

    usual = ~outside(x, type.smallest_normal, INF) & (abs(estimate) < (type.bias - 3) / LOG2_E)
    return branch(~usual, unusual, [(factor.unsigned + n.power().unsigned).view(type)])[0]


def powr(x: Value, y: Value) -> Value:
    return _power(x, y, lambda magnitude: select(x < 0, NAN, magnitude))


def native_powr(x: Value, y: Value) -> Value:
    return native_exp2(y * log2(x)) if x.type is FLOAT else powr(x, y)


def _exact_where_expected(x: Value, y: Value, power: Value) -> Value:
    """Programs truncate such results as pow(10, 3). A constant y, as is usual, leaves little of this."""
    whole = (rint(y) == y) & (y > 0) & (rint(x) == x)
    return select(y == 2, x * x, select(whole, rint(power), power))


def pow_(x: Value, y: Value) -> Value:
    return _exact_where_expected(x, y, _power(x, y, lambda magnitude: _signed_power(x, y, magnitude)))


def _signed_power(x: Value, y: Value, magnitude: Value) -> Value:
    whole = rint(y) == y
    odd = whole & (rint(y * 0.5) != y * 0.5)
    magnitude = select((y == 0) | (x == 1) | ((x == -1) & whole), 1, magnitude)
    return select((x < 0) & (x > -INF) & ~whole, NAN, select(odd & has_sign(x), -magnitude, magnitude))


def _with_sign(magnitude: Value, x: Value, n: Value) -> Value:
    return select(n & 1 != 0, copysign(magnitude, x), magnitude)


def pown(x: Value, n: Value) -> Value:
    # A float cannot hold every 32-bit integer.
    y = exact_sum((n & ~0xFF).to(FLOAT), (n & 0xFF).to(FLOAT)) if x.type is FLOAT else n.to(x.type)
    power = _power(x, y, lambda magnitude: select(n == 0, 1, _with_sign(magnitude, x, n)))
    return _exact_where_expected(x, n.to(x.type), power)


def rootn(x: Value, n: Value) -> Value:
    count = n.to(x.type)
    inverse = 1 / count
    undefined = (n == 0) | ((x < 0) & (n & 1 == 0))
    y = Pair(inverse, fused(-inverse, count, 1) * inverse)
    return _power(x, y, lambda magnitude: select(undefined, NAN, _with_sign(magnitude, x, n)))


def cbrt(x: Value) -> Value:
    type = x.type
    # Move away from denormals and from overflow.
    small = abs(x) < 1
    a = abs(x) * select(small, 2.0**60, x.like(2.0**-60))
    # A float's bits are nearly its logarithm, so a third of them is the root to within 3.2%.
    dropped = type.width - 32
    third = ((a.unsigned >> dropped).to(INT).to(FLOAT) * (1 / 3)).to(INT)
    offset = int((type.bias * 2 / 3 - 0.0337) * 2 ** (type.fraction_bits - dropped))
    root = ((third + offset).to(a.signed.type) << dropped).view(type)
    for _ in range(1 if type is FLOAT else 2):
        cube = root * root * root
        root *= mad(a, 2, cube) / mad(cube, 2, a)  # Halley's step triples the digits
    root = mad(a / (root * root) - root, 1 / 3, root)  # Newton's adds the least rounding error
    root *= select(small, 2.0**-20, x.like(2.0**20))
    return select((a > 0) & (a < INF), copysign(root, x), x)
