"""Variable-length arrays, as ordinary private variables."""

from anyspv import graph
from anyspv.spirv.flow import targets, terminator
from anyspv.spirv.grammar import Capability, Decoration, Op
from anyspv.spirv.index import Function
from anyspv.spirv.instruction import NO_ID, Id, Instruction
from anyspv.spirv.module import Module
from anyspv.spirv.types import Type
from anyspv.transforms.editor import Declined
from anyspv.transforms.flow.calls import instructions_of
from anyspv.transforms.retarget.rules.base import Rewriter, rule
from anyspv.transforms.retarget.rules.expressions import Code, Value

ROOM = 32 << 10  # bytes, for the arrays that one function has at a time; lavapipe gives a whole kernel twice that

_ARRAYS = (Op.VariableLengthArrayINTEL, Op.UntypedVariableLengthArrayINTEL)


def _element(module: Module, array: Instruction) -> Type:
    element = module.types[array.type].pointee or module.types[array.operands[0]]
    if not element.size:
        raise Declined("its elements have no fixed size", "specialise it first, by `anyspv specialize`", [array])
    return element


def _alignment(module: Module, array: Instruction) -> int:
    (stated,) = module.decorations_of(array.id).get(Decoration.Alignment, (1,))
    return int(max(stated, _element(module, array).alignment))


def _in_loops(function: Function) -> set[Id]:
    edges = {block.label: targets(terminator(block)) for block in function.blocks}
    rings = (ring for ring in graph.components(list(edges), edges) if graph.is_cycle(ring, edges))
    labels = {label for ring in rings for label in ring}
    return {inst.id for block in function.blocks if block.label in labels for inst in block.body}


def _reserve(edit: Rewriter, function: Function, element: Id, count: int, alignment: int) -> Id:
    with edit.prologue(function.definition.id):
        variable = edit.variable(edit.intern(Op.TypeArray, NO_ID, element, edit.constant(edit.int_type(64), count)))
    edit.decorate(variable, Decoration.Alignment, alignment)
    return variable


def _claim(used: Value, count: Value, *, size: int, alignment: int) -> Value:
    """The offset of `count` more elements. `used` points to the number of bytes in use."""
    code, edit = used.code, used.code.edit
    start = (code.emit(Op.Load, count.type, used) + (alignment - 1)) & -alignment
    end = start + count * size
    full, enough = edit.new_id(), edit.new_id()
    too_large = count.test(Op.UGreaterThan, ROOM) | end.test(Op.UGreaterThan, ROOM)
    edit.emit(Op.BranchConditional, NO_ID, too_large.id, full, enough)
    edit.emit(Op.Label, NO_ID, result=full)
    edit.abort()
    edit.emit(Op.Label, NO_ID, result=enough)
    edit.emit(Op.Store, NO_ID, used.id, end.id)
    return start


def _share_room(edit: Rewriter, function: Function, arrays: list[Instruction], marks: list[Instruction]) -> None:
    """The arrays stack up in one variable. A saved state is the address of its first free byte."""
    module, code, long = edit.module, Code(edit), edit.int_type(64)
    room = _reserve(edit, function, edit.int_type(8), ROOM, max(_alignment(module, array) for array in arrays))
    with edit.prologue(function.definition.id):
        used = Value(code, edit.variable(long, edit.constant(long, 0)))
        base = Value(code, edit.point_at(edit.int_type(8), room))
    for inst in arrays:
        count = Value(code, inst.operands[-1]).resized(64)
        start = code.call(
            _claim, long, used, count, size=_element(module, inst).size, alignment=_alignment(module, inst)
        )
        edit.replace(inst, edit.convert(Op.Bitcast, inst.type, base.element(start).id))
    for inst in marks:
        if inst.op is Op.SaveMemoryINTEL:
            edit.replace(inst, edit.convert(Op.Bitcast, inst.type, base.element(code.emit(Op.Load, long, used)).id))
        else:
            saved, first = (code.emit(Op.ConvertPtrToU, long, pointer) for pointer in (*inst.operands, base))
            edit.emit(Op.Store, NO_ID, used.id, (saved - first).id)
            edit.erase(inst)


def _rewrite(edit: Rewriter, function: Function) -> None:
    module, growing, repeated = edit.module, [], _in_loops(function)
    marks = [inst for inst in instructions_of(function) if inst.op in (Op.SaveMemoryINTEL, Op.RestoreMemoryINTEL)]
    read = edit.literal if module.spec_constants else module.integer
    for inst in (inst for inst in instructions_of(function) if inst.op in _ARRAYS):
        if (count := read(inst.operands[-1])) is None or inst.id in repeated:
            growing.append(inst)
        else:
            variable = _reserve(edit, function, _element(module, inst).id, max(count, 1), _alignment(module, inst))
            edit.replace(inst, edit.convert(Op.Bitcast, inst.type, variable))
    if growing:
        _share_room(edit, function, growing, marks)
        return
    for inst in marks:
        if inst.id:
            edit.replace(inst, edit.intern(Op.ConstantNull, inst.type))
        else:
            edit.erase(inst)


@rule(
    "variable-length-arrays",
    Capability.VariableLengthArrayINTEL,
    Capability.UntypedVariableLengthArrayINTEL,
    whole_module=True,
    summary=f"used a plain variable where the length is known, and otherwise {ROOM >> 10} KiB for each function",
)
def variable_length_arrays(edit: Rewriter) -> Module:
    for function in edit.module.functions.values():
        _rewrite(edit, function)
    return edit.finish()
