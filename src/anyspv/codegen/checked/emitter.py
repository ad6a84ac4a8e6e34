"""Write tests into the kernel IR, and the code that records a failed one."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import partial, reduce

from anyspv.codegen.abi.layout import WORD
from anyspv.codegen.checked import protocol
from anyspv.codegen.checked.protocol import Fault, Record, Site
from anyspv.codegen.ir import Access, Block, Node, const, expand, ssa

Operand = Node | int

_MAX_REPEATS = 1 << 26  # since a loop may never end on what a stray read gives


def _word(value: Operand) -> Node:
    return value if isinstance(value, Node) else const("i64", value)


class Emitter:
    """Appends to `block`, which moves on at each branch. An integer is a constant, by default of 64 bits."""

    def __init__(self, record: Mapping[str, int]) -> None:
        self.block = Block()
        self.sites: list[Site] = []
        self._extras = {name: Node("param", "i64", attr=offset) for name, offset in record.items()}
        self._rank, self._failed = Node("local", "i64"), Block(rare=True)
        self.group = self.item = self.group_size = const("i64", 0)  # until `check.begin` gives them

    def extra(self, name: str) -> Node:
        """A word of the launch record."""
        return self._extras[name]

    def op(self, name: str, left: Operand, right: Operand) -> Node:
        if name in ("umin", "umax", "usub.sat"):
            return self.block.add("intrinsic", "i64", _word(left), _word(right), attr=name)
        first = _word(left)
        return self.block.add(name, first.type, first, right if isinstance(right, Node) else const(first.type, right))

    def test(self, predicate: str, left: Operand, right: Operand) -> Node:
        return expand.compare(self.block, predicate, _word(left), right)

    def all_of(self, *conditions: Node) -> Node:
        return reduce(partial(self.op, "and"), conditions)

    def any_of(self, *conditions: Node) -> Node:
        return reduce(partial(self.op, "or"), conditions)

    def negated(self, condition: Node) -> Node:
        return self.op("xor", condition, const("i1", 1))

    def select(self, condition: Node, yes: Operand, no: Operand) -> Node:
        return self.block.add("select", _word(yes).type, condition, _word(yes), _word(no))

    def address_of(self, pointer: Node) -> Node:
        return self.block.add("ptrtoint", "i64", pointer)

    def pointer(self, address: Node, offset: Operand = 0) -> Node:
        return expand.offset(self.block, self.block.add("inttoptr", "ptr", address), offset)

    def scratch(self, offset: Operand = 0) -> Node:
        """Into the thread's own memory, which starts with the work-group's local memory."""
        return expand.offset(self.block, self.block.add("primitive", "ptr", attr="scratch"), offset)

    def load(self, pointer: Node, type_: str = "i64", ordering: str = "") -> Node:
        return self.block.add(
            "load", type_, pointer, attr=Access(WORD if ordering else 1, ordering=ordering, contended=True)
        )

    def store(self, pointer: Node, value: Operand) -> None:
        self.block.add("store", "void", pointer, _word(value), attr=Access())

    def update(self, operation: str, pointer: Node, value: Operand) -> Node:
        """Gives the old value. The lanes of a vector take turns."""
        return self.block.add("atomicrmw", _word(value).type, pointer, _word(value), attr=Access(operation=operation))

    def variable(self, initial: Operand) -> Node:
        self.set(variable := Node("local", _word(initial).type), initial)
        return variable

    def set(self, variable: Node, value: Operand) -> None:
        ssa.assign(self.block, variable, _word(value))

    def get(self, variable: Node) -> Node:
        return ssa.read(self.block, variable)

    @contextmanager
    def when(self, condition: Node, rare: bool = False) -> Iterator[None]:
        inside, after = Block(rare=rare or self.block.rare), Block(rare=self.block.rare)
        self.block.branch(self.block.add("freeze", "i1", condition), inside, after)
        self.block = inside
        yield
        if not self.block.successors:
            self.block.jump(after)
        self.block = after

    @contextmanager
    def count(self, start: Operand, end: Operand, step: Operand) -> Iterator[Node]:
        counter, header = self.variable(start), Block(rare=self.block.rare)
        self.block.jump(header)
        self.block = header
        index = self.get(counter)
        with self.when(self.test("ult", index, end)):
            yield index
            self.set(counter, self.op("add", index, step))
            self.block.jump(header)

    def report(self, index: Operand) -> Node:
        return self.pointer(self.extra("report"), self.op("mul", index, WORD))

    def add_site(self, site: Site) -> int:
        self.sites.append(site)
        return len(self.sites) - 1

    def field(self, site: Operand, name: str) -> Node:
        """The address of that part of a site's Record."""
        start = protocol.HEADER_WORDS + Record._fields.index(name)
        if isinstance(site, int):
            return self.pointer(self.extra("report"), WORD * (start + site * len(Record._fields)))
        return self.report(self.op("add", self.op("mul", site, len(Record._fields)), start))

    def fail(self, site: int, is_harmless: Node | bool, **fields: Operand) -> None:
        """Record these fields, and end the work-item, unless the launch goes on after a fault that `is_harmless`."""
        with self.when(self.test("eq", self.update("add", self.field(site, "times"), 1), 0)):
            order = self.op("add", self.update("add", self.report(protocol.FAULTS), 1), 1)
            for name, value in {"order": order, "group": self.group, "item": self.item, **fields}.items():
                self.store(self.field(site, name), value)
        self.set(self._rank, self.op("add", self.op("mul", self.group, 2), self.sites[site].fault == Fault.UNWRITTEN))
        if is_harmless is False:
            self.block.jump(self._failed)
            return
        repeats = self.update("add", self.report(protocol.REPEATS), 1)
        goes_on = self.test("ult", repeats, self.op("mul", self.extra("goes_on"), _MAX_REPEATS))
        after = Block(rare=True)
        self.block.branch(goes_on if is_harmless is True else self.all_of(goes_on, is_harmless), after, self._failed)
        self.block = after

    def fail_if(self, condition: Node, site: Site, is_harmless: Node | bool = False, **fields: Operand) -> None:
        with self.when(condition, rare=True):
            self.fail(self.add_site(site), is_harmless, **fields)

    def poll(self) -> None:
        stop = self.load(self.report(protocol.STOP), ordering="monotonic")
        self.fail_if(self.test("uge", self.op("mul", self.group, 2), stop), Site(Fault.HALTED))

    def finish(self) -> None:
        """Write the code that ends a work-item at a fault."""
        self.block = self._failed
        with self.when(self.test("eq", self.extra("goes_on"), 0)):
            lowering = Access(WORD, ordering="monotonic", operation="umin")  # the host may be setting it to 0
            self.block.add("atomicrmw", "i64", self.report(protocol.STOP), self.get(self._rank), attr=lowering)
