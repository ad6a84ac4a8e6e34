"""Atomics, fences and barriers, under Vulkan's memory model.

That model has no sequential consistency. The nearest is an acquire-release operation after an acquire-release fence.
"""

from collections.abc import Callable

from anyspv.codegen import ir
from anyspv.codegen.ir import Access, Node
from anyspv.codegen.vulkan import floats, integers, memory
from anyspv.codegen.vulkan.builder import Builder, Cell, Value, select
from anyspv.codegen.vulkan.memory import Region, Slice
from anyspv.errors import UnsupportedError
from anyspv.spirv.grammar import Capability, Enumerant, MemorySemantics, Op, Scope, StorageClass

_NATIVE = {
    "xchg": Op.AtomicExchange,
    "add": Op.AtomicIAdd,
    "sub": Op.AtomicISub,
    "and": Op.AtomicAnd,
    "or": Op.AtomicOr,
    "xor": Op.AtomicXor,
    "min": Op.AtomicSMin,
    "max": Op.AtomicSMax,
    "umin": Op.AtomicUMin,
    "umax": Op.AtomicUMax,
}
_INTRINSICS = {"min": "smin", "max": "smax", "umin": "umin", "umax": "umax"}
_FLOAT_OPERATIONS = {"fadd": "fadd", "fsub": "fsub", "fmin": "minnum", "fmax": "maxnum"}


def _semantics(builder: Builder, ordering: str, *, reads: bool = True, writes: bool = True) -> Value:
    acquires = reads and ordering in ("acquire", "acq_rel", "seq_cst")
    releases = writes and ordering in ("release", "acq_rel", "seq_cst")
    if not acquires and not releases:
        return builder.constant("i32", 0)
    flags = MemorySemantics
    order = flags.AcquireRelease if acquires and releases else flags.Acquire if acquires else flags.Release
    reach = flags.MakeVisible * acquires | flags.MakeAvailable * releases
    return builder.constant("i32", order | reach | flags.UniformMemory | flags.WorkgroupMemory)


def fence(builder: Builder, ordering: str) -> None:
    builder.do(Op.MemoryBarrier, builder.constant("i32", Scope.QueueFamily), _semantics(builder, ordering))


def barrier(builder: Builder, scope: Enumerant) -> None:
    reach = builder.constant("i32", scope)
    builder.do(Op.ControlBarrier, reach, reach, _semantics(builder, "acq_rel"))


def _updated(node: Node, old: Value, operands: list[Value]) -> Value:
    """What the node leaves in memory, in bits like its operands."""
    name, type_ = node.attr.operation, node.args[-1].type
    if node.op == "cmpxchg":
        return select(old.equals(operands[0]), operands[1], old)
    (operand,) = operands
    if node.op == "store" or name == "xchg":
        return operand
    if name in _FLOAT_OPERATIONS:
        held = integers.holder(type_)
        return floats.operate(_FLOAT_OPERATIONS[name], type_, old.view(held), operand.view(held)).bits
    if name in _INTRINSICS:
        return integers.intrinsic(_INTRINSICS[name], ir.bits(type_), old, operand)
    if name in _NATIVE:
        return integers.binary(name, ir.bits(type_), old, operand)
    raise UnsupportedError(f"it has the atomic operation {name}", remedy="use a compare-and-swap loop")


def _swap_until_done(within: Slice, scope: Value, ordering: str, update: Callable[[Value], Value]) -> Value:
    builder = scope.builder
    seen = Cell.holding(builder.emit(Op.AtomicLoad, within.word, within.pointer, scope, _semantics(builder, "")))
    with builder.loop():
        expected = seen.get()
        wanted = expected & within.others() | within.placed(update(within.taken_from(expected)))
        seen.set(found := _compare_exchange(within, scope, ordering, expected, wanted))
        builder.branch(found.equals(expected), builder.leave_loop)
    return within.taken_from(seen.get())


def _compare_exchange(within: Slice, scope: Value, ordering: str, expected: Value, wanted: Value) -> Value:
    builder = scope.builder
    manner = _semantics(builder, ordering), _semantics(builder, ordering, writes=False)
    return builder.emit(Op.AtomicCompareExchange, within.word, within.pointer, scope, *manner, wanted, expected)


def _add_float(address: Value, scope: Value, ordering: str, bits: Value) -> Value:
    builder = address.builder
    builder.require("shaderBufferFloat32AtomicAdd", Capability.AtomicFloat32AddEXT)
    pointer = builder.emit(Op.ConvertUToPtr, builder.pointer_type(StorageClass.PhysicalStorageBuffer, "float"), address)
    return builder.emit(
        Op.AtomicFAddEXT, "float", pointer, scope, _semantics(builder, ordering), bits.view("float")
    ).bits


def atomic(region: Region, node: Node, address: Value, operands: list[Value]) -> Value:
    """An atomic load, store, atomicrmw or cmpxchg. Operands and the old value are bits."""
    builder, ordering, name = address.builder, node.attr.ordering, node.attr.operation
    size = ir.size_of(node.args[1].type if operands else node.type)
    if region.scope is None:
        old = memory.load(region, address, size, Access(size))
        if operands:
            memory.store(region, address, size, Access(size), _updated(node, old, operands))
        return old
    if size == 8:
        shared = region.scope is Scope.Workgroup
        builder.require("shaderSharedInt64Atomics" if shared else "shaderBufferInt64Atomics", Capability.Int64Atomics)
    if ordering == "seq_cst":
        fence(builder, ordering)
    scope = builder.constant("i32", region.scope)
    if (name, node.type, region.tag) == ("fadd", "float", None) and builder.has("shaderBufferFloat32AtomicAdd"):
        return _add_float(address, scope, ordering, *operands)
    within = Slice.at(region, address, size)
    if node.op == "load":
        manner = _semantics(builder, ordering, writes=False)
        return within.taken_from(builder.emit(Op.AtomicLoad, within.word, within.pointer, scope, manner))
    if within.is_whole and node.op == "store":
        builder.do(Op.AtomicStore, within.pointer, scope, _semantics(builder, ordering, reads=False), *operands)
        return operands[0]
    if within.is_whole and node.op == "cmpxchg":
        return _compare_exchange(within, scope, ordering, *operands)
    if within.is_whole and name in _NATIVE:
        return builder.emit(_NATIVE[name], within.word, within.pointer, scope, _semantics(builder, ordering), *operands)
    return _swap_until_done(within, scope, ordering, lambda old: _updated(node, old, operands))
