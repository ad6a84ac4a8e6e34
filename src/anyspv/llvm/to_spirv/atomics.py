"""Keep LLVM's memory orders, which its back end weakens: it writes an atomic load or store as a plain one."""

from anyspv.llvm.ir import model as ll
from anyspv.llvm.ir.builder import Builder
from anyspv.llvm.ir.constants import constant
from anyspv.llvm.ir.edit import repeat, rewrite_module
from anyspv.llvm.ir.model import Access, Instruction, Value
from anyspv.llvm.ir.types import as_integers, lanes, space_of, suffix, width
from anyspv.llvm.primitives import CONSTANT
from anyspv.spirv.grammar import MemorySemantics, Op, Scope
from anyspv.spirv.module import Module
from anyspv.transforms.builtin_calls import DISGUISE
from anyspv.transforms.editor import Editor

_ORDERS = {
    "monotonic": MemorySemantics.Relaxed,
    "acquire": MemorySemantics.Acquire,
    "release": MemorySemantics.Release,
    "seq_cst": MemorySemantics.SequentiallyConsistent,
}
_SCOPES = {"singlethread": Scope.Invocation, "subgroup": Scope.Subgroup, "workgroup": Scope.Workgroup}
_SCOPES |= {"device": Scope.Device}
_ORDER_BITS = sum(_ORDERS.values()) | MemorySemantics.AcquireRelease
_ALL_MEMORY = MemorySemantics.WorkgroupMemory | MemorySemantics.CrossWorkgroupMemory
_TWO_ORDERS = (Op.AtomicCompareExchange, Op.AtomicCompareExchangeWeak)


def _fenced(f: Builder, inst: Instruction) -> Value:
    """OpenCL has no atomics of 8 or 16 bits, and never tears an aligned access to so few."""
    alignment, order, scope, _ = inst.access
    if order in ("release", "seq_cst"):
        f.fence(order, scope)
    result = repeat(f, inst, flags=["volatile"], access=Access(alignment), metadata=())
    if order in ("acquire", "seq_cst"):
        f.fence(order, scope)
    return result


def _access(f: Builder, inst: Instruction) -> Value | None:
    if inst.op not in ("load", "store") or inst.access.ordering not in _ORDERS:
        return None
    address, type_ = inst.address, inst.accessed_type
    if lanes(type_) or type_ == "bfloat" or width(type_) not in (32, 64) or space_of(address.type) == CONSTANT:
        return _fenced(f, inst)
    bits, scope = as_integers(type_), _SCOPES.get(inst.access.scope, Scope.CrossDevice)
    operands = [address, constant("i32", scope), constant("i32", _ORDERS[inst.access.ordering] | _ALL_MEMORY)]
    symbol = f"@{DISGUISE}__spirv_Atomic{inst.op.title()}_R{bits}_{suffix(address.type)}"
    if inst.op == "load":
        return f.reinterpret(f.external(bits, symbol, operands), type_)
    return f.external("void", symbol, [*operands, f.reinterpret(inst.operands[0], bits)])


def expand_atomic_accesses(module: ll.Module) -> None:
    rewrite_module(module, "atomic", _access)


def order_all_memory(module: Module) -> Module:
    """An order holds for every address space in LLVM, but in SPIR-V for those named, and the back end names none."""
    edit = Editor(module)
    ordering = module.with_opcode(Op.MemoryBarrier, *(op for op in module.opcodes if op.category == "Atomic"))
    for inst in ordering:
        operands = list(inst.operands)
        for at in (1,) if inst.op is Op.MemoryBarrier else (2, 3) if inst.op in _TWO_ORDERS else (2,):
            if (bits := edit.literal(operands[at]) or 0) & _ORDER_BITS:
                operands[at] = edit.uint(bits | _ALL_MEMORY)
        edit.change(inst, inst._replace(operands=tuple(operands)))
    return edit.finish() if ordering else module
