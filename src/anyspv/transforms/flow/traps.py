"""End a work-item at OpAbortKHR, which is what LLVM's trap becomes. Kernel SPIR-V can do that only by returning."""

from collections.abc import Callable

from anyspv import graph
from anyspv.spirv.grammar import Op, Scope
from anyspv.spirv.module import Module
from anyspv.transforms.editor import Declined, Editor
from anyspv.transforms.flow.body import Body
from anyspv.transforms.flow.calls import CallGraph
from anyspv.transforms.flow.lockstep import run_in_lockstep
from anyspv.transforms.flow.meetings import meeting_scope, meetings


def _is_awaited(body: Body) -> bool:
    """Whether a work-item can trap where the others go on to a barrier."""
    edges = body.edges()
    sources = graph.reversed_edges(edges)
    meeting = [n for n in edges if any(meeting_scope(body.module, inst) == Scope.Workgroup for inst in body.blocks[n])]
    before_meeting = graph.reach(sources, meeting)
    before_trap = graph.reach(sources, [label for label in edges if body.blocks[label][-1].op is Op.AbortKHR])
    return any(
        not before_meeting.isdisjoint(ways) and not (before_trap - before_meeting).isdisjoint(ways)
        for ways in edges.values()
    )


def return_at_traps(edit: Editor, *, barriers_wait_for_all: bool, report: Callable[[], object] | None = None) -> Module:
    """In every kernel; the functions that were inlined for it stay. `report` writes code for each trap.

    With `barriers_wait_for_all`, a work-item that has trapped still turns up at the barriers that the others reach.
    """
    module, calls = edit.module, CallGraph(edit.module)
    traps = module.with_opcode(Op.AbortKHR)
    trapping = calls.leading_to(traps)
    meeting = calls.leading_to(meetings(module, Scope.Workgroup)) if barriers_wait_for_all else set()
    if trapping.isdisjoint(calls.kernels):
        raise Declined("only in a kernel can a return take its place", sites=traps)
    for kernel in filter(trapping.__contains__, calls.kernels):
        body = Body(edit, calls, kernel, trapping | meeting)
        is_awaited = barriers_wait_for_all and _is_awaited(body)
        if is_awaited and any(inst.op is Op.GroupAsyncCopy for inst in calls.code_reached_from([kernel])):
            why = "a work-item that has trapped could not do its share of an asynchronous copy"
            raise Declined(why, "copy with loads and stores, or use the device cpu", [module.definitions[kernel]])
        for label, code in body.blocks.items():
            if code[-1].op is Op.AbortKHR:
                if report:
                    report()
                body.close(label, Op.Return)
                body.blocks[label][:0] = code[:-1]
        if is_awaited:
            run_in_lockstep(body, [Scope.Workgroup])
        body.finish()
    return edit.finish()
