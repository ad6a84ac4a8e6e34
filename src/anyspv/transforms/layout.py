"""Put instructions in the order that SPIR-V's logical layout demands."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from anyspv.spirv.grammar import Op
from anyspv.spirv.instruction import Id, Instruction
from anyspv.spirv.sections import ALIAS_OPS, CONTINUATIONS, ENTRY_OPS, EXTENDED_OPS, MEMBERS, Section
from anyspv.spirv.types import TYPE_OPS

GROUP_OPS = frozenset({Op.GroupDecorate, Op.GroupMemberDecorate})

ATTACHED_OPS = frozenset(
    (MEMBERS[Section.ANNOTATIONS] - GROUP_OPS - {Op.DecorationGroup})
    | MEMBERS[Section.EXECUTION_MODES]
    | {Op.Name, Op.MemberName, Op.TypeForwardPointer}
)
"""These say something about their first operand, and go when it goes."""

_PREAMBLE = (
    *(MEMBERS[section] for section in Section if section < Section.DEBUG),
    # The debug section has an order of its own.
    {Op.String, Op.Source, Op.SourceContinued, Op.SourceExtension},
    {Op.Name, Op.MemberName},
    {Op.ModuleProcessed},
    ALIAS_OPS,
    MEMBERS[Section.ANNOTATIONS],
)
_RANK = {op: rank for rank, ops in enumerate(_PREAMBLE) for op in ops}
PREAMBLE_OPS = _RANK.keys()


class Sections(NamedTuple):
    preamble: list[Instruction]  # from the capabilities to the annotations
    declarations: list[Instruction]  # types, constants and program-scope variables
    code: list[Instruction]  # from the first OpFunction on


def split(instructions: Sequence[Instruction]) -> Sections:
    first = Op.Function
    start = next((n for n, inst in enumerate(instructions) if inst.op is first), len(instructions))
    head = instructions[:start]
    preamble = [inst for inst in head if inst.op in _RANK]
    return Sections(preamble, [inst for inst in head if inst.op not in _RANK], list(instructions[start:]))


def join(parts: Sections, *, in_order: bool = False) -> list[Instruction]:
    """The sections as one list, sorted where the layout needs it and otherwise in the order given.

    `in_order` promises that each declaration follows those that it uses.
    """
    preamble = sorted(parts.preamble, key=lambda inst: _RANK[inst.op])
    declarations = parts.declarations if in_order else _declared_before_use(parts.declarations)
    return [*preamble, *declarations, *parts.code]


def interface_start(entry: Instruction) -> int:
    """Where an entry point's interface begins. Its name comes just before, and its function before that."""
    return 3 if entry.op is Op.EntryPoint else 4


def entry_function(entry: Instruction) -> Id:
    return Id(entry.operands[interface_start(entry) - 2])


def entry_name(entry: Instruction) -> str:
    return str(entry.operands[interface_start(entry) - 1])


def without_mentions(head: Iterable[Instruction], gone: set[Id]) -> Iterator[Instruction]:
    """Leave out the names, decorations, modes and interface entries of the ids that are `gone`."""
    for inst in head:
        if inst.op in ATTACHED_OPS:
            if inst.operands[0] not in gone:
                yield inst
        elif inst.op in ENTRY_OPS or inst.op in GROUP_OPS:
            start = interface_start(inst) if inst.op in ENTRY_OPS else 1
            step = 2 if inst.op is Op.GroupMemberDecorate else 1
            listed = [inst.operands[n : n + step] for n in range(start, len(inst.operands), step)]
            kept = [operand for item in listed if item[0] not in gone for operand in item]
            if len(kept) == len(listed) * step:
                yield inst
            elif kept or inst.op in ENTRY_OPS:
                yield inst._replace(operands=(*inst.operands[:start], *kept))
        else:
            yield inst


def _declared_before_use(declarations: list[Instruction]) -> Iterator[Instruction]:
    """A depth-first order, which moves a declaration only if an earlier one uses it."""
    # Debug instructions may refer forwards, so they never need to move.
    position = {inst.id: n for n, inst in enumerate(declarations) if inst.id and inst.op not in EXTENDED_OPS}
    announced = {inst.operands[0]: n for n, inst in enumerate(declarations) if inst.op is Op.TypeForwardPointer}
    type_position = position | announced

    def needs(inst: Instruction) -> list[int]:
        if inst.op is Op.TypeForwardPointer:
            return []
        table = type_position if inst.op in TYPE_OPS else position
        found = [table[used] for used in inst.uses() if used in table]
        return [announced[inst.id], *found] if inst.id in announced else found

    seen: set[int] = set()
    for root in range(len(declarations)):
        stack = [(root, False)]
        while stack:
            n, ready = stack.pop()
            if ready:
                yield declarations[n]
                if n + 1 < len(declarations) and declarations[n + 1].op in CONTINUATIONS:
                    stack.append((n + 1, False))
            elif n not in seen:
                seen.add(n)
                stack.append((n, True))
                stack += [(needed, False) for needed in reversed(needs(declarations[n])) if needed not in seen]
