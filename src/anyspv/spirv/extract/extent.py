"""Find where an embedded module ends. SPIR-V records no length, so its layout has to tell."""

import mmap
import struct
from typing import NamedTuple

from anyspv.spirv.binary import BYTE_ORDERS, HEADER_WORDS, MAX_BOUND
from anyspv.spirv.grammar import Op
from anyspv.spirv.sections import ALSO_GLOBAL, EXTENDED_OPS, LINE_OPS, SECTION_OF, Section

Data = bytes | mmap.mmap

_FUNCTION_START = 5 << 16 | Op.Function
_FUNCTION_END = 1 << 16 | Op.FunctionEnd
_HEADER_BYTES = 4 * HEADER_WORDS


class Extent(NamedTuple):
    end: int | None  # None if the module is cut short or damaged
    examined: int  # the bytes that it took to tell


class _Walk:
    """Steps from one instruction to the next. Opcodes newer than our grammar pass, as long as a function follows."""

    def __init__(self, data: Data, start: int) -> None:
        self.data, self.at = data, start + _HEADER_BYTES
        self.unpack = struct.Struct(BYTE_ORDERS[data[start : start + 4]] + "I").unpack_from
        self.bound: int = self.unpack(data, start + 12)[0]
        self.ids: set[int] = set()  # defined outside functions, and the functions themselves
        self.entry_points: set[int] = set()
        self.section = Section.CAPABILITIES

    def word(self, index: int = 0) -> int:
        """A word of the current instruction, or 0 past the end of the data."""
        at = self.at + 4 * index
        return self.unpack(self.data, at)[0] if at + 4 <= len(self.data) else 0

    def define(self, index: int) -> bool:
        result = self.word(index)
        fresh = 0 < result < self.bound and result not in self.ids
        self.ids.add(result)
        return fresh

    def step(self) -> bool:
        size = 4 * (self.word() >> 16)
        self.at += size
        return size > 0 and self.at <= len(self.data)

    def declarations(self) -> int:
        """Go up to the first function. Returns where the module ends if there is none."""
        end, all_known = self.at, True
        while (first := self.word()) != _FUNCTION_START:
            op = Op.by_value.get(first & 0xFFFF)
            if op is None:
                all_known = False
            else:
                section = SECTION_OF.get(op, self.section if op in ALSO_GLOBAL else None)
                shortest = 1 + op.has_type + op.has_result + sum(not slot.quantifier for slot in op.slots)
                # Producers are loose about the order of what follows the execution modes.
                if section is None or section < min(self.section, Section.DEBUG) or first >> 16 < shortest:
                    break
                if op.has_result and not self.define(1 + op.has_type):
                    break
                if section == Section.ENTRY_POINTS and op not in ALSO_GLOBAL:
                    self.entry_points.add(self.word(2 if op == Op.EntryPoint else 3))
                self.section = section
            if not self.step():
                break
            end = self.at if all_known else end
        return end

    def function(self) -> bool:
        """Go past OpFunctionEnd, if the function has one. Nearly all the time is spent here."""
        data, unpack, at, last = self.data, self.unpack, self.at + 20, len(self.data) - 4
        first = 0
        while at <= last and first != _FUNCTION_END:
            (first,) = unpack(data, at)
            if first <= 0xFFFF or first == _FUNCTION_START or first & 0xFFFF in SECTION_OF:
                break
            at += 4 * (first >> 16)
        self.at = at
        return first == _FUNCTION_END

    def module(self) -> int | None:
        end = self.declarations()
        while self.word() == _FUNCTION_START and self.word(1) in self.ids and self.define(2):
            if not self.function():
                return None
            end = self.at
            while self.trailer() and self.step():
                end = self.at
        return end if self.section >= Section.MEMORY_MODEL and self.entry_points <= self.ids else None

    def trailer(self) -> bool:
        """Whether this is debug information, which may stand between and after functions."""
        count, opcode = divmod(self.word(), 1 << 16)
        if opcode in LINE_OPS:
            return count == 1 if opcode == Op.NoLine else count == 4 and self.word(1) in self.ids
        return opcode in EXTENDED_OPS and count >= 5 and self.word(3) in self.ids and self.define(2)


def starts_module(data: Data, start: int) -> bool:
    """Whether the magic number at `start` heads a module, rather than being a constant in some program."""
    head = data[start : start + _HEADER_BYTES + 4]
    if len(head) < _HEADER_BYTES + 4:
        return False
    _, version, _, bound, _, first = struct.unpack(BYTE_ORDERS[head[:4]] + "6I", head)
    declares = SECTION_OF.get(first & 0xFFFF) == Section.CAPABILITIES
    return version & 0xFFFF00FF == 1 << 16 and 0 < bound <= MAX_BOUND and declares


def module_extent(data: Data, start: int) -> Extent:
    walk = _Walk(data, start)
    return Extent(walk.module(), min(walk.at, len(data)) - start)
