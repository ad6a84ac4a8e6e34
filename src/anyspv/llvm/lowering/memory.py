"""Variables, loads, stores, copies and address arithmetic."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from anyspv.errors import InvalidModuleError, UnsupportedError
from anyspv.llvm.data import builtin_of, chain_steps, checked_alignment, read_variable
from anyspv.llvm.ir.constants import constant
from anyspv.llvm.ir.model import Value
from anyspv.llvm.lowering.body import Body, Handlers, is_aggregate
from anyspv.spirv.grammar import Decoration, MemoryAccess, Op, StorageClass
from anyspv.spirv.instruction import Id, Instruction
from anyspv.spirv.sections import ACCESS_CHAINS, VARIABLE_OPS
from anyspv.spirv.types import Type

HANDLERS = Handlers()


class _Access(NamedTuple):
    alignment: int
    volatile: bool


def _access(f: Body, inst: Instruction, address: Id, own: Type | None, operands: Sequence[Any]) -> _Access:
    """Read one set of memory operands."""
    mask = operands[0] if operands else 0
    if mask & MemoryAccess.Aligned:
        promised = checked_alignment(f.module, inst, operands[1])
    else:
        promised = 1 if own is None or address in f.unaligned else own.alignment
    volatile = bool(mask & MemoryAccess.Volatile) or Decoration.Volatile in f.module.decorations_of(address)
    return _Access(f.unit.alignment(own, promised), volatile)


@HANDLERS.of(*VARIABLE_OPS)
def _variable(f: Body, inst: Instruction) -> Value:
    if inst.operands[0] != StorageClass.Function:
        cause = f"a variable inside a function cannot have {inst.operands[0]} storage"
        raise InvalidModuleError(cause, remedy="declare it at program scope")
    variable = read_variable(f.module, inst)
    address = f.alloca(f.unit.storage(variable.type), variable.alignment, f"%v{inst.id:d}")
    if variable.initializer:
        f.assign(variable.type, address, variable.initializer, variable.alignment)
    return address


@HANDLERS.of(Op.Load)
def _load(f: Body, inst: Instruction) -> Value:
    own, address = f.module.types[inst.type], inst.operands[0]
    if (builtin := builtin_of(f.module, address)) is not None:  # most are loaded whole, and then need no memory
        return f.unit.builtin(f, builtin, f.type(inst))
    access = _access(f, inst, address, own, inst.operands[1:])
    f.unit.mark(f, inst)
    if not is_aggregate(own):
        return f.load_value(own, f[address], *access)
    result = f.slot(inst)
    f.store_value(own, result, f[address], *access)
    return result


@HANDLERS.of(Op.Store)
def _store(f: Body, inst: Instruction) -> None:
    address, value, *operands = inst.operands
    own = f.module.type_of(value)
    f.unit.mark(f, inst)
    f.assign(own, f[address], value, *_access(f, inst, address, own, operands))


@HANDLERS.of(Op.CopyMemory, Op.CopyMemorySized)
def _copy_memory(f: Body, inst: Instruction) -> None:
    target, source, *operands = inst.operands
    own = None
    if inst.op == Op.CopyMemorySized:
        nbytes: Value | int = f[operands.pop(0)]
    elif own := f.module.type_of(target).pointee or f.module.type_of(source).pointee:
        nbytes = own.size
    else:
        raise InvalidModuleError("neither pointer has a type", remedy="use OpCopyMemorySized")
    second = 1 + sum(len(flag.slots) for flag in MemoryAccess.bits(operands[0])) if operands else 0
    write = _access(f, inst, target, own, operands)
    read = _access(f, inst, source, own, operands[second:] or operands)
    f.unit.mark(f, inst)
    f.copy(f[target], f[source], nbytes, min(write.alignment, read.alignment), write.volatile or read.volatile)


@HANDLERS.of(*ACCESS_CHAINS)
def _access_chain(f: Body, inst: Instruction) -> Value:
    base, steps = chain_steps(f.module, inst)
    in_bounds = "InBounds" in inst.op.name and f.unit.trusts_promises
    address = f[base]
    for step in steps:
        nbytes: Value | int = step.nbytes
        if step.factor:
            nbytes = f.resize(f[step.factor], "i64", signed=True)
            if step.nbytes != 1:
                nbytes = f.binary("mul", nbytes, step.nbytes, ["nsw"] * in_bounds)
        address = f.offset(address, nbytes, ["inbounds"] * in_bounds)
    if base in f.unaligned or any(step.packed for step in steps):
        f.unaligned.add(inst.id)
    return f.reinterpret(address, f.type(inst))


def _pointee_size(f: Body, address: Id) -> int:
    pointee = f.module.type_of(address).pointee
    return pointee.size if pointee else 1


@HANDLERS.of(Op.PtrDiff)
def _pointer_difference(f: Body, inst: Instruction) -> Value:
    left, right = (f.reinterpret(address, "i64") for address in f.operands(inst))
    count = f.binary("sdiv", f.binary("sub", left, right), _pointee_size(f, inst.operands[0]) or 1)
    return f.resize(count, f.type(inst), signed=True)


@HANDLERS.of(Op.SizeOf)
def _size_of(f: Body, inst: Instruction) -> Value:
    if f.module.type_of(inst.operands[0]).pointee is None:
        raise UnsupportedError("an untyped pointer has no size to ask for", remedy="use a typed pointer")
    return constant(f.type(inst), _pointee_size(f, inst.operands[0]))
