"""Atomics, fences and barriers.

Every atomic has the widest scope. A narrower one could not be trusted: llvm-spirv gives the OpenCL 1.2
functions work-group scope, even on global memory.
"""

from anyspv.errors import UnsupportedError
from anyspv.llvm.ir.constants import constant
from anyspv.llvm.ir.model import Value
from anyspv.llvm.ir.types import as_integers, lanes, width
from anyspv.llvm.kernel.builtins import barrier
from anyspv.llvm.kernel.unit import unit_of
from anyspv.llvm.lowering.body import Body, Handlers
from anyspv.llvm.primitives import BARRIER
from anyspv.spirv.grammar import MemorySemantics, Op, Scope
from anyspv.spirv.instruction import Id, Instruction

HANDLERS = Handlers()

_UPDATES = {
    Op.AtomicExchange: "xchg",
    Op.AtomicIAdd: "add",
    Op.AtomicISub: "sub",
    Op.AtomicIIncrement: "add",
    Op.AtomicIDecrement: "sub",
    Op.AtomicSMin: "min",
    Op.AtomicUMin: "umin",
    Op.AtomicSMax: "max",
    Op.AtomicUMax: "umax",
    Op.AtomicAnd: "and",
    Op.AtomicOr: "or",
    Op.AtomicXor: "xor",
    Op.AtomicFAddEXT: "fadd",
    Op.AtomicFMinEXT: "fmin",
    Op.AtomicFMaxEXT: "fmax",
}
_ORDERINGS = {(False, False): "monotonic", (True, False): "acquire", (False, True): "release", (True, True): "acq_rel"}


def _ordering(f: Body, semantics: Id, reads: bool = True, writes: bool = True) -> str:
    bits = f.module.integer(semantics)
    if bits is None or bits & MemorySemantics.SequentiallyConsistent:
        return "seq_cst"
    acquires = bits & (MemorySemantics.Acquire | MemorySemantics.AcquireRelease)
    releases = bits & (MemorySemantics.Release | MemorySemantics.AcquireRelease)
    return _ORDERINGS[reads and bool(acquires), writes and bool(releases)]


def _begin(f: Body, inst: Instruction, type_: str) -> int:
    """Returns the alignment."""
    if lanes(type_) or type_ == "i1":
        raise UnsupportedError(f"atomics on {type_} are not supported", remedy="use an integer or a float")
    unit_of(f).shares_memory = True
    f.unit.mark(f, inst)
    return width(type_) // 8


@HANDLERS.of(Op.AtomicLoad)
def _load(f: Body, inst: Instruction) -> Value:
    address, _, semantics = inst.operands
    alignment = _begin(f, inst, f.type(inst))
    return f.load(f.type(inst), f[address], alignment, ordering=_ordering(f, semantics, writes=False))


@HANDLERS.of(Op.AtomicStore, Op.AtomicFlagClear)
def _store(f: Body, inst: Instruction) -> None:
    address, _, semantics, *given = inst.operands
    value = f[given[0]] if given else constant("i32", 0)
    f.store(value, f[address], _begin(f, inst, value.type), ordering=_ordering(f, semantics, reads=False))


@HANDLERS.of(*_UPDATES)
def _update(f: Body, inst: Instruction) -> Value:
    address, _, semantics, *given = inst.operands
    _begin(f, inst, f.type(inst))
    value = f[given[0]] if given else constant(f.type(inst), 1)
    return f.update(_UPDATES[inst.op], f[address], value, _ordering(f, semantics))


@HANDLERS.of(Op.AtomicFlagTestAndSet)
def _test_and_set(f: Body, inst: Instruction) -> Value:
    address, _, semantics = inst.operands
    _begin(f, inst, "i32")
    return f.compare("ne", f.update("xchg", f[address], constant("i32", 1), _ordering(f, semantics)), 0)


@HANDLERS.of(Op.AtomicCompareExchange, Op.AtomicCompareExchangeWeak)
def _compare_exchange(f: Body, inst: Instruction) -> Value:
    address, _, equal, unequal, *values = inst.operands
    new, expected = (f.reinterpret(f[value], as_integers(f.type(inst))) for value in values)
    _begin(f, inst, new.type)
    old = f.compare_exchange(f[address], expected, new, _ordering(f, equal), _ordering(f, unequal, writes=False))
    return f.reinterpret(old, f.type(inst))


@HANDLERS.of(Op.MemoryBarrier)
def _fence(f: Body, inst: Instruction) -> None:
    unit_of(f).shares_memory = True
    # OpenCL 1.2's fences name no ordering, and LLVM has no fence without one.
    f.fence(_ordering(f, inst.operands[-1]).replace("monotonic", "acq_rel"))


def is_workgroup(f: Body, scope: Id) -> bool:
    """Tell the two execution scopes apart."""
    value = f.module.integer(scope)
    if value not in (Scope.Workgroup, Scope.Subgroup):
        name = "not a constant" if value is None else Scope.by_value.get(value, value)
        raise UnsupportedError(f"its execution scope is {name}", remedy="use the Workgroup or Subgroup scope")
    return value == Scope.Workgroup


def group_barrier(f: Body, inst: Instruction) -> None:
    f.unit.mark(f, inst)
    if is_workgroup(f, inst.operands[0]):
        barrier(f)
    else:
        f.external("void", "@anyspv.subgroup.barrier", [], BARRIER)


@HANDLERS.of(Op.ControlBarrier)
def _control_barrier(f: Body, inst: Instruction) -> None:
    beyond_group = f.module.integer(inst.operands[1]) in (Scope.Device, Scope.CrossDevice, None)
    if beyond_group:
        _fence(f, inst)
    group_barrier(f, inst)
    if beyond_group:
        _fence(f, inst)
