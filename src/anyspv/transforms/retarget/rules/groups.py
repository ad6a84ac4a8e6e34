"""Sub-group and work-group instructions, built from those that the target has."""

from collections.abc import Callable, Sequence

from anyspv.spirv.grammar import BuiltIn, Capability, Enumerant, GroupOperation, Op, Scope
from anyspv.spirv.instruction import NO_ID, Id, Instruction
from anyspv.transforms.editor import Declined
from anyspv.transforms.flow.masking import FLOAT_ONES
from anyspv.transforms.needs import DYNAMIC_BROADCAST
from anyspv.transforms.retarget.rules.base import Rewriter, rule

_CONVERGE = "move it to where every work-item passes, or choose another device"


def _lane(edit: Rewriter) -> Id:
    return edit.built_in(BuiltIn.SubgroupLocalInvocationId, edit.int_type(32))


def _lane_count(edit: Rewriter) -> Id:
    return edit.built_in(BuiltIn.SubgroupMaxSize, edit.int_type(32))


def _from_bool(value: Id, edit: Rewriter) -> Id:
    return edit.select(value, edit.uint(1), edit.uint(0))


def _as_words(value: Id, move: Callable[[Id], Id], edit: Rewriter) -> Id:
    """Move a value between work-items as integers of 32 or 64 bits, which every device's collectives take."""
    scalar = edit.scalar(edit.type_of(value))

    def moved(part: Id) -> Id:
        if edit.definitions[scalar].op is Op.TypeBool:
            return edit.compare(Op.INotEqual, move(_from_bool(part, edit)), edit.uint(0))
        bits = edit.int_type(edit.width(scalar))
        word = edit.convert(
            Op.UConvert, edit.int_type(max(32, edit.width(scalar))), edit.convert(Op.Bitcast, bits, part)
        )
        return edit.convert(Op.Bitcast, scalar, edit.convert(Op.UConvert, bits, move(word)))

    return edit.gather(edit.type_of(value), [moved(part) for part in edit.components(value)])


def _ballot(predicate: Id, edit: Rewriter) -> Id:
    return edit.emit(Op.GroupNonUniformBallot, edit.int_type(32, 4), edit.uint(Scope.Subgroup), predicate)


def _shuffle_by_ballots(word: Id, lane: Id, edit: Rewriter) -> Id:
    """One ballot tells every lane one bit of every other."""
    of_type = edit.type_of(word)
    zero = edit.constant(of_type, 0)

    def body(entry: Id, word: Id, lane: Id) -> Id:
        def step(bit: Id, result: Id) -> tuple[Id, Sequence[Id]]:
            votes = _ballot(edit.compare(Op.INotEqual, edit.apply(Op.BitwiseAnd, word, bit), zero), edit)
            quarter = edit.by(Op.BitwiseAnd, edit.by(Op.ShiftRightLogical, lane, 5), 3)
            nearby = edit.emit(Op.VectorExtractDynamic, edit.int_type(32), votes, quarter)
            vote = edit.by(Op.BitwiseAnd, edit.apply(Op.ShiftRightLogical, nearby, edit.by(Op.BitwiseAnd, lane, 31)), 1)
            result = edit.apply(
                Op.BitwiseOr, result, edit.apply(Op.IMul, edit.convert(Op.UConvert, of_type, vote), bit)
            )
            following = edit.by(Op.ShiftLeftLogical, bit, 1)
            return edit.compare(Op.INotEqual, following, zero), [following, result]

        return edit.loop(entry, [edit.constant(of_type, 1), zero], step)[1]

    return edit.call(Op.GroupNonUniformBallot, of_type, [word, lane], body)


def _shuffle_by_broadcasts(word: Id, lane: Id, edit: Rewriter) -> Id:
    """Each lane broadcasts in turn, which takes the whole sub-group."""

    def body(entry: Id, word: Id, lane: Id) -> Id:
        size = edit.built_in(BuiltIn.SubgroupSize, edit.int_type(32))

        def step(source: Id, result: Id) -> tuple[Id, Sequence[Id]]:
            result = edit.select(edit.compare(Op.IEqual, source, lane), _broadcast(word, source, edit), result)
            following = edit.by(Op.IAdd, source, 1)
            return edit.compare(Op.ULessThan, following, size), [following, result]

        return edit.loop(entry, [edit.uint(0), word], step)[1]

    return edit.call(Op.GroupBroadcast, edit.type_of(word), [word, lane], body)


def _broadcast(word: Id, lane: Id, edit: Rewriter) -> Id:
    return edit.emit(Op.GroupBroadcast, edit.type_of(word), edit.uint(Scope.Subgroup), word, lane)


def _shuffle(inst: Instruction, value: Id, lane: Id, edit: Rewriter) -> Id:
    """For `inst`, the value that another lane holds. Right even where only some lanes of the sub-group get there."""
    if edit.uniformity.is_uniform(value):
        return value
    lane = edit.convert(Op.UConvert, edit.int_type(32), lane)

    def move(word: Id) -> Id:
        if "Subgroup" not in edit.env.group_scopes:
            raise Declined("it has no sub-groups")
        if edit.offers(Capability.GroupNonUniformShuffle):
            return edit.emit(Op.GroupNonUniformShuffle, edit.type_of(word), edit.uint(Scope.Subgroup), word, lane)
        if edit.offers(Capability.SubgroupShuffleINTEL):
            return edit.apply(Op.SubgroupShuffleINTEL, word, lane)
        if edit.offers(Capability.Groups) and edit.uniformity.is_reached_by_all(inst):
            move_all = _broadcast if inst.op is Op.GroupNonUniformBroadcast else _shuffle_by_broadcasts
            return move_all(word, lane, edit)
        if edit.offers(Capability.GroupNonUniformBallot):
            return _shuffle_by_ballots(word, lane, edit)
        raise Declined("its broadcast needs the whole sub-group, and some work-items may not get here", _CONVERGE)

    return _as_words(value, move, edit)


@rule(
    "intel-shuffles",
    Capability.SubgroupShuffleINTEL,
    summary="used the shuffle, broadcast or ballot that the target has",
)
def intel_shuffles(inst: Instruction, edit: Rewriter) -> None:
    *values, amount = inst.operands
    if inst.op is Op.SubgroupShuffleINTEL:
        result = _shuffle(inst, values[0], amount, edit)
    elif inst.op is Op.SubgroupShuffleXorINTEL:
        result = _shuffle(inst, values[0], edit.apply(Op.BitwiseXor, _lane(edit), amount), edit)
    else:
        # The operands form one row, two sub-groups long. Down starts in its first half, and up in its second.
        size = _lane_count(edit)
        if inst.op is Op.SubgroupShuffleDownINTEL:
            index = edit.apply(Op.IAdd, _lane(edit), amount)
        else:
            index = edit.apply(Op.ISub, edit.apply(Op.IAdd, _lane(edit), size), amount)
        in_first = edit.compare(Op.ULessThan, index, size)
        lane = edit.select(in_first, index, edit.apply(Op.ISub, index, size))
        first, second = (_shuffle(inst, value, lane, edit) for value in values)
        result = edit.select(edit.splat(in_first, edit.lanes(inst.type)), first, second)
    edit.replace(inst, result)


@rule("intel-block-io", Capability.SubgroupBufferBlockIOINTEL, summary="used plain loads and stores, a sub-group apart")
def intel_block_io(inst: Instruction, edit: Rewriter) -> None:
    of_type = inst.type or edit.type_of(inst.operands[1])
    base, lane, size = edit.point_at(edit.scalar(of_type), inst.operands[0]), _lane(edit), _lane_count(edit)
    indices = [edit.apply(Op.IAdd, lane, edit.by(Op.IMul, size, n)) for n in range(edit.lanes(of_type))]
    pointers = [edit.apply(Op.PtrAccessChain, base, index) for index in indices]
    if inst.op is Op.SubgroupBlockReadINTEL:
        edit.replace(inst, edit.gather(of_type, [edit.emit(Op.Load, edit.scalar(of_type), each) for each in pointers]))
        return
    for pointer, value in zip(pointers, edit.components(inst.operands[1]), strict=True):
        edit.emit(Op.Store, NO_ID, pointer, value)
    edit.erase(inst)


_RELATIVE = {
    Op.GroupNonUniformShuffleXor: Op.BitwiseXor,
    Op.GroupNonUniformShuffleUp: Op.ISub,
    Op.GroupNonUniformShuffleDown: Op.IAdd,
    Op.GroupNonUniformRotateKHR: Op.IAdd,
}


@rule(
    "shuffles",
    DYNAMIC_BROADCAST,
    Op.GroupNonUniformBroadcast,
    Op.GroupNonUniformShuffle,
    *_RELATIVE,
    summary="computed the source lane, and used the shuffle, broadcast or ballot that the target has",
)
def shuffles(inst: Instruction, edit: Rewriter) -> None:
    scope, value, source, *cluster = inst.operands
    if inst.op is Op.GroupNonUniformQuadBroadcast or edit.literal(scope) != Scope.Subgroup:
        raise Declined("only the form for a whole sub-group can be emulated")
    if inst.op in _RELATIVE:
        own, size = (
            _lane(edit),
            edit.convert(Op.UConvert, edit.int_type(32), cluster[0]) if cluster else _lane_count(edit),
        )
        source = edit.apply(_RELATIVE[inst.op], own, edit.convert(Op.UConvert, edit.int_type(32), source))
        # This wraps a rotation within its cluster. For the others it only keeps an undefined result in range.
        first = edit.apply(Op.ISub, own, edit.apply(Op.UMod, own, size))
        source = edit.apply(Op.IAdd, first, edit.apply(Op.UMod, source, size))
    edit.replace(inst, _shuffle(inst, value, source, edit))


_UNIFORM_TWINS = {
    op: Op.by_name.get(name := op.name.replace("NonUniform", "")) or Op.by_name[f"{name}KHR"]
    for op in Op
    if "GroupNonUniformArithmetic" in op.capabilities or op in (Op.GroupNonUniformAll, Op.GroupNonUniformAny)
}


@rule(
    "non-uniform-collectives",
    *_UNIFORM_TWINS,
    Op.GroupNonUniformElect,
    Op.GroupNonUniformBroadcastFirst,
    summary="used the uniform instruction, as the whole sub-group is sure to get there",
)
def non_uniform_collectives(inst: Instruction, edit: Rewriter) -> None:
    if not edit.offers(Capability.Groups) or any(n is GroupOperation.ClusteredReduce for n in inst.operands):
        raise Declined("it has no uniform twin there")
    if edit.literal(inst.operands[0]) != Scope.Subgroup or not edit.uniformity.is_reached_by_all(inst):
        raise Declined("its uniform twin needs the whole sub-group, and some work-items may not get here", _CONVERGE)
    if inst.op is Op.GroupNonUniformElect:
        edit.replace(inst, edit.compare(Op.IEqual, _lane(edit), edit.uint(0)))
    elif inst.op is Op.GroupNonUniformBroadcastFirst:
        edit.replace(inst, _as_words(inst.operands[1], lambda word: _broadcast(word, edit.uint(0), edit), edit))
    else:
        edit.change(inst, inst._replace(op=_UNIFORM_TWINS[inst.op]))


@rule("missing-broadcast", "missing-broadcast", summary="used a shuffle, or the uniform broadcast")
def missing_broadcast(inst: Instruction, edit: Rewriter) -> None:
    (shuffles if inst.op is Op.GroupNonUniformBroadcast else non_uniform_collectives).rewrite(inst, edit)


_NON_UNIFORM_TWINS = {uniform: op for op, uniform in _UNIFORM_TWINS.items()}
# Each with its plain instruction, and its identity: None for 1.0.
_FOLDS: dict[Enumerant, tuple[Enumerant, int | None]] = {
    Op.GroupIMulKHR: (Op.IMul, 1),
    Op.GroupFMulKHR: (Op.FMul, None),
    Op.GroupBitwiseAndKHR: (Op.BitwiseAnd, -1),
    Op.GroupBitwiseOrKHR: (Op.BitwiseOr, 0),
    Op.GroupBitwiseXorKHR: (Op.BitwiseXor, 0),
}


def _logical(inst: Instruction, value: Id, edit: Rewriter) -> Id:
    """By counting the votes: `and` counts those against, so that an empty scan gives true."""
    scope, operation, _ = inst.operands
    if inst.op is Op.GroupLogicalAndKHR:
        value = edit.apply(Op.LogicalNot, value)
    count = edit.emit(Op.GroupIAdd, edit.int_type(32), scope, operation, _from_bool(value, edit))
    if inst.op is Op.GroupLogicalXorKHR:
        count = edit.by(Op.BitwiseAnd, count, 1)
    return edit.compare(Op.IEqual if inst.op is Op.GroupLogicalAndKHR else Op.INotEqual, count, edit.uint(0))


def _members(scope: int, edit: Rewriter) -> tuple[Id, Id, Callable[[Id], Id]]:
    """A group's size, this work-item's rank in it, and a function from a rank to the id that a broadcast takes."""
    if scope == Scope.Subgroup:
        return edit.built_in(BuiltIn.SubgroupSize, edit.int_type(32)), _lane(edit), lambda rank: rank
    vector = edit.int_type(64, 3)
    width, height, depth = edit.components(edit.built_in(BuiltIn.WorkgroupSize, vector))
    x, y, z = edit.components(edit.built_in(BuiltIn.LocalInvocationId, vector))
    own = edit.apply(Op.IAdd, x, edit.apply(Op.IMul, width, edit.apply(Op.IAdd, y, edit.apply(Op.IMul, height, z))))

    def local_id(rank: Id) -> Id:
        row = edit.apply(Op.UDiv, rank, width)
        parts = [edit.apply(Op.UMod, rank, width), edit.apply(Op.UMod, row, height), edit.apply(Op.UDiv, row, height)]
        return edit.gather(vector, parts)

    return edit.apply(Op.IMul, edit.apply(Op.IMul, width, height), depth), own, local_id


def _fold(inst: Instruction, value: Id, edit: Rewriter) -> Id:
    scope, operation, _ = inst.operands
    plain, identity = _FOLDS[inst.op]
    of_type, group = edit.type_of(value), edit.literal(scope)
    if group is None:
        raise Declined("its scope is not a constant")
    if group == Scope.Subgroup and edit.offers(Capability.GroupNonUniformArithmetic):
        return edit.emit(_NON_UNIFORM_TWINS[inst.op], of_type, scope, operation, value)

    def body(entry: Id, value: Id) -> Id:
        size, own, local_id = _members(group, edit)

        # All members of the group reach a uniform instruction, so each can broadcast its value in turn.
        def step(rank: Id, total: Id) -> tuple[Id, Sequence[Id]]:
            source = local_id(rank)
            theirs = _as_words(
                value, lambda word: edit.emit(Op.GroupBroadcast, edit.type_of(word), scope, word, source), edit
            )
            folded = edit.apply(plain, total, theirs)
            if operation is not GroupOperation.Reduce:
                earlier = Op.ULessThanEqual if operation is GroupOperation.InclusiveScan else Op.ULessThan
                folded = edit.select(edit.compare(earlier, rank, own), folded, total)
            following = edit.by(Op.IAdd, rank, 1)
            return edit.compare(Op.ULessThan, following, size), [following, folded]

        start = edit.constant(of_type, FLOAT_ONES[edit.width(of_type)] if identity is None else identity)
        return edit.loop(entry, [edit.constant(edit.type_of(size), 0), start], step)[1]

    return edit.call((inst.op, group, operation), of_type, [value], body)


@rule(
    "uniform-groups",
    Capability.GroupUniformArithmeticKHR,
    summary="used a sum, a non-uniform instruction, or a loop of broadcasts",
)
def uniform_groups(inst: Instruction, edit: Rewriter) -> None:
    emulate = _fold if inst.op in _FOLDS else _logical
    edit.replace(
        inst, edit.gather(inst.type, [emulate(inst, part, edit) for part in edit.components(inst.operands[2])])
    )
