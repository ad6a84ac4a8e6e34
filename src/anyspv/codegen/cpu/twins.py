"""Undo LLVM's habit of computing an index in both arms of a branch and merging the twins with a phi.

The phi hides that every lane has the same function of the same operands, and with it the index's stride.
"""

from collections.abc import Sequence
from dataclasses import replace

from anyspv.codegen import ir
from anyspv.codegen.ir import Function, Node

MAX_DEPTH = 4


def _common(twins: Sequence[Node], made: list[Node], depth: int) -> Node | None:
    """One node with the value of every twin, built in `made` from the operands that they share."""
    first = twins[0]
    if all(twin is first for twin in twins):
        return first
    if any((twin.op, twin.type) != (first.op, first.type) for twin in twins) or first.op not in (*ir.PURE, "const"):
        return None
    if any(twin.attr != first.attr for twin in twins) or (first.args and not depth):
        return None
    if first.op == "const":
        return first
    args = [_common(column, made, depth - 1) for column in zip(*(twin.args for twin in twins), strict=True)]
    if None in args:
        return None
    flags = first.flags.intersection(*(twin.flags for twin in twins))
    made.append(replace(first, args=[arg for arg in args if arg], flags=flags))
    return made[-1]


def merge_twins(function: Function) -> None:
    """An operand of every twin dominates every predecessor, so it is there to be used in the phi's own block."""
    replacements = {}
    for block in function.blocks:
        for phi in block.phis:
            made: list[Node] = []
            if phi.type not in ir.FLOAT_BITS and (common := _common(phi.args, made, MAX_DEPTH)):
                block.body[:0] = made
                replacements[phi] = common
    function.substitute(replacements)
