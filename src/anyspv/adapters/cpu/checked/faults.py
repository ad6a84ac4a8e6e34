"""Put a checked kernel's records into words."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from math import prod

from anyspv.codegen.checked.protocol import ITEM_BITS, RIVAL_VERBS, Fault, Home, Owner, Record, Site, parameter_at
from anyspv.codegen.ir import signed
from anyspv.errors import KernelFault
from anyspv.llvm.kernel import translate_kernel
from anyspv.spirv.instruction import Id
from anyspv.spirv.module import Module
from anyspv.spirv.names import display_name
from anyspv.spirv.signature import Signature

_FIRST_PAGE = 4096

Words = tuple[str, str]  # a cause and a remedy


def _bytes(count: int) -> str:
    return f"{count} byte{'s' * (count != 1)}"


def _unravel(index: int, sizes: Sequence[int]) -> list[int]:
    return [index // prod(sizes[:d]) % size for d, size in enumerate(sizes)]


@dataclass
class Scene:
    """One part of a launch, with the `words` of its range."""

    module: Module
    signature: Signature
    sites: Sequence[Site]
    words: Mapping[str, int]
    time_limit: float

    def fault(self, records: Sequence[Record]) -> KernelFault:
        """Of the first work-group that had one. There may be no record if the launch ran out of time."""
        sites, place = self.sites, f"kernel {display_name(self.signature.name)}"

        def order(record: Record) -> tuple[bool, int, bool, bool]:
            # A read that only came too early is a race. Else what follows an unwritten read is its consequence.
            fault = sites[record.site].fault
            return fault == Fault.HALTED, record.group, fault != Fault.RACE, fault != Fault.UNWRITTEN

        if not records:
            cause, remedy = self._too_long()
            return KernelFault(cause, place=place, remedy=remedy)
        record = min(records, key=order)
        site = sites[record.site]
        cause, remedy = _EXPLANATIONS[site.fault](self, site, record)
        place += f", {self._work_item(record.group, record.item)}{self._source(site)}"
        return KernelFault(cause, place=place, remedy=remedy)

    def _sizes(self, name: str) -> list[int]:
        return [self.words[f"{name}.{d}"] for d in range(3)]

    def _work_item(self, group: int, item: int) -> str:
        def shown(ids: Sequence[int]) -> str:
            used = tuple(ids[: self.words["work_dim"]])
            return str(used if len(used) > 1 else used[0])

        steps = self._sizes("local_size")
        group_id = _unravel(
            group, [-(-size // step) for size, step in zip(self._sizes("global_size"), steps, strict=True)]
        )
        local_id = _unravel(item, self._sizes("group_size"))
        global_id = [self.words[f"global_offset.{d}"] + group_id[d] * steps[d] + local_id[d] for d in range(3)]
        return f"work-item {shown(global_id)} (local id {shown(local_id)} in work-group {shown(group_id)})"

    def _source(self, site: Site) -> str:
        if site.position < 0:
            return ""
        positions = translate_kernel(self.module, self.signature.name, positions=True).positions
        inst, file, line, column = positions[site.position]
        return f", at {file}:{line}{f':{column}' * bool(column)}" if line else f", at {self.module.place(inst)}"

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
        cause = f"misaligned access: {self._action(site, record)}; the address must be a multiple of {site.alignment}"
        return cause, "align the data, or use vload and vstore, or a packed struct"

    def _unwritten(self, site: Site, record: Record) -> Words:
        cause = f"uninitialised read: {self._action(site, record)}; that local memory was never written"
        return cause, "write it first: local memory starts with no value in each work-group"

    def _race(self, site: Site, record: Record) -> Words:
        verb, item = divmod(record.detail, 1 << ITEM_BITS)
        other = "another work-item" if item == record.item else self._work_item(record.group, item)
        rival = f"{other} {RIVAL_VERBS[verb]} it too, with no barrier between"
        cause = f"race on local memory: {self._action(site, record)}; {rival}"
        return cause, "put a barrier between the two accesses, or use atomics"

    def _barrier(self, site: Site, record: Record) -> Words:
        size = prod(self._sizes("group_size"))
        cause = f"divergent barrier: only {record.detail} of the work-group's {size} work-items reach it"
        return cause, "move the barrier out of conditions, loops and early returns that differ among work-items"

    def _too_long(self) -> Words:
        cause = f"time limit: the kernel was still running after {self.time_limit:g} s"
        return cause, "look for an endless loop, or raise time_limit (--time-limit)"


_EXPLANATIONS: dict[Fault, Callable[[Scene, Site, Record], Words]] = {
    Fault.ACCESS: Scene._access,
    Fault.UNWRITTEN: Scene._unwritten,
    Fault.RACE: Scene._race,
    Fault.BARRIER: Scene._barrier,
    Fault.DIVISION: lambda *_: ("integer division by zero", "test the divisor first"),
    Fault.UNREACHABLE: lambda *_: ("it reached OpUnreachable", "handle the case that the kernel took to be impossible"),
    Fault.HALTED: lambda scene, *_: scene._too_long(),
}
