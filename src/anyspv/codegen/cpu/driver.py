"""The function that a launch calls: loops over units, over their regions, and over each region's packs."""

from collections.abc import Collection, Mapping, Sequence
from contextlib import ExitStack
from functools import cache
from typing import NamedTuple

from anyspv.codegen import ir
from anyspv.codegen.abi.fields import argument_fields
from anyspv.codegen.abi.layout import record_offsets
from anyspv.codegen.cpu import half
from anyspv.codegen.cpu.control import RegionWriter
from anyspv.codegen.cpu.lane_loop import resized, stored_type
from anyspv.codegen.cpu.operations import host_type
from anyspv.codegen.cpu.pack import Pack
from anyspv.codegen.cpu.plan import LAUNCH_WORDS, RUN_SYMBOL, SCRATCH_ALIGNMENT, Plan
from anyspv.codegen.cpu.regions import FINISHED
from anyspv.codegen.cpu.space import Space
from anyspv.codegen.cpu.structures import counted_loop
from anyspv.codegen.cpu.target import Target
from anyspv.codegen.cpu.uniformity import Uniformity
from anyspv.codegen.ir import Function, Node
from anyspv.llvm.ir import model as ll
from anyspv.llvm.ir.builder import Builder
from anyspv.llvm.ir.constants import byte_array, constant
from anyspv.llvm.ir.model import Value, Variable
from anyspv.llvm.ir.printer import module_text
from anyspv.spirv.signature import Signature
from anyspv.spirv.types import align_up

_LAUNCH, _SCRATCH = Value("ptr", "%launch"), Value("ptr", "%scratch")
_ZERO = constant("i64", 0)


class Vectorised(NamedTuple):
    """A kernel that is ready to be written."""

    space: Space
    plan: Plan
    regions: Sequence[tuple[Function, Uniformity]]
    slot_starts: Mapping[Node, int]  # in per-item storage, of each slot that differs among work-items
    strided_slots: Collection[Node]  # those of them that no region reads but for a pack's first lane
    state_start: int | None  # of the region that each work-item is due in, if they may disagree about that
    places: Mapping[str, Collection[int]]  # of the nodes behind each count in the plan
    has_loops: bool


class _Driver:
    def __init__(self, kernel: Vectorised, signature: Signature, target: Target) -> None:
        self.kernel, self.space, self.plan, self.target = kernel, kernel.space, kernel.plan, target
        self.field_kinds = {field.offset: field.kind for field in argument_fields(signature)}
        self.record = record_offsets(signature, LAUNCH_WORDS)
        self.out = Builder(ll.Module(), "v")
        self.leaf, self.word, self.shared_slot = cache(self._leaf), cache(self._word), cache(self._shared_slot)
        self.following = self.out.alloca("i32")
        self.units: list[Value] = []
        self.ids: dict[int, Value] = {}

    def _fetch(self, type_: str, offset: int) -> Value:
        address = self.out.offset(_LAUNCH, offset)
        return self.out.add("load", type_, address, access=ll.Access(1), metadata=[("!invariant.load", "!{}")])

    def _word(self, name: str) -> Value:
        if (known := self.space.facts.get(name)) is not None:
            return constant("i64", known)
        with self.out.in_prologue():
            return self._fetch("i64", self.record[name])

    def _leaf(self, node: Node) -> Value:
        out = self.out
        if node.op == "variable":
            symbol, data = f"@constant{len(out.llvm.variables)}", byte_array(node.attr.data)
            return out.llvm.add(Variable(symbol, data.type, 0, data, ["private"], True, node.attr.alignment))
        offset, kind = node.attr, self.field_kinds.get(node.attr)
        with out.in_prologue():
            if kind == "local":
                return out.offset(_SCRATCH, self._fetch("i64", offset))
            return out.offset(_LAUNCH, offset) if kind == "bytes" else self._fetch(host_type(node.type), offset)

    def _shared_slot(self, slot: Node) -> tuple[Value, Value]:
        """Two variables, since later packs must still restore the old value after the first has saved a new one."""
        return self.out.alloca(host_type(slot.type)), self.out.alloca(host_type(slot.type))

    def extent(self, d: int) -> Value:
        if known := self.space.extents[d]:
            return constant("i64", known)
        if self.space.flat:
            return self.out.fold("mul", [self.word(f"group_size.{n}") for n in range(3)])
        return self.word(f"{'group_size' if self.space.grouped else 'global_size'}.{d}")

    def padded(self, d: int, multiple: int) -> Value:
        """How many work-items of a unit have storage along one dimension."""
        if not self.space.grouped:
            return self.word(f"tile.{d}")
        return self.out.binary("and", self.out.binary("add", self.extent(d), multiple - 1), -multiple)

    def items(self) -> Value:
        sizes = [self.space.facts.get(f"group_size.{d}", 0) for d in range(3)]
        is_known = (all(sizes) and self.space.grouped) or self.plan.regions == 1
        return constant("i64", self.plan.items(sizes)) if is_known else self.word("items")

    def item(self, row: int) -> Value:
        """The first lane's index in per-item storage."""
        out, (axes, width, rows) = self.out, self.plan.geometry
        if self.plan.regions == 1:
            return constant("i64", row * width)
        lane, first_row, layer = (out.binary("sub", self.ids[d], self.span(d)[0]) for d in axes)
        index = out.binary("mul", layer, self.padded(axes[1], rows))
        index = out.fold("add", [index, first_row, constant("i64", row)])
        return out.binary("add", out.binary("mul", index, self.padded(axes[0], width)), lane)

    def item_step(self) -> int | None:
        """How far `item` moves from row to row, if that is known."""
        axes, width, _ = self.plan.geometry
        if self.plan.regions == 1:
            return width
        extent = self.space.extents[axes[0]]
        return align_up(extent, width) if extent and self.space.grouped else None

    def item_array(self, start: int) -> Value:
        storage = self.out.offset(_SCRATCH, self.word("items_start"))
        return self.out.offset(storage, self.out.binary("mul", self.items(), start))

    def slot_address(self, slot: Node, row: int) -> Value:
        stored, step = stored_type(slot.type), self.item_step()
        address = self.out.element(
            stored, self.item_array(self.kernel.slot_starts[slot]), self.item(0 if step else row)
        )
        return self.out.element(stored, address, step * row) if step and row else address

    def primitive(self, name: str, row: int) -> Value:
        kind, _, rest = name.partition(".")
        match kind:
            case "id":
                return self.out.binary("add", self.ids[int(rest)], row, ["nuw", "nsw"])
            case "unit":
                return self.units[int(rest)]
            case "extent":
                return self.extent(int(rest))
            case "launch":
                return self.word(rest)
            case "item":
                return self.item(row)
            case "items":
                return self.items()
        return _SCRATCH

    def write_primitive(self, pack: Pack, node: Node) -> None:
        pack.scalars[node] = [self.primitive(node.attr, row) for row in pack.rows_of(node)]
        if pack.shapes[node].by_row and (step := self.item_step() if node.attr == "item" else 1):
            pack.row_steps[node] = step

    def write_save(self, pack: Pack, node: Node) -> None:
        slot, (value,), stored = node.attr, node.args, stored_type(node.attr.type)
        if slot not in self.kernel.slot_starts:
            self.out.store(pack.scalar(value, 0), self.shared_slot(slot)[1])
            return
        width = pack.width if pack.width > 1 and slot not in self.kernel.strided_slots else 0
        for row in range(pack.rows):
            kept = resized(self.out, (pack.vector if width else pack.scalar)(value, row), stored)
            self.out.store(kept, self.slot_address(slot, row), 1)

    def write_restore(self, pack: Pack, node: Node) -> None:
        slot, stored = node.attr, stored_type(node.type)
        if slot not in self.kernel.slot_starts:
            pack.scalars[node] = [self.out.load(host_type(node.type), self.shared_slot(slot)[0])]
            return
        width = pack.width if pack.shapes[node].varying or pack.shapes[node].guarded else 0
        addresses = [self.slot_address(slot, row) for row in pack.rows_of(node)]
        kept = [self.out.load(host_type(stored, width), address, 1) for address in addresses]
        (pack.vectors if width else pack.scalars)[node] = [resized(self.out, one, node.type) for one in kept]

    def write_leave(self, pack: Pack, node: Node) -> None:
        self.out.store(pack.scalar(node.args[0], 0), self.following)

    def span(self, d: int) -> tuple[Value, Value]:
        """The ids of this unit along one dimension."""
        if self.space.grouped or self.space.extents[d] == 1:
            return _ZERO, self.extent(d)
        out, tile = self.out, self.word(f"tile.{d}")
        start = out.binary("mul", self.units[d], tile)
        return start, out.intrinsic("umin", out.binary("add", start, tile), self.extent(d))

    def write_region(self, region: Function, shapes: Uniformity) -> None:
        out, (axes, width, rows) = self.out, shapes.geometry
        writers = {
            "primitive": self.write_primitive,
            "save": self.write_save,
            "restore": self.write_restore,
            "leave": self.write_leave,
        }
        spans = {d: self.span(d) for d in axes}
        with ExitStack() as loops:
            for d, step in reversed(list(zip(axes, (width, rows, 1), strict=True))):
                single = self.space.extents[d] in range(step + 1)
                self.ids[d] = _ZERO if single else loops.enter_context(counted_loop(out, *spans[d], step))
            RegionWriter(Pack(out, shapes, self.target, self.leaf), region, writers).write()
        for slot in dict.fromkeys(node.attr for node in region.nodes() if node.op == "save"):
            if slot not in self.kernel.slot_starts:
                old, new = self.shared_slot(slot)
                out.store(out.load(host_type(slot.type), new), old)

    def earliest_state(self, states: Value) -> None:
        """Go on with the lowest region that any work-item is due in."""
        out, width = self.out, self.plan.geometry.width
        lowest = out.alloca(whole := host_type("i32", width))
        out.store(out.splat(constant("i32", FINISHED), width), lowest)
        with counted_loop(out, _ZERO, self.items(), width) as item:
            state = out.load(whole, out.element("i32", states, item), 4)
            out.store(out.intrinsic("umin", state, out.load(whole, lowest)), lowest)
        out.store(out.call("i32", "@llvm.vector.reduce.umin", [out.load(whole, lowest)]), self.following)

    def write_unit(self, unit: Value) -> None:
        out, regions, state_start = self.out, self.kernel.regions, self.kernel.state_start
        self.units = []
        for d in range(3):
            if self.space.limits[f"unit.{d}"] == 0 if self.space.grouped else self.space.extents[d] == 1:
                self.units.append(_ZERO)
            else:
                self.units.append(out.binary("urem", unit, self.word(f"units.{d}")))
                unit = out.binary("udiv", unit, self.word(f"units.{d}"))
        if state_start is not None:
            size = out.binary("mul", self.items(), 4)
            out.fill(self.item_array(state_start), constant("i8", FINISHED), size, 1)
        labels, done = [out.fresh() for _ in regions], out.fresh()
        out.jump(labels[0])
        for label, (region, shapes) in zip(labels, regions, strict=True):
            out.start(label)
            out.store(constant("i32", FINISHED), self.following)  # a region may never say where it leaves to
            self.write_region(region, shapes)
            if state_start is not None:
                self.earliest_state(self.item_array(state_start))
            numbers = range(1, len(regions)) if state_start is not None else _successors(region)
            out.switch(out.load("i32", self.following), done, {constant("i32", n): labels[n] for n in numbers})
        out.start(done)

    def write(self) -> ll.Module:
        first, end = Value("i64", "%first"), Value("i64", "%end")
        with counted_loop(self.out, first, end) as unit:
            self.write_unit(unit)
        self.out.ret()
        self.out.define(
            f"@{RUN_SYMBOL}",
            "void",
            [_LAUNCH, _SCRATCH, first, end],
            parameter_attributes=[["noalias", "readonly"], [f"align {SCRATCH_ALIGNMENT}"], [], []],
            attributes='nounwind "probe-stack"="inline-asm"',
        )
        return self.out.llvm


def _successors(region: Function) -> list[int]:
    named = ir.closure(node for node in region.nodes() if node.op == "leave")
    return sorted({node.value for node in named if node.value is not None} - {FINISHED, 0})


def write_driver(kernel: Vectorised, signature: Signature, target: Target) -> str:
    """The text of a whole LLVM module."""
    types = {node.type for region, _ in kernel.regions for each in region.nodes() for node in (each, *each.args)}
    return module_text(_Driver(kernel, signature, target).write()) + half.CONVERSIONS * ("half" in types)
