"""The kernel IR: one function in SSA form, in which every value is a scalar.

Types and most operations are spelled as in LLVM. What `Node.attr` holds:

    const       the bits, as an unsigned int (floats too; a pointer constant is an address)
    param       the value's offset in the launch block
    variable    a Variable; the node is its address
    phi         the predecessor for each of `args`
    icmp, fcmp  the predicate
    load, store, atomicrmw, cmpxchg, fence      an Access
    intrinsic   the name without "llvm." and type suffixes, such as "fmuladd"
    primitive   the name without "anyspv.", such as "global_id.0" (see llvm/primitives.py)
    asm         LLVM's text from "asm" up to the arguments
    save, restore   the slot: the node whose value passes a barrier (see cpu/regions.py)
    set, get    the variable (see ssa.py)

Arguments: `ptradd` takes a pointer and an i64 of bytes; `store` an address and a value; `atomicrmw` an address and
a value; `cmpxchg` an address, the expected and the new value, and gives the old one.
Constants, parameters and variables stand in no block.
"""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from anyspv.llvm.ir import model, types

FLOAT_BITS, CASTS, DIVISIONS = types.FLOAT_BITS, model.CASTS, model.DIVISIONS
BINARY, MEMORY = model.BINARY, model.MEMORY
PURE = CASTS | BINARY | {"fneg", "icmp", "fcmp", "select", "freeze", "ptradd", "intrinsic"}
NO_FLAGS: frozenset[str] = frozenset()


def is_pointer(type_: str) -> bool:
    return type_[0] == "p"


def is_integer(type_: str) -> bool:
    return type_[0] == "i"


def bits(type_: str) -> int:
    return 64 if is_pointer(type_) else FLOAT_BITS.get(type_) or int(type_[1:])


def size_of(type_: str) -> int:
    """Bytes that a load or store touches."""
    return (bits(type_) + 7) // 8


def space_of(type_: str) -> int:
    return int(type_[14:-1]) if len(type_) > 3 else 0


def signed(value: int, width: int) -> int:
    """`value` wrapped into the signed range of `width` bits."""
    half = 1 << (width - 1)
    return (value + half) % (2 * half) - half


class Access(NamedTuple):
    alignment: int = 1
    volatile: bool = False
    ordering: str = ""  # LLVM's name; empty where not atomic
    operation: Any = ""  # of an atomicrmw: its name, or on the CPU a Recipe, which takes any operands
    contended: bool = False  # was volatile or atomic: other work-items may change the place between barriers
    ahead: int = 0  # bytes from the address to one worth prefetching


class Variable(NamedTuple):
    """Private or local memory, or a constant with its `data`. The node's type gives the address space."""

    size: int
    alignment: int
    data: bytes | None = None
    name: str = ""  # in LLVM's text


@dataclass(eq=False, slots=True, repr=False)
class Node:
    op: str
    type: str
    args: list["Node"] = field(default_factory=list)
    attr: Any = None
    flags: frozenset[str] = NO_FLAGS  # LLVM's: nsw, disjoint, contract and so on
    lanes: int = 1  # of the vector instruction that it is part of
    place: int = 0  # the line that LLVM gives it, if any

    @property
    def value(self) -> int | None:
        """The signed value of an integer constant."""
        return signed(self.attr, bits(self.type)) if self.op == "const" else None

    @property
    def has_effect(self) -> bool:
        """Whether it must stay although nothing uses its result."""
        if self.op == "load":
            return bool(self.attr.volatile or self.attr.ordering)
        return self.type == "void" or self.op in ("atomicrmw", "cmpxchg", "asm")

    def __repr__(self) -> str:
        return f"<{self.op} {self.type} {'' if self.op == 'phi' else self.attr}>"


def const(type_: str, value: int) -> Node:
    return Node("const", type_, attr=value % (1 << bits(type_)))


@dataclass(eq=False, slots=True, repr=False)
class Block:
    """Ends in a return, a jump, or a branch to the first of two different successors if `condition` holds."""

    phis: list[Node] = field(default_factory=list)
    body: list[Node] = field(default_factory=list)
    successors: list["Block"] = field(default_factory=list)
    condition: Node | None = None
    rare: bool = False  # a hint that it seldom runs

    def add(self, op: str, type_: str, *args: Node, attr: Any = None, flags: frozenset[str] = NO_FLAGS) -> Node:
        self.body.append(node := Node(op, type_, list(args), attr, flags))
        return node

    def add_phi(self, type_: str, incoming: Mapping["Block", Node]) -> Node:
        self.phis.append(node := Node("phi", type_, list(incoming.values()), list(incoming)))
        return node

    def jump(self, target: "Block") -> None:
        self.condition, self.successors = None, [target]

    def branch(self, condition: Node, yes: "Block", no: "Block") -> None:
        self.condition, self.successors = (None, [yes]) if yes is no else (condition, [yes, no])

    def nodes(self) -> list[Node]:
        return self.phis + self.body


def incoming(phi: Node, predecessor: Block) -> Node:
    value: Node = phi.args[phi.attr.index(predecessor)]
    return value


@dataclass(eq=False)
class Function:
    """`blocks` starts with the entry, which has no predecessors, and puts each block after its dominators."""

    blocks: list[Block]

    @property
    def size(self) -> int:
        return sum(len(block.body) for block in self.blocks)

    def nodes(self) -> Iterator[Node]:
        for block in self.blocks:
            yield from block.phis
            yield from block.body

    def uses(self) -> Iterator[tuple[Node, Block]]:
        """Each operand and condition, with the block that reads it. A phi's is read in the predecessor."""
        for block in self.blocks:
            for phi in block.phis:
                yield from zip(phi.args, phi.attr, strict=True)
            yield from ((arg, block) for node in block.body for arg in node.args)
            if block.condition:
                yield block.condition, block

    def leaves(self) -> list[Node]:
        """The parameters and variables in use."""
        return list(dict.fromkeys(value for value, _ in self.uses() if value.op in ("param", "variable")))

    def substitute(self, replacements: Mapping[Node, Node]) -> None:
        """Make every use of a key use its value instead, following chains, and drop the keys."""

        def final(node: Node) -> Node:
            while node in replacements:
                node = replacements[node]
            return node

        if not replacements:
            return
        for block in self.blocks:
            block.phis = [node for node in block.phis if node not in replacements]
            block.body = [node for node in block.body if node not in replacements]
            for node in block.nodes():
                node.args = [final(arg) for arg in node.args]
            block.condition = block.condition and final(block.condition)

    def remove_dead(self) -> None:
        roots = [node for node in self.nodes() if node.has_effect]
        live = closure(roots + [block.condition for block in self.blocks if block.condition])
        for block in self.blocks:
            block.phis = [node for node in block.phis if node in live]
            block.body = [node for node in block.body if node in live]


def closure(roots: Iterable[Node]) -> set[Node]:
    """The roots, and everything they are computed from."""
    stack = list(roots)
    seen = set(stack)
    while stack:
        for arg in stack.pop().args:
            if arg not in seen:
                seen.add(arg)
                stack.append(arg)
    return seen
