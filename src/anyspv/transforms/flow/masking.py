"""Have a whole sub-group execute an instruction that only its `active` work-items were meant to."""

from anyspv.spirv.grammar import BuiltIn, GroupOperation, Op, Scope
from anyspv.spirv.instruction import Id, Instruction
from anyspv.transforms.editor import Editor

FLOAT_ONES = {16: 0x3C00, 32: 0x3F80_0000, 64: 0x3FF0 << 48}
_INFINITIES = {16: 0x7C00, 32: 0x7F80_0000, 64: 0x7FF0 << 48}
_VOTES = {Op.GroupNonUniformAll: 1, Op.GroupNonUniformAny: 0, Op.GroupNonUniformBallot: 0}  # with what changes nothing


def _identity(edit: Editor, inst: Instruction) -> Id:
    """The operand that leaves a reduction or scan as it is."""
    name = inst.op.name.removeprefix("OpGroupNonUniform")
    if name.startswith("Logical"):
        return edit.constant(inst.type, name == "LogicalAnd")
    width = edit.width(inst.type)
    sign, infinity = 1 << width - 1, _INFINITIES.get(width, 0)
    bits = {"IMul": 1, "BitwiseAnd": -1, "UMin": -1, "SMin": sign - 1, "SMax": sign}
    bits |= {"FAdd": sign, "FMul": FLOAT_ONES.get(width, 0), "FMin": infinity, "FMax": sign | infinity}
    return edit.constant(inst.type, bits.get(name, 0))


def _where(edit: Editor, active: Id, value: Id, otherwise: Id) -> Id:
    if (lanes := edit.lanes(edit.type_of(value))) > 1:
        active = edit.emit(Op.CompositeConstruct, edit.bool_type(lanes), *[active] * lanes)
    return edit.select(active, value, otherwise)


def write_masked(edit: Editor, inst: Instruction, active: Id) -> None:
    """What the others get is of no use. A shuffle, or an instruction for whole groups, needs no change."""
    op, operands, number = inst.op, list(inst.operands), edit.int_type(32)
    if "GroupNonUniformArithmetic" in op.capabilities:
        operands[2] = _where(edit, active, operands[2], _identity(edit, inst))
    elif op in _VOTES:
        operands[1] = edit.select(active, operands[1], edit.constant(edit.bool_type(), _VOTES[op]))
    elif op in (Op.GroupNonUniformElect, Op.GroupNonUniformBroadcastFirst, Op.GroupNonUniformAllEqual):
        scope, lane = edit.uint(Scope.Subgroup), edit.built_in(BuiltIn.SubgroupLocalInvocationId, number)
        first = edit.emit(Op.GroupUMin, number, scope, GroupOperation.Reduce, edit.select(active, lane, edit.uint(-1)))
        # A sub-group with no one active must still name a lane that it has.
        first = edit.select(edit.compare(Op.IEqual, first, edit.uint(-1)), edit.uint(0), first)
        if op is Op.GroupNonUniformElect:
            op, operands = Op.IEqual, [lane, first]
        elif op is Op.GroupNonUniformBroadcastFirst:
            op, operands = Op.GroupNonUniformShuffle, [*operands, first]
        else:
            theirs = edit.emit(Op.GroupNonUniformShuffle, edit.type_of(operands[1]), *operands, first)
            operands[1] = _where(edit, active, operands[1], theirs)
    edit.emit(op, inst.type, *operands, result=inst.id)
