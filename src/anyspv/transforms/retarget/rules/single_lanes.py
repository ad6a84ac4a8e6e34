"""A vector of one lane, as Triton writes them, becomes that lane."""

from collections.abc import Callable, Sequence

from anyspv.spirv.grammar import Enumerant, Op
from anyspv.spirv.instruction import Id, Instruction
from anyspv.spirv.module import Module
from anyspv.spirv.sections import ACCESS_CHAINS
from anyspv.transforms.editor import Declined
from anyspv.transforms.merge import merge_equal
from anyspv.transforms.retarget.rules.base import Rewriter, rule

_UNDEFINED_LANE = 0xFFFF_FFFF
# These mean something else, or nothing, for a scalar.
_ONLY_OF_VECTORS = ("select", "shuffle", "vload", "vstore")


def _is_single(edit: Rewriter, of_type: Id) -> bool:
    declared = edit.definitions.get(of_type)
    return declared is not None and declared.op is Op.TypeVector and declared.operands[1] == 1


def _ends_in_single(edit: Rewriter, of_type: Id, path: Sequence[int]) -> bool:
    held = edit.module.types[of_type]
    for index in path[:-1]:
        held = held.members[index if held.kind == "struct" else 0]
    return bool(path) and _is_single(edit, held.id)


def _first_operand(inst: Instruction, edit: Rewriter) -> None:
    edit.replace(inst, inst.operands[0])


def _construct(inst: Instruction, edit: Rewriter) -> None:
    if _is_single(edit, inst.type):
        _first_operand(inst, edit)


def _part(inst: Instruction, edit: Rewriter) -> None:
    """An extraction or an insertion."""
    start = 1 if inst.op is Op.CompositeExtract else 2
    path = inst.operands[start:]
    if _ends_in_single(edit, edit.type_of(inst.operands[start - 1]), path):
        if path[1:]:
            edit.change(inst, inst._replace(operands=inst.operands[:-1]))
        else:
            _first_operand(inst, edit)


def _address(inst: Instruction, edit: Rewriter) -> None:
    untyped = "Untyped" in inst.op.name
    base = inst.operands[0] if untyped else edit.definitions[edit.type_of(inst.operands[0])].operands[1]
    indices = inst.operands[1 + untyped + ("PtrAccess" in inst.op.name) :]
    if _ends_in_single(edit, base, [edit.module.integer(index) or 0 for index in indices]):
        edit.change(inst, inst._replace(operands=inst.operands[:-1]))


def _shuffle(inst: Instruction, edit: Rewriter) -> None:
    first, second, *picks = inst.operands
    scalar, count = edit.scalar(inst.type), edit.lanes(edit.type_of(first))

    def lane(pick: int) -> Id:
        if pick == _UNDEFINED_LANE:
            return edit.intern(Op.Undef, scalar)
        vector, at = (first, pick) if pick < count else (second, pick - count)
        is_single = _is_single(edit, edit.type_of(vector))
        return vector if is_single else edit.emit(Op.CompositeExtract, scalar, vector, at)

    edit.replace(inst, edit.gather(inst.type, [lane(pick) for pick in picks]))


def _dynamic(position: int) -> Callable[[Instruction, Rewriter], None]:
    return lambda inst, edit: edit.replace(inst, inst.operands[position])


def _product(inst: Instruction, edit: Rewriter) -> None:
    edit.change(inst, inst._replace(op=Op.FMul))


# These apply where the result or an operand is such a vector.
_DIRECT: dict[Enumerant, Callable[[Instruction, Rewriter], None]] = {
    **dict.fromkeys((Op.ConstantComposite, Op.SpecConstantComposite, Op.CompositeConstruct), _construct),
    **dict.fromkeys((Op.Any, Op.All), _first_operand),
    **dict.fromkeys((Op.Dot, Op.VectorTimesScalar), _product),
    Op.VectorShuffle: _shuffle,
    Op.VectorExtractDynamic: _dynamic(0),
    Op.VectorInsertDynamic: _dynamic(1),
}
_BY_PATH = {**dict.fromkeys(ACCESS_CHAINS, _address), Op.CompositeExtract: _part, Op.CompositeInsert: _part}


def _has_no_scalar_form(inst: Instruction) -> bool:
    if inst.op is Op.ExtInst:
        return str(inst.operands[1]).startswith(_ONLY_OF_VECTORS)
    return inst.op is Op.SpecConstantOp or "Dot" in inst.op.name.removesuffix("OpDot") or "Replicate" in inst.op.name


@rule("single-lanes", "vectors of 1", whole_module=True, summary="used the one lane as a scalar")
def single_lanes(edit: Rewriter) -> Module:
    for inst in edit.module.instructions:
        if _is_single(edit, inst.id):
            _first_operand(inst, edit)
        elif inst.op in _BY_PATH:
            _BY_PATH[inst.op](inst, edit)
        elif inst.type and any(_is_single(edit, edit.type_of(used) or used) for used in inst.uses()):
            if _has_no_scalar_form(inst):
                raise Declined("this instruction has no form for a scalar", sites=[inst])
            if inst.op in _DIRECT:
                _DIRECT[inst.op](inst, edit)
    return merge_equal(edit.finish())
