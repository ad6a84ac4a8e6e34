"""The scalar types of the library."""

import math
import struct
from dataclasses import dataclass

from anyspv.llvm.ir.constants import constant
from anyspv.llvm.ir.model import Value


@dataclass(frozen=True, eq=False)
class Scalar:
    """A scalar type. Unlike LLVM's, an integer type has a sign, which picks the instruction for `<` and `>>`."""

    name: str
    width: int
    signed: bool = True
    fraction_bits: int = 0  # those stored, so 0 for an integer
    struct_code: str = ""

    @property
    def is_float(self) -> bool:
        return self.fraction_bits > 0

    @property
    def lowest(self) -> int:
        return -(1 << self.width - 1) if self.signed else 0

    @property
    def highest(self) -> int:
        return (1 << self.width - self.signed) - 1

    @property
    def bias(self) -> int:
        """The bias of a float's exponent, which is also the largest exponent."""
        return (1 << self.width - self.fraction_bits - 2) - 1

    @property
    def smallest_normal(self) -> float:
        return 2.0 ** (1 - self.bias)

    @property
    def epsilon(self) -> float:
        return 2.0**-self.fraction_bits

    def rounded(self, number: float) -> float:
        """The nearest value of this float type."""
        return float(struct.unpack(self.struct_code, struct.pack(self.struct_code, number))[0])

    def encode(self, number: float) -> int:
        """The bits of the nearest value of this float type."""
        return int.from_bytes(struct.pack(self.struct_code, number), "little")

    def constant(self, number: float) -> Value:
        """A float is rounded, and an integer wraps."""
        assert self.is_float or isinstance(number, int)
        return constant(self.name, self.rounded(number) if self.is_float else number)


HALF = Scalar("half", 16, fraction_bits=10, struct_code="<e")
FLOAT = Scalar("float", 32, fraction_bits=23, struct_code="<f")
DOUBLE = Scalar("double", 64, fraction_bits=52, struct_code="<d")
BOOL = Scalar("i1", 1, signed=False)
SIGNED = {width: Scalar(f"i{width}", width) for width in (8, 16, 32, 64)}
UNSIGNED = {width: Scalar(f"i{width}", width, signed=False) for width in SIGNED}
INT = SIGNED[32]
BY_NAME = {scalar.name: scalar for scalar in (HALF, FLOAT, DOUBLE, *SIGNED.values())}

INF, NAN = math.inf, math.nan
