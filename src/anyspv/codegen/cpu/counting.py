"""How far values move in a loop's iteration, and how often it goes round. Only speed depends on these."""

from collections.abc import Sequence

from anyspv.codegen import ir
from anyspv.codegen.cpu.bounds import arithmetic_op, linear_step
from anyspv.codegen.ir import Block, Function, Node, cfg, incoming


def _increment(phi: Node, latch: Block) -> int | None:
    node, total = incoming(phi, latch), 0
    while arithmetic_op(node) in ("add", "ptradd") and (step := node.args[1].value) is not None:
        node, total = node.args[0], total + step
    return total if node is phi else None


def _step(node: Node, steps: Sequence[int]) -> int | None:
    """Overflow is ignored."""
    factor = node.args[-1].value
    match arithmetic_op(node):
        case "sext" | "zext" | "freeze":
            return steps[0]
        case "ashr" | "lshr" if factor is not None and 0 <= factor < 64:
            return steps[0] >> factor
        case "and" if factor is not None and factor > 1 << 28:
            return steps[0]
    return linear_step(node, steps) if any(steps) else 0


def steps_in(function: Function, loop: cfg.Loop) -> dict[Node, int | None]:
    """How far each value moves from one iteration to the next."""
    blocks = [block for block in function.blocks if block in loop.blocks]
    latch = next(block for block in blocks if loop.header in block.successors)
    steps = {phi: _increment(phi, latch) for phi in loop.header.phis}
    for node in (node for block in blocks for node in block.nodes() if node not in steps):
        known = [step for arg in node.args if (step := steps.get(arg, 0)) is not None]
        is_simple = node.op in ir.PURE and len(known) == len(node.args)
        steps[node] = _step(node, known) if is_simple else 0 if node.op == "primitive" and not node.args else None
    return steps


def trips_of(loop: cfg.Loop, blocks: Sequence[Block], steps: dict[Node, int | None]) -> int | None:
    """Roughly, if a counter is compared with a constant. One that starts at no constant is taken to start near 0."""
    for test in (block.condition for block in blocks if not loop.blocks.issuperset(block.successors)):
        if test and test.op == "icmp" and (end := test.args[1].value) is not None and (step := steps.get(test.args[0])):
            counters = [node for node in (test.args[0], *test.args[0].args) if node in loop.header.phis]
            start = next((arg.value for phi in counters for arg in phi.args if arg.value is not None), 0)
            return abs(end - start) // abs(step) or None
    return None
