"""Leave SSA form for an edit of the graph, and come back.

`demote` turns values into variables, written by `set` nodes and read by `get` nodes whose `attr` is the
demoted node. Edges can then be moved freely, and `promote` rebuilds the phis.
"""

from collections.abc import Collection, Mapping

from anyspv.codegen.ir import Block, Function, Node, cfg, const


def homes(function: Function) -> dict[Node, Block]:
    return {node: block for block in function.blocks for node in block.nodes()}


def assign(block: Block, variable: Node, value: Node) -> None:
    block.add("set", "void", value, attr=variable)


def read(block: Block, variable: Node) -> Node:
    return block.add("get", variable.type, attr=variable)


def demote_phis(function: Function) -> None:
    """Replace each phi by a read of a variable that the predecessors set."""
    for block in function.blocks:
        phis, block.phis = block.phis, []
        for phi in phis:
            variable = Node("local", phi.type)
            for source, value in zip(phi.attr, phi.args, strict=True):
                assign(source, variable, value)
            phi.op, phi.args, phi.attr = "get", [], variable
        block.body[:0] = phis


def demote(function: Function, values: Collection[Node]) -> None:
    """Pass each of `values` to other blocks through a variable. A phi's argument is read in its predecessor."""
    home = homes(function)

    def local_copy(value: Node, block: Block, reads: dict[Node, Node]) -> Node:
        if value not in values or home[value] is block:
            return value
        return reads.setdefault(value, Node("get", value.type, attr=value))

    for block in function.blocks:
        reads: dict[Node, Node] = {}
        for node in block.body:
            node.args = [local_copy(arg, block, reads) for arg in node.args]
        block.condition = block.condition and local_copy(block.condition, block, reads)
        for phi in (phi for successor in block.successors for phi in successor.phis):
            at = phi.attr.index(block)
            phi.args[at] = local_copy(phi.args[at], block, reads)
        for node in block.nodes():
            if node in values:
                assign(block, node, node)
        block.body[:0] = reads.values()


def promote(function: Function, loops: Mapping[Block, cfg.Loop] | None = None) -> None:
    """Replace every variable by phis. One that was never set reads as zero.

    Given `loops`, a value leaves its loop only through a phi in the block that the exit leads to.
    """
    before = cfg.predecessors(function.blocks)
    at_end: dict[tuple[Block, Node], Node] = {}
    at_start: dict[tuple[Block, Node], Node] = {}
    unfilled: list[tuple[Block, Node, Node]] = []
    replacements: dict[Node, Node] = {}

    def leaves_loop(source: Block, block: Block) -> bool:
        return loops is not None and source in loops and block not in loops[source].blocks

    def value_on_entry(block: Block, variable: Node) -> Node:
        passed = []
        while (found := at_start.get((block, variable))) is None:
            passed.append(block)
            sources = before[block]
            if len(sources) != 1 or leaves_loop(sources[0], block):
                found = block.add_phi(variable.type, {}) if sources else const(variable.type, 0)
                if sources:
                    unfilled.append((block, variable, found))
                break
            block = sources[0]
            if found := at_end.get((block, variable)):
                break
        at_start.update(((visited, variable), found) for visited in passed)
        return found

    exposed = []
    for block in function.blocks:
        for node in block.body:
            if node.op == "set":
                at_end[block, node.attr] = node.args[0]
            elif node.op == "get" and (block, node.attr) in at_end:
                replacements[node] = at_end[block, node.attr]
            elif node.op == "get":
                exposed.append((block, node))
        block.body = [node for node in block.body if node.op != "set"]
    for block, node in exposed:
        replacements[node] = value_on_entry(block, node.attr)
    while unfilled:
        block, variable, phi = unfilled.pop()
        phi.attr = list(before[block])
        phi.args = [at_end.get((source, variable)) or value_on_entry(source, variable) for source in phi.attr]
    function.substitute(replacements)
    remove_trivial_phis(function, loops)


def remove_trivial_phis(function: Function, loops: Mapping[Block, cfg.Loop] | None = None) -> None:
    """Drop each phi that merges one value only, unless it carries that value out of one of `loops`."""
    home = homes(function)
    replacements: dict[Node, Node] = {}

    def final(node: Node) -> Node:
        while node in replacements:
            node = replacements[node]
        return node

    changed = True
    while changed:
        changed = False
        for block in function.blocks:
            for phi in block.phis:
                if phi in replacements or len(merged := set(map(final, phi.args)) - {phi}) != 1:
                    continue
                (value,) = merged
                loop = loops.get(home[value]) if loops and value in home else None
                if loop is None or block in loop.blocks:
                    replacements[phi], changed = value, True
    function.substitute(replacements)
