"""Turn a normalised graph into nested ifs and loops, without copying a block.

Blocks keep their topological order, and each stands inside the statement of its dominator. Where nesting alone
cannot say which block comes next, an edge announces its target, and a guard tests the announcement. So work-items
that part at a branch have met again before any block that they both reach, which keeps barriers convergent.
"""

from dataclasses import dataclass
from typing import TypeAlias

from anyspv.codegen.ir import Block, Function, Node, cfg, ssa
from anyspv.errors import UnsupportedError

MAX_LOOP_DEPTH = 100
MAX_IF_DEPTH = 32  # deeper blocks follow one another under guards, so long chains of ifs meet no limit


@dataclass
class Announce:
    """Record that control is heading for the block with this number. Needed only if it is in `Tree.tested`."""

    target: int


@dataclass
class If:
    """On the condition of `block`."""

    block: Block
    yes: list["Statement"]
    no: list["Statement"]


@dataclass
class Guard:
    """Run `body` if the announced block's number is `target`, or with `or_later` at least that."""

    target: int
    body: list["Statement"]
    or_later: bool = False


@dataclass
class Loop:
    body: list["Statement"]


class Break:
    """Leave the innermost loop."""


Statement: TypeAlias = Block | Announce | If | Guard | Loop | Break


@dataclass
class Tree:
    statements: list[Statement]
    tested: set[int]


@dataclass
class _Enclosing:
    """The loop being written: where its blocks end, and the blocks that it is left for."""

    header: int
    end: int
    exits: set[int]


class _Structurer:
    """Blocks go by their number. `pending` is the set of blocks that control may be heading for."""

    def __init__(self, blocks: list[Block]) -> None:
        self.blocks = blocks
        self.number = {block: n for n, block in enumerate(blocks)}
        self.before = cfg.predecessors(blocks)
        parents = cfg.dominators(blocks)
        self.dominator = [self.number[parents[block]] for block in blocks]
        loops = set(cfg.innermost_loops(blocks).values())
        if any(loop.depth > MAX_LOOP_DEPTH for loop in loops):
            raise UnsupportedError(f"it nests loops more than {MAX_LOOP_DEPTH} deep", remedy="simplify the kernel")
        self.loop_sizes = {self.number[loop.header]: len(loop.blocks) for loop in loops}
        self.tested: set[int] = set()

    def nested_end(self, start: int, limit: int, depth: int) -> int:
        """The end of the run of blocks that go inside one statement with the block `start`."""
        end = start + self.loop_sizes.get(start, 1)
        while depth < MAX_IF_DEPTH and end < limit and self.dominator[end] >= start:
            end += 1
        return end

    def sequence(self, at: int, end: int, loop: _Enclosing, depth: int) -> tuple[list[Statement], set[int]]:
        """Statements for a run of blocks that is entered at its first, and what is pending after them."""
        statements: list[Statement] = []
        pending = {at}
        while at < end:
            if pending != {at}:
                self.tested |= pending
                stop = self.nested_end(at, end, depth)
                body, targets = self.sequence(at, stop, loop, depth + 1)
                statements.append(Guard(at, body))
                pending = pending - {at} | targets
            elif at in self.loop_sizes and at != loop.header:
                stop, pending = self.loop(at, loop, depth, statements)
            else:
                stop, pending = self.block(at, end, loop, depth, statements)
            at = stop
        return statements, pending

    def loop(self, header: int, outer: _Enclosing, depth: int, statements: list[Statement]) -> tuple[int, set[int]]:
        inner = _Enclosing(header, header + self.loop_sizes[header], set())
        statements.append(Loop(self.sequence(header, inner.end, inner, depth)[0]))
        if beyond := {target for target in inner.exits if target >= outer.end}:
            self.tested |= inner.exits
            outer.exits |= beyond
            statements.append(Guard(outer.end, [Break()], or_later=True))
        return inner.end, inner.exits - beyond

    def block(
        self, at: int, end: int, loop: _Enclosing, depth: int, statements: list[Statement]
    ) -> tuple[int, set[int]]:
        block, stop = self.blocks[at], at + 1
        statements.append(block)
        arms: dict[int, list[Statement]] = {self.number[successor]: [] for successor in block.successors}
        staying = [target for target in sorted(arms) if target < loop.end]
        pending: set[int] = set()
        for target in sorted(arms):
            if target not in staying:
                loop.exits.add(target)
                arms[target] = [Announce(target), Break()]
            elif len(staying) == 2 and target == stop < end and depth < MAX_IF_DEPTH and self.only_from(at, target):
                stop = self.nested_end(target, end, depth)
                arms[target], targets = self.sequence(target, stop, loop, depth + 1)
                pending |= targets
            else:
                arms[target] = [Announce(target)]
                pending.add(target)
        if block.condition:
            statements.append(If(block, *arms.values()))
        else:
            statements += [statement for arm in arms.values() for statement in arm]
        return stop, pending

    def only_from(self, source: int, target: int) -> bool:
        return all(
            self.number[block] == source or self.number[block] >= target for block in self.before[self.blocks[target]]
        )


def _out_of_reach(statements: list[Statement], defined: set[Node], visible: set[Node], found: set[Node]) -> None:
    """Add to `found` the values that are used outside the statement that defines them."""
    own: list[Node] = []
    for statement in statements:
        if isinstance(statement, Block):
            own += statement.body
            visible.update(statement.body)
            uses = [arg for node in statement.body for arg in node.args] + list(filter(None, [statement.condition]))
            found.update(use for use in uses if use in defined and use not in visible)
        elif isinstance(statement, If):
            _out_of_reach(statement.yes, defined, visible, found)
            _out_of_reach(statement.no, defined, visible, found)
        elif isinstance(statement, Guard | Loop):
            _out_of_reach(statement.body, defined, visible, found)
    visible.difference_update(own)


def structure(function: Function) -> Tree:
    """`function` must be normalised. Its phis, and values that outlive their statement, become `set` and `get`."""
    count = len(function.blocks)
    structurer = _Structurer(function.blocks)
    statements, _ = structurer.sequence(0, count, _Enclosing(-1, count, set()), 0)
    ssa.demote_phis(function)
    escaping: set[Node] = set()
    _out_of_reach(statements, set(function.nodes()), set(), escaping)
    ssa.demote(function, escaping)
    return Tree(statements, structurer.tested)
