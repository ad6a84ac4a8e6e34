"""The instructions that only look at a ballot's bits, as integer arithmetic."""

from functools import partial, reduce

from anyspv.spirv.grammar import BuiltIn, GroupOperation, Op, OpenCLStd
from anyspv.spirv.instruction import Id, Instruction
from anyspv.transforms.retarget.rules.base import Rewriter, rule

_STARTS = (0, 32, 64, 96)  # the lane of each word's lowest bit


def _words_below(ballot: Id, end: Id, edit: Rewriter) -> list[Id]:
    """Without the bits of lanes from `end` on."""
    word, kept = edit.int_type(32), []
    for start, bits in zip(_STARTS, edit.components(ballot), strict=True):
        count = edit.std(OpenCLStd.u_sub_sat, word, end, edit.uint(start))
        low = edit.by(Op.ISub, edit.apply(Op.ShiftLeftLogical, edit.uint(1), count), 1)
        is_whole = edit.compare(Op.UGreaterThanEqual, count, edit.uint(32))
        kept.append(edit.select(is_whole, bits, edit.apply(Op.BitwiseAnd, bits, low)))
    return kept


def _count(words: list[Id], edit: Rewriter) -> Id:
    return reduce(partial(edit.apply, Op.IAdd), [edit.apply(Op.BitCount, bits) for bits in words])


def _find(words: list[Id], lowest: bool, edit: Rewriter) -> Id:
    word, found = edit.int_type(32), edit.uint(0)
    for start, bits in list(zip(_STARTS, words, strict=True))[:: -1 if lowest else 1]:
        own = edit.apply(Op.BitwiseAnd, bits, edit.apply(Op.SNegate, bits)) if lowest else bits
        place = edit.apply(Op.ISub, edit.uint(start + 31), edit.std(OpenCLStd.clz, word, own))
        found = edit.select(edit.compare(Op.INotEqual, bits, edit.uint(0)), place, found)
    return found


@rule("missing-ballot-bits", "missing-ballot-bits", summary="used integer arithmetic")
def missing_ballot_bits(inst: Instruction, edit: Rewriter) -> None:
    word, operands = edit.int_type(32), inst.operands[1:]
    lane, size = (edit.built_in(which, word) for which in (BuiltIn.SubgroupLocalInvocationId, BuiltIn.SubgroupMaxSize))
    if inst.op in (Op.GroupNonUniformInverseBallot, Op.GroupNonUniformBallotBitExtract):
        index = edit.convert(Op.UConvert, word, operands[1]) if operands[1:] else lane
        bits = edit.emit(Op.VectorExtractDynamic, word, operands[0], edit.by(Op.ShiftRightLogical, index, 5))
        bit = edit.by(Op.BitwiseAnd, edit.apply(Op.ShiftRightLogical, bits, edit.by(Op.BitwiseAnd, index, 31)), 1)
        edit.replace(inst, edit.compare(Op.INotEqual, bit, edit.uint(0)))
        return
    if inst.op is Op.GroupNonUniformBallotBitCount:
        ends = {GroupOperation.InclusiveScan: edit.by(Op.IAdd, lane, 1), GroupOperation.ExclusiveScan: lane}
        result = _count(_words_below(operands[1], ends.get(operands[0], size), edit), edit)
    else:
        result = _find(_words_below(operands[0], size, edit), inst.op is Op.GroupNonUniformBallotFindLSB, edit)
    edit.replace(inst, edit.convert(Op.UConvert, inst.type, result))
