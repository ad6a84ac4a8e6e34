"""Numbers of twice the precision, held as the unevaluated sum of two floats."""

from typing import NamedTuple

from anyspv.llvm.library.expression import Operand, Value
from anyspv.llvm.library.floats import fused, mad


class Pair(NamedTuple):
    """high + low, where `low` is a few units in the last place of `high` at most."""

    high: Value
    low: Value

    def plus_small(self, x: Value) -> "Pair":
        """Add what is as small as `low`."""
        return Pair(self.high, self.low + x)

    def plus(self, other: "Pair") -> "Pair":
        return exact_sum(self.high, other.high).plus_small(self.low + other.low)

    def times(self, other: "Pair | Value") -> "Pair":
        if isinstance(other, Pair):
            high, low = self.times(other.high)
            return Pair(high, mad(self.high, other.low, low))
        high, low = exact_product(self.high, other)
        return Pair(high, mad(self.low, other, low))


def exact_sum(a: Value, b: Operand) -> Pair:
    high = a + b
    from_b = high - a
    return Pair(high, (a - (high - from_b)) + (b - from_b))


def ordered_sum(larger: Value, smaller: Value) -> Pair:
    """exact_sum in half the steps. `larger` may also be 0."""
    high = larger + smaller
    return Pair(high, (larger - high) + smaller)


def exact_product(a: Value, b: Value) -> Pair:
    high = a * b
    return Pair(high, fused(a, b, -high))
