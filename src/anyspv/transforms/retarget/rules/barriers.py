"""Traps, and what drivers get wrong around barriers and loops."""

from collections import defaultdict
from collections.abc import Callable
from functools import cache

from anyspv.environments.translated import TRAP_SYMBOL
from anyspv.spirv.flow import MERGES
from anyspv.spirv.grammar import BuiltIn, MemoryAccess, Op, Scope
from anyspv.spirv.index import Block
from anyspv.spirv.instruction import NO_ID, Id, Instruction
from anyspv.spirv.module import Module
from anyspv.spirv.sections import TERMINATORS
from anyspv.transforms.flow.body import Body
from anyspv.transforms.flow.calls import CallGraph
from anyspv.transforms.flow.lockstep import run_in_lockstep
from anyspv.transforms.flow.meetings import (
    guarded_barrier_branches,
    meetings,
    nested_barrier_branches,
    partial_subgroup_meetings,
)
from anyspv.transforms.flow.negations import may_be_rearranged, negations_near_barriers
from anyspv.transforms.flow.tangles import tangled_functions, untangle
from anyspv.transforms.flow.traps import return_at_traps
from anyspv.transforms.retarget.quirks import private_pointer_phis
from anyspv.transforms.retarget.rules.base import Rewriter, rule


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


@rule("nested-barriers", "nested-barriers", whole_module=True, summary=_LOCKSTEP)
def nested_barriers(edit: Rewriter) -> Module:
    return _in_lockstep(edit, nested_barrier_branches(edit.module), Scope.Workgroup)


@rule(
    "tangled-loops", "tangled-loops", whole_module=True, summary="gave the loop one entry, which switches to the others"
)
def tangled_loops(edit: Rewriter) -> Module:
    calls = CallGraph(edit.module)
    for function in tangled_functions(edit.module):
        untangle(body := Body(edit, calls, function.id, inlined=()))
        body.finish()
    return edit.finish()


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


@rule(
    "private-pointer-phi",
    "private-pointer-phi",
    whole_module=True,
    summary="passed the address through a volatile variable",
)
def private_pointer_phi(edit: Rewriter) -> Module:
    found, volatile = set(private_pointer_phis(edit.module)), int(MemoryAccess.Volatile)
    if loaded := [inst for inst in found if inst.op is Op.Load]:  # any phis wait for the next round
        for inst in loaded:
            address, access, *rest = (*inst.operands, 0) if len(inst.operands) == 1 else inst.operands
            edit.change(inst, inst._replace(operands=(address, access | volatile, *rest)))
        return edit.finish()
    for function in edit.module.functions.values():
        stores: dict[Id, list[tuple[Id, Id]]] = defaultdict(list)
        loads: dict[Id, list[tuple[Instruction, Id]]] = defaultdict(list)
        for label, body in function.blocks:
            for phi in filter(found.__contains__, body):
                with edit.prologue(function.definition.id):
                    variable = edit.variable(phi.type)
                loads[label].append((phi, variable))
                for value, source in zip(phi.operands[::2], phi.operands[1::2], strict=True):
                    stores[source].append((variable, value))
                edit.change(phi)
        for block in function.blocks if loads else ():
            first, last = next(i for i in block.body if i.op not in (Op.Phi, Op.Line, Op.NoLine)), _branching(block)
            for phi, variable in loads[block.label]:
                edit.emit(Op.Load, phi.type, variable, volatile, result=phi.id)
            if first is not last:
                edit.change(first, first)
            for variable, value in stores[block.label]:
                edit.emit(Op.Store, NO_ID, variable, value, volatile)
            edit.change(last, last)
    return edit.finish()


def _branching(block: Block) -> Instruction:
    """Its terminator, or the hint that must come just before that."""
    return next(inst for inst in block.body if inst.op in TERMINATORS | MERGES | {Op.LoopControlINTEL})
