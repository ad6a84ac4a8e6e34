"""The function that a launch calls: loops over units, over their regions, and over each region's packs."""

from collections.abc import Collection, Mapping, Sequence
from contextlib import ExitStack
from functools import cache
from typing import NamedTuple

from anyspv.codegen import ir
from anyspv.codegen.cpu.builder import Builder
from anyspv.codegen.cpu.control import RegionWriter
from anyspv.codegen.cpu.lane_loop import resized, stored_type
from anyspv.codegen.cpu.lanes import Lanes
from anyspv.codegen.cpu.operations import host_type
from anyspv.codegen.cpu.pack import Pack
from anyspv.codegen.cpu.plan import ARGUMENTS_START, LAUNCH_WORDS, RUN_SYMBOL, Plan
from anyspv.codegen.cpu.regions import FINISHED
from anyspv.codegen.cpu.space import Space
from anyspv.codegen.cpu.target import Target
from anyspv.codegen.entry import Field
from anyspv.codegen.ir import Function, Node


class Vectorised(NamedTuple):
    """A kernel that is ready to be written."""

    space: Space
    plan: Plan
    regions: Sequence[tuple[Function, Lanes]]
    slot_starts: Mapping[Node, int]  # in per-item storage, of each slot that differs among work-items
    strided_slots: Collection[Node]  # those of them that no region reads but for a pack's first lane
    state_start: int | None  # of the region that each work-item is due in, if they may disagree about that


class _Driver:
    def __init__(self, kernel: Vectorised, fields: Sequence[Field], target: Target) -> None:
        self.kernel, self.space, self.plan, self.target = kernel, kernel.space, kernel.plan, target
        self.field_kinds = {field.offset: field.kind for field in fields}
        self.out = Builder()
        self.constants: list[str] = []
        self.leaf, self.word, self.shared_slot = cache(self._leaf), cache(self._word), cache(self._shared_slot)
        self.following = self.out.variable("i32")
        self.units: list[str] = []
        self.ids: dict[int, str] = {}

    def _fetch(self, type_: str, offset: int) -> str:
        address = self.out.on_entry(f"getelementptr i8, ptr %launch, i64 {offset}")
        return self.out.on_entry(f"load {type_}, ptr {address}, align 1, !invariant.load !{{}}")

    def _word(self, name: str) -> str:
        known = self.space.facts.get(name)
        return self._fetch("i64", 8 * LAUNCH_WORDS.index(name)) if known is None else str(known)

    def _leaf(self, node: Node) -> str:
        if node.op == "variable":
            name, data = f"@constant{len(self.constants)}", node.attr.data
            text = "".join(f"\\{byte:02X}" for byte in data)
            self.constants.append(
                f'{name} = private constant [{len(data)} x i8] c"{text}", align {node.attr.alignment}'
            )
            return name
        offset = ARGUMENTS_START + node.attr
        match self.field_kinds[node.attr]:
            case "bytes":
                return self.out.on_entry(f"getelementptr i8, ptr %launch, i64 {offset}")
            case "local":
                return self.out.on_entry(f"getelementptr i8, ptr %scratch, i64 {self._fetch('i64', offset)}")
        return self._fetch(host_type(node.type), offset)

    def _shared_slot(self, slot: Node) -> tuple[str, str]:
        """Two variables, since later packs must still restore the old value after the first has saved a new one."""
        return self.out.variable(host_type(slot.type)), self.out.variable(host_type(slot.type))

    def extent(self, d: int) -> str:
        if known := self.space.extents[d]:
            return str(known)
        if self.space.flat:
            return self.out.fold("mul", "i64", [self.word(f"group.{n}") for n in range(3)])
        return self.word(f"{'group' if self.space.grouped else 'global'}.{d}")

    def padded(self, d: int, multiple: int) -> str:
        return self.out.value(f"and i64 {self.out.value(f'add i64 {self.extent(d)}, {multiple - 1}')}, {-multiple}")

    def items(self) -> str:
        sizes = [self.space.facts.get(f"group.{d}", 0) for d in range(3)]
        return str(self.plan.items(sizes)) if all(sizes) or self.plan.regions == 1 else self.word("items")

    def item(self, row: int) -> str:
        """The first lane's index in per-item storage."""
        out, (axes, width, rows) = self.out, self.plan.geometry
        if self.plan.regions == 1:
            return str(row * width)
        index = out.value(f"mul i64 {self.ids[axes[2]]}, {self.padded(axes[1], rows)}")
        index = out.fold("add", "i64", [index, self.ids[axes[1]], str(row)])
        return out.fold("add", "i64", [out.value(f"mul i64 {index}, {self.padded(axes[0], width)}"), self.ids[axes[0]]])

    def item_array(self, start: int) -> str:
        storage = self.out.offset("%scratch", self.word("items_start"))
        return self.out.offset(storage, self.out.value(f"mul i64 {self.items()}, {start}"))

    def slot_address(self, slot: Node, row: int) -> str:
        array = self.item_array(self.kernel.slot_starts[slot])
        return self.out.value(f"getelementptr {stored_type(slot.type)}, ptr {array}, i64 {self.item(row)}")

    def primitive(self, name: str, row: int) -> str:
        kind, _, rest = name.partition(".")
        match kind:
            case "id":
                return self.out.value(f"add nuw nsw i64 {self.ids[int(rest)]}, {row}")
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
        return "%scratch"

    def write_primitive(self, pack: Pack, node: Node) -> None:
        pack.scalars[node] = [self.primitive(node.attr, row) for row in pack.rows_of(node)]

    def write_save(self, pack: Pack, node: Node) -> None:
        slot, (value,), stored = node.attr, node.args, stored_type(node.attr.type)
        if slot not in self.kernel.slot_starts:
            self.out.store(host_type(slot.type), pack.scalar(value, 0), self.shared_slot(slot)[1])
            return
        width = pack.width if pack.width > 1 and slot not in self.kernel.strided_slots else 0
        for row in range(pack.rows):
            kept = resized(pack, (pack.vector if width else pack.scalar)(value, row), slot.type, stored, width)
            self.out.do(f"store {host_type(stored, width)} {kept}, ptr {self.slot_address(slot, row)}, align 1")

    def write_restore(self, pack: Pack, node: Node) -> None:
        slot, stored = node.attr, stored_type(node.type)
        if slot not in self.kernel.slot_starts:
            pack.scalars[node] = [self.out.load(host_type(node.type), self.shared_slot(slot)[0])]
            return
        width = pack.width if pack.lanes[node].varying or pack.lanes[node].guarded else 0
        addresses = [self.slot_address(slot, row) for row in pack.rows_of(node)]
        kept = [self.out.value(f"load {host_type(stored, width)}, ptr {address}, align 1") for address in addresses]
        (pack.vectors if width else pack.scalars)[node] = [resized(pack, one, stored, node.type, width) for one in kept]

    def write_leave(self, pack: Pack, node: Node) -> None:
        self.out.store("i32", pack.scalar(node.args[0], 0), self.following)

    def span(self, d: int) -> tuple[str, str]:
        """The ids of this unit along one dimension."""
        if self.space.grouped or self.space.extents[d] == 1:
            return "0", self.extent(d)
        out, tile = self.out, self.word(f"tile.{d}")
        start = out.value(f"mul i64 {self.units[d]}, {tile}")
        return start, out.value(
            f"call i64 @llvm.umin(i64 {out.value(f'add i64 {start}, {tile}')}, i64 {self.extent(d)})"
        )

    def write_region(self, region: Function, lanes: Lanes) -> None:
        out, (axes, width, rows) = self.out, lanes.geometry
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
                self.ids[d] = "0" if single else loops.enter_context(out.count(*spans[d], step))
            RegionWriter(Pack(out, lanes, self.target, self.leaf), region, writers).write()
        for slot in dict.fromkeys(node.attr for node in region.nodes() if node.op == "save"):
            if slot not in self.kernel.slot_starts:
                old, new = self.shared_slot(slot)
                out.store(host_type(slot.type), out.load(host_type(slot.type), new), old)

    def earliest_state(self, states: str) -> None:
        """Go on with the lowest region that any work-item is due in."""
        out = self.out
        out.store("i32", str(FINISHED), self.following)
        with out.count(0, self.items()) as item:
            state = out.load("i32", out.value(f"getelementptr i32, ptr {states}, i64 {item}"))
            lowest = out.value(f"call i32 @llvm.umin(i32 {state}, i32 {out.load('i32', self.following)})")
            out.store("i32", lowest, self.following)

    def write_unit(self, unit: str) -> None:
        out, regions, state_start = self.out, self.kernel.regions, self.kernel.state_start
        self.units = []
        for d in range(3):
            if self.space.limits[f"unit.{d}"] == 0 if self.space.grouped else self.space.extents[d] == 1:
                self.units.append("0")
            else:
                self.units.append(out.value(f"urem i64 {unit}, {self.word(f'units.{d}')}"))
                unit = out.value(f"udiv i64 {unit}, {self.word(f'units.{d}')}")
        if state_start is not None:
            size = out.value(f"mul i64 {self.items()}, 4")
            out.do(f"call void @llvm.memset(ptr {self.item_array(state_start)}, i8 {FINISHED}, i64 {size}, i1 false)")
        labels, done = [out.fresh() for _ in regions], out.fresh()
        out.jump(labels[0])
        for label, (region, lanes) in zip(labels, regions, strict=True):
            out.start(label)
            self.write_region(region, lanes)
            if state_start is not None:
                self.earliest_state(self.item_array(state_start))
            numbers = range(1, len(regions)) if state_start is not None else _successors(region)
            cases = " ".join(f"i32 {number}, label {labels[number]}" for number in numbers)
            out.do(f"switch i32 {out.load('i32', self.following)}, label {done} [{cases}]")
        out.start(done)

    def text(self) -> str:
        with self.out.count("%first", "%end") as unit:
            self.write_unit(unit)
        parameters = "ptr noalias readonly %launch, ptr align 128 %scratch, i64 %first, i64 %end"
        header = f'define void @{RUN_SYMBOL}({parameters}) nounwind "probe-stack"="inline-asm" {{'
        return "\n".join([*self.constants, header, self.out.text(), "ret void", "}\n"])


def _successors(region: Function) -> list[int]:
    named = ir.closure(node for node in region.nodes() if node.op == "leave")
    return sorted({node.value for node in named if node.value is not None} - {FINISHED, 0})


def write_driver(kernel: Vectorised, fields: Sequence[Field], target: Target) -> str:
    return _Driver(kernel, fields, target).text()
