"""Write tests into the kernel IR, and the code that records a failed one."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from anyspv.codegen.abi.layout import WORD
from anyspv.codegen.checked import protocol
from anyspv.codegen.checked.protocol import Fault, Record, Site
from anyspv.codegen.ir import Access, Block, Node, const, expand, ssa

Operand = Node | int

_SYNCHRONISED = "monotonic"


def _word(value: Operand) -> Node:
    return value if isinstance(value, Node) else const("i64", value)


class Emitter:
    """Appends to `block`, which moves on at each branch. Integers stand for 64-bit constants."""

    def __init__(self, record: Mapping[str, int]) -> None:
        self.block = Block()
        self.sites: list[Site] = []
        self._extras = {name: Node("param", "i64", attr=offset) for name, offset in record.items()}
        self._fields = {name: Node("local", "i64") for name in (*Record._fields, "rank")}
        self._failed = Block(rare=True)
        self.group = self.item = self.group_size = const("i64", 0)  # until `check.begin` gives them

    def extra(self, name: str) -> Node:
        """A word of the launch record."""
        return self._extras[name]

    def op(self, name: str, left: Operand, right: Operand) -> Node:
        if name in ("umin", "umax", "usub.sat"):
            return self.block.add("intrinsic", "i64", _word(left), _word(right), attr=name)
        return self.block.add(name, _word(left).type, _word(left), _word(right))

    def test(self, predicate: str, left: Operand, right: Operand) -> Node:
        return expand.compare(self.block, predicate, _word(left), right)

    def select(self, condition: Node, yes: Operand, no: Operand) -> Node:
        return self.block.add("select", "i64", condition, _word(yes), _word(no))

    def address_of(self, pointer: Node) -> Node:
        return self.block.add("ptrtoint", "i64", pointer)

    def pointer(self, address: Node, offset: Operand = 0) -> Node:
        return expand.offset(self.block, self.block.add("inttoptr", "ptr", address), offset)

    def scratch(self, offset: Operand = 0) -> Node:
        """Into the thread's own memory, which starts with the work-group's local memory."""
        return expand.offset(self.block, self.block.add("primitive", "ptr", attr="scratch"), offset)

    def load(self, pointer: Node, ordering: str = "") -> Node:
        return self.block.add("load", "i64", pointer, attr=Access(WORD, ordering=ordering))

    def store(self, pointer: Node, value: Operand) -> None:
        self.block.add("store", "void", pointer, _word(value), attr=Access(WORD))

    def update(self, operation: str, pointer: Node, value: Operand, ordering: str = "") -> Node:
        """Gives the old value. The lanes of a vector take turns, and with no ordering that is all it ensures."""
        access = Access(WORD, ordering=ordering, operation=operation)
        return self.block.add("atomicrmw", "i64", pointer, _word(value), attr=access)

    def variable(self, initial: Operand) -> Node:
        self.set(variable := Node("local", "i64"), initial)
        return variable

    def set(self, variable: Node, value: Operand) -> None:
        ssa.assign(self.block, variable, _word(value))

    def get(self, variable: Node) -> Node:
        return ssa.read(self.block, variable)

    @contextmanager
    def when(self, condition: Node) -> Iterator[None]:
        inside, after = Block(), Block()
        self.block.branch(condition, inside, after)
        self.block = inside
        yield
        if not self.block.successors:
            self.block.jump(after)
        self.block = after

    @contextmanager
    def count(self, start: Operand, end: Operand, step: Operand) -> Iterator[Node]:
        counter, header = self.variable(start), Block()
        self.block.jump(header)
        self.block = header
        index = self.get(counter)
        with self.when(self.test("ult", index, end)):
            yield index
            self.set(counter, self.op("add", index, step))
            self.block.jump(header)

    def fail_if(self, condition: Node, site: Site, **fields: Operand) -> None:
        """End the work-item with a Record of these fields; the others are 0."""
        with self.when(condition):
            self.block.rare = True
            rank = self.op("add", self.op("mul", self.group, 2), site.fault == Fault.UNWRITTEN)
            known = {"site": len(self.sites), "group": self.group, "item": self.item, "rank": rank, **fields}
            for name, variable in self._fields.items():
                self.set(variable, known.get(name, 0))
            self.block.jump(self._failed)
        self.sites.append(site)

    def poll(self) -> None:
        stop = self.load(self._report(protocol.STOP), _SYNCHRONISED)
        self.fail_if(self.test("uge", self.op("mul", self.group, 2), stop), Site(Fault.HALTED))

    def _report(self, index: Operand) -> Node:
        return self.pointer(self.extra("report"), self.op("mul", index, WORD))

    def finish(self) -> None:
        """Write the code that every failed test leads to."""
        self.block = self._failed
        rank = self.get(self._fields["rank"])
        lowest = self.update("umin", self._report(protocol.LOWEST), rank, "seq_cst")
        with self.when(self.test("ult", rank, lowest)):
            earlier = self.update("add", self._report(protocol.RECORDED), 1, _SYNCHRONISED)
            number = self.op("urem", earlier, self.extra("records"))
            start = self.op("add", self.op("mul", number, len(Record._fields)), protocol.FIRST_RECORD)
            for n, name in enumerate(Record._fields):
                self.store(self._report(self.op("add", start, n)), self.get(self._fields[name]))
            self.update("umin", self._report(protocol.STOP), rank, "seq_cst")
