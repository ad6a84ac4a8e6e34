"""Traps, and what drivers get wrong around barriers."""

from collections.abc import Callable
from functools import cache

from anyspv.environments.translated import TRAP_SYMBOL
from anyspv.spirv.grammar import BuiltIn, Op, Scope
from anyspv.spirv.instruction import NO_ID, Id, Instruction
from anyspv.spirv.module import Module
from anyspv.transforms.flow.body import Body
from anyspv.transforms.flow.calls import CallGraph
from anyspv.transforms.flow.lockstep import run_in_lockstep
from anyspv.transforms.flow.meetings import guarded_barrier_branches, meetings, partial_subgroup_meetings
from anyspv.transforms.flow.negations import may_be_rearranged, negations_near_barriers
from anyspv.transforms.flow.traps import return_at_traps
from anyspv.transforms.rules.base import Rewriter, rule


def _reporter(edit: Rewriter) -> Callable[[], Id]:
    void = edit.intern(Op.TypeVoid, NO_ID)
    imported = cache(lambda: edit.import_function(TRAP_SYMBOL, void))
    return lambda: edit.emit(Op.FunctionCall, void, imported())


@rule("traps", Op.AbortKHR, whole_module=True, summary="ended the work-item by a return from the kernel")
def traps(edit: Rewriter) -> Module:
    # anyspv's own code generators report a trap. Only in a shader must one that has returned still attend barriers.
    is_ours = TRAP_SYMBOL in edit.env.imports
    waits = not is_ours or edit.env.dialect == "vulkan"
    return return_at_traps(edit, barriers_wait_for_all=waits, report=_reporter(edit) if is_ours else None)


def _in_lockstep(edit: Rewriter, sites: list[Instruction], *scopes: int) -> Module:
    calls = CallGraph(edit.module)
    meeting, affected = calls.leading_to(meetings(edit.module, *scopes)), calls.leading_to(sites)
    for kernel in filter(affected.__contains__, calls.kernels):
        body = Body(edit, calls, kernel, meeting)
        run_in_lockstep(body, scopes)
        body.finish()
    return edit.finish()


_LOCKSTEP = "made the kernel a loop in which the whole work-group reaches each of them"


@rule("converged-subgroups", "converged-subgroups", whole_module=True, summary=_LOCKSTEP)
def converged_subgroups(edit: Rewriter) -> Module:
    return _in_lockstep(edit, partial_subgroup_meetings(edit.module), Scope.Workgroup, Scope.Subgroup)


@rule("guarded-barriers", "guarded-barriers", whole_module=True, summary=_LOCKSTEP)
def guarded_barriers(edit: Rewriter) -> Module:
    return _in_lockstep(edit, guarded_barrier_branches(edit.module), Scope.Workgroup)


def _hidden(value: Id, edit: Rewriter, flip: bool = False) -> Id:
    """The float, or with `flip` its negation, by way of a zero that no compiler can know to be one."""
    of_type = edit.type_of(value)
    width, lanes = edit.width(of_type), edit.lanes(of_type)
    size = edit.emit(Op.CompositeExtract, edit.int_type(64), edit.built_in(BuiltIn.GlobalSize, edit.int_type(64, 3)), 0)
    mask = edit.convert(Op.UConvert, edit.int_type(width), edit.by(Op.ShiftRightLogical, size, 63))
    mask = edit.by(Op.BitwiseOr, mask, 1 << width - 1) if flip else mask
    bits = edit.convert(Op.Bitcast, edit.int_type(width, lanes), value)
    return edit.convert(Op.Bitcast, of_type, edit.apply(Op.BitwiseXor, bits, edit.splat(mask, lanes)))


@rule("shared-negation", "shared-negation", whole_module=True, summary="hid the negation in integer arithmetic")
def shared_negation(edit: Rewriter) -> Module:
    found = negations_near_barriers(edit.module)
    for inst, positions in found:
        if inst.op is Op.FNegate:
            edit.replace(inst, _hidden(inst.operands[0], edit, flip=True))
            continue
        operands = [_hidden(each, edit) if at in positions else each for at, each in enumerate(inst.operands)]
        if inst.op is Op.FSub and may_be_rearranged(edit.module, inst.id):
            edit.replace(inst, edit.emit(inst.op, inst.type, *operands))  # a new id has no fast-math flags
        else:
            edit.change(inst, inst._replace(operands=tuple(operands)))
    return edit.finish()
