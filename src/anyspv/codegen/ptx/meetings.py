"""Find which lanes of a warp take part in each sub-group operation.

Since sm_70, lanes that have diverged need never meet again, so the hardware's active lanes are not the answer. Instead
every operation, barrier and loop around one gets a number, in the order of the control flow. A lane that reaches one
waits until every lane of its warp has reached one or has exited, and then those with the lowest number go on together.
"""

from anyspv.graph import loop_nest, reverse_postorder
from anyspv.llvm.ir import model as ll
from anyspv.llvm.ir.builder import Builder
from anyspv.llvm.ir.constants import constant
from anyspv.llvm.ir.edit import prepend_argument, prepend_parameter, rewrite_function, rewrite_module
from anyspv.llvm.ir.model import Value
from anyspv.llvm.primitives import KERNEL_SYMBOL, WHOLE

_SUBGROUP, _BARRIER = "@anyspv.subgroup.", "@anyspv.barrier"
_FIRST = Value("i32", "%meetings.first")  # a function's numbers follow from its call's
_LAST = constant("i32", -1)  # for what all must reach


def _among(f: Builder, inst: ll.Instruction, lanes: Value) -> Value:
    return f.external(inst.type, inst.callee.replace(_SUBGROUP, "@anyspv.among."), [lanes, *inst.operands])


def _meet(f: Builder, number: Value) -> Value:
    return f.external("i32", "@anyspv.meet", [number])


def _is_partial(inst: ll.Instruction) -> bool:
    return inst.callee.startswith(_SUBGROUP) and inst.attributes != WHOLE and inst.callee != f"{_SUBGROUP}barrier"


def _numbered(function: ll.Function, counts: dict[str, int]) -> tuple[dict[int, int], int]:
    """By the identity of an instruction, or of a loop's header, whose number follows those of the whole loop."""
    blocks = {block.label: block for block in function.blocks}
    numbers, count, open_loops = {}, 0, list[tuple[str, set[str], int]]()
    edges = {label: list(block.code[-1].labels) for label, block in blocks.items()}
    order = loop_nest(reverse_postorder([function.blocks[0].label], edges.__getitem__), edges)
    for label, members in [*order, ("", [])]:
        while open_loops and label not in open_loops[-1][1]:
            header, _, start = open_loops.pop()
            if count > start:
                numbers[id(blocks[header])], count = count, count + 1
        open_loops += [(label, set(members), count)] * bool(members)
        for inst in blocks[label].code if label else ():
            numbers[id(inst)] = count
            count += counts.get(inst.callee, _is_partial(inst))
    return numbers, count


def _add_meetings(module: ll.Module, function: ll.Function, counts: dict[str, int]) -> None:
    numbers, count = _numbered(function, counts)
    first = constant("i32", 0) if function.symbol == KERNEL_SYMBOL else _FIRST
    headers = (block for block in function.blocks if id(block) in numbers)
    starts = {id(next(inst for inst in block.code if inst.op != "phi")): numbers[id(block)] for block in headers}

    def rewrite(f: Builder, inst: ll.Instruction) -> Value | None:
        if id(inst) in starts:
            _meet(f, f.binary("add", first, starts[id(inst)]))
        if inst.callee in counts:
            return prepend_argument(f, inst, f.binary("add", first, numbers[id(inst)]))
        if inst.callee.startswith(_SUBGROUP):
            return _among(f, inst, _meet(f, f.binary("add", first, numbers[id(inst)]) if _is_partial(inst) else _LAST))
        if inst.callee == _BARRIER:
            _meet(f, _LAST)
        return None

    rewrite_function(Builder(module, "meetings."), function, rewrite)
    if count and function.symbol != KERNEL_SYMBOL:
        prepend_parameter(function, _FIRST)
        counts[function.symbol] = count


def name_lanes(module: ll.Module, may_diverge: bool) -> None:
    """Turn each `subgroup.NAME` into `among.NAME`, whose first operand is the lanes. Callees precede their callers.

    Unless the warp `may_diverge` before such an operation, that is all of them.
    """

    def for_all(f: Builder, inst: ll.Instruction) -> Value | None:
        return _among(f, inst, f.external("i32", "@anyspv.warp")) if inst.callee.startswith(_SUBGROUP) else None

    if not (may_diverge and any(map(_is_partial, module.instructions()))):
        rewrite_module(module, "whole", for_all)
        return
    counts: dict[str, int] = {}
    for function in module.definitions():
        _add_meetings(module, function, counts)
