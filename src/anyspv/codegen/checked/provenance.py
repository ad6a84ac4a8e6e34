"""Which object each pointer belongs to, so that an access which lands in a neighbour is still out of bounds.

That follows a pointer through arithmetic, casts and choices. One that comes out of memory, or out of an integer
whose source is unknown, belongs to whatever it points into at that moment.
"""

from collections.abc import Callable, Iterable
from typing import NamedTuple

from anyspv.codegen import ir
from anyspv.codegen.abi.fields import argument_fields
from anyspv.codegen.abi.layout import WORD
from anyspv.codegen.checked.emitter import Emitter
from anyspv.codegen.checked.protocol import Entry, Home, Owner, argument_owner
from anyspv.codegen.ir import Block, Function, Node, const
from anyspv.llvm.primitives import CONSTANT, GLOBAL, LOCAL, PRIVATE, variable_id
from anyspv.spirv.module import Module
from anyspv.spirv.signature import Signature
from anyspv.spirv.types import align_up

_CHOICES = ("phi", "select")
_ZERO = const("i64", 0)


class Extent(NamedTuple):
    """An object, as values in the kernel."""

    owner: Node
    base: Node
    size: Node
    twin: Node  # how far off the mask of its written bits is; 0 unless it is private or local
    cells: Node  # of its stamps, where that of address 0 would be; 0 if there can be no race on it


def _pointers_in_integers(function: Function) -> dict[Node, Node]:
    """The pointer that each integer is the address of, perhaps moved or rounded down."""
    sources: dict[Node, Node] = {}
    for node in function.nodes():
        if node.op == "ptrtoint" and node.type == "i64":
            sources[node] = node.args[0]
        elif node.op in ("add", "or", "sub", "and"):
            left, right = map(sources.get, node.args)
            if left and not right and (node.op != "and" or (node.args[1].value or 0) < 0):
                sources[node] = left
            elif right and not left and node.op == "add":
                sources[node] = right
    return sources


def _find_roots(function: Function) -> dict[Node, Node]:
    """For each derived pointer, the one that settles its object. That may be a choice between different objects."""
    in_integers = _pointers_in_integers(function)
    parents: dict[Node, list[Node]] = {}
    for node in filter(lambda node: ir.is_pointer(node.type), function.nodes()):
        if node.op in _CHOICES:
            parents[node] = node.args[node.op == "select" :]
        elif node.op in ("ptradd", "addrspacecast", "freeze") and node.args[0].op != "const":
            parents[node] = node.args[:1]
        elif node.op == "inttoptr" and node.args[0] in in_integers:
            parents[node] = [in_integers[node.args[0]]]
    roots: dict[Node, Node] = {}
    changed = True
    while changed:
        changed = False
        for node, own in parents.items():
            found = {roots.get(parent, parent) for parent in own if parent in roots or parent not in parents}
            root = node if len(found) > 1 or roots.get(node) is node else next(iter(found), None)
            if root and roots.get(node) is not root:
                roots[node], changed = root, True
    return roots


class Provenance:
    """Tell it of each leaf in the entry, then of every node in order. `extent` then serves those that are `needed`."""

    def __init__(self, out: Emitter, function: Function, module: Module, signature: Signature):
        self.out, self._module, self._signature = out, module, signature
        self._roots = _find_roots(function)
        self._leaves = [leaf for leaf in function.leaves() if ir.is_pointer(leaf.type)]
        self._fields = {field.offset: field for field in argument_fields(signature)}
        self._extents: dict[Node, Extent] = {}
        self._phis: list[Node] = []
        self._needed: dict[Node, None] = {}
        self.searches = False

    def root(self, pointer: Node) -> Node:
        return self._roots.get(pointer, pointer)

    def extent(self, pointer: Node) -> Extent:
        return self._extents[self.root(pointer)]

    def is_ours(self, pointer: Node) -> bool:
        """Whether it leads into the print buffer."""
        root = self.root(pointer)
        return root.op == "inttoptr" and root.args[0].attr == "launch.print_buffer"

    def space(self, pointer: Node) -> int:
        """GENERIC if only the run can tell. CONSTANT only for what is part of the code or of the argument block."""
        root = self.root(pointer)
        if root.op == "variable":
            return CONSTANT if root.attr.data is not None else ir.space_of(root.type)
        if root.op == "param":
            return {"bytes": CONSTANT, "local": LOCAL}.get(self._fields[root.attr].kind, GLOBAL)
        if root.attr == "check.variable":
            return GLOBAL
        return {CONSTANT: GLOBAL}.get(ir.space_of(pointer.type), ir.space_of(pointer.type))

    def sources(self, pointers: Iterable[Node]) -> dict[Node, None]:
        """Their roots, and what each that is a choice chooses from."""
        found: dict[Node, None] = {}
        work = list(pointers)
        while work:
            if (root := self.root(work.pop())) not in found:
                found[root] = None
                work += root.args[root.op == "select" :] if root.op in _CHOICES else ()
        return found

    def enter(self, needed: Iterable[Node], cell_address: Callable[[Node, Node], Node]) -> None:
        out, self._needed = self.out, self.sources(needed)
        scratch = out.address_of(out.scratch())
        self._of_local = (
            out.op("sub", out.extra("local_twin"), scratch),
            out.op("sub", out.extra("local_cells"), cell_address(_ZERO, scratch)),
        )
        self._extents |= {leaf: self._describe(leaf) for leaf in self._leaves}
        for root in self._needed:
            if root.op == "const":
                self._extents[root] = self._search(root) if root.attr else Extent(*[_ZERO] * len(Extent._fields))

    def _describe(self, leaf: Node) -> Extent:
        address, space = self.out.address_of(leaf), self.space(leaf)
        shadows = self._of_local if space == LOCAL else (_ZERO, _ZERO)
        if leaf.op == "variable":
            home, size = {LOCAL: Home.LOCAL, PRIVATE: Home.PRIVATE, CONSTANT: Home.CONSTANT}[space], leaf.attr.size
            if space == PRIVATE:  # its twin follows it
                leaf.attr = leaf.attr._replace(size=2 * align_up(size + 1, WORD))
                shadows = const("i64", leaf.attr.size // 2), _ZERO
            owner = Owner(home, variable_id(leaf.attr.name), space == CONSTANT)
            return Extent(const("i64", owner.word), address, const("i64", size), *shadows)
        if space == CONSTANT:
            owner, size = Owner(Home.ARGUMENT, leaf.attr, True), self._fields[leaf.attr].size
            return Extent(const("i64", owner.word), address, const("i64", size), *shadows)
        word = const("i64", argument_owner(self._module, self._signature, leaf.attr).word)
        base, nbytes, cells = (self.out.extra(f"{name}.{leaf.attr}") for name in ("base", "size", "cells"))
        return Extent(word, address, nbytes, *shadows) if space == LOCAL else Extent(word, base, nbytes, _ZERO, cells)

    def visit(self, node: Node, block: Block) -> None:
        """`node` has just been written; if it is a phi, in `block`."""
        if node not in self._needed:
            return
        if node.op == "phi":
            self._phis.append(node)
            extent = Extent(*(block.add_phi("i64", {}) for _ in Extent._fields))
        elif node.op == "select":
            pairs = zip(*map(self.extent, node.args[1:]), strict=True)
            extent = Extent(*(self.out.select(node.args[0], *pair) for pair in pairs))
        elif node.attr == "check.variable":
            address, size, owner = node.args
            cells = _ZERO if Owner.from_word(owner.attr).read_only else self._search(address).cells
            extent = Extent(owner, self.out.address_of(address), size, _ZERO, cells)
        else:
            extent = self._search(node)
        self._extents[node] = extent

    def finish(self) -> None:
        """Once the function's own phis name their final predecessors."""
        for phi in self._phis:
            for n, part in enumerate(self._extents[phi]):
                part.attr, part.args = list(phi.attr), [self.extent(pointer)[n] for pointer in phi.args]

    def _search(self, pointer: Node) -> Extent:
        """A pointer just past one object may also be the start of the next, so it gets all that it touches."""
        out, address = self.out, self.out.address_of(pointer)
        (owner, twin, cells), (low, high) = map(out.variable, [0] * 3), map(out.variable, [address] * 2)
        self.searches = True

        def consider(found: Extent) -> None:
            offset = out.op("sub", address, found.base)
            touches = out.test("ule", offset, found.size)
            unnamed = out.op("and", touches, out.test("eq", out.get(owner), 0))
            names = out.op("or", out.test("ult", offset, found.size), unnamed)
            for variable, value in ((owner, found.owner), (twin, found.twin), (cells, found.cells)):
                out.set(variable, out.select(names, value, out.get(variable)))
            out.set(low, out.op("umin", out.get(low), out.select(touches, found.base, address)))
            end = out.select(touches, out.op("add", found.base, found.size), address)
            out.set(high, out.op("umax", out.get(high), end))

        with out.count(out.extra("table"), out.extra("table_end"), WORD * len(Entry._fields)) as entry:
            parts = {name: out.load(out.pointer(entry, WORD * n)) for n, name in enumerate(Entry._fields)}
            consider(Extent(twin=_ZERO, **parts))
        for leaf in self._leaves:
            if leaf.op == "variable" or self._fields[leaf.attr].kind != "buffer":  # buffers are in the table
                consider(self._extents[leaf])
        size = out.op("sub", out.get(high), out.get(low))
        return Extent(out.get(owner), out.get(low), size, out.get(twin), out.get(cells))
