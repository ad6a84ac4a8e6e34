"""Take apart each vector of an unusual length, of odd integers or of pointers, and pack Booleans into bits."""

from collections.abc import Sequence

from anyspv.errors import UnsupportedError
from anyspv.llvm.ir.constants import from_bits, members_of, poison
from anyspv.llvm.ir.layout import bit_size
from anyspv.llvm.ir.model import Instruction, Value
from anyspv.llvm.ir.types import is_pointer, lanes, scalar, width
from anyspv.llvm.to_spirv.legalise.shapes import USUAL_WIDTHS, handles_bits, is_odd, is_odd_vector
from anyspv.llvm.to_spirv.legalise.splitting import Parts, Splitter


class Lanes(Splitter):
    def splits(self, type_: str) -> bool:
        return is_odd_vector(type_)

    def part_types(self, type_: str) -> Sequence[str]:
        return [scalar(type_)] * lanes(type_)

    def constant_parts(self, value: Value) -> Parts:
        return members_of(value, self.part_types(value.type))

    def takes(self, inst: Instruction) -> bool:
        types = [value.type for value in (inst.result, *inst.operands)]
        packs = handles_bits(inst) or (inst.op == "bitcast" and any(map(is_odd, types)))
        return any(map(is_odd_vector, types)) or (packs and any(map(lanes, types)))

    def _lanes(self, value: Value) -> Parts:
        """Of any vector, or a scalar alone."""
        if lanes(value.type) and value.is_constant:
            return self.constant_parts(value)
        return self.parts(value) if self.splits(value.type) else self.split(value)

    def write(self, inst: Instruction) -> Parts:
        results = _WRITERS.get(inst.op, Lanes._each_lane)(self, inst)
        return [self.join(results)] if results and not self.splits(inst.type) else results

    def _each_lane(self, inst: Instruction) -> Parts:
        if inst.op in ("call", "ret") and not inst.intrinsic:  # its vectors have one lane
            type_ = scalar(inst.type) if self.splits(inst.type) else inst.type
            operands = [self.parts(value)[0] for value in inst.operands]
            self.code.append(new := inst._replace(type=type_, operands=operands, name=inst.name and self.fresh()))
            return [new.result]
        count = lanes(inst.type)
        if not count:
            raise UnsupportedError(
                f"{inst.callee or inst.op} cannot take this vector", remedy="use 2, 3, 4, 8 or 16 lanes"
            )
        columns = [self._lanes(value) if lanes(value.type) else [value] * count for value in inst.operands]
        made = [
            inst._replace(type=scalar(inst.type), operands=row, name=self.fresh()) for row in zip(*columns, strict=True)
        ]
        self.code += made
        return [each.result for each in made]

    def _is_lane(self, index: Value, at: int) -> Value:
        return self.compare("eq", self.resize(index, "i64"), at)

    def _extract(self, inst: Instruction) -> Parts:
        whole, index = inst.operands
        parts = self._lanes(whole)
        if index.integer is not None:
            return parts[index.integer % (1 << width(index.type)) :][:1] or [poison(inst.type)]
        result = parts[0]
        for at, part in enumerate(parts[1:], 1):
            result = self.select(self._is_lane(index, at), part, result)
        return [result]

    def _insert(self, inst: Instruction) -> Parts:
        whole, new, index = inst.operands
        if index.integer is None:
            return [self.select(self._is_lane(index, at), new, old) for at, old in enumerate(self._lanes(whole))]
        chosen = index.integer % (1 << width(index.type))
        return [new if at == chosen else old for at, old in enumerate(self._lanes(whole))]

    def _shuffle(self, inst: Instruction) -> Parts:
        first, second, picks = map(self._lanes, inst.operands)
        both = [*first, *second]
        return [poison(scalar(inst.type)) if pick.integer is None else both[pick.integer] for pick in picks]

    def _repacked(self, parts: Parts, type_: str) -> Parts:
        """The same bits as lanes of another type, the first lane lowest."""
        lane, old, new = scalar(type_), width(parts[0].type), width(type_)
        if old == new:
            return [part if is_pointer(lane) else self.cast("bitcast", part, lane) for part in parts]
        numbers, results = [self.cast("bitcast", part, f"i{old}") for part in parts], []
        for start in range(0, old * len(parts), new):
            pieces = []
            for at in range(start // old, -(-(start + new) // old)):
                below, above = max(start - at * old, 0), max(at * old - start, 0)
                piece = self.resize(self.binary("lshr", numbers[at], below) if below else numbers[at], f"i{new}")
                pieces.append(self.binary("shl", piece, from_bits(piece.type, above)) if above else piece)
            results.append(self.cast("bitcast", self.fold("or", pieces), lane))
        return results

    def _bitcast(self, inst: Instruction) -> Parts:
        return self._repacked(self._lanes(inst.operands[0]), inst.type)

    def _load(self, inst: Instruction) -> Parts:
        lane, bits = scalar(inst.type), bit_size(inst.type)
        if width(lane) not in USUAL_WIDTHS:
            return self._repacked([self.load(f"i{bits}", *self.aligned(inst, 0))], inst.type)
        return [self.load(lane, *self.aligned(inst, offset)) for offset in range(0, bits // 8, width(lane) // 8)]

    def _store(self, inst: Instruction) -> Parts:
        whole = inst.operands[0]
        parts = self._lanes(whole)
        if width(whole.type) not in USUAL_WIDTHS:
            parts = self._repacked(parts, f"i{bit_size(whole.type)}")
        for at, part in enumerate(parts):
            self.store(part, *self.aligned(inst, at * width(part.type) // 8))
        return ()


_WRITERS = {
    "extractelement": Lanes._extract,
    "insertelement": Lanes._insert,
    "shufflevector": Lanes._shuffle,
    "bitcast": Lanes._bitcast,
    "load": Lanes._load,
    "store": Lanes._store,
}
