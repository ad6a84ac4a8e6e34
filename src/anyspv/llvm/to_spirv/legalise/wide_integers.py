"""Take apart each integer of over 64 bits into limbs of 64, the lowest first. The last has the bits that are left."""

from collections.abc import Sequence

from anyspv.llvm.ir.constants import bits_of, constant, from_bits
from anyspv.llvm.ir.edit import repeat
from anyspv.llvm.ir.model import Instruction, Value
from anyspv.llvm.ir.types import width
from anyspv.llvm.to_spirv.legalise.intrinsics.table import standard
from anyspv.llvm.to_spirv.legalise.shapes import is_wide
from anyspv.llvm.to_spirv.legalise.splitting import Parts, Splitter

_ZERO = constant("i64", 0)


class Limbs(Splitter):
    def splits(self, type_: str) -> bool:
        return is_wide(type_)

    def part_types(self, type_: str) -> Sequence[str]:
        return [f"i{min(64, width(type_) - start)}" for start in range(0, width(type_), 64)]

    def constant_parts(self, value: Value) -> Parts:
        bits = bits_of(value) or 0
        return [from_bits(type_, bits >> 64 * at) for at, type_ in enumerate(self.part_types(value.type))]

    def _whole(self, value: Value, signed: bool = False) -> list[Value]:
        """With the last limb extended to 64 bits."""
        *lower, top = self.parts(value)
        if top.integer is None:
            return [*lower, self.resize(top, "i64", signed)]
        return [*lower, constant("i64", top.integer if signed else top.integer % (1 << width(top.type)))]

    def _cut(self, type_: str, limbs: Sequence[Value]) -> Parts:
        return [self.resize(limb, part) for limb, part in zip(limbs, self.part_types(type_), strict=False)]

    def write(self, inst: Instruction) -> Parts:
        return _WRITERS.get(inst.op, Limbs._with_low_limbs)(self, inst)

    def _with_low_limbs(self, inst: Instruction) -> Parts:
        """For an index, a count or an address, which take 64 bits."""
        operands = [self.parts(value)[0] for value in inst.operands]
        if not self.splits(inst.type):
            return [repeat(self, inst, operands=operands)]
        return self._extended(repeat(self, inst, type="i64", operands=operands), inst.type, False)

    def _extended(self, value: Value, type_: str, signed: bool) -> Parts:
        limbs = self._whole(value, signed)
        fill = self.binary("ashr", limbs[-1], 63) if signed else _ZERO
        return self._cut(type_, limbs + [fill] * len(self.part_types(type_)))

    def _resize(self, inst: Instruction) -> Parts:
        return self._extended(inst.operands[0], inst.type, inst.op == "sext")

    def _carrying(self, op: str, left: Value, right: Value) -> tuple[Value, Value]:
        """The sum or difference, and what is carried or borrowed."""
        if right == _ZERO or (left == _ZERO and op == "add"):
            return left if right == _ZERO else right, _ZERO
        result = self.binary(op, left, right)
        return result, self.resize(self.compare("ult", *((result, left) if op == "add" else (left, right))), "i64")

    def _with_carry(self, op: str, left: Value, right: Value, carry: Value) -> tuple[Value, Value]:
        result, first = self._carrying(op, left, right)
        result, second = self._carrying(op, result, carry)
        return result, self.fold("add", [each for each in (first, second) if each != _ZERO] or [_ZERO])

    def _add(self, inst: Instruction) -> Parts:
        limbs, carry = [], _ZERO
        for left, right in zip(*map(self._whole, inst.operands), strict=True):
            limb, carry = self._with_carry(inst.op, left, right, carry)
            limbs.append(limb)
        return self._cut(inst.type, limbs)

    def _multiply(self, inst: Instruction) -> Parts:
        first, second = map(self._whole, inst.operands)
        total = [_ZERO] * len(first)
        for start, left in enumerate(first):
            carry = _ZERO
            for at, right in enumerate(second[: len(first) - start] if left != _ZERO else (), start):
                low = _ZERO if right == _ZERO else self.binary("mul", left, right)
                total[at], carry = self._with_carry("add", total[at], low, carry)
                if right != _ZERO and at + 1 < len(total):
                    carry = self.binary("add", carry, standard(self, "u_mul_hi", left, right))
        return self._cut(inst.type, total)

    def _shift(self, inst: Instruction) -> Parts:
        """Written for a shift to the right; one to the left is its mirror image."""
        limbs, count = self._whole(inst.operands[0], inst.op == "ashr"), self.parts(inst.operands[1])[0]
        fill = self.binary("ashr", limbs[-1], 63) if inst.op == "ashr" else _ZERO
        away, back, order = ("shl", "lshr", -1) if inst.op == "shl" else ("lshr", "shl", 1)
        limbs = limbs[::order]

        def moved(distance: int) -> list[Value]:
            return (limbs[distance:] + [fill] * len(limbs))[: len(limbs)]

        if (known := count.integer) is not None:
            limbs, near, far = moved(known % (1 << 64) // 64), constant("i64", known % 64), constant("i64", ~known % 64)
        else:
            for bit in range((len(limbs) - 1).bit_length()):
                chosen = self.compare("ne", self.binary("and", count, 64 << bit), 0)
                limbs = [self.select(chosen, new, old) for new, old in zip(moved(1 << bit), limbs, strict=True)]
            near = self.binary("and", count, 63)
            far = self.binary("xor", near, 63)
        if near != _ZERO:  # the neighbour moves in two steps, so that neither is by 64
            spilled = [self.binary(back, self.binary(back, limb, 1), far) for limb in moved(1)]
            limbs = [self.binary("or", self.binary(away, a, near), b) for a, b in zip(limbs, spilled, strict=True)]
        return self._cut(inst.type, limbs[::order])

    def _compare(self, inst: Instruction) -> Parts:
        pairs, predicate = list(zip(*map(self.parts, inst.operands), strict=True)), inst.detail
        if predicate in ("eq", "ne"):
            return [self.fold("and" if predicate == "eq" else "or", [self.compare(predicate, *pair) for pair in pairs])]
        result = self.compare(f"u{predicate[1:]}", *pairs[0])
        for at, pair in enumerate(pairs[1:], 2):
            own = self.compare(predicate if at == len(pairs) else f"u{predicate[1:]}", *pair)
            result = self.select(self.compare("eq", *pair), result, own)
        return [result]

    def _load(self, inst: Instruction) -> Parts:
        return [self.load(type_, *self.aligned(inst, 8 * at)) for at, type_ in enumerate(self.part_types(inst.type))]

    def _store(self, inst: Instruction) -> Parts:
        for at, limb in enumerate(self.parts(inst.operands[0])):
            self.store(limb, *self.aligned(inst, 8 * at))
        return ()


_WRITERS = {
    **dict.fromkeys(("and", "or", "xor", "bitcast"), Limbs.each_part),
    **dict.fromkeys(("trunc", "zext", "sext"), Limbs._resize),
    **dict.fromkeys(("add", "sub"), Limbs._add),
    **dict.fromkeys(("shl", "lshr", "ashr"), Limbs._shift),
    "mul": Limbs._multiply,
    "icmp": Limbs._compare,
    "load": Limbs._load,
    "store": Limbs._store,
}
