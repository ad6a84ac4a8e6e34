"""Which object each pointer belongs to, so that an access which lands in a neighbour is still out of bounds.

That follows a pointer through arithmetic, casts and choices. One that comes out of memory, or out of an integer
whose source is unknown, belongs to whatever it points into at that moment.
"""

from collections.abc import Iterable
from typing import NamedTuple

from anyspv.codegen import ir
from anyspv.codegen.abi.fields import argument_fields
from anyspv.codegen.abi.layout import WORD
from anyspv.codegen.checked.emitter import Emitter
from anyspv.codegen.checked.protocol import Entry, Home, Owner, argument_owner
from anyspv.codegen.ir import Block, Function, Node, const
from anyspv.llvm.primitives import GENERIC, LOCAL, variable_id
from anyspv.spirv.module import Module
from anyspv.spirv.signature import Signature

_CHOICES = ("phi", "select")


class Extent(NamedTuple):
    """An object, as values in the kernel."""

    owner: Node
    base: Node
    size: Node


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
    """Tell it of each leaf in the entry, then of every node in order. `extent` then serves those in `checked`."""

    def __init__(self, out: Emitter, function: Function, module: Module, signature: Signature, checked: list[Node]):
        self.out, self._module, self._signature = out, module, signature
        self._roots = _find_roots(function)
        self._leaves = [leaf for leaf in function.leaves() if ir.is_pointer(leaf.type)]
        self._fields = {field.offset: field for field in argument_fields(signature)}
        self._extents: dict[Node, Extent] = {}
        self._phis: list[Node] = []
        self._needed = self._closure(checked)
        self.has_local_memory = any(ir.space_of(leaf.type) == LOCAL for leaf in self._leaves)

    def root(self, pointer: Node) -> Node:
        return self._roots.get(pointer, pointer)

    def extent(self, pointer: Node) -> Extent:
        return self._extents[self.root(pointer)]

    def is_local(self, pointer: Node) -> bool | None:
        """None if only the run can tell."""
        root = self.root(pointer)
        if root.op in ("param", "variable"):
            return ir.space_of(root.type) == LOCAL
        return None if self.has_local_memory and ir.space_of(pointer.type) in (LOCAL, GENERIC) else False

    def _closure(self, pointers: Iterable[Node]) -> dict[Node, None]:
        needed: dict[Node, None] = {}
        work = list(pointers)
        while work:
            if (root := self.root(work.pop())) not in needed:
                needed[root] = None
                work += root.args[root.op == "select" :] if root.op in _CHOICES else ()
        return needed

    def enter(self) -> None:
        for leaf in self._leaves:
            owner, size = self._describe(leaf)
            self._extents[leaf] = Extent(const("i64", owner.word), self.out.address_of(leaf), size)
        for root in self._needed:
            if root.op == "const":
                self._extents[root] = self._search(root) if root.attr else Extent(*[const("i64", 0)] * 3)

    def _describe(self, leaf: Node) -> tuple[Owner, Node]:
        if leaf.op == "variable":
            home = Home.LOCAL if ir.space_of(leaf.type) == LOCAL else Home.PRIVATE
            constant = leaf.attr.data is not None
            owner = Owner(Home.CONSTANT if constant else home, variable_id(leaf.attr.name), constant)
            return owner, const("i64", leaf.attr.size)
        if (field := self._fields[leaf.attr]).kind == "bytes":
            return Owner(Home.ARGUMENT, field.offset, True), const("i64", field.size)
        return argument_owner(self._module, self._signature, leaf.attr), self.out.extra(f"size.{leaf.attr}")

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
            extent = Extent(node.args[2], self.out.address_of(node.args[0]), node.args[1])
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
        owner, low, high = out.variable(0), out.variable(address), out.variable(address)

        def consider(found: Extent) -> None:
            offset = out.op("sub", address, found.base)
            touches = out.test("ule", offset, found.size)
            unnamed = out.op("and", touches, out.test("eq", out.get(owner), 0))
            names = out.op("or", out.test("ult", offset, found.size), unnamed)
            out.set(owner, out.select(names, found.owner, out.get(owner)))
            out.set(low, out.op("umin", out.get(low), out.select(touches, found.base, address)))
            end = out.select(touches, out.op("add", found.base, found.size), address)
            out.set(high, out.op("umax", out.get(high), end))

        with out.count(out.extra("table"), out.extra("table_end"), WORD * len(Entry._fields)) as entry:
            consider(Extent(*(out.load(out.pointer(entry, WORD * n)) for n in range(len(Entry._fields)))))
        for leaf in self._leaves:
            if leaf.op == "variable" or self._fields[leaf.attr].kind != "buffer":  # buffers are in the table
                consider(self._extents[leaf])
        return Extent(out.get(owner), out.get(low), out.op("sub", out.get(high), out.get(low)))
