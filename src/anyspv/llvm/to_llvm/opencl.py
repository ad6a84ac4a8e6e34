"""Barriers, atomics and group instructions as OpenCL C's built-in functions.

Each keeps its `__spirv_*` spelling where OpenCL C cannot say the same, as with a scope that is not a constant.
"""

from collections.abc import Callable

from anyspv.llvm.ir.constants import constant
from anyspv.llvm.ir.model import Value
from anyspv.llvm.ir.types import is_float, is_pointer, pointer, space_of, width
from anyspv.llvm.lowering.body import Body, Handlers
from anyspv.llvm.primitives import GENERIC, GLOBAL, LOCAL
from anyspv.llvm.to_llvm.friendly import argument, spelled_out
from anyspv.llvm.to_llvm.mangling import named, number, pointer_to
from anyspv.llvm.to_llvm.unit import Argument, call_builtin, unit_of
from anyspv.spirv.grammar import Enumerant, GroupOperation, Op, Scope
from anyspv.spirv.instruction import Id, Instruction
from anyspv.transforms.builtin_calls import names

HANDLERS = Handlers()

_SCOPES = {scope: value for value, scope in names.MEMORY_SCOPES.items()}
_GROUPS = {scope: name for name, scope in names.GROUP_SCOPES.items()}
_MODES = {mode: name for name, mode in names.GROUP_MODES.items()}
_ATOMICS = {op: name for name, ops in reversed(names.ATOMICS.items()) for op in ops}
_ACCESSES = {Op.AtomicLoad: "load", Op.AtomicStore: "store", Op.AtomicExchange: "exchange"}
_EXCHANGES = (Op.AtomicCompareExchange, Op.AtomicCompareExchangeWeak)
_ARITHMETIC = {
    Op.by_name[spelling]: name
    for name, stems in names.GROUP_ARITHMETIC.items()
    for stem in stems
    for spelling in (f"OpGroup{stem}", f"OpGroup{stem}KHR", f"OpGroupNonUniform{stem}")
    if spelling in Op.by_name
}
_EVENT = named("ocl_event")


def _spelling(*ops: Enumerant) -> Callable[[Callable[[Body, Instruction], Value | None]], None]:
    """Register a function that returns None, having written nothing, where OpenCL C has no spelling."""

    def register(write: Callable[[Body, Instruction], Value | None]) -> None:
        def handler(f: Body, inst: Instruction) -> Value:
            slots = zip(inst.op.slots, inst.operands, strict=False)
            fixed = [
                (slot.kind, f.module.integer(n)) for slot, n in slots if slot.kind in ("IdScope", "IdMemorySemantics")
            ]
            known = all(value in _SCOPES if kind == "IdScope" else value is not None for kind, value in fixed)
            return (write(f, inst) if known else None) or spelled_out(f, inst)

        HANDLERS.of(*ops)(handler)

    return register


def _known(f: Body, operand: Id) -> int:
    return f.module.integer(operand) or 0


def _flags(f: Body, semantics: Id) -> Argument:
    return constant("i32", sum(flag for flag, bit in names.FENCE_FLAGS.items() if _known(f, semantics) & bit)), "j"


def _order(f: Body, semantics: Id) -> Argument:
    value = max((value for value, bit in names.MEMORY_ORDERS.items() if _known(f, semantics) & bit), default=0)
    return constant("i32", value), named("memory_order")


def _scope(f: Body, scope: Id) -> Argument:
    return constant("i32", _SCOPES[Scope.by_value[_known(f, scope)]]), named("memory_scope")


def _group(f: Body, inst: Instruction) -> str | None:
    return _GROUPS.get(Scope.by_value[_known(f, inst.operands[0])])


def _is_old(f: Body) -> bool:
    return unit_of(f).target_env == "CL1.2"


@_spelling(Op.ControlBarrier)
def _barrier(f: Body, inst: Instruction) -> Value | None:
    execution, memory, semantics = inst.operands
    if _is_old(f) and _known(f, execution) == _known(f, memory) == Scope.Workgroup:
        return call_builtin(f, "void", "barrier", [_flags(f, semantics)])
    group = _group(f, inst)
    return call_builtin(f, "void", f"{group}_barrier", [_flags(f, semantics), _scope(f, memory)]) if group else None


@_spelling(Op.MemoryBarrier)
def _fence(f: Body, inst: Instruction) -> Value:
    scope, semantics = inst.operands
    if _is_old(f) and _known(f, scope) == Scope.Workgroup:
        return call_builtin(f, "void", "mem_fence", [_flags(f, semantics)])
    return call_builtin(
        f, "void", "atomic_work_item_fence", [_flags(f, semantics), _order(f, semantics), _scope(f, scope)]
    )


def _old_atomic(f: Body, inst: Instruction, name: str, values: list[Value]) -> Value | None:
    """OpenCL 1.2's are relaxed, and take only global and local integers."""
    address, type_, unsigned = f[inst.operands[0]], f.type(inst), inst.op in (Op.AtomicUMin, Op.AtomicUMax)
    relaxed = _order(f, inst.operands[2])[0].name == "0"
    if not (_is_old(f) and relaxed and type_ in ("i32", "i64") and space_of(address.type) in (GLOBAL, LOCAL)):
        return None
    held = number(type_, unsigned)
    arguments = [(address, pointer_to(held, space_of(address.type), "V")), *((value, held) for value in values)]
    return call_builtin(f, type_, f"{'atomic' if width(type_) == 32 else 'atom'}_{name}", arguments)


def _atomic_pointer(f: Body, inst: Instruction, type_: str) -> Argument:
    held = ("U7_Atomic", number(type_, inst.op in (Op.AtomicUMin, Op.AtomicUMax)))
    return f.reinterpret(f[inst.operands[0]], pointer(GENERIC)), pointer_to(held, GENERIC, "V")


@_spelling(*_ATOMICS, *_ACCESSES)
def _atomic(f: Body, inst: Instruction) -> Value | None:
    _, scope, semantics, *given = inst.operands
    values, name = [f[value] for value in given], _ATOMICS.get(inst.op)
    if name and (old := _old_atomic(f, inst, name, values)):
        return old
    result = f.type(inst) if inst.type else "void"
    if name in ("inc", "dec"):
        name, values = "add" if name == "inc" else "sub", [constant(result, 1)]
    held = values[0].type if values else result
    if is_pointer(held):
        return None
    operands = [(value, number(held, inst.op in (Op.AtomicUMin, Op.AtomicUMax))) for value in values]
    arguments = [_atomic_pointer(f, inst, held), *operands, _order(f, semantics), _scope(f, scope)]
    return call_builtin(f, result, f"atomic_{_ACCESSES.get(inst.op) or f'fetch_{name}'}_explicit", arguments)


@_spelling(*_EXCHANGES)
def _compare_exchange(f: Body, inst: Instruction) -> Value:
    _, scope, equal, unequal, new, expected = inst.operands
    if old := _old_atomic(f, inst, "cmpxchg", [f[expected], f[new]]):
        return old
    own, held, mailbox = f.module.types[inst.type], number(f.type(inst)), f.slot(inst)
    f.store_value(own, mailbox, f[expected], own.alignment)
    arguments = [
        _atomic_pointer(f, inst, f.type(inst)),
        (f.reinterpret(mailbox, pointer(GENERIC)), pointer_to(held, GENERIC)),
        (f[new], held),
        *(_order(f, equal), _order(f, unequal), _scope(f, scope)),
    ]
    call_builtin(f, "i1", "atomic_compare_exchange_strong_explicit", arguments)
    return f.load_value(own, mailbox, own.alignment)


def _as_int(f: Body, operand: Id, unsigned: bool = False) -> Argument:
    """OpenCL C has predicates as ints."""
    return (f.resize(f[operand], "i32"), "i") if f[operand].type == "i1" else argument(f, operand, unsigned)


def _call_for(f: Body, inst: Instruction, name: str, arguments: list[Argument]) -> Value:
    if f.type(inst) == "i1":
        return f.compare("ne", call_builtin(f, "i32", name, arguments), 0)
    return call_builtin(f, f.type(inst), name, arguments)


@_spelling(*_ARITHMETIC)
def _group_arithmetic(f: Body, inst: Instruction) -> Value | None:
    _, mode, value, *cluster = inst.operands
    if not _group(f, inst) or mode not in _MODES or f.module.type_of(value).kind == "vector":
        return None
    infix = "non_uniform_" * ("NonUniform" in inst.op.name and mode != GroupOperation.ClusteredReduce)
    unsigned = inst.op.name.endswith(("UMin", "UMax"))
    arguments = [_as_int(f, value, unsigned), *(argument(f, size, unsigned=True) for size in cluster)]
    return _call_for(f, inst, f"{_group(f, inst)}_{infix}{_MODES[mode]}_{_ARITHMETIC[inst.op]}", arguments)


@_spelling(*names.GROUP_FUNCTIONS.values())
def _group_function(f: Body, inst: Instruction) -> Value | None:
    scoped = inst.op.slots[0].kind == "IdScope"
    prefix, operands = _group(f, inst) if scoped else "intel", inst.operands[scoped:]
    spellings = [name for name, op in names.GROUP_FUNCTIONS.items() if op == inst.op and name.startswith(f"{prefix}_")]
    if not spellings or any(f.module.type_of(operand).kind == "pointer" for operand in operands):
        return None
    # Lanes, cluster sizes and ballots are unsigned; a rotation's distance is not.
    unsigned = [0 < at == len(operands) - 1 for at in range(len(operands))]
    if inst.op == Op.GroupNonUniformRotateKHR:
        unsigned[1] = False
    elif "Ballot" in inst.op.name:
        unsigned[0] = True
    arguments = [_as_int(f, *pair) for pair in zip(operands, unsigned, strict=True)]
    return _call_for(f, inst, spellings[-1 if len(operands) == 3 else 0], arguments)


@_spelling(Op.GroupBroadcast)
def _broadcast(f: Body, inst: Instruction) -> Value | None:
    group, (_, value, source) = _group(f, inst), inst.operands
    if not group or not (is_float(f[value].type) or f.module.type_of(value).scalar.kind == "int"):
        return None
    index = "i64" if group == "work_group" else "i32"
    ids = [(f.resize(part, index), number(index, unsigned=True)) for part in f.split(f[source])]
    return call_builtin(f, f.type(inst), f"{group}_broadcast", [argument(f, value), *ids])


@_spelling(Op.GroupAsyncCopy)
def _async_copy(f: Body, inst: Instruction) -> Value | None:
    element = f.module.type_of(inst.operands[1]).pointee
    if _group(f, inst) != "work_group" or not element or element.scalar.kind not in ("int", "float"):
        return None
    held, (target, source, count, stride, event) = number(f.unit.spell(element)), f.operands(inst, 1)
    ends = [(target, pointer_to(held, space_of(target.type))), (source, pointer_to(held, space_of(source.type), "K"))]
    sizes = [(f.resize(size, "i64"), "m") for size in (count, stride)]
    return call_builtin(f, event.type, "async_work_group_strided_copy", [*ends, *sizes, (event, _EVENT)])


@_spelling(Op.GroupWaitEvents)
def _wait(f: Body, inst: Instruction) -> Value | None:
    if _group(f, inst) != "work_group":
        return None
    count, events = f.operands(inst, 1)
    generic = f.reinterpret(events, pointer(GENERIC)), pointer_to(_EVENT, GENERIC)
    return call_builtin(f, "void", "wait_group_events", [(f.resize(count, "i32"), "i"), generic])
