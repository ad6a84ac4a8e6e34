"""Which kind of operand comes where. Enumerants bring parameters of their own, so it depends on those before."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

from anyspv.spirv.binary import ID_KINDS, PAIRS
from anyspv.spirv.grammar import INSTRUCTION_SETS, KINDS, Enumerant, Kind, Op, Slot
from anyspv.spirv.instruction import Id, Instruction

OperandKind = Kind | str  # a table of enumerants, or the grammar's name for a kind of id or literal


class Expected:
    """The operands still to come in one instruction. Call `take` before each operand and `saw` after it."""

    def __init__(self, op: Enumerant) -> None:
        self._stack = list(reversed(op.slots))
        self._kinds: Mapping[str, Kind] = KINDS

    @property
    def missing(self) -> str | None:
        """The kind of the next operand that cannot be left out."""
        return next((slot.kind for slot in reversed(self._stack) if not slot.quantifier), None)

    def take(self) -> OperandKind | None:
        """The kind of the next operand, or None if there can be no more."""
        if not self._stack:
            return None
        name = self._stack[-1].kind if self._stack[-1].quantifier == "*" else self._stack.pop().kind
        if name in PAIRS:
            self._expect(PAIRS[name])
            return self.take()
        return self._kinds.get(name, name)

    def saw(self, kind: OperandKind, operand: Any) -> None:
        if isinstance(kind, Kind) and kind.is_mask:
            self._expect(slot for flag in kind.bits(operand) for slot in flag.slots)
        elif type(operand) is Enumerant:
            if kind == "LiteralExtInstInteger":
                if operand.kind.path.startswith("NonSemantic."):
                    return  # these take any number of ids, as OpExtInst itself says
                self._stack.clear()
                self._kinds = INSTRUCTION_SETS[operand.kind.path].kinds
            self._expect(operand.slots)
        elif kind == "LiteralContextDependentNumber" and not self._stack:
            self._expect([Slot("LiteralInteger", "*")])  # a constant of more than 64 bits goes on word by word

    def _expect(self, slots: Iterable[Slot]) -> None:
        self._stack += reversed(list(slots))


def kinds_of(inst: Instruction) -> Iterator[tuple[OperandKind, Any]]:
    """Each operand with its kind."""
    expected = Expected(inst.op)
    for operand in inst.operands:
        kind = expected.take() or "LiteralInteger"
        yield kind, operand
        expected.saw(kind, operand)


def by_grammar(
    op: Enumerant, given: Iterable[Any], literal: Callable[[Id], int] = int, constant: Callable[[int], Id] = Id
) -> list[Any]:
    """Make each operand the id, enumerant or literal that belongs in its place. Raises ValueError if they do not fit.

    `literal` gives the number that an id stands for, and `constant` the id of a number.
    """
    expected, operands = Expected(op), []
    for operand in given:
        kind = expected.take()
        if kind is None or isinstance(operand, str) != (kind == "LiteralString"):
            raise ValueError(f"{op} has no such operand")
        if kind in ID_KINDS:
            operand = operand if type(operand) is Id else constant(operand)
        elif type(operand) is Id:
            operand = literal(operand)
        if isinstance(kind, Kind) and not kind.is_mask:
            operand = kind.by_value.get(operand, operand)
        if is_unknown(kind, operand):
            raise ValueError(f"{op} has no such enumerant")
        operands.append(operand)
        expected.saw(kind, operand)
    if expected.missing:
        raise ValueError(f"{op} has more operands")
    return operands


def is_unknown(kind: OperandKind, operand: Any) -> bool:
    """Whether it should be an enumerant or a mask, and has a value that the grammar lacks."""
    if not isinstance(kind, Kind):
        return False
    return bool(sum(kind.bits(operand)) != operand) if kind.is_mask else type(operand) is not Enumerant


_ONLY_IDS_AND_LITERALS = frozenset(
    op for op in Op if not any(slot.kind in KINDS or slot.kind.endswith("OpInteger") for slot in op.slots)
)


def tokens_of(inst: Instruction) -> list[Enumerant]:
    """The opcode and the core enumerants that it uses, each flag of a mask by itself."""
    tokens = [inst.op]
    if inst.op not in _ONLY_IDS_AND_LITERALS:
        for kind, operand in kinds_of(inst):
            if type(operand) is Enumerant:
                tokens.append(operand)
            elif isinstance(kind, Kind) and kind.is_mask:
                tokens += kind.bits(operand)
    return tokens
