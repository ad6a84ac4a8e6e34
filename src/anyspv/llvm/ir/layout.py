"""Sizes, alignments and offsets, as a data layout string gives them."""

import re
from collections.abc import Mapping, Sequence
from functools import cache

from anyspv.llvm.ir.types import Aggregate, aggregate, is_float, is_integer, lanes, width

_DEFAULTS = "i8:8-i16:16-i32:32-i64:32-f16:16-f32:32-f64:64-v64:64-v128:128"
_HANDLE_BYTES = 8  # of a pointer, an image or the like


def align_up(offset: int, alignment: int) -> int:
    return -(-offset // alignment) * alignment


def bit_size(type_: str) -> int:
    """Of a number, a pointer or a vector, whose lanes have no gaps."""
    return width(type_) * (lanes(type_) or 1)


class Layout:
    """For 64-bit pointers. An opaque struct counts as an empty one."""

    def __init__(self, structs: Mapping[str, str], description: str) -> None:
        self._structs = structs
        stated = re.findall(r"(?:^|-)([ifv])(\d+):(\d+)", f"{_DEFAULTS}-{description}")
        self._stated = {(kind, int(bits)): int(alignment) // 8 for kind, bits, alignment in stated}
        self._measured = cache(self._measure)

    def parts(self, type_: str) -> Aggregate | None:
        """Of a struct or an array; not of a vector."""
        body = self._structs.get(type_, type_)
        return None if lanes(body) else aggregate("{}" if body == "opaque" else body)

    def members(self, type_: str) -> Sequence[str]:
        parts = self.parts(type_)
        assert parts
        return parts.members * parts.length

    def size(self, type_: str) -> int:
        """From one to the next in an array."""
        return self._measured(type_)[0]

    def alignment(self, type_: str) -> int:
        return self._measured(type_)[1]

    def offsets(self, type_: str) -> Sequence[int]:
        """Of the members of a struct or an array."""
        return self._measured(type_)[2]

    def _measure(self, type_: str) -> tuple[int, int, Sequence[int]]:
        if (parts := self.parts(type_)) is None:
            if not (lanes(type_) or is_integer(type_) or is_float(type_)):
                return _HANDLE_BYTES, _HANDLE_BYTES, ()
            alignment = self._number_alignment(type_)
            return align_up(-(-bit_size(type_) // 8), alignment), alignment, ()
        if parts.kind == "array":
            step, alignment, _ = self._measured(parts.members[0])
            return step * parts.length, alignment, range(0, step * parts.length, step) if step else [0] * parts.length
        offsets, end, strictest = [], 0, 1
        for member in parts.members:
            size, alignment, _ = self._measured(member)
            strictest = max(strictest, alignment := 1 if parts.kind == "packed" else alignment)
            offsets.append(align_up(end, alignment))
            end = offsets[-1] + size
        return align_up(end, strictest), strictest, offsets

    def _number_alignment(self, type_: str) -> int:
        bits = bit_size(type_)
        if lanes(type_) or is_float(type_):
            return self._stated.get(("v" if lanes(type_) else "f", bits)) or 1 << ((bits - 1) // 8).bit_length()
        widths = sorted(stated for kind, stated in self._stated if kind == "i")
        return self._stated["i", next((stated for stated in widths if stated >= bits), widths[-1])]
