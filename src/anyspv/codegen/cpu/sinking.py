"""Undo two habits of LLVM's that hide an address's stride.

It computes an index in both arms of a branch and merges the copies with a phi, which hides that every lane has the same
function of the same operands. And it turns a choice between two loads into one load from a choice of arrays.
"""

from collections.abc import Sequence
from dataclasses import replace

from anyspv.codegen import ir
from anyspv.codegen.ir import Block, Function, Node, verify

MAX_DEPTH = 4
MAX_SPLIT_LOADS = 16


def _common(copies: Sequence[Node], made: list[Node], depth: int) -> Node | None:
    """One node with the value of every copy, built in `made` from the operands that they share."""
    first = copies[0]
    if all(copy is first for copy in copies):
        return first
    if any((copy.op, copy.type) != (first.op, first.type) for copy in copies) or first.op not in (*ir.PURE, "const"):
        return None
    if any(copy.attr != first.attr for copy in copies) or (first.args and not depth):
        return None
    if first.op == "const":
        return first
    args = [_common(column, made, depth - 1) for column in zip(*(copy.args for copy in copies), strict=True)]
    if None in args:
        return None
    flags = first.flags.intersection(*(copy.flags for copy in copies))
    made.append(replace(first, args=[arg for arg in args if arg], flags=flags))
    return made[-1]


def sink_common_operations(function: Function) -> None:
    """An operand of every copy dominates every predecessor, so it is there to be used in the phi's own block."""
    replacements = {}
    for block in function.blocks:
        for phi in block.phis:
            made: list[Node] = []
            if phi.type not in ir.FLOAT_BITS and (common := _common(phi.args, made, MAX_DEPTH)):
                block.body[:0] = made
                replacements[phi] = common
    function.substitute(replacements)
    verify.after("sinking", function)


def _choice_behind(load: Node) -> tuple[Node, list[Node]] | None:
    """The select between two parameters that its address starts from, and what is added to that."""
    address, terms = load.args[0], []
    while address.op == "ptradd":
        terms.append(address.args[1])
        address = address.args[0]
    is_choice = address.op == "select" and all(arg.op == "param" for arg in address.args[1:])
    return (address, terms[::-1]) if is_choice and terms else None


def split_chosen_loads(function: Function) -> None:
    """Only a few, since each costs a branch."""
    loads = {node: found for node in function.nodes() if node.op == "load" and (found := _choice_behind(node))}
    if not loads or len(loads) > MAX_SPLIT_LOADS:
        return
    blocks = []
    for block in function.blocks:
        body, condition, successors = block.body, block.condition, block.successors
        blocks.append(current := block)
        block.body = []
        for node in body:
            if node not in loads:
                current.body.append(node)
                continue
            (choice, terms), arms, after = loads[node], [Block(rare=block.rare) for _ in "ab"], Block(rare=block.rare)
            current.branch(current.add("freeze", "i1", choice.args[0]), *arms)
            for arm, address in zip(arms, choice.args[1:], strict=True):
                for term in terms:
                    address = arm.add("ptradd", address.type, address, term)
                arm.body.append(replace(node, args=[address]))
                arm.jump(after)
            node.op, node.args, node.attr = "phi", [arm.body[-1] for arm in arms], list(arms)
            after.phis.append(node)
            blocks += [*arms, current := after]
        current.condition, current.successors = condition, successors
        for phi in (phi for successor in successors for phi in successor.phis):
            phi.attr[phi.attr.index(block)] = current
    function.blocks = blocks
    function.remove_dead()
    verify.after("splitting loads", function)
