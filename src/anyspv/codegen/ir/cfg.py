"""Facts about a control-flow graph: order, dominators and loops. Nothing here changes the graph."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from anyspv import graph
from anyspv.codegen.ir import Block


def _edges(blocks: Iterable[Block]) -> dict[Block, list[Block]]:
    return {block: block.successors for block in blocks}


def reachable(entry: Block) -> list[Block]:
    return graph.reverse_postorder([entry], lambda block: block.successors)


def predecessors(blocks: Iterable[Block]) -> dict[Block, list[Block]]:
    return graph.reversed_edges(_edges(blocks))


def dominators(blocks: Sequence[Block]) -> dict[Block, Block]:
    """The immediate dominator of each of a function's blocks. The first is the entry, and dominates itself."""
    return {blocks[0]: blocks[0]} | graph.immediate_dominators(blocks[0], _edges(blocks))


def cycles(blocks: Sequence[Block]) -> list[list[Block]]:
    """The strongly connected components that loop, using only edges among `blocks`."""
    edges = _edges(blocks)
    return [component for component in graph.components(blocks, edges) if graph.is_cycle(component, edges)]


@dataclass(eq=False)
class Loop:
    header: Block
    parent: "Loop | None"
    depth: int
    blocks: set[Block] = field(repr=False)  # those of inner loops included


def innermost_loops(blocks: Sequence[Block]) -> dict[Block, Loop]:
    """The loop around each block that is in one. The graph must be reducible, and `blocks` ordered by dominance."""
    table: dict[Block, Loop] = {}
    for header, members in graph.loop_nest(blocks, _edges(blocks)):
        if members:
            parent = table.get(header)
            table.update(dict.fromkeys(members, Loop(header, parent, parent.depth + 1 if parent else 1, set(members))))
    return table


def compact_order(entry: Block) -> list[Block]:
    """A topological order, back edges aside, that keeps together each loop and what each block dominates in it."""
    order = reachable(entry)
    parent = dominators(order)
    loops = innermost_loops(order)
    children: dict[Block, list[Block]] = {block: [] for block in order}
    exits: dict[Block, list[Block]] = {block: [] for block in order}
    for block in order[1:]:
        # A block past the end of a loop waits for the whole loop, wherever in it its dominator is.
        left, loop = None, loops.get(parent[block])
        while loop and block not in loop.blocks:
            left, loop = loop, loop.parent
        (exits[left.header] if left else children[parent[block]]).append(block)
    result, stack = [], [entry]
    while stack:
        result.append(block := stack.pop())
        stack += reversed(children[block] + exits[block])
    return result
