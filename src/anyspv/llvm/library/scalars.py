"""The scalar types of the library, and how LLVM spells their constants."""

import math
import struct
from dataclasses import dataclass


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
    def suffix(self) -> str:
        """The type's name within an intrinsic's."""
        return f"f{self.width}" if self.is_float else self.name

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

    def literal(self, number: float) -> str:
        """LLVM's text for a constant: a float is rounded, and an integer wraps."""
        if self.is_float:
            return f"0x{DOUBLE.encode(self.rounded(number)):016X}"
        assert isinstance(number, int)
        sign = 1 << self.width - 1
        return str((number + sign) % (2 * sign) - sign)


HALF = Scalar("half", 16, fraction_bits=10, struct_code="<e")
FLOAT = Scalar("float", 32, fraction_bits=23, struct_code="<f")
DOUBLE = Scalar("double", 64, fraction_bits=52, struct_code="<d")
BOOL = Scalar("i1", 1, signed=False)
SIGNED = {width: Scalar(f"i{width}", width) for width in (8, 16, 32, 64)}
UNSIGNED = {width: Scalar(f"i{width}", width, signed=False) for width in SIGNED}
INT = SIGNED[32]
BY_NAME = {scalar.name: scalar for scalar in (HALF, FLOAT, DOUBLE, *SIGNED.values())}

INF, NAN = math.inf, math.nan
