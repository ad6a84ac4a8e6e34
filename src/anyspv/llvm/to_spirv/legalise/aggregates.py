"""Take apart each struct or array value that holds something unusual, down to its members that do not."""

from collections.abc import Iterator, Sequence

from anyspv.llvm.ir.constants import members_of
from anyspv.llvm.ir.model import Instruction, Value
from anyspv.llvm.to_spirv.legalise.splitting import Parts, Splitter


class Members(Splitter):
    def splits(self, type_: str) -> bool:
        return self.shapes.is_odd_aggregate(type_)

    def _leaves(self, type_: str, start: int = 0) -> Iterator[tuple[int, str]]:
        """The offset and type of each part."""
        if not self.splits(type_):
            yield start, type_
            return
        layout = self.shapes.layout
        for offset, member in zip(layout.offsets(type_), layout.members(type_), strict=True):
            yield from self._leaves(member, start + offset)

    def part_types(self, type_: str) -> Sequence[str]:
        return [leaf for _, leaf in self._leaves(type_)]

    def constant_parts(self, value: Value) -> Parts:
        members = members_of(value, self.shapes.layout.members(value.type))
        return [part for member in members for part in self.parts(member)]

    def _locate(self, type_: str, indices: Sequence[int]) -> tuple[slice, Sequence[int]]:
        """Which parts hold a member, and the indices that lead on from there."""
        start = 0
        while indices and self.splits(type_):
            members = self.shapes.layout.members(type_)
            start += sum(len(self.part_types(member)) for member in members[: indices[0]])
            type_, indices = members[indices[0]], indices[1:]
        return slice(start, start + len(self.part_types(type_))), indices

    def write(self, inst: Instruction) -> Parts:
        if inst.op == "load":
            return [self.load(leaf, *self.aligned(inst, offset)) for offset, leaf in self._leaves(inst.type)]
        whole = inst.operands[0]
        parts = list(self.parts(whole))
        if inst.op == "store":
            for (offset, _), part in zip(self._leaves(whole.type), parts, strict=True):
                self.store(part, *self.aligned(inst, offset))
            return ()
        where, rest = self._locate(whole.type, inst.indices)
        if inst.op == "extractvalue":
            return [self.add(inst.op, inst.type, parts[where.start], indices=rest)] if rest else parts[where]
        member = inst.operands[1]
        parts[where] = [self.with_member(parts[where.start], member, *rest)] if rest else self.parts(member)
        return parts
