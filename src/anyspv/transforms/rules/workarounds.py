"""Make up for what a producer leaves undone, and for what a driver is known to get wrong."""

from anyspv.spirv.grammar import Decoration, MemoryAccess, Op
from anyspv.spirv.instruction import NO_ID, Id, Instruction
from anyspv.spirv.module import Function, Module
from anyspv.transforms.builtin_calls import lower_builtin_calls
from anyspv.transforms.gaps import BUILT_IN_CALL
from anyspv.transforms.quirks import written_arguments
from anyspv.transforms.rules.base import Rewriter, rule


@rule("built-in-calls", BUILT_IN_CALL, whole_module=True, summary="wrote the instruction that the function stands for")
def built_in_calls(edit: Rewriter) -> Module:
    return lower_builtin_calls(edit.module)


def _private_copy(parameter: Instruction, edit: Rewriter) -> Id:
    struct = edit.module.types[parameter.type].pointee
    assert struct
    (alignment,) = edit.module.decorations_of(parameter.id).get(Decoration.Alignment, (struct.alignment,))
    copy = edit.variable(struct.id)
    edit.decorate(copy, Decoration.Alignment, max(alignment, struct.alignment))
    size = edit.constant(edit.int_type(64), struct.size)
    edit.emit(Op.CopyMemorySized, NO_ID, copy, parameter.id, size, int(MemoryAccess.Aligned), alignment)
    return copy


def _use_copies(function: Function, parameters: list[Instruction], edit: Rewriter) -> None:
    with edit.prologue(function.definition.id):
        copies = {parameter.id: _private_copy(parameter, edit) for parameter in parameters}
    for inst in (inst for block in function.blocks for inst in block.body):
        if not copies.keys().isdisjoint(inst.uses()):
            edit.change(inst, inst.renamed(lambda used: copies.get(used, used)))


@rule("shared-byval", "shared-byval", whole_module=True, summary="gave each work-item its own copy")
def shared_byval(edit: Rewriter) -> Module:
    written = set(written_arguments(edit.module))
    for function in edit.module.functions.values():
        if parameters := [parameter for parameter in function.parameters if parameter in written]:
            _use_copies(function, parameters, edit)
    return edit.finish()
