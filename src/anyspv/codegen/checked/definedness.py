"""Follow values that nothing wrote, from their loads to where they matter.

Private and local memory have a twin, whose bits say which of theirs are written. Global memory cannot, as the host
writes it unseen. There, new memory holds UNWRITTEN_WORD. Data may by chance too, so it counts only with a second in its
line of the cache, or at an end of its object.
"""

from collections.abc import Sequence
from typing import NamedTuple

from anyspv.codegen import ir
from anyspv.codegen.checked.emitter import Emitter
from anyspv.codegen.checked.protocol import UNWRITTEN_WORD, Fault, Site
from anyspv.codegen.checked.provenance import Extent, Provenance
from anyspv.codegen.checked.taint import mask_of, mask_type
from anyspv.codegen.cpu.target import LINE_BYTES
from anyspv.codegen.ir import Block, Function, Node, const, expand
from anyspv.graph import reach
from anyspv.llvm.primitives import CONSTANT, GENERIC, GLOBAL

_WORD_BYTES = 4
_ORIGIN_FIELDS = ("owner", "base", "size", "address", "nbytes")


class Taint(NamedTuple):
    mask: Node
    origin: Node  # the site at which those bits came in


def _clean(type_: str) -> Taint:
    return Taint(const(mask_type(type_), 0), const("i64", 0))


class Definedness:
    """Tell it of every node in order."""

    def __init__(self, out: Emitter, function: Function, provenance: Provenance) -> None:
        self.out, self._provenance = out, provenance
        users: dict[Node, list[Node]] = {}
        for node in filter(lambda node: node.op in ir.PURE or node.op == "phi", function.nodes()):
            for arg in node.args:
                users.setdefault(arg, []).append(node)
        self._suspects = reach(users, filter(self._is_source, function.nodes()))
        self._taints: dict[Node, Taint] = {}
        self._phis: list[Node] = []

    def _is_source(self, node: Node) -> bool:
        if node.op == "load":
            return self._provenance.space(node.args[0]) != CONSTANT and not self._provenance.is_ours(node.args[0])
        return node.op == "primitive" and node.attr == "check.unwritten"

    def __getitem__(self, node: Node) -> Taint:
        return self._taints.get(node) or _clean(node.type)

    def visit(self, node: Node, block: Block) -> None:
        """`node` has just been written, and is no access; if it is a phi, in `block`."""
        out = self.out
        if node not in self._suspects:
            return
        if node.op == "phi":
            self._phis.append(node)
            self._taints[node] = Taint(*(block.add_phi(part.type, {}) for part in _clean(node.type)))
        elif node.op == "primitive":
            site = out.add_site(Site(Fault.NONE, verb="declares", number=node.args[0].attr))
            self._taints[node] = Taint(const(node.type, -1), const("i64", site))
        else:
            first, *others = (self[arg] for arg in node.args if arg in self._suspects)
            origin = first.origin
            for other in others:
                origin = out.select(out.test("ne", other.mask, 0), other.origin, origin)
            self._taints[node] = Taint(mask_of(out, node, [self[arg].mask for arg in node.args]), origin)

    def finish(self) -> None:
        """Once the function's own phis name their final predecessors."""
        for phi in self._phis:
            for n, part in enumerate(self._taints[phi]):
                part.attr, part.args = list(phi.attr), [self[arg][n] for arg in phi.args]

    def _twin(self, pointer: Node, extent: Extent, inside: Node) -> Node:
        out = self.out
        return out.select(inside, out.pointer(out.address_of(pointer), extent.twin), out.scratch())

    def _is_filler(self, address: Node) -> Node:
        return self.out.test("eq", self.out.load(self.out.pointer(address), "i32"), UNWRITTEN_WORD)

    def _was_never_written(self, pointer: Node, extent: Extent, nbytes: int, inside: Node) -> Node:
        """Of global memory. `pointer` is safe to read, and so is any aligned word around it."""
        out, address = self.out, self.out.address_of(pointer)
        word, found = out.op("and", address, -_WORD_BYTES), out.variable(0)
        last = out.op("and", out.op("add", address, nbytes - 1), -_WORD_BYTES)
        with out.when(out.all_of(self._is_filler(word), inside), rare=True), out.when(self._is_filler(last)):
            end = out.op("sub", out.op("add", extent.base, extent.size), _WORD_BYTES)
            at_an_end = out.any_of(out.test("eq", word, extent.base), out.test("eq", word, end))
            out.set(found, out.select(at_an_end, 1, 0))
            with out.count(
                line := out.op("and", word, -LINE_BYTES), out.op("add", line, LINE_BYTES), _WORD_BYTES
            ) as at:
                out.set(found, out.op("add", out.get(found), out.select(self._is_filler(at), 1, 0)))
            is_whole = out.all_of(out.test("uge", word, extent.base), out.test("ule", last, end))
            out.set(found, out.select(is_whole, out.get(found), 0))
        return out.test("ugt", out.get(found), 1)

    def of_memory(self, original: Node, pointer: Node, type_: str, inside: Node) -> Taint:
        """`pointer` is `original` if that is `inside` its object, and else harmless."""
        out, extent, space = self.out, self._provenance.extent(original), self._provenance.space(original)
        stored, masks = f"i{8 * ir.size_of(type_)}", []
        is_global = out.test("eq", extent.twin, 0)
        if space in (GLOBAL, GENERIC):
            unwritten = self._was_never_written(pointer, extent, ir.size_of(type_), out.all_of(inside, is_global))
            masks.append(expand.convert(out.block, unwritten, stored, "sext"))
        if space != GLOBAL:
            has_twin = out.all_of(inside, out.negated(is_global))
            written = out.load(self._twin(pointer, extent, has_twin), stored)
            masks.append(out.select(has_twin, out.op("xor", written, -1), const(stored, 0)))
        mask, site = expand.convert(out.block, out.any_of(*masks), mask_type(type_)), out.add_site(Site(Fault.NONE))
        with out.when(out.test("ne", mask, 0), rare=True):
            values = extent.owner, extent.base, extent.size, out.address_of(pointer), const("i64", ir.size_of(type_))
            for name, value in zip(_ORIGIN_FIELDS, values, strict=True):
                out.store(out.field(site, name), value)
        return Taint(mask, const("i64", site))

    def access(self, node: Node, original: Node, inside: Node) -> None:
        """Before `node`, whose address has been made harmless. An atomic leaves a value that counts as written."""
        out, pointer, space = self.out, node.args[0], self._provenance.space(original)
        if node.op == "load":
            if node in self._suspects:
                self._taints[node] = self.of_memory(original, pointer, node.type, inside)
            return
        value, extent = node.args[-1], self._provenance.extent(original)
        is_global, nbytes = out.test("eq", extent.twin, 0), ir.size_of(value.type)
        if space != GLOBAL:
            mask = self[value].mask if node.op == "store" else _clean(value.type).mask
            twin = self._twin(pointer, extent, out.all_of(inside, out.negated(is_global)))
            out.store(twin, out.op("xor", expand.convert(out.block, mask, f"i{8 * nbytes}"), -1))
        if space in (GLOBAL, GENERIC) and nbytes < _WORD_BYTES:  # the byte may be the very one that was there
            with out.when(self._was_never_written(pointer, extent, 1, out.all_of(inside, is_global)), rare=True):
                out.store(out.pointer(out.op("and", out.address_of(pointer), -_WORD_BYTES)), const("i32", 0))

    def is_suspect(self, node: Node) -> bool:
        return node in self._suspects

    def require(self, taints: Sequence[Taint], site: Site, wholly: bool = False, only_if: Node | None = None) -> None:
        """Fail if every one has an undefined bit, or only undefined bits if `wholly`."""
        out = self.out
        tests = [out.test("eq", mask, -1) if wholly else out.test("ne", mask, 0) for mask, _ in taints]
        with out.when(out.all_of(*tests, *filter(None, [only_if])), rare=True):
            origin = taints[0].origin
            fields = {name: out.load(out.field(origin, name)) for name in _ORIGIN_FIELDS}
            out.fail(out.add_site(site), True, detail=origin, **fields)
