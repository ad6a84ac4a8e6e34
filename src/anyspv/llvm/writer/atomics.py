"""Keep LLVM's memory orders, which its back end weakens: it writes an atomic load or store as a plain one."""

import re

from anyspv.llvm.primitives import CONSTANT
from anyspv.llvm.text import Builder, Value, as_integers, constant, lanes, space_of, suffix, width
from anyspv.llvm.writer.syntax import Line, rewrite_lines
from anyspv.spirv.grammar import MemorySemantics, Op, Scope
from anyspv.spirv.module import Module
from anyspv.transforms.builtin_calls import DISGUISE
from anyspv.transforms.editor import Editor

_WANTED = re.compile(r"(?:load|store) atomic ")
_MANNER = re.compile(r'(.*?)( syncscope\("[^"]*"\))? (\w+)')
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


def _fenced(f: Builder, type_: str, access: str, scope: str, order: str) -> Value:
    """OpenCL has no atomics of 8 or 16 bits, and never tears an aligned access to so few."""
    if order in ("release", "seq_cst"):
        f.do(f"fence{scope} {order}")
    result = f.emit(type_, access)
    if order in ("acquire", "seq_cst"):
        f.do(f"fence{scope} {order}")
    return result


def _access(f: Builder, line: Line) -> Value | None:
    manner = _MANNER.fullmatch(line.fields[1]) if line.op in ("load", "store") else None
    if manner is None or manner[3] not in _ORDERS:
        return None
    first, scope = line.fields[0].removeprefix("atomic ").removeprefix("volatile "), manner[2] or ""
    plain = line._replace(fields=[first, manner[1]])
    address, type_ = plain.operand(1), first if line.op == "load" else plain.operand(0).type
    if lanes(type_) or type_ == "bfloat" or width(type_) not in (32, 64) or space_of(address.type) == CONSTANT:
        access = f"{line.op} volatile {first}, {address}, {line.fields[2]}"
        return _fenced(f, type_ if line.op == "load" else "void", access, scope, manner[3])
    bits, named = as_integers(type_), _SCOPES.get(scope[len(' syncscope("') : -2], Scope.CrossDevice)
    operands = [address, constant("i32", int(named)), constant("i32", int(_ORDERS[manner[3]] | _ALL_MEMORY))]
    symbol = f"@{DISGUISE}__spirv_Atomic{line.op.title()}_R{bits}_{suffix(address.type)}"
    if line.op == "load":
        return f.reinterpret(f.external(bits, symbol, operands), type_)
    return f.external("void", symbol, [*operands, f.reinterpret(plain.operand(0), bits)])


def expand_atomic_accesses(text: str) -> str:
    return rewrite_lines(text, "atomic", _WANTED, _access)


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
