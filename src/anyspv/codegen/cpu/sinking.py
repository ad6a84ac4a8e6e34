"""Undo LLVM's habit of computing an index in both arms of a branch and merging the copies with a phi.

The phi hides that every lane has the same function of the same operands, and with it the index's stride.
"""

from collections.abc import Sequence
from dataclasses import replace

from anyspv.codegen import ir
from anyspv.codegen.ir import Function, Node, verify

MAX_DEPTH = 4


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
