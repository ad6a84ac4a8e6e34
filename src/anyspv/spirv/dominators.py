"""Dominators of a control-flow graph, by Lengauer and Tarjan's method: near linear whatever its shape."""

from collections.abc import Mapping, Sequence
from typing import TypeVar

Node = TypeVar("Node")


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
    """Every node reachable from `entry`, but for that one, with its immediate dominator."""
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
