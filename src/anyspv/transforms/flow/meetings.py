"""The instructions at which work-items meet, and those of them that work-items may approach out of step."""

from collections.abc import Iterator

from anyspv import graph
from anyspv.spirv.flow import RETURNS, edges_of, post_dominators_of, terminator
from anyspv.spirv.grammar import Op, Scope
from anyspv.spirv.index import Function
from anyspv.spirv.instruction import NO_ID, Id, Instruction
from anyspv.spirv.module import Module
from anyspv.transforms.flow.calls import CallGraph
from anyspv.transforms.flow.uniformity import Uniformity

_ON_BALLOTS = {op for op in Op if "Ballot" in op.name} - {Op.GroupNonUniformBallot}  # plain arithmetic on a mask
_INTEL_SHUFFLES = {op for op in Op if "SubgroupShuffleINTEL" in op.capabilities}
_SCOPED = {op for op in Op if op.category in ("Group", "Non-Uniform") and op.slots and op.slots[0].kind == "IdScope"}
MEETING_OPS = frozenset((_SCOPED - _ON_BALLOTS) | _INTEL_SHUFFLES | {Op.ControlBarrier})
PARTIAL_OPS = frozenset(op for op in MEETING_OPS if op.category == "Non-Uniform" or op in _INTEL_SHUFFLES)
"""Those that only some of a sub-group need reach."""


def meeting_scope(module: Module, inst: Instruction) -> int | None:
    """Who meets at this instruction: Scope.Workgroup, Scope.Subgroup or no one."""
    if inst.op not in MEETING_OPS:
        return None
    return Scope.Subgroup if inst.op in _INTEL_SHUFFLES else module.integer(inst.operands[0])


def meetings(module: Module, *scopes: int) -> list[Instruction]:
    return [inst for inst in module.with_opcode(*MEETING_OPS) if meeting_scope(module, inst) in scopes]


def _unproven(calls: CallGraph, uniformity: Uniformity, scope: int) -> list[Instruction]:
    code = calls.code_reached_from(calls.kernels)
    found = (inst for inst in code if meeting_scope(calls.module, inst) == scope)
    return [inst for inst in found if not uniformity.is_reached_by_all(inst)]


def partial_subgroup_meetings(module: Module) -> list[Instruction]:
    """The sub-group instructions that the whole work-group is not sure to reach together."""
    if not meetings(module, Scope.Subgroup):
        return []
    return _unproven(CallGraph(module), Uniformity(module, Scope.Workgroup), Scope.Subgroup)


class _Barriers:
    """Where the work-group meets in each function, counting calls."""

    def __init__(self, calls: CallGraph) -> None:
        self.module = calls.module
        self.meeting = calls.leading_to(meetings(self.module, Scope.Workgroup))
        self._always: set[Id] = set()  # the functions that cannot return without meeting

    def blocks(self, function: Function, callees: set[Id]) -> set[Id]:
        def meets(inst: Instruction) -> bool:
            if inst.op is Op.FunctionCall:
                return inst.operands[0] in callees
            return meeting_scope(self.module, inst) == Scope.Workgroup

        return {label for label, body in function.blocks if any(map(meets, body))}

    def undecided_branches(self, function: Function, uniformity: Uniformity) -> Iterator[Instruction]:
        """Those that may part the work-items, and bear on a barrier without deciding it. Give callees first.

        If each way leads to barriers of its own next, then a valid kernel's work-items must all go the same way.
        """
        edges, after = edges_of(function), post_dominators_of(function)
        maybe, surely = self.blocks(function, self.meeting), self.blocks(function, self._always)
        # NO_ID is the return.
        onward = edges | {block.label: (NO_ID,) for block in function.blocks if terminator(block).op in RETURNS}
        onward |= dict.fromkeys(surely, ())
        if NO_ID not in graph.reach(onward, [function.blocks[0].label]):
            self._always.add(function.definition.id)
        for block in function.blocks:
            ways, branch, join = set(edges[block.label]), terminator(block), after.get(block.label, NO_ID)
            if len(ways) < 2 or uniformity.is_uniform(branch.operands[0]):
                continue
            if maybe & graph.reach(edges, ways, stop=join) - {join}:
                following = [(maybe | {NO_ID}) & graph.reach(onward, [way]) for way in ways]
                if sum(map(len, following)) > len(set().union(*following)):
                    yield branch

    def nesting_branches(self, function: Function) -> Iterator[Instruction]:
        """Those that lead, before their join, to a block that one way reaches by a barrier and another by none."""
        edges, after, barriers = edges_of(function), post_dominators_of(function), self.blocks(function, self.meeting)
        order = {
            label: n for n, label in enumerate(graph.reverse_postorder([function.blocks[0].label], edges.__getitem__))
        }
        forward = {label: [target for target in edges[label] if order[target] > order[label]] for label in order}
        unbarred = forward | dict.fromkeys(barriers, ())
        # A latch that does nothing is harmless, and lockstep leaves one.
        idle = {label for label, body in function.blocks if body[0].op is Op.Branch and not forward.get(label)}
        for block in function.blocks:
            if len(ways := set(forward.get(block.label, ()))) > 1:
                join = after.get(block.label, NO_ID)
                inside = graph.reach(forward, ways, stop=join) - {join} - idle
                past = graph.reach(forward, [to for label in inside & barriers for to in forward[label]], stop=join)
                if inside & past & graph.reach(unbarred, ways, stop=join):
                    yield terminator(block)


def nested_barrier_branches(module: Module) -> list[Instruction]:
    """The outer branch of `if (a) { if (b) barrier(); more(); }`, even if all work-items agree on both."""
    if not meetings(module, Scope.Workgroup):
        return []
    barriers = _Barriers(CallGraph(module))
    return [branch for name in sorted(barriers.meeting) for branch in barriers.nesting_branches(module.functions[name])]


def guarded_barrier_branches(module: Module) -> list[Instruction]:
    """The branches at which work-items may part ways, although a barrier lies before the place where they join.

    The usual case is a loop that work-items leave at different times, with a barrier on the trips that all make.
    """
    if not meetings(module, Scope.Workgroup):
        return []
    calls, uniformity = CallGraph(module), Uniformity(module, Scope.Workgroup)
    if not _unproven(calls, uniformity, Scope.Workgroup):
        return []
    barriers = _Barriers(calls)
    order = reversed(graph.reverse_postorder(calls.kernels, calls.callees.__getitem__))
    functions = (module.functions[function] for function in order if function in barriers.meeting)
    return [branch for function in functions for branch in barriers.undecided_branches(function, uniformity)]
