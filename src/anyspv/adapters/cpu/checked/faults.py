"""Put a checked kernel's records into words."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from math import prod

from anyspv.codegen.checked.protocol import (
    CLOCK_SHIFT,
    HEADER_WORDS,
    SEVERAL,
    SITE_SHIFT,
    Checks,
    Fault,
    Frame,
    Home,
    Owner,
    Record,
    Site,
    parameter_at,
)
from anyspv.codegen.ir import signed
from anyspv.errors import KernelFault
from anyspv.spirv.instruction import Id
from anyspv.spirv.module import Module
from anyspv.spirv.names import display_name
from anyspv.spirv.signature import Signature
from anyspv.spirv.source_text import line_of

_FIRST_PAGE = 4096
_SHOWN_CALLS, _SHOWN_CHARACTERS = 16, 200

Words = tuple[str, str]  # a cause and a remedy


def _bytes(count: int) -> str:
    return f"{count} byte{'s' * (count != 1)}"


def _unravel(index: int, sizes: Sequence[int]) -> list[int]:
    return [index // prod(sizes[:d]) % size for d, size in enumerate(sizes)]


def records_in(report: Sequence[int]) -> list[tuple[int, Record]]:
    """Each site that had a fault, in the order in which they came."""
    size = len(Record._fields)
    every = (Record(*report[start : start + size]) for start in range(HEADER_WORDS, len(report), size))
    return sorted(((site, record) for site, record in enumerate(every) if record.order), key=lambda pair: pair[1].order)


@dataclass
class Scene:
    """A launch, with the `words` of its range."""

    module: Module
    signature: Signature
    checks: Checks
    words: Mapping[str, int]
    time_limit: float = 0

    def causes(self, records: Sequence[tuple[int, Record]]) -> Iterator[tuple[Site, Record]]:
        """Without the barriers that work-items missed only because a fault had ended them."""
        spoilt = set()
        for number, record in records:
            site = self.checks.sites[number]
            if site.fault != Fault.BARRIER or record.group not in spoilt:
                yield site, record
            spoilt.add(record.group)

    def first_fault(self, records: Sequence[tuple[int, Record]]) -> KernelFault:
        """There may be no record if the launch ran out of time."""
        if not (causes := list(self.causes(records))):
            cause, remedy = self._too_long()
            return KernelFault(cause, place=f"kernel {display_name(self.signature.name)}", remedy=remedy)
        # A read that only came too early is a race.
        following = next((pair for pair in causes if pair[0].fault != Fault.UNWRITTEN), causes[0])
        return self.fault(*(following if following[0].fault == Fault.RACE else causes[0]))

    def fault(self, site: Site, record: Record) -> KernelFault:
        cause, remedy = _EXPLANATIONS[site.fault](self, site, record)
        who = f"kernel {display_name(self.signature.name)}, {self._work_item(record.group, record.item)}"
        return KernelFault(cause, place=who + self._source(site), remedy=remedy)

    def identity(self, site: Site) -> str:
        """The same for faults at one line of one source."""
        file, line, _ = next(iter(self.checks.places[site.position]), Frame(self.signature.name, 0, 0))
        return repr((file, line, (line and line_of(self.module, file, line)) or self.module.digest))

    def _work_item(self, group: int, item: int) -> str:
        def shown(ids: Sequence[int]) -> str:
            used = tuple(ids[: self.words["work_dim"]])
            return str(used if len(used) > 1 else used[0])

        group_id, starts, sizes = self._group(group)
        local_id = _unravel(item, sizes)
        global_id = [self.words[f"global_offset.{d}"] + starts[d] + local_id[d] for d in range(3)]
        return f"work-item {shown(global_id)} (local id {shown(local_id)} in work-group {shown(group_id)})"

    def _group(self, group: int) -> tuple[list[int], list[int], list[int]]:
        """Its id, where in the range it starts, and its size."""
        whole, steps = ([self.words[f"{name}_size.{d}"] for d in range(3)] for name in ("global", "local"))
        group_id = _unravel(group, [-(-whole[d] // steps[d]) for d in range(3)])
        starts = [group_id[d] * steps[d] for d in range(3)]
        return group_id, starts, [min(steps[d], whole[d] - starts[d]) for d in range(3)]

    def _source(self, site: Site) -> str:
        """Its line with the text, and likewise each call that led there."""
        parts = []
        for file, line, column in self.checks.places[site.position][:_SHOWN_CALLS]:
            text = line_of(self.module, file, line)[:_SHOWN_CHARACTERS].expandtabs(1) if line else ""
            parts.append(file + f":{line}" * bool(line) + f":{column}" * bool(column) + f"\n      {text}" * bool(text))
        return ", at " + "\n    called from ".join(parts) if parts else ""

    def _object(self, owner: Owner) -> str:
        if owner.home == Home.ARRAY:
            return "a device array"
        if owner.home == Home.ARGUMENT:
            parameter = parameter_at(self.signature, owner.key)
            whole = f"{'local ' * (parameter.kind == 'local')}argument {parameter.index} ({parameter.name})"
            is_member = parameter.kind == "struct" and not owner.read_only
            return f"what byte {owner.key - parameter.offset} of {whole} points to" if is_member else whole
        space = owner.home.name.lower()
        if not owner.key:
            return f"a value in {space} memory"
        return f"the {space} variable {self.module.names.get(owner.key) or repr(Id(owner.key))}"

    def _action(self, site: Site, record: Record) -> str:
        offset, target = signed(record.address - record.base, 64), self._object(Owner.from_word(record.owner))
        return f"it {site.verb} {_bytes(record.nbytes)} at offset {offset} of {target}, which has {_bytes(record.size)}"

    def _access(self, site: Site, record: Record) -> Words:
        owner, start = Owner.from_word(record.owner), f"it {site.verb} {_bytes(record.nbytes)}"
        if not record.base or (owner.home == Home.NOWHERE and record.address < _FIRST_PAGE):
            which = f"{self._object(owner)}, " if owner.home != Home.NOWHERE else ""
            offset = signed(record.address, 64)
            return (
                f"null pointer: {start} at offset {offset} of {which}a null pointer",
                "pass an array, or test for null",
            )
        if owner.home == Home.NOWHERE:
            cause = f"out of bounds: {start} at {record.address:#x}, which is in no argument, device array or variable"
            return cause, "store only addresses of device arrays in memory, and keep those arrays alive"
        if not 0 <= record.address - record.base <= record.size - record.nbytes:
            return f"out of bounds: {self._action(site, record)}", "guard the index, or make the object larger"
        if owner.read_only and site.verb != "reads":
            return f"write to read-only memory: {self._action(site, record)}", "write to a copy, or drop the const"
        cause = f"misaligned access: {self._action(site, record)}; the address must be a multiple of {site.number}"
        return cause, "align the data, or use vload and vstore, or a packed struct"

    def _unwritten(self, site: Site, record: Record) -> Words:
        origin, remedy = self.checks.sites[record.detail], "write it first"
        if origin.verb == "declares":
            source = f"{self._object(Owner(Home.PRIVATE, origin.number))} was never written"
        else:
            source = f"{self._action(origin._replace(verb='reads'), record)}; a value was never written there"
            remedy += ": local memory starts with no value in each work-group" * self._is_local(record)
        return f"uninitialised read: {source}, and here what comes of it {site.verb}", remedy

    def _is_local(self, record: Record) -> bool:
        home, key, _ = Owner.from_word(record.owner)
        return home == Home.LOCAL or (home == Home.ARGUMENT and parameter_at(self.signature, key).kind == "local")

    def _race(self, site: Site, record: Record) -> Words:
        rival = self.checks.sites[record.stamp % (1 << CLOCK_SHIFT) >> SITE_SHIFT]
        group, item = record.other_group - 1, record.stamp % SEVERAL
        is_known = group >= 0 and (group, item) != (record.group, record.item)
        other = self._work_item(group, item) if is_known else "another work-item"
        cause = f"race on {'local' if self._is_local(record) else 'global'} memory: {self._action(site, record)}"
        cause += f"; {other} {rival.verb} it too, with nothing to order the two{self._source(rival)}"
        if group == record.group or self._is_local(record):
            return cause, "put a barrier between the two accesses, or use atomics"
        return cause, "no barrier orders work-groups: use atomics, another buffer for the results, or two launches"

    def _image(self, site: Site, record: Record) -> Words:
        axis, extent = (("x", "width"), ("y", "height"), ("z", "depth"))[record.detail % 3]
        cause = f"outside the image: {axis} is {signed(record.address, 64)}, and the image's {extent} is {record.size}"
        return cause, "guard the coordinate, or read with a sampler that clamps or repeats"

    def _barrier(self, site: Site, record: Record) -> Words:
        size = prod(self._group(record.group)[2])
        cause = f"divergent barrier: only {record.detail} of the work-group's {size} work-items reach it"
        return cause, "move the barrier out of conditions, loops and early returns that differ among work-items"

    def _too_long(self) -> Words:
        cause = f"time limit: the kernel was still running after {self.time_limit:g} s"
        return cause, "look for an endless loop, or raise time_limit (--time-limit)"


_EXPLANATIONS: dict[Fault, Callable[[Scene, Site, Record], Words]] = {
    Fault.ACCESS: Scene._access,
    Fault.UNWRITTEN: Scene._unwritten,
    Fault.RACE: Scene._race,
    Fault.IMAGE: Scene._image,
    Fault.BARRIER: Scene._barrier,
    Fault.DIVISION: lambda *_: ("integer division by zero", "test the divisor first"),
    Fault.UNREACHABLE: lambda *_: ("it reached OpUnreachable", "handle the case that the kernel took to be impossible"),
    Fault.HALTED: lambda scene, *_: scene._too_long(),
}
