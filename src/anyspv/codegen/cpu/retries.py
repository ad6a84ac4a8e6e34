"""Make one atomic update of a loop that repeats a compare-and-exchange until it succeeds.

In vectors, lanes that share an address would all go round again for each one that wins.
"""

from typing import NamedTuple

from anyspv.codegen import ir
from anyspv.codegen.ir import Block, Function, Node, incoming, verify


class Recipe(NamedTuple):
    """The new value of an update. It is in no function."""

    inputs: list[Node]  # stand for the old value, and then the update's operands after the address
    steps: list[Node]
    result: Node


def _bare(value: Node) -> Node:
    return _bare(value.args[0]) if value.op in ("bitcast", "freeze") else value


def _ends_on_success(block: Block, exchange: Node) -> bool:
    test, ends_if = block.condition, block.successors[1] is block
    if test is None or test.op != "icmp" or test.attr != ("eq" if ends_if else "ne"):
        return False
    return set(map(_bare, test.args)) == {exchange, _bare(exchange.args[1])}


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


def _rewrite(block: Block, exchange: Node) -> dict[Node, Node] | None:
    """What is to stand for the old value and the exchange, unless the loop does anything more."""
    address, expected, new = exchange.args
    old = _bare(expected)  # either what the last try found, or what this one has just read
    is_carried = block.phis == [old] and _bare(incoming(old, block)) is exchange
    if not (is_carried or (not block.phis and old in block.body and old.op == "load" and old.args[0] is address)):
        return None
    changing, before, after = {old, exchange}, list[Node](), list[Node]()
    for node in (node for node in block.body if node not in (old, exchange)):
        varies = not changing.isdisjoint(node.args)
        # Nothing orders a plain load against a relaxed exchange, so once will do for all tries.
        is_fixed_load = node.op == "load" and not (varies or node.has_effect) and exchange.attr.ordering == "monotonic"
        if (node.op not in ir.PURE and not is_fixed_load) or node.type == "half":  # which may need helpers
            return None
        changing.update([node] * varies)
        (after if varies else before).append(node)
    if address in changing:
        return None
    needed = {new}
    for node in reversed(after):
        needed.update(node.args if node in needed else ())
    recipe, operands = _recipe(old, [node for node in after if node in needed], new)
    update = Node("atomicrmw", exchange.type, [address, *operands], exchange.attr._replace(operation=recipe))
    as_old = [Node("bitcast", old.type, [update])] if old.type != update.type else []
    block.phis, block.body = [], [*before, update, *as_old, *after]
    block.jump(next(successor for successor in block.successors if successor is not block))
    return {exchange: update, old: (as_old or [update])[0]}


def fold_retries(function: Function) -> None:
    replacements: dict[Node, Node] = {}
    for block in (block for block in function.blocks if block in block.successors and block.condition):
        exchanges = [node for node in block.body if node.op == "cmpxchg" and ir.is_integer(node.type)]
        if len(exchanges) == 1 and _ends_on_success(block, exchanges[0]):
            replacements |= _rewrite(block, exchanges[0]) or {}
    if replacements:
        function.substitute(replacements)
        function.remove_dead()
        verify.after("folding retries", function)
