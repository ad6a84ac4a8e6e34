"""A message is its length, then 64-bit words and strings. A string is its length, its bytes, and 1 to 8 zeros."""

from collections.abc import Iterable
from enum import IntEnum

Item = int | str | bytes

WORD = 8


class Request(IntEnum):
    """As in native/common/server.h, like the next."""

    INSPECT_SPIRV = 0
    INSPECT_BINARY = 1
    COMPILE_SOURCE = 2
    COMPILE_SPIRV = 3
    LINK = 4
    DESCRIBE = 5
    COMPILE_FORM = 6
    RENDER_PRINTED = 7
    DESCRIBE_DRIVER = 8
    FIT_TO_DRIVERS = 9
    RENDER_FAULTS = 10


class Outcome(IntEnum):
    DONE = 0
    FAILED = 1
    BAD_OPTIONS = 2


def _word(number: int) -> bytes:
    return (number % (1 << 64)).to_bytes(WORD, "little")


def encoded(items: Iterable[Item]) -> bytes:
    parts = []
    for item in items:
        if isinstance(item, int):
            parts.append(_word(item))
        else:
            data = item.encode(errors="backslashreplace") if isinstance(item, str) else item
            parts += [_word(len(data)), data, bytes(WORD - len(data) % WORD)]
    return b"".join(parts)


class Reader:
    def __init__(self, message: bytes) -> None:
        self._message, self._at = message, 0

    def word(self) -> int:
        self._at += WORD
        return int.from_bytes(self._message[self._at - WORD : self._at], "little")

    def data(self) -> bytes:
        size = self.word()
        start, self._at = self._at, self._at + size + WORD - size % WORD
        return self._message[start : start + size]

    def text(self) -> str:
        return self.data().decode(errors="surrogateescape")
