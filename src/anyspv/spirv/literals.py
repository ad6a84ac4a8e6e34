"""Numbers and strings as assembly text writes them, rounded as Khronos's tools round them."""

import math
import re
import struct
from fractions import Fraction
from typing import NamedTuple

from anyspv.spirv.constants import FLOAT_FORMATS, to_signed
from anyspv.spirv.grammar import KINDS, Op
from anyspv.spirv.instruction import Instruction

_INTEGER = re.compile(r"([+-]?)(?:0[xX]([0-9a-fA-F]+)|0([0-7]+)|(0|[1-9][0-9]*))")
_DECIMAL = re.compile(r"([0-9]+\.?[0-9]*|\.[0-9]+)(e[+-]?[0-9]+)?")
_HEXADECIMAL = re.compile(r"0x(?=\.?[0-9a-f])([0-9a-f]*)\.?([0-9a-f]*)p([+-]?[0-9]{1,5})")
_MAX_DIGITS = 2000

_ENCODINGS = KINDS["FPEncoding"]
_EXPONENT_BITS = {16: 5, 32: 8, 64: 11}
_ENCODED_EXPONENT_BITS = {_ENCODINGS.BFloat16KHR: 8, _ENCODINGS.Float8E4M3EXT: 4, _ENCODINGS.Float8E5M2EXT: 5}


class IntegerFormat(NamedTuple):
    width: int
    signed: bool = False

    def parse(self, text: str) -> int:
        """The bits of the literal's words. Raises ValueError with the cause."""
        found = _INTEGER.fullmatch(text) if len(text) < _MAX_DIGITS else None
        if not found:
            raise ValueError("is not an integer")
        sign, hexadecimal, octal, decimal = found.groups()
        value = int(hexadecimal, 16) if hexadecimal else int(octal, 8) if octal else int(decimal)
        value = -value if sign == "-" else value
        # Kernel integers carry no sign, so either range fits.
        limit = self.width - (self.signed and not hexadecimal)
        if (~value if value < 0 else value).bit_length() > (self.width - 1 if value < 0 else limit):
            raise ValueError(f"does not fit in {self.width} bits")
        value %= 1 << self.width
        return to_signed(value, self.width) % (1 << max(self.width, 32)) if self.signed else value

    def show(self, bits: int) -> str:
        value = bits % (1 << self.width)
        return str(to_signed(value, self.width) if self.signed else value)


class FloatFormat(NamedTuple):
    width: int
    exponent_bits: int

    @property
    def fraction_bits(self) -> int:
        return self.width - 1 - self.exponent_bits

    @property
    def bias(self) -> int:
        return (1 << self.exponent_bits - 1) - 1

    @property
    def infinity(self) -> int:
        return (1 << self.exponent_bits) - 1 << self.fraction_bits

    def _encode(self, magnitude: Fraction, to_nearest: bool = False) -> int:
        if not magnitude:
            return 0
        exponent = magnitude.numerator.bit_length() - magnitude.denominator.bit_length()
        exponent = max(exponent - (magnitude < Fraction(2) ** exponent), 1 - self.bias)
        scaled = magnitude * Fraction(2) ** (self.fraction_bits - exponent)
        # The leading one adds itself to the exponent field, which also handles subnormals and a rounding carry.
        return (exponent + self.bias - 1 << self.fraction_bits) + (round(scaled) if to_nearest else int(scaled))

    def _parse_decimal(self, text: str) -> int:
        rough = float(text)
        if rough in (0, math.inf):  # these would cost unbounded time as fractions
            return self.infinity << 1 if rough else 0
        if self.width >= 32:
            return self._encode(Fraction(text), to_nearest=True)
        # spirv-as reads a narrow float as a 32-bit one, then drops the extra bits.
        single = min(FLOAT32._parse_decimal(text), FLOAT32.infinity - 1)
        return self._encode(Fraction(struct.unpack("<f", struct.pack("<I", single))[0]))

    def parse(self, text: str) -> int:
        """The literal's bits. Raises ValueError with the cause."""
        sign = (text[0] == "-") << self.width - 1
        text = text[text[0] in "+-" :].lower() if len(text) < _MAX_DIGITS else ""
        if text in ("inf", "nan"):
            return sign | self.infinity | (text == "nan") << self.fraction_bits - 1
        end = 1 << self.width - 1
        if found := _HEXADECIMAL.fullmatch(text):  # the top exponent spells infinities and NaNs
            whole, fraction, exponent = found.groups()
            bits = self._encode(int(whole + fraction, 16) * Fraction(2) ** (int(exponent) - 4 * len(fraction)))
        elif _DECIMAL.fullmatch(text):
            bits = self._parse_decimal(text)
            end = end - 1 if self.exponent_bits == 4 else self.infinity  # E4M3 has no infinity
        else:
            raise ValueError("is not a floating-point number")
        if bits >= end:
            raise ValueError(f"is too large for a {self.width}-bit float")
        return sign | bits

    def show(self, bits: int) -> str:
        negative, magnitude = divmod(bits % (1 << self.width), 1 << self.width - 1)
        if self.width >= 32 and (not magnitude or 1 << self.fraction_bits <= magnitude < self.infinity):
            (value,) = struct.unpack(FLOAT_FORMATS[self.width], bits.to_bytes(self.width // 8, "little"))
            return f"{value:.{9 if self.width == 32 else 17}g}"
        sign = "-" * negative
        if not magnitude:
            return f"{sign}0x0p+0"
        field, fraction = divmod(magnitude, 1 << self.fraction_bits)
        if not field:  # a subnormal is shown normalised
            shift = self.fraction_bits + 1 - fraction.bit_length()
            field, fraction = 1 - shift, (fraction << shift) % (1 << self.fraction_bits)
        count = (self.fraction_bits + 3) // 4
        digits = f".{fraction << 4 * count - self.fraction_bits:0{count}x}".rstrip("0").rstrip(".")
        return f"{sign}0x1{digits}p{field - self.bias:+}"


NumberFormat = IntegerFormat | FloatFormat
WORD = IntegerFormat(32)
FLOAT32 = FloatFormat(32, _EXPONENT_BITS[32])


def number_format(declaration: Instruction) -> NumberFormat:
    """How literals of an OpTypeInt or OpTypeFloat are written. A float of no known format is written as its bits."""
    width, *rest = declaration.operands
    if declaration.op == Op.TypeInt:
        return IntegerFormat(max(width, 1), bool(rest[0]))
    if rest and width <= 16 and width - 1 > (exponent_bits := _ENCODED_EXPONENT_BITS.get(rest[0], width)):
        return FloatFormat(width, exponent_bits)
    if not rest and width in _EXPONENT_BITS:
        return FloatFormat(width, _EXPONENT_BITS[width])
    return IntegerFormat(max(width, 1))


def quote(text: str) -> str:
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"') + '"'


def unquote(token: str) -> str:
    """A backslash makes the next character literal; there are no other escapes."""
    return re.sub(r"\\(.)", r"\1", token[1:-1], flags=re.DOTALL)
