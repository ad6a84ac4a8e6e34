"""Building and taking apart vectors, structs and arrays."""

from collections.abc import Sequence

from anyspv.errors import InvalidModuleError
from anyspv.llvm.data import COMPOSITE_OPS, member_at
from anyspv.llvm.ir.model import Value
from anyspv.llvm.ir.types import lanes
from anyspv.llvm.lowering.body import Body, Handlers, is_aggregate
from anyspv.spirv.grammar import Op
from anyspv.spirv.instruction import Instruction
from anyspv.spirv.types import Type

HANDLERS = Handlers()


def _locate(own: Type, path: Sequence[int]) -> tuple[int, Type, int]:
    """The offset, type and alignment of the member at the end of a path."""
    offset, alignment = 0, own.alignment
    for index in path:
        if index >= (own.count or len(own.offsets)):
            raise InvalidModuleError(f"{own} has no member {index}", remedy="rebuild the module from its source")
        step, own = member_at(own, index)
        offset, alignment = offset + step, min(alignment, own.alignment)
    return offset, own, alignment


@HANDLERS.of(Op.Undef)
def _undefined(f: Body, inst: Instruction) -> Value:
    return f.undefined(inst)


@HANDLERS.of(Op.CopyObject, Op.ExpectKHR)
def _copy(f: Body, inst: Instruction) -> Value:
    if inst.operands[0] in f.unaligned:
        f.unaligned.add(inst.id)
    return f[inst.operands[0]]


@HANDLERS.of(Op.CopyLogical)
def _copy_logical(f: Body, inst: Instruction) -> Value:
    """The two types may differ in packing, so copy member by member down to where they are the same."""
    source, result = f[inst.operands[0]], f.slot(inst)
    pending = [(0, f.module.types[inst.type], 0, f.module.type_of(inst.operands[0]))]
    while pending:
        to, to_type, at, at_type = pending.pop()
        if _same_layout(to_type, at_type):
            f.copy(f.offset(result, to), f.offset(source, at), to_type.size, 1)
            continue
        for index in range(to_type.count or len(to_type.members)):
            (to_step, to_member), (at_step, at_member) = member_at(to_type, index), member_at(at_type, index)
            pending.append((to + to_step, to_member, at + at_step, at_member))
    return result


def _same_layout(first: Type, second: Type) -> bool:
    if first is second or not is_aggregate(first):
        return True
    members = dict.fromkeys(zip(first.members, second.members, strict=True))
    return (first.size, first.offsets) == (second.size, second.offsets) and all(_same_layout(*m) for m in members)


@HANDLERS.of(Op.Select)
def _select(f: Body, inst: Instruction) -> Value:
    condition, chosen, other = inst.operands
    return f.select(f[condition], f.private(chosen), f.private(other))


@HANDLERS.of(Op.CompositeConstruct, *COMPOSITE_OPS)
def _construct(f: Body, inst: Instruction) -> Value:
    own = f.module.types[inst.type]
    if not is_aggregate(own):
        return f.join([lane for part in f.operands(inst) for lane in f.split(part)])
    result = f.slot(inst)
    for index, value in enumerate(inst.operands):
        offset, member, alignment = _locate(own, [index])
        f.assign(member, f.offset(result, offset), value, alignment)
    return result


@HANDLERS.of(Op.CompositeExtract)
def _extract(f: Body, inst: Instruction) -> Value:
    composite, *path = inst.operands
    own = f.module.type_of(composite)
    offset, member, alignment = _locate(own, path)
    if not is_aggregate(own):
        return f.extract(f[composite], path[0]) if path else f[composite]
    address = f.offset(f[composite], offset)
    return address if is_aggregate(member) else f.load_value(member, address, alignment)


@HANDLERS.of(Op.CompositeInsert)
def _insert(f: Body, inst: Instruction) -> Value:
    value, composite, *path = inst.operands
    own = f.module.types[inst.type]
    offset, member, alignment = _locate(own, path)
    if not is_aggregate(own):
        return f.insert(f[composite], f[value], path[0]) if path else f[value]
    result = f.slot(inst)
    f.assign(own, result, composite, own.alignment)
    f.assign(member, f.offset(result, offset), value, alignment)
    return result


def _lane_index(f: Body, index: Value, vector: Value) -> Value:
    """Within the vector, since LLVM makes any other index poison."""
    return f.binary("urem", index, lanes(vector.type))


@HANDLERS.of(Op.VectorExtractDynamic)
def _extract_dynamic(f: Body, inst: Instruction) -> Value:
    vector, index = f.operands(inst)
    return f.extract(vector, _lane_index(f, index, vector))


@HANDLERS.of(Op.VectorInsertDynamic)
def _insert_dynamic(f: Body, inst: Instruction) -> Value:
    vector, value, index = f.operands(inst)
    return f.insert(vector, value, _lane_index(f, index, vector))


@HANDLERS.of(Op.VectorShuffle)
def _shuffle(f: Body, inst: Instruction) -> Value:
    sources = f.operands(inst)
    first, second = (lanes(source.type) for source in sources)
    picks = [pick if pick < first + second else 0 for pick in inst.operands[2:]]  # all ones means any lane
    if first != second:
        longest = max(first, second)
        sources = [f.shuffle(source, source, [n % lanes(source.type) for n in range(longest)]) for source in sources]
        picks = [pick if pick < first else pick - first + longest for pick in picks]
    return f.shuffle(sources[0], sources[1], picks)
