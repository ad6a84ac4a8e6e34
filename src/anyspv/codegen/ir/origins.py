"""Which parameters and variables each value may point into."""

from collections.abc import Mapping

from anyspv.codegen import ir
from anyspv.codegen.ir import Function, Node

ELSEWHERE = Node("const", "ptr", attr=0)
"""The origin of a pointer that came out of memory: anything that was stored there, or that was there already."""

Origins = Mapping[Node, frozenset[Node]]

_NONE: frozenset[Node] = frozenset()
_OPAQUE = frozenset({"load", "atomicrmw", "cmpxchg", "asm"})


def _sources(node: Node) -> list[Node]:
    """The operands whose origins pass to the result."""
    match node.op:
        case "ptradd":
            return node.args if node.args[0].op == "const" else node.args[:1]
        case "select":
            return node.args[1:]
        case "icmp" | "fcmp" | "store":
            return []
    return [] if node.op in _OPAQUE else node.args


def find_origins(function: Function) -> Origins:
    """Integers have origins too, since a pointer may pass through one. A primitive's pointer is its own origin."""
    table = {leaf: frozenset({leaf}) for leaf in function.leaves() if ir.is_pointer(leaf.type)}
    users: dict[Node, list[Node]] = {}
    for node in function.nodes():
        for source in _sources(node):
            users.setdefault(source, []).append(node)
        if node.op == "inttoptr" or (node.op in _OPAQUE and ir.is_pointer(node.type)):
            table[node] = frozenset({ELSEWHERE})
        elif node.op == "primitive" and ir.is_pointer(node.type):
            table[node] = frozenset({node})
    work = list(table)
    while work:
        source = work.pop()
        for user in users.get(source, ()):
            if not table[source] <= (known := table.get(user, _NONE)):
                table[user] = known | table[source]
                work.append(user)
    return table


def written_origins(function: Function, origins: Origins) -> set[Node]:
    """What the function may write to."""
    written: set[Node] = set()
    escaped: set[Node] = set()
    for node in function.nodes():
        if node.op in ir.MEMORY and node.op != "load":
            written |= origins.get(node.args[0], _NONE)
            escaped |= origins.get(node.args[-1], _NONE)
        elif node.op == "asm":
            written.update(*(origins.get(arg, _NONE) for arg in node.args))
    return written | escaped if ELSEWHERE in written else written
