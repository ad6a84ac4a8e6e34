"""Turn words into instructions and back, driven by the grammar.

Checks only that each instruction has the shape its grammar gives; `validate` checks what they mean.
"""

import struct
from array import array
from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from typing import Any, NamedTuple

from anyspv.errors import Error, InvalidModuleError, UnsupportedError
from anyspv.spirv.grammar import EXTENSIONS, INSTRUCTION_SETS, KINDS, VERSIONS, Enumerant, Kind, Op, Slot, Version
from anyspv.spirv.instruction import NO_ID, Id, Instruction, Wide

MAGIC = 0x07230203
BYTE_ORDERS = {MAGIC.to_bytes(4, "little"): "<", MAGIC.to_bytes(4, "big"): ">"}
HEADER_WORDS = 5
_FUNCTION_END = 1 << 16 | Op.FunctionEnd
MAX_BOUND = 0x3FFFFF  # the specification's universal limit
MAX_INSTRUCTION_WORDS = 0xFFFF
MAX_LITERAL_BITS = 4096

ID_KINDS = frozenset({"IdRef", "IdScope", "IdMemorySemantics"})
PAIRS = {
    "PairIdRefIdRef": (Slot("IdRef", ""), Slot("IdRef", "")),
    "PairIdRefLiteralInteger": (Slot("IdRef", ""), Slot("LiteralInteger", "")),
    # Only OpSwitch has this pair, and its literals are as wide as its selector.
    "PairLiteralIntegerIdRef": (Slot("LiteralContextDependentNumber", ""), Slot("IdRef", "")),
}
REBUILD = "rebuild the module, or copy it again in binary mode"


class Header(NamedTuple):
    version: Version
    generator: int  # the tool's registered number in the high half, its own version in the low
    bound: int
    schema: int = 0


class _Shape(NamedTuple):
    """What the decoder's fast paths know of an opcode."""

    op: Enumerant
    has_type: bool
    head: int  # words up to the first operand
    leading_ids: int
    id_counts: range  # how many operands it may have if all are ids


@cache
def _shape(opcode: int) -> _Shape | None:
    if (op := Op.by_value.get(opcode)) is None:
        return None
    leading = next((n for n, slot in enumerate(op.slots) if slot.kind not in ID_KINDS), len(op.slots))
    required = sum(not slot.quantifier for slot in op.slots)
    repeats = leading == len(op.slots) and any(slot.quantifier == "*" for slot in op.slots)
    counts = range(required, MAX_INSTRUCTION_WORDS if repeats else leading + 1)
    return _Shape(op, op.has_type, 1 + op.has_type + op.has_result, leading, counts)


class _Ids(dict[int, Id]):
    """One object for each id saves time and memory."""

    def __missing__(self, number: int) -> Id:
        self[number] = made = Id(number)
        return made


# Reading these depends on earlier instructions, or informs later ones.
_CONTEXTUAL = frozenset({Op.TypeInt, Op.TypeFloat, Op.ExtInstImport, Op.Switch, Op.Constant, Op.SpecConstant})
_CONTEXTUAL |= {Op.ExtInst, Op.ExtInstWithForwardRefsKHR}


def position(source: str, offset: int, lines: Mapping[int, int]) -> str:
    """Name the instruction at a word offset, by its line if it came from text."""
    return f"{source}, line {lines[offset]}" if offset in lines else f"{source}, word {offset}"


class _Decoder:
    def __init__(self, words: Sequence[int], source: str, lines: Mapping[int, int]) -> None:
        self.words, self.source, self.lines = words, source, lines
        self.instructions: list[Instruction] = []
        self.type_of: dict[int, int] = {}
        self.width_of: dict[int, int] = {}
        self.set_names: dict[int, str] = {}
        # The instruction being read: its extent, the next word, and what is known of it so far.
        self.start = self.at = self.end = HEADER_WORDS
        self.op = Op.Nop
        self.type = NO_ID
        self.operands: list[Any] = []

    def malformed(self, cause: str) -> Error:
        return InvalidModuleError(cause, place=position(self.source, self.start, self.lines), remedy=REBUILD)

    def unknown(self, what: str) -> Error:
        """An unknown token is corruption, unless the module declares an extension that could define it."""
        declared = {inst.operands[0] for inst in self.instructions if inst.op == Op.Extension}
        if not (strangers := sorted(declared - EXTENSIONS)):
            return self.malformed(f"{what} is not in the SPIR-V grammar")
        return UnsupportedError(
            f"{what} is unknown; it may belong to the unknown extension {' or '.join(strangers)}",
            place=position(self.source, self.start, self.lines),
            remedy="rebuild the module with that extension turned off",
        )

    def is_padding(self, start: int) -> bool:
        """TornadoVM saves its whole buffer, with zeros after the last function."""
        return self.words[start - 1] == _FUNCTION_END and not any(self.words[start:])

    def read_all(self) -> list[Instruction]:
        """The hot loop of loading. Only an instruction of a new form goes through the grammar."""
        words, type_of, width_of, append = self.words, self.type_of, self.width_of, self.instructions.append
        to_id, make, constant, total = _Ids({0: NO_ID}).__getitem__, tuple.__new__, Op.Constant, len(words)
        tails: dict[tuple[int, ...], tuple[Any, ...]] = {}  # an opcode and the words after its ids -> those operands
        end = HEADER_WORDS
        while end < total:
            start, first = end, words[end]
            end += first >> 16
            shape = _shape(first & 0xFFFF)
            if shape is None or not start + shape.head <= end <= total:
                if self.is_padding(start):
                    break
                raise self.misshapen(start, end)
            op, has_type, head, leading, id_counts = shape
            at = start + head
            result_type = to_id(words[start + 1]) if has_type else NO_ID
            result = to_id(words[at - 1]) if head > 1 else NO_ID
            if (has_type and not result_type) or (head > 1 and not result):
                raise self.misshapen(start, end)
            count = end - at
            if count in id_counts:
                operands: tuple[Any, ...] = tuple(map(to_id, words[at:end]))
            elif op is constant and width_of.get(result_type) == 32 * count <= 64:
                operands = (words[at] if count == 1 else Wide(words[at] | words[at + 1] << 32),)
            elif (tail := tails.get(key := (first, *words[at + leading : end]))) is not None:
                operands = (*map(to_id, words[at : at + leading]), *tail)
            else:
                self.start, self.end = start, end
                operands = self.read_operands(op, result_type, result, at)
                if op not in _CONTEXTUAL and Id not in map(type, operands[leading:]):
                    tails[key] = operands[leading:]
            type_of[result] = result_type
            append(make(Instruction, (op, result_type, result, operands)))
        return self.instructions

    def misshapen(self, start: int, end: int) -> Error:
        self.start, opcode = start, self.words[start] & 0xFFFF
        shape = _shape(opcode)
        if end == start:
            return self.malformed("an instruction claims a length of zero words")
        if shape is None:
            return self.unknown(f"opcode {opcode}")
        if end > len(self.words):
            return self.malformed(f"the file is truncated: it ends inside {shape.op}")
        return self.malformed(f"{shape.op} {'has too few operands' if start + shape.head > end else 'uses the id 0'}")

    def read_operands(self, op: Enumerant, result_type: Id, result: Id, at: int) -> tuple[Any, ...]:
        self.op, self.type, self.at, self.operands = op, result_type, at, []
        self.read_slots(op.slots, KINDS)
        if op == Op.ConstantNull and list(self.words[at : self.end]) == [result_type]:
            self.read_operand("IdRef", KINDS)  # clang 23 repeats a null event's type: a tolerated fault
        if self.at != self.end:
            raise self.malformed(f"{op} has too many operands")
        if op in (Op.TypeInt, Op.TypeFloat):
            self.width_of[result] = self.operands[0]
        elif op == Op.ExtInstImport:
            self.set_names[result] = self.operands[0]
        return tuple(self.operands)

    def read_slots(self, slots: Iterable[Slot], kinds: Mapping[str, Kind]) -> None:
        for kind, quantifier in slots:
            if not quantifier or self.at < self.end:
                self.read_operand(kind, kinds)
            while quantifier == "*" and self.at < self.end:
                self.read_operand(kind, kinds)

    def word(self) -> int:
        if self.at >= self.end:
            raise self.malformed(f"{self.op} has too few operands")
        self.at += 1
        return self.words[self.at - 1]

    def read_operand(self, kind: str, kinds: Mapping[str, Kind]) -> None:
        if kind in ID_KINDS:
            self.operands.append(Id(self.word()))
        elif kind in kinds:
            self.read_enumerant(kinds[kind], kinds)
        elif kind in PAIRS:
            self.read_slots(PAIRS[kind], kinds)
        elif kind in _LITERAL_READERS:
            _LITERAL_READERS[kind](self)
        else:
            self.operands.append(self.word())

    def read_enumerant(self, kind: Kind, kinds: Mapping[str, Kind]) -> None:
        value = self.word()
        if kind.is_mask:
            members = kind.bits(value)
            known = sum(members) == value
        else:
            known = value in kind.by_value
            members = [kind.by_value[value]] if known else []
        # In debug information producers use values of their own, which take no parameters.
        if not known and (kinds is KINDS or "DebugInfo" not in self.set_names[self.operands[0]]):
            raise self.unknown(f"{kind.path} {value} in {self.op}")
        self.operands.append(members[0] if known and not kind.is_mask else value)
        for member in members:
            self.read_slots(member.slots, kinds)

    def read_string(self) -> None:
        first = self.at
        while self.word() >> 24:
            pass
        data = struct.pack(f"<{self.at - first}I", *self.words[first : self.at]).rstrip(b"\0")
        if b"\0" in data:
            raise self.malformed(f"a string in {self.op} has bytes after its terminator")
        self.operands.append(data.decode("utf-8", "surrogateescape"))

    def read_number(self) -> None:
        of_type = self.type_of.get(self.operands[0], 0) if self.op == Op.Switch else self.type
        if not 0 < self.width_of.get(of_type, 0) <= MAX_LITERAL_BITS:
            raise self.malformed(f"the literal in {self.op} has no integer or float type")
        count = (self.width_of[of_type] + 31) // 32
        if count > 2 and self.op == Op.Switch:
            raise self.malformed(f"the selector of {self.op} is wider than 64 bits")
        if count == 2:
            self.operands.append(Wide(self.word() | self.word() << 32))
        else:
            self.operands.extend(self.word() for _ in range(count))

    def read_extended(self) -> None:
        name, number = self.set_names.get(self.operands[0]), self.word()
        if name is None:
            raise self.malformed(f"{self.op} uses {self.operands[0]!r}, which is not an imported instruction set")
        known = INSTRUCTION_SETS.get(name)
        member = known.instructions.by_value.get(number) if known else None
        if known and member is not None and not name.startswith("NonSemantic."):
            self.operands.append(member)
            self.read_slots(member.slots, known.kinds)
            if self.at < self.end:
                raise self.malformed(f"{member} has too many operands")
        else:
            self.operands.append(number if member is None else member)  # the rest are ids

    def read_inner_opcode(self) -> None:
        number = self.word()
        inner = Op.by_value.get(number)
        if inner is None or not inner.has_type or inner.category in ("Constant-Creation", "Extension"):
            raise self.malformed(f"{self.op} cannot hold opcode {number}")
        self.operands.append(inner)
        self.read_slots(inner.slots, KINDS)


_LITERAL_READERS = {
    "LiteralString": _Decoder.read_string,
    "LiteralContextDependentNumber": _Decoder.read_number,
    "LiteralExtInstInteger": _Decoder.read_extended,
    "LiteralSpecConstantOpInteger": _Decoder.read_inner_opcode,
}


def decode_instructions(words: Sequence[int], source: str, lines: Mapping[int, int]) -> list[Instruction]:
    """Read what follows the header. `lines` maps word offsets to lines of text, for errors."""
    return _Decoder(words, source, lines).read_all()


def decode(data: bytes, source: str) -> tuple[Header, list[Instruction]]:
    """Read a binary module in either byte order. `source` names it in errors."""

    def refuse(cause: str) -> Error:
        return InvalidModuleError(cause, place=source, remedy=REBUILD)

    if data[:4] not in BYTE_ORDERS:
        raise refuse("it does not start with SPIR-V's magic number")
    if len(data) % 4 or len(data) < 4 * HEADER_WORDS:
        raise refuse(f"the file is truncated: {len(data)} bytes are not a header and whole 32-bit words")
    words = array("I", data)
    if words[0] != MAGIC:
        words.byteswap()
    _, packed, generator, bound, schema = words[:HEADER_WORDS]
    version = (packed >> 16 & 0xFF, packed >> 8 & 0xFF)
    if packed & 0xFF0000FF or version not in VERSIONS:
        raise refuse(f"its version word {packed:#010x} is none of SPIR-V 1.0 to 1.{VERSIONS[-1][1]}")
    if not 0 < bound <= MAX_BOUND:
        raise refuse(f"its id bound of {bound} is outside SPIR-V's range of 1 to {MAX_BOUND}")
    return Header(version, generator, bound, schema), decode_instructions(words, source, {})


def encode_operands(operands: Iterable[Any]) -> list[int]:
    words: list[int] = []
    for operand in operands:
        if type(operand) is str:
            data = operand.encode("utf-8", "surrogateescape")
            # The terminator is mandatory, so an aligned string gains a whole word.
            data += bytes(4 - len(data) % 4)
            words += struct.unpack(f"<{len(data) // 4}I", data)
        elif type(operand) is Wide:
            words += (operand & 0xFFFFFFFF, operand >> 32)
        else:
            words.append(operand)
    return words


def encode_instruction(inst: Instruction) -> list[int]:
    words = [0, *filter(None, (inst.type, inst.id)), *encode_operands(inst.operands)]
    if len(words) > MAX_INSTRUCTION_WORDS:
        cause = f"it needs {len(words)} words, and an instruction holds at most {MAX_INSTRUCTION_WORDS}"
        raise UnsupportedError(cause, place=str(inst), remedy="split the constant, string or list")
    words[0] = len(words) << 16 | inst.op
    return words


def encode(header: Header, instructions: Iterable[Instruction]) -> bytes:
    """Write a little-endian binary."""
    major, minor = header.version
    words = [MAGIC, major << 16 | minor << 8, header.generator, header.bound, header.schema]
    for inst in instructions:
        words += encode_instruction(inst)
    return struct.pack(f"<{len(words)}I", *words)
