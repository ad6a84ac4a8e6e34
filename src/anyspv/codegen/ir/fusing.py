"""Decide which products fuse with a sum.

LLVM would decide by the blocks that it sees, which differ with the pack, and a Vulkan driver may fuse none.
"""

from collections import Counter

from anyspv.codegen.ir import Block, Function, Node


def _may_fuse(node: Node) -> bool:
    return node.type != "half" and not node.flags.isdisjoint({"contract", "fast"})


def _fuse(block: Block, node: Node, side: int) -> None:
    """The sum becomes the fused operation."""
    (left, right), addend = node.args[side].args, node.args[1 - side]
    if node.op == "fsub" and side:
        left = block.add("fneg", node.type, left)
    elif node.op == "fsub":
        addend = block.add("fneg", node.type, addend)
    node.flags &= node.args[side].flags
    node.op, node.attr, node.args = "intrinsic", "fmuladd", [left, right, addend]


def fuse_products(function: Function) -> None:
    uses = Counter(value for value, _ in function.uses())
    for block in function.blocks:
        body, block.body = block.body, []
        products = {node for node in body if node.op == "fmul" and _may_fuse(node) and uses[node] == 1}
        for node in body:
            is_sum = node.op in ("fadd", "fsub") and _may_fuse(node)
            if is_sum and (sides := [n for n, arg in enumerate(node.args) if arg in products]):
                _fuse(block, node, sides[0])
            block.body.append(node)
    function.remove_dead()
    for node in function.nodes():
        if "contract" in node.flags and "reassoc" not in node.flags:
            node.flags -= {"contract"}
