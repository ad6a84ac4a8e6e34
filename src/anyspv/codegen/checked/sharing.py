"""What work-items share: barriers, and memory with its races.

Each grain of local memory, and of global memory that the kernel may write, has a cell of stamps: one for the last write
and one for a read; in a kernel with atomics also one for those, and the clock of the last release there.
The launch's clock ticks as a work-group starts, at each barrier and at each release. A work-item knows up to which tick
it has synchronised with its sub-group, with its work-group and, by acquiring, with everyone. That last is generous:
it takes in all that ran before the release, so it may hide a race but never invents one.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from anyspv.codegen import ir
from anyspv.codegen.abi.layout import WORD
from anyspv.codegen.checked import protocol
from anyspv.codegen.checked.emitter import Emitter, Operand
from anyspv.codegen.checked.probes import MANNERS, Manner
from anyspv.codegen.checked.protocol import CLOCK_SHIFT, ITEM_BITS, SEVERAL, SITE_SHIFT, Fault, Site
from anyspv.codegen.ir import Node, const, expand

_ITEM = (1 << ITEM_BITS) - 1
_TICK = 1 << CLOCK_SHIFT
_LAST_TICK = -2 * _TICK  # at which the clock stays, and no more races are reported

_WRITES, _READS, _ATOMICS, _RELEASED = range(4)
_RIVALS = {
    "read": (_WRITES, _ATOMICS),
    "write": (_WRITES, _READS, _ATOMICS),
    "atomic_read": (_WRITES,),
    "atomic_write": (_WRITES, _READS),
    "atomic_update": (_WRITES, _READS),
}
# A work-group's state has pairs of words, since the first work-item may reach the next barrier before the last has
# looked: for the next tick, for what any has acquired, and then to count the arrivals at each barrier.
_NEXT_TICK, _ACQUIRED, _FIRST_COUNTER = range(3)


class Shadow(NamedTuple):
    barriers: int
    grain: int  # bytes of memory for each cell
    has_atomics: bool

    @property
    def cell_bytes(self) -> int:
        return WORD * (4 if self.has_atomics else 2)

    @property
    def group_bytes(self) -> int:
        return 2 * WORD * (_FIRST_COUNTER + self.barriers)


class Touch(NamedTuple):
    """An access that is within bounds and aligned."""

    kind: str
    manner: Manner
    pointer: Node
    nbytes: Node
    stored: Sequence[Node]
    cells: Node
    is_local: Node


class Sharing:
    def __init__(self, out: Emitter, shadow: Shadow, subgroup_size: int) -> None:
        """`subgroup_size` is 0 if work-items run one at a time."""
        self.out, self.shadow, self._subgroup_size = out, shadow, subgroup_size
        self._start, self._since, self._subgroup_since, self._acquired, self._observed, self._fenced, self._turn = (
            Node("local", "i64") for _ in range(7)
        )
        self._barriers = 0

    def _next_tick(self) -> Node:
        out = self.out
        return out.op("umin", out.op("add", out.load(out.report(protocol.CLOCK)), _TICK), _LAST_TICK)

    def _tick(self) -> Node:
        self.out.store(self.out.report(protocol.CLOCK), clock := self._next_tick())
        return clock

    def enter(self) -> None:
        out, number = self.out, self.out.op("add", self.out.group, 1)
        with out.when(out.test("ne", out.load(out.report(protocol.GROUP)), number)):
            out.store(out.report(protocol.GROUP), number)
            out.store(out.report(protocol.GROUP_START), clock := self._tick())
            started = out.load(out.report(protocol.GROUPS_STARTED))
            out.store(out.report(protocol.GROUPS_STARTED), out.op("add", started, 1))
            entry = out.pointer(out.extra("log"), out.op("mul", out.op("urem", started, protocol.LOGGED_GROUPS), WORD))
            out.store(entry, out.op("or", clock, out.op("and", out.group, _TICK - 1)))
            with out.count(out.extra("group_state"), out.extra("local_cells"), WORD) as address:
                out.store(out.pointer(address), 0)
        start = out.load(out.report(protocol.GROUP_START))
        for variable in (self._start, self._since, self._subgroup_since):
            out.set(variable, start)
        out.set(self._acquired, _TICK)  # which no stamp is below, but for the 0 of untouched memory

    def _state(self, pair: int) -> Node:
        out = self.out
        return out.pointer(out.extra("group_state"), out.op("add", out.get(self._turn), 2 * WORD * pair))

    def barrier(self, position: int) -> None:
        out, counter = self.out, _FIRST_COUNTER + self._barriers
        self._barriers += 1
        out.update("add", self._state(counter), 1)
        out.store(self._state(_NEXT_TICK), self._next_tick())
        if self.shadow.has_atomics:
            out.update("umax", self._state(_ACQUIRED), out.get(self._acquired))
        out.block.add("primitive", "void", attr="barrier")
        arrived = out.op("urem", out.load(self._state(counter)), out.group_size)
        out.fail_if(out.test("ne", arrived, 0), Site(Fault.BARRIER, position), detail=arrived)
        out.set(self._since, since := out.load(self._state(_NEXT_TICK)))
        out.update("umax", out.report(protocol.CLOCK), since)
        if self.shadow.has_atomics:
            out.set(self._acquired, out.load(self._state(_ACQUIRED)))
        out.set(self._turn, out.op("xor", out.get(self._turn), WORD))

    def subgroup_barrier(self) -> None:
        self.out.set(self._subgroup_since, self._tick())

    def fence(self, ordering: str) -> None:
        """It acquires what earlier atomics have read, and makes later ones release.

        OpenCL 1.2's idioms have their fence before the atomic on both sides, so later ones also acquire.
        """
        out, manner = self.out, MANNERS[ordering]
        if Manner.ACQUIRES in manner:
            out.set(self._acquired, out.op("umax", out.get(self._acquired), out.get(self._observed)))
        out.set(self._fenced, out.op("or", out.get(self._fenced), int(manner) * (Manner.RELEASES in manner)))

    def cell_address(self, cells: Node, address: Node) -> Node:
        out = self.out
        return out.op("add", cells, out.op("mul", out.op("udiv", address, self.shadow.grain), self.shadow.cell_bytes))

    def _is_concurrent(self, stamp: Node, is_local: Node) -> Node:
        """Whether it is another work-item's, and nothing orders it before now."""
        out = self.out
        differing = out.op("xor", stamp, out.item)
        is_near = out.all_of(
            out.test("uge", stamp, out.get(self._since)), out.test("ne", out.op("and", differing, _ITEM | SEVERAL), 0)
        )
        if self._subgroup_size:
            is_foreign = out.test("ne", out.op("and", differing, _ITEM & -self._subgroup_size), 0)
            is_near = out.all_of(is_near, out.any_of(is_foreign, out.test("uge", stamp, out.get(self._subgroup_since))))
        is_far = out.all_of(out.test("ult", stamp, out.get(self._start)), out.negated(is_local))
        return out.all_of(out.any_of(is_near, is_far), out.test("uge", stamp, out.get(self._acquired)))

    def _note(self, word: Node, stamp: Node, is_local: Node) -> None:
        """A word stands for many. It keeps one that is concurrent, as that one will be so for whoever comes later."""
        out = self.out
        keeps = self._is_concurrent(earlier := out.load(word), is_local)
        if not self._subgroup_size:
            out.store(word, out.select(keeps, earlier, stamp))
            return
        with out.when(out.negated(keeps)):
            neighbour = out.update("xchg", word, stamp)
            out.update("or", word, out.select(self._is_concurrent(neighbour, is_local), SEVERAL, 0))

    def _changes(self, touch: Touch) -> Node:
        """Whether a write must not meet another. Many programs set a flag in global memory from every work-item."""
        out, tests = self.out, [touch.is_local if touch.stored else const("i1", 1)]
        for n, lane in enumerate(touch.stored):
            place = expand.offset(out.block, touch.pointer, n * ir.size_of(lane.type))
            old = out.update("xchg", place, lane) if self._subgroup_size else out.load(place, lane.type)
            tests.append(out.test("ne", old, lane))
        return out.any_of(*tests)

    def _synchronise(self, touch: Touch, released: Node) -> None:
        out = self.out

        def does(what: Manner) -> Node:
            return out.test("ne", out.op("and", out.op("or", out.get(self._fenced), int(touch.manner)), int(what)), 0)

        # An exchange counts as a write, and reads too.
        out.set(self._observed, out.op("umax", out.get(self._observed), clock := out.load(released)))
        out.set(self._acquired, out.op("umax", out.get(self._acquired), out.select(does(Manner.ACQUIRES), clock, 0)))
        if touch.kind != "atomic_read":
            with out.when(does(Manner.RELEASES)):
                out.store(released, self._tick())

    def access(self, touch: Touch, site: Site, record: Mapping[str, Operand]) -> None:
        out, shadow, number = self.out, self.shadow, self.out.add_site(site._replace(fault=Fault.RACE))
        first = self.cell_address(touch.cells, out.address_of(touch.pointer))
        clock, own = out.load(out.report(protocol.CLOCK)), (number << SITE_SHIFT) % _TICK
        stamp, found = out.op("or", out.op("or", clock, out.item), own), out.variable(0)
        changes = self._changes(touch) if touch.kind == "write" else const("i1", 1)
        if shadow.has_atomics and touch.kind.startswith("atomic"):
            self._synchronise(touch, out.pointer(first, WORD * _RELEASED))

        def visit(cell: Node) -> None:
            for rival in (n for n in _RIVALS[touch.kind][::-1] if n != _ATOMICS or shadow.has_atomics):
                word, replaces = out.pointer(cell, WORD * rival), touch.kind == "write" and rival == _WRITES
                other = out.update("xchg", word, stamp) if replaces else out.load(word)
                races = out.all_of(self._is_concurrent(other, touch.is_local), *[changes] * replaces)
                out.set(found, out.select(races, other, out.get(found)))
            if touch.kind not in ("write", "atomic_read"):
                self._note(
                    out.pointer(cell, WORD * (_READS if touch.kind == "read" else _ATOMICS)), stamp, touch.is_local
                )

        if touch.nbytes.value == shadow.grain:
            visit(first)
        else:
            with out.count(first, self.cell_address(first, touch.nbytes), shadow.cell_bytes) as cell:
                visit(cell)
        with out.when(out.all_of(out.test("ne", out.get(found), 0), out.test("ult", clock, _LAST_TICK)), rare=True):
            out.fail(number, True, stamp=out.get(found), **record)
