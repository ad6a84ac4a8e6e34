"""Scalars that move by a constant from one row of a pack to the next.

Each row's is then the first's plus a constant, which an access takes as its displacement. LLVM seldom sees this
for itself, as an `int` index may wrap: it keeps a register for each row, and spills them.
"""

from anyspv.codegen import ir
from anyspv.codegen.cpu.bounds import arithmetic_op, linear_step
from anyspv.codegen.cpu.pack import Pack
from anyspv.codegen.cpu.strides import Check, is_signed
from anyspv.codegen.ir import Node


def _step_of(pack: Pack, node: Node) -> int | None:
    return pack.row_steps.get(node) if pack.shapes[node].by_row else 0


def _never_wraps(pack: Pack, node: Node) -> bool:
    """Whether the steps of the node's first operand are true ones."""
    span = pack.row_steps[node.args[0]] * (pack.rows - 1)
    return pack.shapes.bounds.never_wraps(node.args[0], span, is_signed(node))


def span_to_test(pack: Pack, node: Node) -> int:
    """How far a widening's operand moves down the pack, if the node's step counts on its guard for that."""
    is_tested = node in pack.row_steps and node.op in ("sext", "zext") and pack.shapes.checks.get(node) == Check.NO_WRAP
    return pack.row_steps[node] * (pack.rows - 1) if is_tested else 0


def _step(pack: Pack, node: Node, steps: list[int]) -> int | None:
    constant, size = node.args[-1].value, ir.bits(node.args[0].type)
    match arithmetic_op(node):
        case "sext" | "zext" if pack.shapes.checks.get(node) == Check.NO_WRAP:
            lanes = abs(pack.shapes[node.args[0]].stride or 0) * pack.width
            return steps[0] if 2 * (abs(steps[0]) * pack.rows + lanes) < 1 << size else None
        case "sext" | "zext" if _never_wraps(pack, node):
            return steps[0]
        case "ashr" | "lshr" if constant is not None and 0 <= constant < size and _never_wraps(pack, node):
            return None if steps[0] % (1 << constant) else steps[0] >> constant
    return linear_step(node, steps)


def note_step(pack: Pack, node: Node) -> int | None:
    """Of a pure node with a stride."""
    if not pack.shapes[node].by_row:
        return None
    steps = [step for arg in node.args if (step := _step_of(pack, arg)) is not None]
    if len(steps) < len(node.args) or not any(steps):
        return None
    if (step := _step(pack, node, steps)) is not None:
        step = pack.row_steps[node] = ir.signed(step, ir.bits(node.type))
    return step
