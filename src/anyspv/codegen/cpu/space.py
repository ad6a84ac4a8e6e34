"""How a kernel's ids follow from the loops that will run it.

The generated loops give `id.D`, a work-item's place along each dimension, and `unit.D`. In a grouped space
these are its local id and its work-group; otherwise `id.D` spans the whole range.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from math import prod

from anyspv.codegen.cpu.plan import LAUNCH_WORDS, SMALL_RANGE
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
        sizes = tuple(self.facts.get(f"{'group' if self.grouped else 'global'}.{d}") for d in range(3))
        return (prod(size or 0 for size in sizes) or None, 1, 1) if self.flat else sizes

    @cached_property
    def limits(self) -> dict[str, int]:
        """The largest value of each primitive that the loops provide."""
        largest = SMALL_RANGE if "small" in self.facts else _LARGEST
        limits = dict.fromkeys((f"launch.{word}" for word in LAUNCH_WORDS), _LARGEST)
        for d, extent in enumerate(self.extents):
            size, local = self.facts.get(f"global.{d}", largest), self.facts.get(f"local.{d}", 1)
            limits[f"id.{d}"] = (extent or (_LARGEST_GROUP if self.grouped else largest)) - 1
            limits[f"unit.{d}"] = limits[f"launch.first.{d}"] = -(-size // local) - 1
            limits[f"launch.global.{d}"] = limits[f"launch.offset.{d}"] = largest
            limits[f"launch.local.{d}"] = limits[f"launch.group.{d}"] = _LARGEST_GROUP
        return limits

    def declarations(self) -> str:
        lines = [f"declare range(i64 0, {most + 1}) i64 @anyspv.{name}() {PURE}" for name, most in self.limits.items()]
        return "\n".join([*lines, f"declare ptr @anyspv.scratch() {PURE}"])

    def _fetch(self, **names: str) -> str:
        """Instructions that put each launch word or primitive in the register named by its keyword."""
        lines = []
        for register, name in names.items():
            primitive = f"launch.{name}" if name in LAUNCH_WORDS else name
            known = 0 if self.limits[primitive] == 0 else self.facts.get(name)
            value = f"call i64 @anyspv.{primitive}()" if known is None else f"add i64 0, {known}"
            lines.append(f"%{register} = {value}\n")
        return "".join(lines)

    def _local_id(self, d: int) -> str:
        """Sets %local, %size and %group."""
        if not self.grouped:
            fetch = self._fetch(id=f"id.{d}", size=f"local.{d}")
            return fetch + "%local = urem i64 %id, %size\n%group = udiv i64 %id, %size\n"
        group = (
            self._fetch(size=f"local.{d}", first=f"first.{d}", unit=f"unit.{d}") + "%group = add i64 %first, %unit\n"
        )
        if not self.flat:
            return group + self._fetch(local=f"id.{d}")
        fetch = group + self._fetch(id="id.0", x="group.0", y="group.1", own=f"group.{d}")
        before = ("1, 1", "%x, 1", "%x, %y")[d]
        return f"{fetch}%before = mul i64 {before}\n%steps = udiv i64 %id, %before\n%local = urem i64 %steps, %own\n"

    def _global_id(self, d: int) -> str:
        if self.grouped:
            place = self._local_id(d) + "%start = mul nuw i64 %group, %size\n%place = add nuw i64 %start, %local\n"
        else:
            place = self._fetch(place=f"id.{d}")
        return f"{place}{self._fetch(offset=f'offset.{d}')}%result = add i64 %place, %offset\nret i64 %result"

    def _local_size(self, d: int) -> str:
        if self.grouped or "uniform" in self.facts:
            return self._fetch(size=f"{'group' if self.grouped else 'local'}.{d}") + "ret i64 %size"
        return self._local_id(d) + self._fetch(all=f"global.{d}") + _WHAT_IS_LEFT

    def bodies(self) -> dict[str, str]:
        """LLVM IR for the primitives of llvm/primitives.py that need no special code generation."""
        bodies = {
            "work_dim": self._fetch(count="dimensions") + "%result = trunc i64 %count to i32\nret i32 %result",
            "subgroup_max_size": f"ret i32 {self.subgroup_size}",
            "unreachable": "ret void",
            "space_of": self._fetch(private="items_start", end="scratch_size") + _SPACE_OF,
        }
        for name in ("program_data", "print_buffer"):
            pointer = "%pointer = inttoptr i64 %address to ptr addrspace(1)\nret ptr addrspace(1) %pointer"
            bodies[name] = self._fetch(address=name) + pointer
        for d in range(3):
            sizes = self._fetch(all=f"global.{d}", size=f"local.{d}", offset=f"offset.{d}")
            bodies |= {
                f"global_id.{d}": self._global_id(d),
                f"local_id.{d}": self._local_id(d) + "ret i64 %local",
                f"group_id.{d}": self._local_id(d) + "ret i64 %group",
                f"global_size.{d}": sizes + "ret i64 %all",
                f"local_size.{d}": self._local_size(d),
                f"enqueued_local_size.{d}": sizes + "ret i64 %size",
                f"global_offset.{d}": sizes + "ret i64 %offset",
                f"group_count.{d}": sizes + _GROUP_COUNT,
            }
        return bodies


_WHAT_IS_LEFT = """\
%start = mul i64 %group, %size
%left = sub i64 %all, %start
%own = call i64 @llvm.umin(i64 %left, i64 %size)
ret i64 %own"""

_GROUP_COUNT = """\
%last = sub i64 %all, 1
%before = udiv i64 %last, %size
%count = add i64 %before, 1
ret i64 %count"""

_SPACE_OF = f"""\
%scratch = call ptr @anyspv.scratch()
%start = ptrtoint ptr %scratch to i64
%address = ptrtoint ptr addrspace(4) %argument to i64
%at = sub i64 %address, %start
%ours = icmp ult i64 %at, %end
%shared = icmp ult i64 %at, %private
%part = select i1 %shared, i32 {LOCAL}, i32 {PRIVATE}
%space = select i1 %ours, i32 %part, i32 {GLOBAL}
ret i32 %space"""


def choose_space(
    facts: Mapping[str | int, int], primitives: frozenset[str], has_local_memory: bool, subgroup_size: int
) -> Space:
    """Keep to the work-groups only where the kernel needs them, or where they make its ids cheaper."""
    flat = any(name.startswith("subgroup") for name in primitives)
    asks_for_group = any(name.startswith(("local_id", "group_id")) for name in primitives)
    group_size = prod(facts.get(f"local.{d}", _SMALLEST_WORTHWHILE_GROUP) for d in range(3))
    grouped = flat or has_local_memory or "barrier" in primitives
    grouped = grouped or (asks_for_group and group_size >= _SMALLEST_WORTHWHILE_GROUP)
    return Space(facts, grouped, flat, subgroup_size if flat else 0)
