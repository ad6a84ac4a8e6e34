"""Orders, dominators and loops of a directed graph, given as a mapping from each node to its successors.

SPIR-V's blocks, the kernel IR's blocks and call graphs all use these. None recurses, so depth is no limit.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import TypeVar

Node = TypeVar("Node")


def reach(edges: Mapping[Node, Iterable[Node]], roots: Iterable[Node], stop: Node | None = None) -> set[Node]:
    """The roots, and all that they lead to other than by way of `stop`."""
    found = set(roots)
    stack = [node for node in found if node != stop]
    while stack:
        for other in edges.get(stack.pop(), ()):
            if other not in found:
                found.add(other)
                if other != stop:
                    stack.append(other)
    return found


def reversed_edges(edges: Mapping[Node, Iterable[Node]]) -> dict[Node, list[Node]]:
    """Each node's predecessors, once for each edge. Edges that leave the graph are left out."""
    sources: dict[Node, list[Node]] = {node: [] for node in edges}
    for node, successors in edges.items():
        for successor in successors:
            if successor in sources:
                sources[successor].append(node)
    return sources


def reverse_postorder(roots: Sequence[Node], successors: Callable[[Node], Sequence[Node]]) -> list[Node]:
    """What the roots reach; of two successors, the first comes first where the graph allows."""
    order: list[Node] = []
    path: list[Node] = []
    seen, stack = set(), [reversed(roots)]
    while stack:
        for following in stack[-1]:
            if following not in seen:
                seen.add(following)
                path.append(following)
                stack.append(reversed(successors(following)))
                break
        else:
            stack.pop()
            order += path[-1:]
            del path[-1:]
    return order[::-1]


def components(nodes: Sequence[Node], edges: Mapping[Node, Sequence[Node]]) -> list[list[Node]]:
    """The strongly connected components among `nodes`, in topological order, by Kosaraju's method."""
    members = set(nodes)
    inside = {node: [successor for successor in edges[node] if successor in members] for node in nodes}
    sources, found = reversed_edges(inside), []
    for root in reverse_postorder(nodes, inside.__getitem__):
        if root in members:
            members.remove(root)
            found.append(component := [root])
            for node in component:
                fresh = dict.fromkeys(source for source in sources[node] if source in members)
                members.difference_update(fresh)
                component += fresh
    return found


def is_cycle(component: Sequence[Node], edges: Mapping[Node, Sequence[Node]]) -> bool:
    return len(component) > 1 or component[0] in edges[component[0]]


def loop_nest(order: Sequence[Node], edges: Mapping[Node, Sequence[Node]]) -> Iterator[tuple[Node, list[Node]]]:
    """Each node, with the members of the loop that it heads, if it does; `order` is a reverse postorder.

    They come in a topological order, back edges aside, that keeps each loop together.
    """
    number = {node: n for n, node in enumerate(order)}
    stack = components(order, edges)[::-1]
    while stack:
        header, *rest = members = sorted(stack.pop(), key=number.__getitem__)
        yield header, members if is_cycle(members, edges) else []
        stack += components(rest, edges)[::-1]


def _depth_first(entry: Node, successors: Mapping[Node, Sequence[Node]]) -> tuple[dict[Node, int], list[int]]:
    """Each reachable node's preorder number, and each number's parent."""
    number: dict[Node, int] = {}
    parents: list[int] = []
    pending = [(entry, 0)]
    while pending:
        node, parent = pending.pop()
        if node not in number:
            number[node] = own = len(parents)
            parents.append(parent)
            pending += [(successor, own) for successor in successors[node]]
    return number, parents


def immediate_dominators(entry: Node, successors: Mapping[Node, Sequence[Node]]) -> dict[Node, Node]:
    """Of every node that `entry` reaches, but for that one, by Lengauer and Tarjan's method."""
    number, parents = _depth_first(entry, successors)
    nodes, count = list(number), len(parents)
    predecessors: list[list[int]] = [[] for _ in nodes]
    for node, own in number.items():
        for successor in successors[node]:
            predecessors[number[successor]].append(own)
    semi, best, dominator = list(range(count)), list(range(count)), [0] * count
    ancestor = [-1] * count  # the forest of the nodes done so far
    waiting: list[list[int]] = [[] for _ in nodes]

    def lowest_above(node: int) -> int:
        """The node of least semidominator on the forest's path to `node`, shortening that path."""
        path, at = [], node
        while ancestor[at] >= 0 and ancestor[ancestor[at]] >= 0:
            path.append(at)
            at = ancestor[at]
        for at in reversed(path):
            above = ancestor[at]
            if semi[best[above]] < semi[best[at]]:
                best[at] = best[above]
            ancestor[at] = ancestor[above]
        return best[node]

    for own in range(count - 1, 0, -1):
        semi[own] = min([semi[lowest_above(predecessor)] for predecessor in predecessors[own]])
        waiting[semi[own]].append(own)
        parent = ancestor[own] = parents[own]
        while waiting[parent]:
            other = waiting[parent].pop()
            lowest = lowest_above(other)
            dominator[other] = lowest if semi[lowest] < semi[other] else parent
    for own in range(1, count):
        if dominator[own] != semi[own]:
            dominator[own] = dominator[dominator[own]]
    return {nodes[own]: nodes[dominator[own]] for own in range(1, count)}


def immediate_post_dominators(
    edges: Mapping[Node, Sequence[Node]], exits: Iterable[Node], end: Node
) -> dict[Node, Node]:
    """The same for every node that leads to one of `exits`. `end` is a new node that follows those."""
    return immediate_dominators(end, reversed_edges(edges) | {end: list(exits)})
