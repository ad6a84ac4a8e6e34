"""Make one atomic update, which cannot fail, of a compare-and-exchange that is retried or expects what it just read.

In vectors, lanes that share an address would all go round again for each one that wins.
"""

from typing import NamedTuple

from anyspv.codegen import ir
from anyspv.codegen.ir import Block, Function, Node, cfg, incoming, ssa, verify


class Recipe(NamedTuple):
    """The new value of an update. It is in no function."""

    inputs: list[Node]  # stand for the old value, and then the update's operands after the address
    steps: list[Node]
    result: Node


def _bare(value: Node) -> Node:
    return _bare(value.args[0]) if value.op in ("bitcast", "freeze") else value


def _on_success(block: Block, exchange: Node) -> Block | None:
    """Where the block leads then, if that is what it tests."""
    test = block.condition
    if test is None or test.op != "icmp" or test.attr not in ("eq", "ne"):
        return None
    is_the_test = set(map(_bare, test.args)) == {exchange, _bare(exchange.args[1])}
    return block.successors[test.attr == "ne"] if is_the_test else None


def _recipe(old: Node, steps: list[Node], result: Node) -> tuple[Recipe, list[Node]]:
    """With the operands that it needs."""
    inside = {old, *steps}
    operands = [
        value for value in dict.fromkeys([result, *(a for node in steps for a in node.args)]) if value not in inside
    ]
    copies = {value: Node("input", value.type) for value in (old, *operands)}
    inputs = list(copies.values())
    for node in steps:
        copies[node] = Node(node.op, node.type, [copies[arg] for arg in node.args], node.attr, node.flags)
    return Recipe(inputs, [copies[node] for node in steps], copies[result]), operands


def _start_of_try(block: Block, exchange: Node) -> int | None:
    """Where in the block a try starts: it expects either what it has just read, or what the last one found."""
    old = _bare(exchange.args[1])
    if old.op == "load" and old in block.body and old.args[0] is exchange.args[0]:
        return block.body.index(old) if old.attr.ordering in ("", "monotonic", exchange.attr.ordering) else None
    is_carried = block in block.successors and block.phis == [old] and _bare(incoming(old, block)) is exchange
    return 0 if is_carried else None


def _rewrite(block: Block, exchange: Node, start: int) -> dict[Node, Node] | None:
    """What is to stand for the old value and the exchange, unless a try does anything more."""
    address, expected, new = exchange.args
    old = _bare(expected)
    changing, before, after = {old, exchange}, block.body[:start], list[Node]()
    later = set(block.body[block.body.index(exchange) :])  # a load among these may see the new value
    for node in (node for node in block.body[start:] if node not in (old, exchange)):
        varies = not changing.isdisjoint(node.args)
        # Nothing orders a plain load against a relaxed exchange, so once will do for all tries.
        is_fixed_load = node.op == "load" and not (varies or node.has_effect) and exchange.attr.ordering == "monotonic"
        if (node.op not in ir.PURE and not is_fixed_load) or node.type == "half":  # which may need helpers
            return None
        changing.update([node] * varies)
        (after if varies or node in later else before).append(node)
    if address in changing:
        return None
    needed = {new}
    for node in reversed(after):
        needed.update(node.args if node in needed else ())
    recipe, operands = _recipe(old, [node for node in after if node in needed], new)
    update = Node("atomicrmw", exchange.type, [address, *operands], exchange.attr._replace(operation=recipe))
    as_old = [Node("bitcast", old.type, [update])] if old.type != update.type else []
    block.body = [*before, update, *as_old, *after]
    return {exchange: update, old: (as_old or [update])[0]}


def _drop_failures(function: Function) -> None:
    """Remove the blocks that nothing leads to any more, and what phis took from lost edges."""
    function.blocks = cfg.reachable(function.blocks[0])
    before = cfg.predecessors(function.blocks)
    for block in function.blocks:
        for phi in block.phis:
            phi.attr, phi.args = list(before[block]), [incoming(phi, source) for source in before[block]]


def fold_retries(function: Function) -> None:
    replacements: dict[Node, Node] = {}
    for block in function.blocks:
        exchange = next((node for node in reversed(block.body) if node.op == "cmpxchg"), None)
        if not (exchange and ir.is_integer(exchange.type) and (onward := _on_success(block, exchange))):
            continue
        start = _start_of_try(block, exchange)
        if onward is not block and start is not None and (found := _rewrite(block, exchange, start)):
            replacements |= found
            block.jump(onward)
    if replacements:
        _drop_failures(function)
        function.substitute(replacements)
        ssa.remove_trivial_phis(function)
        function.remove_dead()
        verify.after("folding retries", function)
