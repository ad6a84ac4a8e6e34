"""Rewrite a kernel so that the whole work-group reaches each barrier and collective together, whatever it branches on.

The kernel becomes one loop. In each round a work-item runs up to its next meeting, and notes the number of that as its
state. The work-group then finds its lowest state, and all of it executes that meeting's instruction; only the
work-items in that state count in it, and only they go on. One that has returned stays in the loop until the last has.
"""

from collections.abc import Collection
from itertools import chain
from typing import NamedTuple

from anyspv import graph
from anyspv.spirv.grammar import MemoryAccess, MemorySemantics, Op, Scope, StorageClass
from anyspv.spirv.instruction import NO_ID, Id, Instruction
from anyspv.transforms.flow.body import Body
from anyspv.transforms.flow.masking import write_masked
from anyspv.transforms.flow.meetings import PARTIAL_OPS, meeting_scope

_FINISHED = (1 << 31) - 1
_VOLATILE = int(MemoryAccess.Volatile)  # so that no optimiser follows the states, and rebuilds the old control flow
_MEMORIES = MemorySemantics.WorkgroupMemory | MemorySemantics.CrossWorkgroupMemory


class _Meeting(NamedTuple):
    """Work-items stop at the end of the block by which this is listed."""

    resume: Id
    inst: Instruction | None  # None at a loop's latch, where they only wait for one another
    scope: int | None = Scope.Subgroup


def _split_at_meetings(body: Body, scopes: Collection[int]) -> dict[Id, _Meeting]:
    edit, found = body.edit, {}
    for label in body.edges():
        code, body.blocks[label] = body.blocks[label], []
        for inst in code:
            if (scope := meeting_scope(body.module, inst)) not in scopes:
                body.blocks[label].append(inst)
                continue
            # The result passes through a second value, as the instruction also runs for those that are not here.
            shared = inst._replace(id=inst.id and edit.new_id())
            found[label] = meeting = _Meeting(edit.new_id(), shared, scope)
            body.blocks[label].append(Instruction(Op.Branch, operands=(meeting.resume,)))
            if inst.id:
                edit.emit(Op.CopyObject, inst.type, shared.id, result=inst.id)
            label = meeting.resume
            body.blocks[label] = edit.take()
    return found


def _add_latches(body: Body, found: dict[Id, _Meeting]) -> dict[Id, Id]:
    """Give one latch to each loop that can be entered in the middle, as it is after a meeting. Returns their headers.

    Such a latch will lead back to the switch, or else the loop would be irreducible, which drivers cannot compile.
    """
    partial = {label for label, meeting in found.items() if meeting.inst and meeting.inst.op in PARTIAL_OPS}
    edges, headers = body.edges(), {}
    sources = graph.reversed_edges(edges)
    for header, members in graph.loop_nest(list(edges), edges):
        entered = {source for member in members[1:] for source in sources[member]}.difference(members)
        if not entered and found.keys().isdisjoint(members):
            continue
        latch = body.edit.new_id()
        for code in map(body.blocks.__getitem__, members):
            operands = (latch if type(each) is Id and each == header else each for each in code[-1].operands)
            code[-1] = code[-1]._replace(operands=tuple(operands))
        body.close(latch, Op.Branch, header)
        if partial.isdisjoint(members):
            headers[latch] = header
        else:  # what only some of a sub-group reach involves those on the same trip, so none may run ahead
            found[latch] = _Meeting(header, None)
    return headers


def _in_order(body: Body, found: dict[Id, _Meeting]) -> list[Id]:
    """The earliest goes first, so that the others can be caught up with. The work-group's own meetings wait for all."""
    edges = body.edges()
    stops = [label for label, _ in graph.loop_nest(list(edges), edges) if label in found]
    return sorted(stops, key=lambda label: found[label].scope == Scope.Workgroup)


def _lowest_in_group(body: Body, state: Id) -> Id:
    edit, number = body.edit, body.edit.int_type(32)
    cell = edit.declare(Op.Variable, edit.pointer_type(StorageClass.Workgroup, number), StorageClass.Workgroup)
    group, order = edit.uint(Scope.Workgroup), edit.uint(MemorySemantics.SequentiallyConsistent | _MEMORIES)
    for op, value in ((Op.AtomicExchange, edit.uint(_FINISHED)), (Op.AtomicUMin, state)):
        edit.emit(Op.ControlBarrier, NO_ID, group, group, order)
        edit.emit(op, number, cell, group, edit.uint(0), value)
    edit.emit(Op.ControlBarrier, NO_ID, group, group, order)
    return edit.emit(Op.Load, number, cell)


def _is_plain_barrier(body: Body, inst: Instruction) -> bool:
    """Whether the barriers of every round do all that it does."""
    if inst.op is not Op.ControlBarrier:
        return False
    scope, semantics = map(body.edit.literal, inst.operands[1:])
    return (
        scope in (Scope.Workgroup, Scope.Subgroup) and semantics is not None and semantics < MemorySemantics.ImageMemory
    )


def run_in_lockstep(body: Body, scopes: Collection[int]) -> None:
    """For the meetings of these scopes. The functions that have any must have been inlined."""
    edit, number = body.edit, body.edit.int_type(32)
    found = _split_at_meetings(body, scopes)
    headers = _add_latches(body, found)
    states = {label: state for state, label in enumerate(_in_order(body, found), 1)}
    places = {label: place for place, label in enumerate(headers, 1 + len(states))}
    own, lowest, place = (body.variable(number) for _ in range(3))
    start, choose, switch, vote, again, end = (edit.new_id() for _ in range(6))

    for label in body.edges():
        code = body.blocks[label]
        if label in places:
            edit.emit(Op.Store, NO_ID, place, edit.uint(places[label]), _VOLATILE)
            body.close(label, Op.Branch, switch)
        elif label in states or code[-1].op is Op.Return:
            edit.emit(Op.Store, NO_ID, own, edit.uint(states.get(label, _FINISHED)), _VOLATILE)
            body.close(label, Op.Branch, vote)
            body.blocks[label][:0] = code[:-1]

    for variable in (own, lowest):
        edit.emit(Op.Store, NO_ID, variable, edit.uint(0))
    body.close(start, Op.Branch, choose)
    mine = edit.emit(Op.Load, number, own, _VOLATILE)
    due = edit.select(edit.compare(Op.IEqual, mine, edit.emit(Op.Load, number, lowest)), mine, edit.uint(_FINISHED))
    edit.emit(Op.Store, NO_ID, place, due, _VOLATILE)
    body.close(choose, Op.Branch, switch)
    ways = {0: body.start} | {states[n]: found[n].resume for n in states} | {places[n]: headers[n] for n in places}
    body.close(switch, Op.Switch, edit.emit(Op.Load, number, place, _VOLATILE), vote, *chain(*ways.items()))
    body.start = start

    cases: list[int] = []
    for label, state in states.items():
        if (inst := found[label].inst) and not _is_plain_barrier(body, inst):
            cases += [state, case := edit.new_id()]
            write_masked(
                edit, inst, edit.compare(Op.IEqual, edit.emit(Op.Load, number, own, _VOLATILE), edit.uint(state))
            )
            body.close(case, Op.Branch, again)
    chosen = _lowest_in_group(body, edit.emit(Op.Load, number, own, _VOLATILE))
    edit.emit(Op.Store, NO_ID, lowest, chosen)
    body.close(vote, Op.Switch, chosen, again, _FINISHED, end, *cases)
    body.close(again, Op.Branch, choose)
    body.close(end, Op.Return)
    body.keep_in_variables()
