"""The control flow of a function: where each block leads, and which dominates which."""

from anyspv.graph import immediate_dominators, immediate_post_dominators
from anyspv.spirv.grammar import Op
from anyspv.spirv.index import Block, Function
from anyspv.spirv.instruction import NO_ID, Id, Instruction
from anyspv.spirv.sections import TERMINATORS

RETURNS = frozenset({Op.Return, Op.ReturnValue})
MERGES = frozenset({Op.LoopMerge, Op.SelectionMerge})


def terminator(block: Block) -> Instruction:
    """Only debug information can follow it."""
    return next(filter(lambda inst: inst.op in TERMINATORS, block.body[::-1]))


def targets(inst: Instruction) -> tuple[Id, ...]:
    """The labels that a terminator or a merge instruction names."""
    if inst.op in (Op.Branch, Op.SelectionMerge):
        return inst.operands[:1]
    if inst.op == Op.LoopMerge:
        return inst.operands[:2]
    if inst.op == Op.BranchConditional:
        return inst.operands[1:3]
    return inst.operands[1::2] if inst.op == Op.Switch else ()


def successors(block: Block) -> tuple[Id, ...]:
    """Once for each edge."""
    return targets(terminator(block))


def edges_of(function: Function) -> dict[Id, tuple[Id, ...]]:
    return {block.label: successors(block) for block in function.blocks}


def dominators_of(function: Function) -> dict[Id, Id]:
    """The immediate dominator of each reachable block but the first, in depth-first order."""
    return immediate_dominators(function.blocks[0].label, edges_of(function))


def post_dominators_of(function: Function) -> dict[Id, Id]:
    """The immediate post-dominator of each block that leads to a return. NO_ID follows the returns."""
    returns = (block.label for block in function.blocks if terminator(block).op in RETURNS)
    return immediate_post_dominators(edges_of(function), returns, NO_ID)
