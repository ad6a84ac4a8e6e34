"""The records that a kernel's printf calls leave in the print buffer, and the text that they stand for.

Before a launch the adapter zeroes the first HEADER_BYTES of a buffer of BUFFER_BYTES, aligned to 8. They hold
two 32-bit words: the bytes of records claimed so far, and the flags OVERFLOWED and TRAPPED. A record is a run of
64-bit words: the record's size, the format, then one for each scalar argument or lane of a vector. An integer
is sign-extended, a float is a double, and a known string is STRING_TAG plus its index in the kernel's `formats`.
The last three words of the buffer are the global id of the first work-item that trapped.
"""

import math
import re
import struct
from collections.abc import Iterator, Sequence
from typing import Final

HEADER_BYTES: Final = 8
CAPACITY: Final = 4 << 20  # a record is written if it starts before this
MAX_RECORD_BYTES: Final = 1 << 16
TRAP_START: Final = HEADER_BYTES + CAPACITY + MAX_RECORD_BYTES
BUFFER_BYTES: Final = TRAP_START + 24
OVERFLOWED, TRAPPED = 1, 2
STRING_TAG: Final = 0x5354 << 48  # no address has these bits

_CONVERSION = re.compile(
    r"%([-+ #0]*)(\d{0,4})(?:\.(\d{0,4}))?(?:v(2|3|4|8|16))?(hh|hl|h|ll|l|z)?([diouxXfFeEgGaAcsp%])"
)
_INTEGER_BITS = {"hh": 8, "h": 16, "hl": 32, None: 32, "l": 64, "ll": 64, "z": 64}
_BASES = {"o": "o", "x": "x", "X": "X"}


def _string(word: int, formats: Sequence[str]) -> str:
    return formats[word - STRING_TAG] if 0 <= word - STRING_TAG < len(formats) else "(not a string literal)"


def _integer(word: int, flags: str, precision: int | None, bits: int, letter: str) -> tuple[str, str]:
    """The prefix, which padding zeros follow, and the digits."""
    value = word % (1 << bits)
    negative = letter in "di" and value >> (bits - 1)
    digits = format((1 << bits) - value if negative else value, _BASES.get(letter, "d"))
    digits = digits.lstrip("0").zfill(1 if precision is None else precision)
    if letter in "di":
        return _sign(bool(negative), flags), digits
    if "#" in flags and letter == "o" and not digits.startswith("0"):
        return "", "0" + digits
    return f"0{letter}" if "#" in flags and letter in "xX" and value else "", digits


def _sign(negative: bool, flags: str) -> str:
    return "-" if negative else "+" if "+" in flags else " " if " " in flags else ""


def _hexadecimal(magnitude: float, flags: str, precision: int | None) -> str:
    mantissa, exponent = magnitude.hex()[2:].split("p")
    whole, fraction = mantissa.split(".")
    if precision is None:
        fraction = fraction.rstrip("0")
    else:
        dropped = 16 ** max(len(fraction) - precision, 0)
        digits = f"{round(int(whole + fraction, 16) / dropped):x}".zfill(1 + min(precision, len(fraction)))
        whole, fraction = digits[0], digits[1:].ljust(precision, "0")
    return f"{whole}{'.' if fraction or '#' in flags else ''}{fraction}p{exponent}"


def _float(value: float, flags: str, precision: int | None, letter: str) -> tuple[str, str]:
    prefix = _sign(math.copysign(1, value) < 0 and not math.isnan(value), flags)
    if letter in "aA" and math.isfinite(value):
        prefix, digits = prefix + "0x", _hexadecimal(abs(value), flags, precision)
    else:
        style = "f" if letter in "aA" else letter
        digits = format(abs(value), f"{'#' * ('#' in flags)}.{6 if precision is None else precision}{style}")
    return (prefix.upper(), digits.upper()) if letter.isupper() else (prefix, digits)


def _convert(match: re.Match[str], word: int, formats: Sequence[str]) -> str:
    flags, width, places, _, length, letter = match.groups()
    precision = None if places is None else int(places or 0)
    prefix, pads_with_zeros = "", False
    if letter in "diouxX":
        prefix, text = _integer(word, flags, precision, _INTEGER_BITS[length], letter)
        pads_with_zeros = precision is None
    elif letter == "s":
        text = _string(word, formats)[:precision]
    elif letter in "cp":
        text = chr(word & 0xFF) if letter == "c" else f"0x{word:016x}"
    else:
        (value,) = struct.unpack("<d", word.to_bytes(8, "little"))
        prefix, text = _float(value, flags, precision, letter)
        pads_with_zeros = math.isfinite(value)
    room = int(width or 0)
    if "-" in flags:
        return (prefix + text).ljust(room)
    return (prefix + text.rjust(room - len(prefix), "0") if "0" in flags and pads_with_zeros else prefix + text).rjust(
        room
    )


def _format(words: Iterator[int], formats: Sequence[str]) -> str:
    def replace(match: re.Match[str]) -> str:
        if match[6] == "%":
            return "%"
        taken = [word for _, word in zip(range(int(match[4] or 1)), words, strict=False)]
        return ",".join(_convert(match, word, formats) for word in taken) if taken else match[0]

    return _CONVERSION.sub(replace, _string(next(words), formats))


def render(buffer: bytes | bytearray | memoryview, formats: Sequence[str]) -> str:
    """What the launch printed, in the order in which its records were claimed."""
    claimed, flags = struct.unpack_from("<II", buffer)
    parts, at = [], HEADER_BYTES
    while at < HEADER_BYTES + min(claimed, CAPACITY):
        (size,) = struct.unpack_from("<Q", buffer, at)
        if not 16 <= size <= min(MAX_RECORD_BYTES, len(buffer) - at):
            break  # a stray write by the kernel
        parts.append(_format(iter(struct.unpack_from(f"<{size // 8 - 1}Q", buffer, at + 8)), formats))
        at += size
    if flags & OVERFLOWED:
        parts.append(f"\n[printf: the {CAPACITY >> 20} MiB buffer is full, and the rest of the output is lost]\n")
    return "".join(parts)
