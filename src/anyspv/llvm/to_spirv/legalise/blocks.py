"""Put blocks and allocas where SPIR-V wants them."""

from collections import defaultdict

from anyspv.graph import components, is_cycle, reach, reverse_postorder
from anyspv.llvm.ir.constants import unquoted
from anyspv.llvm.ir.model import Block, Function, Instruction
from anyspv.transforms.builtin_calls import is_builtin

_DERIVING = ("getelementptr", "addrspacecast", "bitcast", "select", "freeze")


def _successors(function: Function) -> dict[str, list[str]]:
    return {block.label: list(block.code[-1].labels) for block in function.blocks}


def order_blocks(function: Function) -> None:
    """Each block comes after its dominators, none is unreachable, and a phi names each predecessor once."""
    if not (entry := function.blocks[0]).label:
        number = sum(parameter.name[1:].isdigit() for parameter in function.parameters)
        entry = function.blocks[0] = Block(f"%{number}", entry.code)
    blocks = {block.label: block for block in function.blocks}
    order = reverse_postorder([entry.label], _successors(function).__getitem__)
    function.blocks[:], reached = [blocks[label] for label in order], set(order)
    for _, code in function.blocks:
        for at, phi in enumerate(code):
            if phi.op != "phi":
                break
            edges = {label: value for label, value in zip(phi.labels, phi.operands, strict=True) if label in reached}
            code[at] = phi._replace(operands=list(edges.values()), labels=list(edges))


def _kept_pointers(function: Function) -> set[str]:
    """Those that may be used again after their instruction has run a second time."""
    kept, sources = [], defaultdict[str, list[str]](list)
    for inst in function.instructions():
        names = [value.name for value in inst.operands]
        if inst.op in _DERIVING:
            sources[inst.name] += names
        elif inst.op == "call":
            borrows = inst.type[:3] != "ptr" and (inst.intrinsic or is_builtin(unquoted(inst.callee[1:])))
            kept += [
                name for at, name in enumerate(names) if not (borrows or "captures(none)" in inst.attributes_of(at))
            ]
        elif inst.op not in ("load", "icmp"):
            kept += names[:1] if inst.op == "store" else names
    return reach(sources, kept)


def place_allocas(function: Function) -> None:
    """Move to the first block each alloca of a fixed size, unless a loop needs new memory from it on every turn."""

    def is_fixed(inst: Instruction) -> bool:
        return inst.op == "alloca" and all(count.integer is not None for count in inst.operands)

    if not any(is_fixed(inst) for block in function.blocks[1:] for inst in block.code):
        return
    edges, kept = _successors(function), _kept_pointers(function)
    looping = {label for members in components(list(edges), edges) if is_cycle(members, edges) for label in members}
    for label, code in function.blocks[1:]:
        moved = {inst.name: inst for inst in code if is_fixed(inst) and not (label in looping and inst.name in kept)}
        code[:] = [inst for inst in code if inst.name not in moved]
        function.blocks[0].code[-1:-1] = moved.values()
