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

    def times(self, other: "Pair") -> "Pair":
        high = self.high * other.high
        return Pair(high, mad(self.high, other.low, mad(self.low, other.high, fused(self.high, other.high, -high))))


def exact_sum(a: Value, b: Operand) -> Pair:
    high = a + b
    from_b = high - a
    return Pair(high, (a - (high - from_b)) + (b - from_b))


def ordered_sum(larger: Value, smaller: Value) -> Pair:
    """exact_sum in half the steps. `larger` may also be 0."""
    high = larger + smaller
    return Pair(high, (larger - high) + smaller)
