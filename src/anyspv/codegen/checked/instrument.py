"""Turn the calls that `probes` left in a kernel into tests."""

from collections.abc import Callable
from contextlib import nullcontext
from math import gcd

from anyspv.codegen.abi.layout import record_offsets
from anyspv.codegen.checked.emitter import Emitter
from anyspv.codegen.checked.probes import VERBS
from anyspv.codegen.checked.protocol import Checks, Fault, Shadow, Site, launch_words
from anyspv.codegen.checked.provenance import Provenance
from anyspv.codegen.checked.sharing import Sharing
from anyspv.codegen.ir import Block, Function, Node, cfg, const, ssa, verify
from anyspv.spirv.module import Module
from anyspv.spirv.signature import Signature

_LARGEST_GRAIN = 8


def _name(node: Node) -> str:
    return node.attr if node.op == "primitive" else ""


def _kind(node: Node) -> str:
    """Of a probe; empty for any other node."""
    return _name(node).split(".")[1] if _name(node).startswith("check.") else ""


def _position(probe: Node) -> int:
    position = probe.args[-1].value
    return -1 if position is None else position


def _plan_shadow(function: Function, local_accesses: list[Node]) -> Shadow:
    """The grain is the largest that no access splits."""
    sizes = [1 if number.value is None else number.value for probe in local_accesses for number in probe.args[1:3]]
    has_atomics = any(_kind(probe) in ("atomic_write", "atomic_update") for probe in local_accesses)
    barriers = sum(_kind(node) == "barrier" for node in function.nodes())
    return Shadow(barriers, gcd(_LARGEST_GRAIN, *sizes) if sizes else 0, 2 + has_atomics)


def _loop_headers(function: Function) -> set[Block]:
    """Every cycle has one of these, even in an irreducible graph."""
    order = {block: n for n, block in enumerate(function.blocks)}
    return {target for block in function.blocks for target in block.successors if order[target] <= order[block]}


class _Instrumenter:
    def __init__(self, function: Function, module: Module, signature: Signature, subgroup_size: int) -> None:
        self.function, self.out = function, Emitter(record_offsets(signature, launch_words(signature)))
        accesses = [node for node in function.nodes() if _kind(node) in VERBS]
        self.provenance = Provenance(self.out, function, module, signature, [probe.args[0] for probe in accesses])
        local_accesses = [probe for probe in accesses if self.provenance.is_local(probe.args[0]) is not False]
        synchronises = any(_name(node) == "subgroup.barrier" for node in function.nodes())
        self.sharing = Sharing(self.out, _plan_shadow(function, local_accesses), subgroup_size * synchronises)
        self.writers: dict[str, Callable[[Node], None]] = {
            **dict.fromkeys(VERBS, self.access),
            "begin": self.begin,
            "barrier": self.barrier,
            "division": lambda probe: self.out.fail_if(probe.args[0], Site(Fault.DIVISION, _position(probe))),
            "unreachable": lambda probe: self.out.fail_if(const("i1", 1), Site(Fault.UNREACHABLE, _position(probe))),
        }

    def begin(self, probe: Node) -> None:
        self.out.group, self.out.item, self.out.group_size = probe.args
        self.out.poll()
        self.sharing.enter()

    def barrier(self, probe: Node) -> None:
        self.sharing.barrier(_position(probe))

    def access(self, probe: Node) -> None:
        out, (pointer, nbytes, alignment, promised, _) = self.out, probe.args
        site = Site(Fault.ACCESS, _position(probe), VERBS[_kind(probe)], promised.value or 1)
        extent, address = self.provenance.extent(pointer), out.address_of(pointer)
        offset = out.op("sub", address, extent.base)

        def is_uneven(value: Node, multiple: Node) -> Node:
            return out.test("ne", out.op("and", value, out.op("sub", multiple, 1)), 0)

        failures = [out.test("uge", offset, out.op("usub.sat", out.op("add", extent.size, 1), nbytes))]
        if site.verb != "reads":
            failures.append(is_uneven(extent.owner, const("i64", 2)))  # the bit for read-only
        if alignment.value != 1:
            failures.append(is_uneven(address, alignment))
        if promised.value != alignment.value:  # the kernel is not to blame for where a NumPy array starts
            failures.append(out.op("and", is_uneven(address, promised), is_uneven(offset, promised)))
        failed = failures.pop()
        for failure in failures:
            failed = out.op("or", failed, failure)
        record = {**extent._asdict(), "address": address, "nbytes": nbytes}
        out.fail_if(failed if nbytes.value else out.op("and", failed, out.test("ne", nbytes, 0)), site, **record)

        if (is_local := self.provenance.is_local(pointer)) is not False:
            place = out.op("sub", address, out.address_of(out.scratch()))
            with nullcontext() if is_local else out.when(out.test("ult", place, out.extra("local_end"))):
                self.sharing.access(_kind(probe), place, nbytes, site, record)

    def rewrite(self, block: Block, polls: bool) -> Block:
        """Returns the block in which it now ends."""
        out, body, ending = self.out, block.body, (block.condition, block.successors)
        out.block, block.body, block.condition, block.successors = block, [], None, []
        for phi in list(block.phis):
            self.provenance.visit(phi, block)
        if block is self.function.blocks[0]:
            self.provenance.enter()
        if polls:
            out.poll()
        for node in body:
            if write := self.writers.get(_kind(node)):
                write(node)
            elif _name(node) != "barrier":  # its probe writes it
                out.block.body.append(node)
                self.provenance.visit(node, block)
            if _name(node) == "subgroup.barrier":
                self.sharing.subgroup_barrier()
        out.block.condition, out.block.successors = ending
        return out.block

    def run(self) -> Checks:
        function, headers = self.function, _loop_headers(self.function)
        phis = [phi for block in function.blocks for phi in block.phis]
        ends = {block: self.rewrite(block, block in headers) for block in function.blocks}
        for phi in phis:
            phi.attr = [ends[source] for source in phi.attr]
        self.provenance.finish()
        self.out.finish()
        function.blocks = cfg.reachable(function.blocks[0])
        ssa.promote(function)
        function.substitute({node: node.args[0] for node in function.nodes() if _kind(node) == "variable"})
        function.remove_dead()
        verify.after("instrumenting", function)
        return Checks(tuple(self.out.sites), self.sharing.shadow, self.out.extra("table") in function.leaves())


def instrument(function: Function, module: Module, signature: Signature, subgroup_size: int) -> Checks:
    """`function` was read from code with probes. It then also takes words of the launch record as parameters."""
    return _Instrumenter(function, module, signature, subgroup_size).run()
