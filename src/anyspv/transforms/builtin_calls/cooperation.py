"""Barriers, fences, atomics, group functions and async copies."""

from collections.abc import Sequence

from anyspv.spirv.grammar import Enumerant, GroupOperation, MemorySemantics, Op, Scope, StorageClass
from anyspv.spirv.instruction import NO_ID, Id
from anyspv.transforms.builtin_calls import names
from anyspv.transforms.builtin_calls.call import Call, any_of, rewrites

_STRONGEST = MemorySemantics.SequentiallyConsistent
_GROUP = any_of(names.GROUP_SCOPES)
_FENCE_ORDERS = {
    "": MemorySemantics.AcquireRelease,
    "read_": MemorySemantics.Acquire,
    "write_": MemorySemantics.Release,
}
_BALLOT_COUNTS = {
    "bit_count": GroupOperation.Reduce,
    "inclusive_scan": GroupOperation.InclusiveScan,
    "exclusive_scan": GroupOperation.ExclusiveScan,
}


def _scope(call: Call, given: Sequence[Id], default: Enumerant) -> Id:
    """Here and below, a value known only at run time gets a constant that is at least as strong."""
    if not given:
        return call.edit.uint(default)
    known = call.edit.literal(given[0])
    return call.edit.uint(Scope.Device if known is None else names.MEMORY_SCOPES[known])


def _order(call: Call, given: Sequence[Id]) -> int:
    known = call.edit.literal(given[0]) if given else None
    return _STRONGEST if known is None else names.MEMORY_ORDERS.get(known, _STRONGEST)


def _fenced(call: Call, flags: Id, order: int) -> Id:
    known = call.edit.literal(flags)
    memories = sum(bits for flag, bits in names.FENCE_FLAGS.items() if flag & (3 if known is None else known))
    return call.edit.uint(memories and memories | order)


@rewrites(f"(?:{_GROUP}_)?barrier")
def _barrier(call: Call, group: str | None) -> Id:
    scope, (flags, *given) = names.GROUP_SCOPES[group or "work_group"], call.arguments
    return call.emit(
        Op.ControlBarrier, call.edit.uint(scope), _scope(call, given, scope), _fenced(call, flags, _STRONGEST)
    )


@rewrites("intel_work_group_barrier_(arrive|wait)")
def _split_barrier(call: Call, half: str) -> Id:
    (flags, *given), order = call.arguments, MemorySemantics.Release if half == "arrive" else MemorySemantics.Acquire
    operands = call.edit.uint(Scope.Workgroup), _scope(call, given, Scope.Workgroup), _fenced(call, flags, order)
    return call.emit(Op.by_name[f"OpControlBarrier{half.title()}INTEL"], *operands)


@rewrites("(|read_|write_)mem_fence")
def _fence(call: Call, kind: str) -> Id:
    return call.emit(
        Op.MemoryBarrier, call.edit.uint(Scope.Workgroup), _fenced(call, call.arguments[0], _FENCE_ORDERS[kind])
    )


@rewrites("atomic_work_item_fence")
def _work_item_fence(call: Call) -> Id:
    flags, order, scope = call.arguments
    return call.emit(Op.MemoryBarrier, _scope(call, [scope], Scope.Device), _fenced(call, flags, _order(call, [order])))


@rewrites("get_fence")
def _get_fence(call: Call) -> Id:
    """The bits for local and global memory are OpenCL C's flags, moved up."""
    semantics = call.emit(Op.GenericPtrMemSemantics, *call.arguments)
    return call.emit(Op.UDiv, semantics, call.edit.constant(call.type, MemorySemantics.WorkgroupMemory))


def _update(call: Call, name: str, scope: Id, order: int, values: Sequence[Id]) -> Id:
    edit = call.edit
    address = edit.point_at(call.type, call.arguments[0])
    if name == "sub" and call.is_float(call.type):
        values = [edit.apply(Op.FNegate, values[0])]
    return call.emit(call.pick(names.ATOMICS[name], call.type), address, scope, edit.uint(order), *values)


@rewrites("atom(?:ic)?_" + any_of(names.ATOMICS))
def _old_atomic(call: Call, name: str) -> Id:
    return _update(call, name, call.edit.uint(Scope.Device), 0, call.arguments[1:])


@rewrites("atom(?:ic)?_cmpxchg")
def _old_compare_exchange(call: Call) -> Id:
    edit, (address, expected, new) = call.edit, call.arguments
    operands = edit.point_at(call.type, address), edit.uint(Scope.Device), edit.uint(0), edit.uint(0), new, expected
    return call.emit(Op.AtomicCompareExchange, *operands)


@rewrites(f"atomic_(?:fetch_{any_of(names.ATOMICS)}|exchange)(?:_explicit)?")
def _atomic_update(call: Call, name: str | None) -> Id:
    _, value, *given = call.arguments
    return _update(call, name or "xchg", _scope(call, given[1:], Scope.Device), _order(call, given), [value])


@rewrites("atomic_(load|store|flag_test_and_set|flag_clear)(?:_explicit)?")
def _atomic_access(call: Call, name: str) -> Id:
    edit, op = call.edit, Op.by_name["OpAtomic" + name.title().replace("_", "")]
    values, given = (call.arguments[1:2], call.arguments[2:]) if name == "store" else ([], call.arguments[1:])
    held = call.type if name == "load" else edit.type_of(values[0]) if values else edit.int_type(32)
    address = edit.point_at(held, call.arguments[0])
    operands = address, _scope(call, given[1:], Scope.Device), edit.uint(_order(call, given)), *values
    if op == Op.AtomicFlagTestAndSet:
        return call.from_bool(edit.emit(op, edit.bool_type(), *operands))
    return call.emit(op, *operands)


@rewrites("atomic_init")
def _atomic_init(call: Call) -> Id:
    address, value = call.arguments
    return call.emit(Op.Store, call.edit.point_at(call.edit.type_of(value), address), value)


@rewrites("atomic_compare_exchange_(?:strong|weak)(?:_explicit)?")
def _compare_exchange(call: Call) -> Id:
    edit, (address, mailbox, new, *given) = call.edit, call.arguments
    bits = edit.int_type(edit.width(edit.type_of(new)))
    address, mailbox, new = (
        edit.point_at(bits, address),
        edit.point_at(bits, mailbox),
        edit.convert(Op.Bitcast, bits, new),
    )
    expected = edit.emit(Op.Load, bits, mailbox)
    orders = edit.uint(_order(call, given)), edit.uint(_order(call, given[1:]))
    old = edit.emit(
        Op.AtomicCompareExchange, bits, address, _scope(call, given[2:], Scope.Device), *orders, new, expected
    )
    edit.emit(Op.Store, NO_ID, mailbox, old)
    return call.from_bool(edit.compare(Op.IEqual, old, expected))


@rewrites(f"{_GROUP}_(non_uniform_)?{any_of(names.GROUP_MODES)}_{any_of(names.GROUP_ARITHMETIC)}")
def _group_arithmetic(call: Call, group: str, non_uniform: str | None, mode: str, name: str) -> Id:
    edit, (value, *cluster) = call.edit, call.arguments
    stem = f"OpGroup{'NonUniform' * bool(non_uniform or cluster)}{call.pick(names.GROUP_ARITHMETIC[name], call.type)}"
    op, operands = (
        Op.by_name.get(stem) or Op.by_name[f"{stem}KHR"],
        (edit.uint(names.GROUP_SCOPES[group]), names.GROUP_MODES[mode]),
    )
    if name.startswith("logical"):
        return call.from_bool(edit.emit(op, edit.bool_type(), *operands, call.to_bool(value), *cluster))
    return call.emit(op, *operands, value, *cluster)


@rewrites(any_of(names.GROUP_FUNCTIONS))
def _group_function(call: Call, name: str) -> Id:
    edit, op = call.edit, names.GROUP_FUNCTIONS[name]
    operands = list(map(call.to_bool, call.arguments)) if op in names.TAKE_PREDICATE else call.arguments
    if op.slots[0].kind == "IdScope":
        operands = [edit.uint(Scope.Workgroup if name.startswith("work") else Scope.Subgroup), *operands]
    if op in names.GIVE_PREDICATE:
        return call.from_bool(edit.emit(op, edit.bool_type(), *operands))
    return call.emit(op, *operands)


@rewrites("sub_group_ballot_" + any_of(_BALLOT_COUNTS))
def _ballot_count(call: Call, name: str) -> Id:
    return call.emit(
        Op.GroupNonUniformBallotBitCount, call.edit.uint(Scope.Subgroup), _BALLOT_COUNTS[name], *call.arguments
    )


@rewrites(f"{_GROUP}_broadcast")
def _broadcast(call: Call, group: str) -> Id:
    edit, (value, source, *more) = call.edit, call.arguments
    if more:
        source = edit.emit(Op.CompositeConstruct, edit.vector_type(edit.type_of(source), 1 + len(more)), source, *more)
    return call.emit(Op.GroupBroadcast, edit.uint(names.GROUP_SCOPES[group]), value, source)


@rewrites(r"intel_sub_group_block_(read|write)(?:_u[cisl])?\d*")
def _block_access(call: Call, way: str) -> Id:
    edit, (place, *rest) = call.edit, call.arguments
    if edit.definitions[edit.type_of(place)].op is Op.TypeImage:
        return call.emit(Op.by_name[f"OpSubgroupImageBlock{way.title()}INTEL"], *call.arguments)
    address = edit.point_at(edit.scalar(edit.type_of(rest[0]) if rest else call.type), place)
    return call.emit(Op.by_name[f"OpSubgroupBlock{way.title()}INTEL"], address, *rest)


@rewrites("async_work_group_(strided_)?copy")
@rewrites("(__spirv_)GroupAsyncCopy")
def _async_copy(call: Call, strided: str | None) -> Id:
    edit, (target, source, count, *stride, event) = call.edit, call.arguments[-5 if strided else -4 :]
    ends = edit.point_at(call.pointee(), target), edit.point_at(call.pointee(), source)
    operands = [*ends, count, stride[0] if strided else edit.constant(edit.type_of(count), 1)]
    if edit.definitions[call.type].op == Op.TypeEvent:
        return call.emit(Op.GroupAsyncCopy, edit.uint(Scope.Workgroup), *operands, event)

    # Older LLVM IR has mere pointers for events. They cannot be handed on, so the copy finishes here.
    def copy_and_wait(entry: Id, *parameters: Id) -> Id:
        event_type, scope = edit.intern(Op.TypeEvent, NO_ID), edit.uint(Scope.Workgroup)
        holder = edit.emit(Op.Variable, edit.pointer_type(StorageClass.Function, event_type), StorageClass.Function)
        started = edit.emit(Op.GroupAsyncCopy, event_type, scope, *parameters, edit.intern(Op.ConstantNull, event_type))
        edit.emit(Op.Store, NO_ID, holder, started)
        edit.emit(Op.GroupWaitEvents, NO_ID, scope, edit.uint(1), holder)
        return edit.intern(Op.ConstantNull, call.type)

    return edit.call("async copy", call.type, operands, copy_and_wait)


@rewrites("wait_group_events|__spirv_GroupWaitEvents")
def _wait(call: Call) -> Id:
    """Where events are mere pointers, each copy has finished, and a null event stands for it."""
    edit, (count, events) = call.edit, call.arguments[-2:]
    events = edit.point_at(edit.intern(Op.TypeEvent, NO_ID), events)
    return call.emit(Op.GroupWaitEvents, edit.uint(Scope.Workgroup), count, events)
