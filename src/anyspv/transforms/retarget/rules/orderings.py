"""Memory orders that a device lacks."""

from anyspv.spirv.grammar import MemorySemantics, Op
from anyspv.spirv.instruction import NO_ID, Instruction
from anyspv.transforms.retarget.gaps import MEMORY_SCOPE_POSITIONS
from anyspv.transforms.retarget.quirks import ORDERS, orders_of, semantics_positions
from anyspv.transforms.retarget.rules.base import Rewriter, rule

_MEMORIES = MemorySemantics.WorkgroupMemory | MemorySemantics.CrossWorkgroupMemory


@rule("memory-orders", "relaxed-atomics", "missing-seq-cst", summary="used the strongest fences that it has")
def memory_orders(inst: Instruction, edit: Rewriter) -> None:
    at, is_weak = MEMORY_SCOPE_POSITIONS[inst.op], "missing-seq-cst" in edit.env.quirks
    strongest = MemorySemantics.AcquireRelease if is_weak else MemorySemantics.SequentiallyConsistent
    if inst.op.category != "Atomic":
        known = edit.literal(inst.operands[-1])
        semantics = (_MEMORIES if known is None else known & ~ORDERS) | strongest
        edit.change(inst, inst._replace(operands=(*inst.operands[:-1], edit.uint(semantics))))
        return
    orders, positions = orders_of(edit.module, inst), semantics_positions(inst)
    fence = Instruction(Op.MemoryBarrier, NO_ID, NO_ID, (inst.operands[at], edit.uint(strongest | _MEMORIES)))
    relaxed = tuple(edit.uint(0) if n in positions else operand for n, operand in enumerate(inst.operands))
    before, after = ([fence._replace()] * (orders != one) for one in (MemorySemantics.Acquire, MemorySemantics.Release))
    edit.change(inst, *before, inst._replace(operands=relaxed), *after)
