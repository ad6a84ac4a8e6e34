"""Turn the calls that `probes` left in a kernel into tests."""

from collections.abc import Callable, Container, Sequence
from math import gcd
from typing import NamedTuple

from anyspv.codegen import ir
from anyspv.codegen.abi.layout import record_offsets
from anyspv.codegen.checked.definedness import Definedness
from anyspv.codegen.checked.emitter import Emitter
from anyspv.codegen.checked.probes import VERBS, Manner
from anyspv.codegen.checked.protocol import Fault, Site, launch_words
from anyspv.codegen.checked.provenance import Extent, Provenance
from anyspv.codegen.checked.sharing import Shadow, Sharing, Touch
from anyspv.codegen.ir import Block, Function, Node, cfg, const, ssa, verify
from anyspv.llvm.primitives import CONSTANT, GENERIC, LOCAL, PRIVATE
from anyspv.spirv.module import Module
from anyspv.spirv.signature import Signature

_LARGEST_GRAIN = 8


class Tests(NamedTuple):
    sites: Sequence[Site]
    shadow: Shadow
    searches: bool
    written: Container[int] | None  # the offsets of the pointers that it writes through; None if it may write anywhere

    def writes(self, offset: int) -> bool:
        return self.written is None or offset in self.written


def _name(node: Node) -> str:
    return node.attr if node.op == "primitive" else ""


def _kind(node: Node) -> str:
    """Of a probe; empty for any other node."""
    return _name(node).split(".")[1] if _name(node).startswith("check.") else ""


def _number(node: Node) -> int:
    """A position is no constant where LLVM has merged two probes."""
    return -1 if node.value is None else node.value


def _grain(probes: Sequence[Node]) -> int:
    """The largest that none of these accesses splits."""
    return gcd(_LARGEST_GRAIN, *(number.value or 1 for probe in probes for number in probe.args[1:3]))


def _loop_headers(function: Function) -> set[Block]:
    """Every cycle has one of these, even in an irreducible graph."""
    order = {block: n for n, block in enumerate(function.blocks)}
    return {target for block in function.blocks for target in block.successors if order[target] <= order[block]}


class _Instrumenter:
    def __init__(self, function: Function, module: Module, signature: Signature, subgroup_size: int) -> None:
        self.function, self.out = function, Emitter(record_offsets(signature, launch_words(signature)))
        self.provenance = provenance = Provenance(self.out, function, module, signature)
        self.definedness = Definedness(self.out, function, provenance)
        probes = [node for node in function.nodes() if _kind(node) in VERBS]
        accesses = (node for node in function.nodes() if node.op in ir.MEMORY and not provenance.is_ours(node.args[0]))
        self.pointers = [node.args[0] for node in (*probes, *accesses)]
        shared = [probe for probe in probes if provenance.space(probe.args[0]) not in (PRIVATE, CONSTANT)]
        written = provenance.sources(probe.args[0] for probe in shared if VERBS[_kind(probe)] != "reads")
        is_known = all(root.op in ("param", "variable", "phi", "select") or _kind(root) for root in written)
        self.written = {root.attr for root in written if root.op == "param"} if is_known else None
        racy = [
            each for each in shared if not (is_known and written.keys().isdisjoint(provenance.sources(each.args[:1])))
        ]
        has_atomics = any(_kind(probe) in ("atomic_write", "atomic_update") for probe in shared)
        barriers = sum(_kind(node) == "barrier" for node in function.nodes())
        self.sharing = Sharing(self.out, Shadow(barriers, _grain(racy), has_atomics), subgroup_size)
        self.writers: dict[str, Callable[..., None]] = {
            "begin": self.begin,
            "branch": lambda condition, position: self.use(condition, _number(position), "decides a branch"),
            "barrier": lambda position: self.sharing.barrier(_number(position)),
            "division": self.division,
            "image": self.image,
            "unreachable": lambda position: self.out.fail_if(
                const("i1", 1), Site(Fault.UNREACHABLE, _number(position))
            ),
        }

    def begin(self, group: Node, item: Node, group_size: Node) -> None:
        self.out.group, self.out.item, self.out.group_size = group, item, group_size
        self.out.poll()
        self.sharing.enter()

    def use(self, value: Node, position: int, how: str) -> None:
        if self.definedness.is_suspect(value):
            self.definedness.require([self.definedness[value]], Site(Fault.UNWRITTEN, position, how))

    def division(self, is_by_zero: Node, position: Node) -> None:
        self.use(is_by_zero, _number(position), "is a divisor")
        self.out.fail_if(is_by_zero, Site(Fault.DIVISION, _number(position)))

    def image(self, coordinate: Node, extent: Node, axis: Node, position: Node) -> None:
        site = Site(Fault.IMAGE, _number(position))
        self.out.fail_if(const("i1", 1), site, True, address=coordinate, size=extent, detail=axis)

    def is_inside(self, pointer: Node, extent: Extent, nbytes: Node | int) -> Node:
        out = self.out
        room = out.op("usub.sat", out.op("add", extent.size, 1), nbytes)
        return out.block.add("freeze", "i1", out.test("ult", out.op("sub", out.address_of(pointer), extent.base), room))

    def is_forbidden(self, probe: Node, extent: Extent) -> Node:
        """Whether the access is misaligned, or writes what is read-only."""
        out, (pointer, _, alignment, promised, *_) = self.out, probe.args
        address, failures = out.address_of(pointer), [const("i1", 0)]

        def is_uneven(value: Node, multiple: Node) -> Node:
            return out.test("ne", out.op("and", value, out.op("sub", multiple, 1)), 0)

        if VERBS[_kind(probe)] != "reads":
            failures.append(is_uneven(extent.owner, const("i64", 2)))  # the bit for read-only
        if alignment.value != 1:
            failures.append(is_uneven(address, alignment))
        if promised.value != alignment.value:  # the kernel is not to blame for where a NumPy array starts
            offset = out.op("sub", address, extent.base)
            failures.append(out.all_of(is_uneven(address, promised), is_uneven(offset, promised)))
        return out.any_of(*failures)

    def check_stored(self, probe: Node, position: int, is_global: Node) -> None:
        """A vector may lack some lanes, and a copy some padding. Scans pass idle lanes' values through local memory."""
        definedness, (pointer, _, _, _, manner, _, *stored) = self.definedness, probe.args
        if stored and self.provenance.space(pointer) != LOCAL and all(map(definedness.is_suspect, stored)):
            site, wholly = Site(Fault.UNWRITTEN, position, "is stored"), Manner.COPIES in Manner(manner.attr)
            definedness.require([definedness[lane] for lane in stored], site, wholly, is_global)
        if stored and _kind(probe) == "atomic_update":
            old = definedness.of_memory(pointer, pointer, stored[0].type, const("i1", 1))
            definedness.require([old], Site(Fault.UNWRITTEN, position, "is updated"))

    def probed_access(self, probe: Node) -> None:
        out, (pointer, nbytes, _, promised, manner, position, *stored) = self.out, probe.args
        site = Site(Fault.ACCESS, _number(position), VERBS[_kind(probe)], promised.value or 1)
        extent, space = self.provenance.extent(pointer), self.provenance.space(pointer)
        self.use(pointer, site.position, "makes an address")
        record = {"owner": extent.owner, "base": extent.base, "size": extent.size, "nbytes": nbytes}
        record["address"] = out.address_of(pointer)
        outside, has_bytes = out.negated(self.is_inside(pointer, extent, nbytes)), out.test("ne", nbytes, 0)
        failed = out.any_of(outside, self.is_forbidden(probe, extent))
        out.fail_if(out.all_of(failed, has_bytes), site, outside, **record)
        if space in (PRIVATE, CONSTANT):
            return
        with out.when(out.all_of(out.negated(failed), has_bytes)):
            has_cells, has_twin = (out.test("ne", part, 0) for part in (extent.cells, extent.twin))
            is_local = has_twin if space == GENERIC else const("i1", space == LOCAL)
            self.check_stored(probe, site.position, out.negated(has_twin))
            # Otherwise the kernel writes nothing through this pointer, though it may through one that overlaps.
            if _grain([probe]) >= self.sharing.shadow.grain:
                touch = Touch(_kind(probe), Manner(manner.attr), pointer, nbytes, stored, extent.cells, is_local)
                with out.when(has_cells):
                    self.sharing.access(touch, site, record)

    def access(self, node: Node) -> None:
        """A launch may go on after a stray access, which then goes to a spare word."""
        out, pointer = self.out, node.args[0]
        nbytes = ir.size_of(node.args[-1].type if node.op != "load" else node.type)
        inside = self.is_inside(pointer, self.provenance.extent(pointer), nbytes)
        spare = out.block.add("addrspacecast", pointer.type, out.scratch()) if pointer.type != "ptr" else out.scratch()
        node.args[0] = out.select(inside, pointer, spare)
        self.definedness.access(node, pointer, inside)

    def rewrite_node(self, node: Node, block: Block) -> None:
        if _kind(node) in VERBS:
            self.probed_access(node)
        elif write := self.writers.get(_kind(node)):
            write(*node.args)
        elif _name(node) != "barrier":  # its probe writes it
            is_access = node.op in ir.MEMORY and not self.provenance.is_ours(node.args[0])
            if is_access:
                self.access(node)
            self.out.block.body.append(node)
            self.provenance.visit(node, block)
            if not is_access:
                self.definedness.visit(node, block)
        if _name(node) == "subgroup.barrier":
            self.sharing.subgroup_barrier()
        elif node.op == "fence":
            self.sharing.fence(node.attr.ordering)

    def rewrite(self, block: Block, polls: bool) -> Block:
        """Returns the block in which it now ends."""
        out, body, ending = self.out, block.body, (block.condition, block.successors)
        out.block, block.body, block.condition, block.successors = block, [], None, []
        for phi in list(block.phis):
            self.provenance.visit(phi, block)
            self.definedness.visit(phi, block)
        if block is self.function.blocks[0]:
            self.provenance.enter(self.pointers, self.sharing.cell_address)
        if polls:
            out.poll()
        for node in body:
            self.rewrite_node(node, block)
        out.block.condition, out.block.successors = ending
        return out.block

    def run(self) -> Tests:
        function, headers = self.function, _loop_headers(self.function)
        phis = [phi for block in function.blocks for phi in block.phis]
        ends = {block: self.rewrite(block, block in headers) for block in function.blocks}
        for phi in phis:
            phi.attr = [ends[source] for source in phi.attr]
        self.provenance.finish()
        self.definedness.finish()
        self.out.finish()
        function.blocks = cfg.reachable(function.blocks[0])
        ssa.promote(function)
        left = [node for node in function.nodes() if _kind(node)]
        function.substitute({node: node.args[0] if _kind(node) == "variable" else const("i8", 0) for node in left})
        function.remove_dead()
        verify.after("instrumenting", function)
        return Tests(self.out.sites, self.sharing.shadow, self.provenance.searches, self.written)


def instrument(function: Function, module: Module, signature: Signature, subgroup_size: int) -> Tests:
    """`function` was read from code with probes. It then also takes words of the launch record as parameters."""
    return _Instrumenter(function, module, signature, subgroup_size).run()
