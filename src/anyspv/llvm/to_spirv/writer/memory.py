"""Variables, addresses, loads, stores, copies and atomics."""

from anyspv.llvm.ir.constants import constant, unquoted
from anyspv.llvm.ir.model import Access, Instruction
from anyspv.llvm.ir.types import scalar, width
from anyspv.llvm.to_spirv.legalise.atomics import SWAP
from anyspv.llvm.to_spirv.writer.body import Body, writes
from anyspv.spirv.grammar import Decoration, MemoryAccess, MemorySemantics, Op, Scope
from anyspv.spirv.instruction import NO_ID, Id
from anyspv.spirv.validate.rules import MAX_ALIGNMENT

_ORDERS = {
    "acquire": MemorySemantics.Acquire,
    "release": MemorySemantics.Release,
    "acq_rel": MemorySemantics.AcquireRelease,
    "seq_cst": MemorySemantics.SequentiallyConsistent,
}
_ALL_MEMORY = MemorySemantics.WorkgroupMemory | MemorySemantics.CrossWorkgroupMemory
_SCOPES = {"singlethread": Scope.Invocation, "workitem": Scope.Invocation, "subgroup": Scope.Subgroup}
_SCOPES |= {"wavefront": Scope.Subgroup, "workgroup": Scope.Workgroup, "device": Scope.Device, "agent": Scope.Device}
_UPDATES = {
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
    "fadd": Op.AtomicFAddEXT,
    "fmin": Op.AtomicFMinEXT,
    "fmax": Op.AtomicFMaxEXT,
}


def _semantics(f: Body, ordering: str) -> Id:
    """An order holds for every address space in LLVM, but in SPIR-V only for those named."""
    return f.edit.uint(_ORDERS.get(ordering, 0) | _ALL_MEMORY)


def _manner(f: Body, access: Access) -> tuple[Id, Id]:
    """A scope that we do not know is the widest."""
    return f.edit.uint(_SCOPES.get(access.scope.replace("_", ""), Scope.CrossDevice)), _semantics(f, access.ordering)


def _memory_operands(alignment: int, volatile: bool, nontemporal: bool = False) -> tuple[int, ...]:
    mask = MemoryAccess.Volatile * volatile | MemoryAccess.Nontemporal * nontemporal
    return (mask | MemoryAccess.Aligned, min(alignment, MAX_ALIGNMENT)) if alignment else (mask,)


@writes("alloca")
def allocate(f: Body, inst: Instruction, in_first_block: bool = False) -> Id:
    if in_first_block:
        address = f.edit.variable(f.type(inst.inner))
    else:
        count = f[inst.operands[0] if inst.operands else constant("i64", 1)]
        address = f.emit(Op.VariableLengthArrayINTEL, f.unit.pointer("ptr", inst.inner), count)
    if inst.access.alignment:
        f.edit.decorate(address, Decoration.Alignment, inst.access.alignment)
    if not inst.name.startswith("%anyspv."):
        f.unit.name(address, unquoted(inst.name[1:]))
    return address


@writes("@stacksave")
def _save(f: Body, inst: Instruction) -> Id:
    if f.has_dynamic_memory:
        return f.emit(Op.SaveMemoryINTEL, f.type("ptr"))
    return f.edit.intern(Op.ConstantNull, f.type(inst.type))


@writes("@stackrestore")
def _restore(f: Body, inst: Instruction) -> Id:
    return f.apply(Op.RestoreMemoryINTEL, inst, f.pointing(inst.operands[0], "i8")) if f.has_dynamic_memory else NO_ID


@writes("getelementptr")
def _address(f: Body, inst: Instruction) -> Id:
    base, *indices = inst.operands
    if not indices:
        return f[base]
    reached = inst.inner
    for index in indices[1:]:
        parts = f.unit.layout.parts(reached)
        reached = parts.members[0 if parts.kind == "array" else index.integer or 0] if parts else scalar(reached)
    start = f.pointing(base, inst.inner)
    op = Op.InBoundsPtrAccessChain if "inbounds" in inst.flags else Op.PtrAccessChain
    return f.emit(op, f.edit.pointer_type(f.edit.storage(start), f.type(reached)), start, *map(f.exact, indices))


@writes("load", "store")
def _access(f: Body, inst: Instruction) -> Id:
    address, loads = f.pointing(inst.address, inst.accessed_type), inst.op == "load"
    value = [] if loads else [f.exact(inst.operands[0])]
    if inst.access.ordering:
        return f.apply(Op.AtomicLoad if loads else Op.AtomicStore, inst, address, *_manner(f, inst.access), *value)
    operands = _memory_operands(inst.access.alignment, "volatile" in inst.flags, bool(inst.attached("!nontemporal")))
    return f.apply(Op.Load if loads else Op.Store, inst, address, *value, *operands)


@writes("@memcpy")
def _copy(f: Body, inst: Instruction) -> Id:
    target, source, nbytes, volatile = inst.operands
    if nbytes.integer == 0 or nbytes.name in ("undef", "poison"):  # SPIR-V forbids that size
        return NO_ID
    size = f[nbytes] if nbytes.integer is None else f[constant("i64", nbytes.integer % (1 << width(nbytes.type)))]
    operands = _memory_operands(min(inst.alignment_of(0), inst.alignment_of(1)), bool(volatile.integer))
    return f.apply(Op.CopyMemorySized, inst, f.pointing(target, "i8"), f.pointing(source, "i8"), size, *operands)


@writes("fence")
def _fence(f: Body, inst: Instruction) -> Id:
    return f.apply(Op.MemoryBarrier, inst, *_manner(f, inst.access))


@writes("atomicrmw")
def _update(f: Body, inst: Instruction) -> Id:
    address = f.pointing(inst.address, inst.type)
    return f.apply(_UPDATES[inst.detail], inst, address, *_manner(f, inst.access), f[inst.operands[1]])


@writes(f"@{SWAP}")
def _swap(f: Body, inst: Instruction) -> Id:
    address, expected, new = inst.operands
    orders = *_manner(f, inst.access), _semantics(f, inst.access.failure)
    return f.apply(Op.AtomicCompareExchange, inst, f.pointing(address, inst.type), *orders, f[new], f[expected])
