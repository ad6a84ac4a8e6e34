"""The order in which a pack runs the blocks of a function when its lanes disagree.

A pack always runs the earliest block, in compact order, at which any of its lanes stands; the other lanes wait.
That is partial linearisation (Moll and Hack, 2018): a branch on which the lanes agree stays a branch.
"""

from collections.abc import Collection, Mapping, Sequence

from anyspv.codegen.ir import Block

Waiting = Mapping[Block, frozenset[Block]]
"""For each block, where other lanes may be waiting while it runs. Where none may, every lane is active."""

_NOWHERE: frozenset[Block] = frozenset()


def find_waiting(blocks: Sequence[Block], divergent: Collection[Block]) -> Waiting:
    """`blocks` is normalised, and `divergent` holds those whose branch may send lanes both ways."""
    number = {block: n for n, block in enumerate(blocks)}
    from_latch: dict[Block, frozenset[Block]] = {}
    while True:
        waiting, settled = dict.fromkeys(blocks, _NOWHERE) | from_latch, True
        for block in blocks if divergent else ():
            others = waiting[block]
            ways = [block.successors] if block in divergent else [[successor] for successor in block.successors]
            # The last way is for a block that no lane has reached.
            for places in filter(None, [*(others.union(way) for way in ways), others]):
                following = min(places, key=number.__getitem__)
                rest = places - {following}
                if number[following] > number[block]:
                    waiting[following] |= rest
                elif not rest <= waiting[following]:
                    from_latch[following], settled = from_latch.get(following, _NOWHERE) | rest, False
        if settled:
            return waiting


def joins(waiting: Waiting) -> set[Block]:
    """The blocks that lanes may reach by different edges, or in different iterations."""
    return {successor for block, others in waiting.items() for successor in block.successors if successor in others}
