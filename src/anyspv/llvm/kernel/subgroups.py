"""Ballots, shuffles and block accesses within a sub-group."""

from functools import reduce

from anyspv.llvm.ir.constants import constant
from anyspv.llvm.ir.model import Value
from anyspv.llvm.ir.types import is_float
from anyspv.llvm.kernel import builtins
from anyspv.llvm.kernel.groups import (
    active_lanes,
    ballot,
    bit_of,
    cluster_size,
    highest_bit,
    require_subgroup,
    shuffle,
)
from anyspv.llvm.lowering.body import Body, Handlers
from anyspv.spirv.grammar import GroupOperation, Op
from anyspv.spirv.instruction import Instruction
from anyspv.spirv.types import Type

HANDLERS = Handlers()

_RELATIVE = {
    Op.GroupNonUniformShuffleXor: "xor",
    Op.GroupNonUniformShuffleUp: "sub",
    Op.GroupNonUniformShuffleDown: "add",
    Op.SubgroupShuffleXorINTEL: "xor",
}


def _operands(f: Body, inst: Instruction) -> list[Value]:
    """Those after the scope, which Intel's instructions lack."""
    scoped = inst.op.slots[0].kind == "IdScope"
    if scoped:
        require_subgroup(f, inst)
    return f.operands(inst, scoped)


def _lowest_bit(f: Body, mask: Value) -> Value:
    return f.intrinsic("cttz", mask, constant("i1", 0))


def _mask(f: Body, vector: Value) -> Value:
    """The bits of a ballot that stand for lanes of a whole sub-group, even in the last one, as OpenCL says."""
    low, high = (f.resize(f.extract(vector, lane), "i64") for lane in range(2))
    lanes = builtins.mask_through(f, f.binary("sub", builtins.subgroup_max_size(f), 1))
    return f.binary("and", f.binary("or", low, f.binary("shl", high, 32)), lanes)


@HANDLERS.of(Op.GroupNonUniformElect)
def _elect(f: Body, inst: Instruction) -> Value:
    require_subgroup(f, inst)
    return f.compare("eq", f.binary("and", active_lanes(f), builtins.mask_below(f)), 0)


@HANDLERS.of(Op.GroupNonUniformBroadcastFirst)
def _broadcast_first(f: Body, inst: Instruction) -> Value:
    return shuffle(f, _operands(f, inst)[0], _lowest_bit(f, active_lanes(f)))


@HANDLERS.of(Op.GroupNonUniformAllEqual)
def _all_equal(f: Body, inst: Instruction) -> Value:
    value = f[inst.operands[1]]
    differs = f.compare("une" if is_float(value.type) else "ne", value, _broadcast_first(f, inst))
    return f.compare("eq", ballot(f, reduce(lambda left, right: f.binary("or", left, right), f.split(differs))), 0)


@HANDLERS.of(Op.GroupNonUniformBallot)
def _ballot(f: Body, inst: Instruction) -> Value:
    return builtins.mask_as_vector(f, ballot(f, _operands(f, inst)[0]))


@HANDLERS.of(Op.GroupNonUniformInverseBallot, Op.GroupNonUniformBallotBitExtract)
def _ballot_bit(f: Body, inst: Instruction) -> Value:
    vector, *index = _operands(f, inst)
    return bit_of(f, _mask(f, vector), index[0] if index else builtins.subgroup_lane(f))


@HANDLERS.of(Op.GroupNonUniformBallotBitCount)
def _ballot_count(f: Body, inst: Instruction) -> Value:
    mask = _mask(f, _operands(f, inst)[0])
    if inst.operands[1] == GroupOperation.InclusiveScan:
        mask = f.binary("and", mask, builtins.mask_through(f, builtins.subgroup_lane(f)))
    elif inst.operands[1] == GroupOperation.ExclusiveScan:
        mask = f.binary("and", mask, builtins.mask_below(f))
    return f.resize(f.intrinsic("ctpop", mask), f.type(inst))


@HANDLERS.of(Op.GroupNonUniformBallotFindLSB, Op.GroupNonUniformBallotFindMSB)
def _ballot_find(f: Body, inst: Instruction) -> Value:
    find = _lowest_bit if inst.op == Op.GroupNonUniformBallotFindLSB else highest_bit
    return f.resize(find(f, _mask(f, _operands(f, inst)[0])), f.type(inst))


@HANDLERS.of(Op.GroupNonUniformBroadcast, Op.GroupNonUniformShuffle, Op.SubgroupShuffleINTEL)
def _shuffle(f: Body, inst: Instruction) -> Value:
    value, lane = _operands(f, inst)
    return shuffle(f, value, lane)


@HANDLERS.of(*_RELATIVE)
def _shuffle_relative(f: Body, inst: Instruction) -> Value:
    value, distance = _operands(f, inst)
    return shuffle(f, value, f.binary(_RELATIVE[inst.op], builtins.subgroup_lane(f), f.resize(distance, "i32")))


@HANDLERS.of(Op.GroupNonUniformRotateKHR)
def _rotate(f: Body, inst: Instruction) -> Value:
    value, distance, *cluster = _operands(f, inst)
    size = constant("i32", cluster_size(f, list(inst.operands[3:]))) if cluster else builtins.subgroup_max_size(f)
    lane = builtins.subgroup_lane(f)
    within = f.binary("urem", f.binary("add", lane, f.resize(distance, "i32")), size)
    return shuffle(f, value, f.binary("add", f.binary("sub", lane, f.binary("urem", lane, size)), within))


@HANDLERS.of(Op.SubgroupShuffleDownINTEL, Op.SubgroupShuffleUpINTEL)
def _shuffle_window(f: Body, inst: Instruction) -> Value:
    """Each picks from two values laid end to end: down counts from the first, and up from the second."""
    first, second, distance = f.operands(inst)
    lane, size, distance = builtins.subgroup_lane(f), builtins.subgroup_max_size(f), f.resize(distance, "i32")
    if inst.op == Op.SubgroupShuffleDownINTEL:
        index = f.binary("add", lane, distance)
    else:
        index = f.binary("sub", f.binary("add", lane, size), distance)
    beyond = shuffle(f, second, f.binary("sub", index, size))
    return f.select(f.compare("ult", index, size), shuffle(f, first, index), beyond)


def _block_addresses(f: Body, inst: Instruction, own: Type) -> list[Value]:
    """Lane n of a work-item's vector lies n sub-groups' worth of elements further on."""
    lane, size = (f.resize(number, "i64") for number in (builtins.subgroup_lane(f), builtins.subgroup_max_size(f)))
    indices = [f.binary("add", lane, f.binary("mul", size, n)) for n in range(own.count or 1)]
    f.unit.mark(f, inst)
    return [f.offset(f[inst.operands[0]], f.binary("mul", index, own.scalar.size)) for index in indices]


@HANDLERS.of(Op.SubgroupBlockReadINTEL)
def _block_read(f: Body, inst: Instruction) -> Value:
    own = f.module.types[inst.type]
    return f.join([f.load_value(own.scalar, address, own.scalar.size) for address in _block_addresses(f, inst, own)])


@HANDLERS.of(Op.SubgroupBlockWriteINTEL)
def _block_write(f: Body, inst: Instruction) -> None:
    own = f.module.type_of(inst.operands[1])
    for address, part in zip(_block_addresses(f, inst, own), f.split(f[inst.operands[1]]), strict=True):
        f.store_value(own.scalar, address, part, own.scalar.size)
