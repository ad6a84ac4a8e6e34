"""How a kernel's ids follow from the loops that will run it.

The generated loops give `id.D`, a work-item's place along each dimension, and `unit.D`. In a grouped space
these are its local id and its work-group; otherwise `id.D` spans the whole range.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from math import prod

from anyspv.codegen.cpu.plan import LAUNCH_WORDS, SMALL_RANGE
from anyspv.llvm.defining import Primitives
from anyspv.llvm.ir.builder import Builder
from anyspv.llvm.ir.constants import constant
from anyspv.llvm.ir.model import Value
from anyspv.llvm.ir.types import pointer
from anyspv.llvm.primitives import GLOBAL, LOCAL, PRIVATE, PURE

_LARGEST = (1 << 63) - 2
_LARGEST_GROUP = 1 << 16
_SMALLEST_WORTHWHILE_GROUP = 16


@dataclass(frozen=True)
class Space:
    facts: Mapping[str | int, int]
    grouped: bool
    flat: bool
    subgroup_size: int  # 0 if the kernel has no use for sub-groups

    @cached_property
    def extents(self) -> tuple[int | None, ...]:
        """How far each `id.D` runs, where that is known."""
        sizes = tuple(self.facts.get(f"{'group_size' if self.grouped else 'global_size'}.{d}") for d in range(3))
        return (prod(size or 0 for size in sizes) or None, 1, 1) if self.flat else sizes

    @cached_property
    def limits(self) -> dict[str, int]:
        """The largest value of each primitive that the loops provide."""
        largest = SMALL_RANGE if "small" in self.facts else _LARGEST
        limits = dict.fromkeys((f"launch.{word}" for word in LAUNCH_WORDS), _LARGEST)
        for d, extent in enumerate(self.extents):
            size, local = self.facts.get(f"global_size.{d}", largest), self.facts.get(f"local_size.{d}", 1)
            limits[f"id.{d}"] = (extent or (_LARGEST_GROUP if self.grouped else largest)) - 1
            limits[f"unit.{d}"] = limits[f"launch.first_group.{d}"] = -(-size // local) - 1
            limits[f"launch.global_size.{d}"] = limits[f"launch.global_offset.{d}"] = largest
            limits[f"launch.local_size.{d}"] = limits[f"launch.group_size.{d}"] = _LARGEST_GROUP
        return limits

    def _word(self, f: Builder, name: str) -> Value:
        """A launch word, or a primitive of the loops."""
        primitive = f"launch.{name}" if name in LAUNCH_WORDS else name
        if (known := 0 if self.limits[primitive] == 0 else self.facts.get(name)) is not None:
            return constant("i64", known)
        bounded = [f"range(i64 0, {self.limits[primitive] + 1})"]
        f.declare("i64", f"@anyspv.{primitive}", [], flags=bounded, attributes=PURE)
        return f.call("i64", f"@anyspv.{primitive}")

    def _local_id(self, d: int, f: Builder) -> Value:
        if not self.grouped:
            return f.binary("urem", self._word(f, f"id.{d}"), self._word(f, f"local_size.{d}"))
        if not self.flat:
            return self._word(f, f"id.{d}")
        before = f.fold("mul", [self._word(f, f"group_size.{n}") for n in range(d)] or [constant("i64", 1)])
        return f.binary("urem", f.binary("udiv", self._word(f, "id.0"), before), self._word(f, f"group_size.{d}"))

    def _group_id(self, d: int, f: Builder) -> Value:
        if self.grouped:
            return f.binary("add", self._word(f, f"first_group.{d}"), self._word(f, f"unit.{d}"))
        return f.binary("udiv", self._word(f, f"id.{d}"), self._word(f, f"local_size.{d}"))

    def _global_id(self, d: int, f: Builder) -> Value:
        if self.grouped:
            size, group, local = self._word(f, f"local_size.{d}"), self._group_id(d, f), self._local_id(d, f)
            place = f.binary("add", f.binary("mul", group, size, ["nuw"]), local, ["nuw"])
        else:
            place = self._word(f, f"id.{d}")
        return f.binary("add", place, self._word(f, f"global_offset.{d}"))

    def _local_size(self, d: int, f: Builder) -> Value:
        size = self._word(f, f"{'group_size' if self.grouped else 'local_size'}.{d}")
        if self.grouped or "uniform" in self.facts:
            return size
        start = f.binary("mul", self._group_id(d, f), size)
        return f.intrinsic("umin", f.binary("sub", self._word(f, f"global_size.{d}"), start), size)

    def _group_count(self, d: int, f: Builder) -> Value:
        last = f.binary("sub", self._word(f, f"global_size.{d}"), 1)
        return f.binary("add", f.binary("udiv", last, self._word(f, f"local_size.{d}")), 1)

    def _space_of(self, f: Builder, address: Value) -> Value:
        private, end = self._word(f, "items_start"), self._word(f, "scratch_size")
        scratch = f.reinterpret(f.external("ptr", "@anyspv.scratch", [], PURE), "i64")
        at = f.binary("sub", f.reinterpret(address, "i64"), scratch)
        ours = f.compare("ult", at, end)
        return f.select(ours, f.select(f.compare("ult", at, private), constant("i32", LOCAL), PRIVATE), GLOBAL)

    def primitives(self) -> Primitives:
        """Those of llvm/primitives.py that need no special code generation."""
        primitives: dict[str, Callable[..., Value | None]] = {
            "work_dim": lambda f: f.resize(self._word(f, "work_dim"), "i32"),
            "subgroup_max_size": lambda f: constant("i32", self.subgroup_size),
            "unreachable": lambda f: None,
            "space_of": self._space_of,
            "program_data": lambda f: f.reinterpret(self._word(f, "program_data"), pointer(GLOBAL)),
            "print_buffer": lambda f: f.reinterpret(self._word(f, "print_buffer"), pointer(GLOBAL)),
        }
        for d in range(3):
            primitives |= {
                f"global_id.{d}": partial(self._global_id, d),
                f"local_id.{d}": partial(self._local_id, d),
                f"group_id.{d}": partial(self._group_id, d),
                f"local_size.{d}": partial(self._local_size, d),
                f"group_count.{d}": partial(self._group_count, d),
                f"global_size.{d}": partial(self._word, name=f"global_size.{d}"),
                f"enqueued_local_size.{d}": partial(self._word, name=f"local_size.{d}"),
                f"global_offset.{d}": partial(self._word, name=f"global_offset.{d}"),
            }
        return primitives


def choose_space(
    facts: Mapping[str | int, int], primitives: frozenset[str], has_local_memory: bool, subgroup_size: int
) -> Space:
    """Keep to the work-groups only where the kernel needs them, or where they make its ids cheaper."""
    flat = any(name.startswith("subgroup") for name in primitives)
    asks_for_group = any(name.startswith(("local_id", "group_id")) for name in primitives)
    group_size = prod(facts.get(f"local_size.{d}", _SMALLEST_WORTHWHILE_GROUP) for d in range(3))
    grouped = flat or has_local_memory or "barrier" in primitives
    grouped = grouped or (asks_for_group and group_size >= _SMALLEST_WORTHWHILE_GROUP)
    return Space(facts, grouped, flat, subgroup_size if flat else 0)
