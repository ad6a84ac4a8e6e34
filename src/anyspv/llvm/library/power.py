"""Powers and roots: 2**(y * log2|x|) with the exponent in pairs, and then the sign."""

from anyspv.llvm.library.exponential import exp2_parts, native_exp2, reach
from anyspv.llvm.library.expression import Value, branch, select
from anyspv.llvm.library.floats import copysign, fused, has_sign, is_finite, mad, trunc
from anyspv.llvm.library.logarithm import log2, log2_pair
from anyspv.llvm.library.pairs import Pair, exact_sum
from anyspv.llvm.library.scalars import FLOAT, INF, INT, NAN


def powr(x: Value, y: Value | Pair) -> Value:
    # Each special case of powr is what the arithmetic gives: 0 * inf is NaN.
    factor, n = exp2_parts(log2_pair(x).times(y), reach(x.type))
    return n.scale(factor)


def native_powr(x: Value, y: Value) -> Value:
    return native_exp2(y * log2(x)) if x.type is FLOAT else powr(x, y)


def pow_(x: Value, y: Value) -> Value:
    def general() -> list[Value]:
        magnitude = powr(abs(x), y)
        return branch(~((x > 0) & (magnitude >= 0)), lambda: [_signed_power(x, y, magnitude)], [magnitude])

    # Squares are common, and nearly always the exponent is a constant, so that this test costs nothing.
    return branch(y != 2, general, [x * x], rare=False)[0]


def _signed_power(x: Value, y: Value, magnitude: Value) -> Value:
    whole = trunc(y) == y
    odd = whole & (trunc(y * 0.5) != y * 0.5)
    magnitude = select((y == 0) | (x == 1) | ((x == -1) & whole), 1, magnitude)
    return select((x < 0) & (x > -INF) & ~whole, NAN, select(odd & has_sign(x), -magnitude, magnitude))


def _with_sign(magnitude: Value, x: Value, n: Value) -> Value:
    return select(n & 1 != 0, copysign(magnitude, x), magnitude)


def pown(x: Value, n: Value) -> Value:
    # A float cannot hold every 32-bit integer.
    y = exact_sum((n & ~0xFF).to(FLOAT), (n & 0xFF).to(FLOAT)) if x.type is FLOAT else n.to(x.type)
    return branch(n != 2, lambda: [select(n == 0, 1, _with_sign(powr(abs(x), y), x, n))], [x * x], rare=False)[0]


def rootn(x: Value, n: Value) -> Value:
    count = n.to(x.type)
    inverse = 1 / count
    magnitude = powr(abs(x), Pair(inverse, fused(-inverse, count, 1) * inverse))
    return select((n == 0) | ((x < 0) & (n & 1 == 0)), NAN, _with_sign(magnitude, x, n))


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
    return select(is_finite(x) & (x != 0), copysign(root, x), x)
