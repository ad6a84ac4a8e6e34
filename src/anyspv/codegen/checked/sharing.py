"""What the work-items of a group share: barriers, and local memory with its races and unwritten reads.

A thread's shadow memory holds two counters for each barrier, then a cell for each grain of local memory. A cell
has a word for the last write, one for reads, and one for atomic writes if the kernel has any. A word is 0 or a
stamp: the work-item, two flags, and the clock, which counts sub-group barriers below work-group barriers.
"""

from collections.abc import Mapping

from anyspv.codegen.abi.layout import WORD
from anyspv.codegen.checked.emitter import Emitter, Operand
from anyspv.codegen.checked.protocol import ITEM_BITS, Fault, Shadow, Site
from anyspv.codegen.ir import Node, const, expand

_ITEM = (1 << ITEM_BITS) - 1
_SEVERAL = 1 << ITEM_BITS  # other work-items did the same
_OTHER_SUBGROUPS = _SEVERAL << 1  # and not all are in this one's sub-group
_TICK = _OTHER_SUBGROUPS << 1
_SUBGROUP_TICK_BITS = 25
_LONG_AGO = 1

_WRITES, _READS, _ATOMICS = range(3)  # as in protocol.RIVAL_VERBS
_RIVALS = {
    "write": (_WRITES, _READS, _ATOMICS),
    "atomic_read": (_WRITES,),
    "atomic_write": (_WRITES, _READS),
    "atomic_update": (_WRITES, _READS),
}
_OF_A_READ = (_WRITES, _ATOMICS)


class Sharing:
    def __init__(self, out: Emitter, shadow: Shadow, subgroup_size: int) -> None:
        """`subgroup_size` is 0 if the kernel has no sub-group barrier."""
        self.out, self.shadow, self._subgroup_size = out, shadow, subgroup_size
        self._epoch = _TICK << (_SUBGROUP_TICK_BITS if subgroup_size else 0)
        self._clock = Node("local", "i64")
        self._barriers = 0

    def enter(self) -> None:
        """The work-items clear the shadow together."""
        out = self.out
        out.set(self._clock, self._epoch)
        if self.shadow.barriers or self.shadow.grain:
            start = out.op("add", out.extra("shadow"), out.op("mul", out.item, WORD))
            with out.count(start, out.extra("shadow_end"), out.op("mul", out.group_size, WORD)) as offset:
                out.store(out.scratch(offset), 0)
            out.block.add("primitive", "void", attr="barrier")

    def _counter(self, number: int) -> Node:
        """There are two, since the first work-item may arrive again before the last has looked."""
        out = self.out
        odd = out.test("ne", out.op("and", out.get(self._clock), self._epoch), 0)
        return out.scratch(
            out.op("add", out.extra("shadow"), out.select(odd, WORD * (2 * number + 1), WORD * 2 * number))
        )

    def barrier(self, position: int) -> None:
        out, number = self.out, self._barriers
        self._barriers += 1
        out.update("add", self._counter(number), 1)
        out.block.add("primitive", "void", attr="barrier")
        arrived = out.op("urem", out.load(self._counter(number)), out.group_size)
        out.fail_if(out.test("ne", arrived, 0), Site(Fault.BARRIER, position), detail=arrived)
        out.set(self._clock, out.op("add", self._since(), self._epoch))

    def subgroup_barrier(self) -> None:
        self.out.set(self._clock, self.out.op("add", self.out.get(self._clock), _TICK))

    def _since(self) -> Node:
        """The clock at the last work-group barrier."""
        clock = self.out.get(self._clock)
        return self.out.op("and", clock, -self._epoch) if self._subgroup_size else clock

    def _stamp(self) -> Node:
        return self.out.op("or", self.out.get(self._clock), self.out.item)

    def _is_foreign(self, stamp: Node) -> Node:
        """Whether it stands for any work-item of another sub-group."""
        out, subgroup = self.out, _ITEM & -self._subgroup_size
        return out.test("ne", out.op("and", out.op("xor", stamp, out.item), subgroup | _OTHER_SUBGROUPS), 0)

    def _is_concurrent(self, stamp: Node) -> Node:
        """Whether no barrier lies between that access and another work-item's now."""
        out = self.out
        level = out.op("and", out.test("uge", stamp, out.get(self._clock)), out.test("ne", stamp, self._stamp()))
        if not self._subgroup_size:
            return level
        return out.op("or", level, out.op("and", out.test("uge", stamp, self._since()), self._is_foreign(stamp)))

    def _note(self, word: Node) -> None:
        """Add this work-item to those that a word stands for."""
        out = self.out
        earlier = out.update("xchg", word, self._stamp())
        flags: Operand = _SEVERAL
        if self._subgroup_size:
            flags = out.select(self._is_foreign(earlier), _SEVERAL | _OTHER_SUBGROUPS, _SEVERAL)
        out.update("or", word, out.select(self._is_concurrent(earlier), flags, 0))

    def _visit(self, kind: str, cell: Node, site: Site, record: Mapping[str, Operand]) -> Node:
        """Test and update one cell. Gives the stamp of the last write before this access."""
        out = self.out
        words = [expand.offset(out.block, cell, WORD * n) for n in range(self.shadow.cell_words)]
        if kind == "write":
            written = out.update("xchg", words[_WRITES], self._stamp())
        elif kind == "atomic_write":
            written = out.update("umax", words[_WRITES], _LONG_AGO)
        else:
            written = out.load(words[_WRITES])
        races, detail = const("i1", 0), const("i64", 0)
        for rival in reversed([n for n in _RIVALS.get(kind, _OF_A_READ) if n < len(words)]):
            stamp = written if rival == _WRITES else out.load(words[rival])
            concurrent = self._is_concurrent(stamp)
            races = out.op("or", races, concurrent)
            detail = out.select(concurrent, out.op("or", out.op("and", stamp, _ITEM), rival << ITEM_BITS), detail)
        out.fail_if(races, site._replace(fault=Fault.RACE), detail=detail, **record)
        if kind not in _RIVALS:
            self._note(words[_READS])
        elif kind in ("atomic_write", "atomic_update"):
            self._note(words[_ATOMICS])
        return written

    def access(self, kind: str, offset: Node, nbytes: Node, site: Site, record: Mapping[str, Operand]) -> None:
        """An access that is within bounds and aligned, at `offset` in local memory."""
        out, grain, step = self.out, self.shadow.grain, self.shadow.cell_words * WORD
        start = out.op("add", out.extra("shadow"), self.shadow.first_cell)
        first = out.op("add", start, out.op("mul", out.op("udiv", offset, grain), step))
        merge, written = ("umax", out.variable(0)) if kind == "copy" else ("umin", out.variable(-1))

        def visit(at: Node) -> None:
            stamp = self._visit(kind, out.scratch(at), site, record)
            out.set(written, out.op(merge, out.get(written), stamp))

        if nbytes.value == grain:
            visit(first)
        else:
            with out.count(first, out.op("add", first, out.op("mul", out.op("udiv", nbytes, grain), step)), step) as at:
                visit(at)
        if kind not in ("write", "atomic_write", "edit"):
            unwritten = out.op("and", out.test("eq", out.get(written), 0), out.test("ne", nbytes, 0))
            out.fail_if(unwritten, site._replace(fault=Fault.UNWRITTEN), **record)
