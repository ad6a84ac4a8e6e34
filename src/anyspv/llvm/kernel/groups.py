"""Reductions, scans, broadcasts and async copies, across a sub-group or a work-group."""

import math
from collections.abc import Callable
from functools import partial

from anyspv.errors import UnsupportedError
from anyspv.llvm.defining import combine
from anyspv.llvm.ir.builder import Builder
from anyspv.llvm.ir.constants import constant, zero
from anyspv.llvm.ir.model import Value
from anyspv.llvm.ir.types import is_pointer, pointer, suffix, width
from anyspv.llvm.kernel import builtins
from anyspv.llvm.kernel.atomics import group_barrier, is_workgroup
from anyspv.llvm.kernel.unit import unit_of
from anyspv.llvm.lowering.body import Body, Handlers
from anyspv.llvm.primitives import COLLECTIVE, LOCAL, WHOLE
from anyspv.spirv.grammar import GroupOperation, Op
from anyspv.spirv.instruction import Instruction

HANDLERS = Handlers()

MAX_LANES = 64

_NAMES = {
    "IAdd": "add",
    "IMul": "mul",
    **{name: name.lower() for name in ("FAdd", "FMul", "SMin", "UMin", "FMin", "SMax", "UMax", "FMax")},
    **{kind + name: name.lower() for kind in ("Bitwise", "Logical") for name in ("And", "Or", "Xor")},
}
_OPERATIONS = {
    Op.by_name[spelling]: operation
    for name, operation in _NAMES.items()
    for spelling in (f"OpGroup{name}", f"OpGroup{name}KHR", f"OpGroupNonUniform{name}")
    if spelling in Op.by_name
}
_IDENTITIES = {"mul": 1, "fmul": 1, "and": -1, "umin": -1, "fmin": math.inf, "fmax": -math.inf}

# The scratch holds 8-byte slots: the value being broadcast, the work-group's total, then one for each sub-group.
_SLOT, _TOTAL, _PARTIALS = 8, 8, 16


def _identity(operation: str, type_: str) -> Value:
    if operation in ("smin", "smax"):
        return constant(type_, (1 << width(type_) - 1) - (operation == "smin"))
    return constant(type_, _IDENTITIES.get(operation, 0))


def each_number(f: Builder, value: Value, function: Callable[[Value], Value]) -> Value:
    """Apply a function of the primitives' types to each lane, which may also be a Boolean or a pointer."""

    def convert(part: Value) -> Value:
        if part.type == "i1":
            return f.resize(function(f.resize(part, "i32")), "i1")
        return f.reinterpret(function(f.reinterpret(part, "i64" if is_pointer(part.type) else part.type)), part.type)

    return f.each_lane(value, convert)


def _call(f: Builder, result: str, name: str, arguments: list[Value], whole: bool) -> Value:
    f.declare(result, symbol := f"@anyspv.subgroup.{name}", arguments, attributes=COLLECTIVE)
    return f.call(result, symbol, arguments, attributes=WHOLE * whole)


def is_whole(inst: Instruction) -> bool:
    """Whether every work-item of the group must reach the instruction."""
    return "NonUniform" not in inst.op.name


def ballot(f: Builder, predicate: Value, whole: bool = False) -> Value:
    return _call(f, "i64", "ballot", [predicate], whole)


def active_lanes(f: Builder) -> Value:
    return ballot(f, constant("i1", 1))


def shuffle(f: Builder, value: Value, lane: Value, whole: bool = False) -> Value:
    lane = f.resize(lane, "i32")
    return each_number(f, value, lambda x: _call(f, x.type, f"shuffle.{x.type}", [x, lane], whole))


def highest_bit(f: Builder, mask: Value) -> Value:
    return f.binary("sub", constant("i64", 63), f.intrinsic("ctlz", mask, constant("i1", 0)))


def bit_of(f: Builder, mask: Value, lane: Value) -> Value:
    return f.resize(f.binary("lshr", mask, f.binary("and", f.resize(lane, "i64"), MAX_LANES - 1)), "i1")


def _subgroup_collective(f: Builder, operation: str, mode: int, whole: bool, value: Value) -> Value:
    kind = "reduce" if mode == GroupOperation.Reduce else "scan"
    result = _call(f, value.type, f"{kind}.{operation}.{value.type}", [value], whole)
    if mode != GroupOperation.ExclusiveScan:
        return result
    if operation in ("add", "xor"):
        return f.binary("sub" if operation == "add" else "xor", result, value)
    if whole:
        previous = f.binary("sub", builtins.subgroup_lane(f), 1)
    else:
        previous = highest_bit(f, f.binary("and", active_lanes(f), builtins.mask_below(f)))
    shifted = shuffle(f, result, previous, whole)
    return f.select(f.compare("slt", previous, 0), _identity(operation, value.type), shifted)


def _clustered(f: Builder, operation: str, size: int, value: Value) -> Value:
    """An idle lane cannot pass values on, so each lane gathers its whole cluster."""
    active, first = active_lanes(f), f.binary("and", builtins.subgroup_lane(f), -size)
    total, started = value, constant("i1", 0)
    for index in range(size):
        lane = f.binary("add", first, index)
        other, present = shuffle(f, value, lane), bit_of(f, active, lane)
        total = f.select(present, f.select(started, combine(f, operation, total, other), other), total)
        started = f.binary("or", started, present)
    return total


def _scratch(f: Body) -> Value:
    unit = unit_of(f)
    return unit.local("@local.collectives", _PARTIALS + _SLOT * unit.max_subgroups, _SLOT)


def _partial_slot(f: Body, subgroup: Value) -> Value:
    return f.offset(_scratch(f), f.binary("add", f.binary("mul", f.resize(subgroup, "i64"), _SLOT), _PARTIALS))


def _write_combine(operation: str, scans: bool, f: Body, initial: Value) -> None:
    """Work-item 0 totals the sub-groups' slots, and for a scan leaves in each the total of those before it."""
    count = builtins.subgroup_count(f)
    with f.when(f.compare("eq", builtins.local_index(f), 0)):
        preheader, loop, last = f.block, f.next_block(), f.fresh()
        index, before = (f.phi(first.type, [(first, preheader)]) for first in (constant("i32", 0), initial))
        own = f.load(initial.type, slot := _partial_slot(f, index))
        if scans:
            f.store(before, slot)
        # The identity is not exact for -0 and NaN, so the first slot is taken as it is.
        f.feed(before, total := f.select(f.compare("eq", index, 0), own, combine(f, operation, before, own)))
        f.feed(index, following := f.binary("add", index, 1))
        f.branch(f.compare("ult", following, count), loop, last)
        f.start(last)
        f.store(total, f.offset(_scratch(f), _TOTAL))
    f.ret()


def _write_workgroup_collective(operation: str, mode: int, f: Body, value: Value) -> None:
    """Two barriers are enough: outside them only its first lane touches a sub-group's slot."""
    type_, scans = value.type, mode != GroupOperation.Reduce
    subgroup, leads = builtins.subgroup_id(f), f.compare("eq", builtins.subgroup_lane(f), 0)
    slot = _partial_slot(f, subgroup)
    total = _subgroup_collective(f, operation, GroupOperation.Reduce, True, value)
    with f.when(leads):
        f.store(total, slot)
    builtins.barrier(f)
    name, write = f"combine.{operation}.{scans}.{type_}", partial(_write_combine, operation, scans)
    unit_of(f).call_helper(f, name, "void", [_identity(operation, type_)], write)
    builtins.barrier(f)
    if not scans:
        f.ret(f.load(type_, f.offset(_scratch(f), _TOTAL)))
        return
    edges = [(zero(type_), f.block)]
    with f.when(leads):
        edges.append((f.load(type_, slot), f.block))
    leaders = f.phi(type_, edges)
    before = shuffle(f, leaders, constant("i32", 0), whole=True)
    own = _subgroup_collective(f, operation, mode, True, value)
    f.ret(f.select(f.compare("eq", subgroup, 0), own, combine(f, operation, before, own)))


def collective(f: Body, inst: Instruction, operation: str, mode: int, value: Value) -> Value:
    """A reduction or scan over the scope in the instruction's first operand."""
    f.unit.mark(f, inst)
    if not is_workgroup(f, inst.operands[0]):
        return each_number(f, value, partial(_subgroup_collective, f, operation, mode, is_whole(inst)))
    write, helper = partial(_write_workgroup_collective, operation, mode), unit_of(f).call_helper
    return each_number(f, value, lambda x: helper(f, f"workgroup.{operation}.{mode:d}.{x.type}", x.type, [x], write))


def require_subgroup(f: Body, inst: Instruction) -> None:
    if is_workgroup(f, inst.operands[0]):
        raise UnsupportedError(f"{inst.op} is supported only across a sub-group", remedy="use the Subgroup scope")


def cluster_size(f: Body, operands: list[int]) -> int:
    size = f.module.integer(operands[0]) if operands else None
    if not size or size & (size - 1):
        raise UnsupportedError("its cluster size is not a constant power of two", remedy="give one")
    return min(size, MAX_LANES)


@HANDLERS.of(*_OPERATIONS)
def _arithmetic(f: Body, inst: Instruction) -> Value:
    _, mode, value, *cluster = inst.operands
    operation = _OPERATIONS[inst.op]
    if not is_whole(inst) or mode == GroupOperation.ClusteredReduce:
        require_subgroup(f, inst)
    if mode == GroupOperation.ClusteredReduce:
        return each_number(f, f[value], partial(_clustered, f, operation, cluster_size(f, cluster)))
    if mode > GroupOperation.ClusteredReduce:
        raise UnsupportedError(f"the group operation {mode} is not supported", remedy="use a reduction or a scan")
    return collective(f, inst, operation, mode, f[value])


@HANDLERS.of(Op.GroupAll, Op.GroupAny, Op.GroupNonUniformAll, Op.GroupNonUniformAny)
def _vote(f: Body, inst: Instruction) -> Value:
    predicate, every = f[inst.operands[1]], inst.op.name.endswith("All")
    if is_workgroup(f, inst.operands[0]):
        return collective(f, inst, "and" if every else "or", GroupOperation.Reduce, predicate)
    return f.compare("eq" if every else "ne", ballot(f, f.binary("xor", predicate, every), is_whole(inst)), 0)


def _write_broadcast(f: Body, value: Value, source: Value) -> None:
    with f.when(f.compare("eq", builtins.local_index(f), source)):
        f.store(value, _scratch(f))
    builtins.barrier(f)
    result = f.load(value.type, _scratch(f))
    builtins.barrier(f)
    f.ret(result)


@HANDLERS.of(Op.GroupBroadcast)
def _broadcast(f: Body, inst: Instruction) -> Value:
    value, source = f.operands(inst, 1)
    ids = [f.resize(part, "i64") for part in f.split(source)][:3]
    f.unit.mark(f, inst)
    if not is_workgroup(f, inst.operands[0]):
        return shuffle(f, value, ids[0], whole=True)
    index, helper = builtins.linear(f, ids, builtins.dimensions(f, "local_size")), unit_of(f).call_helper
    return each_number(f, value, lambda x: helper(f, f"broadcast.{x.type}", x.type, [x, index], _write_broadcast))


def _write_copy(alignment: int, f: Body, target: Value, source: Value, *numbers: Value) -> None:
    size, count, target_step, source_step, first, stride = numbers
    preheader, loop = f.block, f.next_block()
    index = f.phi("i64", [(first, preheader)])
    with f.when(f.compare("ult", index, count)):
        ends = (target, target_step), (source, source_step)
        to, at = (f.offset(base, f.binary("mul", index, step)) for base, step in ends)
        f.copy(to, at, size, alignment)
        f.feed(index, f.binary("add", index, stride))
        f.jump(loop)
    f.ret()


@HANDLERS.of(Op.GroupAsyncCopy, Op.UntypedGroupAsyncCopyKHR)
def _async_copy(f: Body, inst: Instruction) -> Value:
    """The work-items share the elements and copy them at once; the wait is then a barrier."""
    target, source, *numbers = (f[operand] for operand in inst.operands[1 : 6 + (inst.op != Op.GroupAsyncCopy)])
    *sizes, count, stride, event = (f.resize(number, "i64") for number in numbers)
    element = f.module.type_of(inst.operands[1]).pointee
    size = sizes[0] if sizes else constant("i64", element.size if element else 1)
    alignment = f.unit.alignment(element, element.alignment if element and not sizes else 1)
    steps = [size, f.binary("mul", size, stride)]  # the stride applies to the side that is not local
    if target.type != pointer(LOCAL):
        steps.reverse()
    if is_workgroup(f, inst.operands[0]):
        share = [builtins.local_index(f), builtins.local_count(f)]
    else:
        share = [f.resize(number, "i64") for number in (builtins.subgroup_lane(f), builtins.subgroup_size(f))]
    f.unit.mark(f, inst)
    name, arguments = f"copy.{suffix(target.type)}.{suffix(source.type)}.{alignment}", [size, count, *steps, *share]
    unit_of(f).call_helper(f, name, "void", [target, source, *arguments], partial(_write_copy, alignment))
    return event


HANDLERS[Op.GroupWaitEvents] = group_barrier
