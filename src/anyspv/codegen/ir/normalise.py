"""Bring any control-flow graph into the form that uniformity analysis and structuring need.

Afterwards the graph is reducible and has one return, in its last block. Each loop has a preheader, and one latch that
leads nowhere else. It is in LCSSA form: a value leaves a loop only through a phi. Blocks are in `cfg.compact_order`.
"""

from collections.abc import Sequence

from anyspv.codegen.ir import Block, Function, Node, cfg, const, incoming, ssa, verify


def redirect(source: Block, old: Block, new: Block) -> None:
    """Move an edge, leaving phis to the caller."""
    source.successors = [new if successor is old else successor for successor in source.successors]


def split_predecessors(sources: Sequence[Block], target: Block) -> Block:
    """Lead the edges from `sources` to `target` through one new block."""
    middle = Block(successors=[target], rare=target.rare)
    for phi in target.phis:
        merged = middle.add_phi(phi.type, {source: incoming(phi, source) for source in sources})
        kept = {source: value for source, value in zip(phi.attr, phi.args, strict=True) if source not in sources}
        phi.attr, phi.args = [*kept, middle], [*kept.values(), merged]
    for source in sources:
        redirect(source, target, middle)
    return middle


def _one_entry(entries: Sequence[Block], before: dict[Block, list[Block]]) -> None:
    """Give a cycle with several entries a new header, which dispatches on the entry that was meant."""
    choice = Node("local", "i32")
    header = test = Block()
    for number, entry in enumerate(entries):
        for source in before[entry]:
            edge = Block(successors=[header])
            ssa.assign(edge, choice, const("i32", number))
            redirect(source, entry, edge)
    for number, entry in enumerate(entries[:-1]):
        rest = entries[-1] if number == len(entries) - 2 else Block()
        test.branch(test.add("icmp", "i1", ssa.read(test, choice), const("i32", number), attr="eq"), entry, rest)
        test = rest


def _irreducible_entries(blocks: Sequence[Block], before: dict[Block, list[Block]]) -> list[Block]:
    """The entries of some cycle that has several, outermost first; empty if the graph is reducible."""
    work = [blocks]
    while work:
        for component in cfg.cycles(work.pop()):
            members = set(component)
            entries = [block for block in component if not members.issuperset(before[block])]
            if len(entries) > 1:
                return entries
            work.append([block for block in component if block is not entries[0]])
    return []


def _make_reducible(function: Function) -> None:
    demoted = False
    while entries := _irreducible_entries(function.blocks, before := cfg.predecessors(function.blocks)):
        if not demoted:
            ssa.demote_phis(function)
            ssa.demote(function, {node for node in function.nodes() if node.type != "void"})
            demoted = True
        _one_entry(entries, before)
        function.blocks = cfg.reachable(function.blocks[0])
    if demoted:
        ssa.promote(function)


def _unify_returns(function: Function) -> None:
    end = Block()
    for block in function.blocks:
        if not block.successors:
            block.jump(end)
    # An endless loop gets an exit that is never taken, so that every block leads to the return.
    for component in cfg.cycles(function.blocks):
        members = set(component)
        if all(members.issuperset(block.successors) for block in component):
            target = component[0]
            gate = split_predecessors([block for block in component if target in block.successors], target)
            gate.branch(const("i1", 1), target, end)
    function.blocks = cfg.reachable(function.blocks[0])


def _add_preheaders_and_latches(function: Function) -> None:
    before = cfg.predecessors(function.blocks)
    loops = dict.fromkeys(cfg.innermost_loops(function.blocks).values())
    for loop in loops:
        inner = [source for source in before[loop.header] if source in loop.blocks]
        outer = [source for source in before[loop.header] if source not in loop.blocks]
        for sources in (outer, inner):
            if len(sources) > 1 or sources[0].condition:
                split_predecessors(sources, loop.header)


def _form_lcssa(function: Function) -> None:
    loops, home = cfg.innermost_loops(function.blocks), ssa.homes(function)
    escaping = set()
    for value, place in function.uses():
        if (loop := loops.get(home[value]) if value in home else None) and place not in loop.blocks:
            escaping.add(value)
    ssa.demote(function, escaping)
    ssa.promote(function, loops)


def normalise(function: Function) -> None:
    function.blocks = cfg.reachable(function.blocks[0])
    _unify_returns(function)
    _make_reducible(function)
    _add_preheaders_and_latches(function)
    function.blocks = cfg.compact_order(function.blocks[0])
    _form_lcssa(function)
    function.remove_dead()
    verify.after("normalise", function, normalised=True)
