"""Facts about a control-flow graph: order, dominators and loops. Nothing here changes the graph."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import TypeVar

from anyspv.codegen.ir import Block
from anyspv.spirv.dominators import immediate_dominators

T = TypeVar("T", bound=Hashable)


def reverse_postorder(entry: T, successors: Callable[[T], Sequence[T]]) -> list[T]:
    """What `entry` reaches; of two successors, the first comes first where the graph allows."""
    order, seen, stack = [], {entry}, [(entry, reversed(successors(entry)))]
    while stack:
        for following in stack[-1][1]:
            if following not in seen:
                seen.add(following)
                stack.append((following, reversed(successors(following))))
                break
        else:
            order.append(stack.pop()[0])
    return order[::-1]


def reachable(entry: Block) -> list[Block]:
    return reverse_postorder(entry, lambda block: block.successors)


def predecessors(blocks: Iterable[Block]) -> dict[Block, list[Block]]:
    table: dict[Block, list[Block]] = {block: [] for block in blocks}
    for block in table:
        for successor in block.successors:
            if successor in table:
                table[successor].append(block)
    return table


def dominators(blocks: Sequence[Block]) -> dict[Block, Block]:
    """The immediate dominator of each of a function's blocks. The first is the entry, and dominates itself."""
    entry = blocks[0]
    return {entry: entry} | immediate_dominators(entry, {block: block.successors for block in blocks})


def cycles(blocks: Sequence[Block]) -> list[list[Block]]:
    """The strongly connected components that loop, by Kosaraju's method, using only edges among `blocks`."""
    before = predecessors(blocks)

    def inside(block: Block | None) -> Sequence[Block | None]:
        return blocks if block is None else [successor for successor in block.successors if successor in before]

    found, placed = [], set()
    for root in filter(None, reverse_postorder(None, inside)):
        if root in placed:
            continue
        component = [root]
        placed.add(root)
        for block in component:
            fresh = [source for source in before[block] if source not in placed]
            placed.update(fresh)
            component += fresh
        if len(component) > 1 or root in root.successors:
            found.append(component)
    return found


@dataclass(eq=False)
class Loop:
    header: Block
    parent: "Loop | None"
    depth: int
    blocks: set[Block] = field(repr=False)  # those of inner loops included


def innermost_loops(blocks: Sequence[Block]) -> dict[Block, Loop]:
    """The loop around each block that is in one. The graph must be reducible, and `blocks` ordered by dominance."""
    number = {block: n for n, block in enumerate(blocks)}
    table: dict[Block, Loop] = {}
    work: list[tuple[Sequence[Block], Loop | None]] = [(blocks, None)]
    while work:
        area, parent = work.pop()
        for component in cycles(area):
            header, *rest = sorted(component, key=number.__getitem__)
            loop = Loop(header, parent, parent.depth + 1 if parent else 1, set(component))
            table.update(dict.fromkeys(component, loop))
            work.append((rest, loop))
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
