"""Make up for what a producer leaves undone, and for what a driver is known to get wrong."""

from anyspv.spirv.grammar import Decoration, FunctionParameterAttribute, MemoryAccess, Op, SourceLanguage, StorageClass
from anyspv.spirv.index import Function
from anyspv.spirv.instruction import NO_ID, Id, Instruction
from anyspv.spirv.module import Module
from anyspv.transforms.builtin_calls import lower_builtin_calls
from anyspv.transforms.flow.body import is_by_value, unname_twins
from anyspv.transforms.flow.calls import instructions_of
from anyspv.transforms.retarget.gaps import BUILT_IN_CALL
from anyspv.transforms.retarget.quirks import OPENCL_C_2, unusual_arguments, written_arguments
from anyspv.transforms.retarget.rules.base import Rewriter, rule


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
    for inst in instructions_of(function):
        if not copies.keys().isdisjoint(inst.uses()):
            edit.change(inst, inst.renamed(lambda used: copies.get(used, used)))


@rule("shared-byval", "shared-byval", whole_module=True, summary="gave each work-item its own copy")
def shared_byval(edit: Rewriter) -> Module:
    written = set(written_arguments(edit.module))
    for function in edit.module.functions.values():
        if parameters := [parameter for parameter in function.parameters if parameter in written]:
            _use_copies(function, parameters, edit)
    return edit.finish()


def _take_as_struct(function: Function, parameter: Instruction, edit: Rewriter) -> Id:
    """Returns the parameter's new type. A struct of one member has that member's size and alignment."""
    declared = edit.module.types[parameter.type]
    held = declared.pointee if is_by_value(edit.module, parameter) and declared.pointee else declared
    struct = held.id if held.kind == "struct" else edit.declare(Op.TypeStruct, NO_ID, held.id)
    pointer = edit.emit(Op.FunctionParameter, edit.pointer_type(StorageClass.Function, struct))
    edit.decorate(pointer, Decoration.FuncParamAttr, FunctionParameterAttribute.ByVal)
    edit.decorate(pointer, Decoration.Alignment, held.alignment)
    if name := edit.module.names.get(parameter.id):
        edit.declare(Op.Name, NO_ID, pointer, name)
    with edit.prologue(function.definition.id):
        address = edit.point_at(held.id, pointer)
        value = edit.emit(Op.Load, held.id, address) if held is declared else address
    edit.replace(parameter, value)
    return edit.type_of(pointer)


@rule("struct-arguments", "struct-arguments", whole_module=True, summary="passed it as a ByVal struct")
def struct_arguments(edit: Rewriter) -> Module:
    unusual = set(unusual_arguments(edit.module))
    for function in edit.module.functions.values():
        if not unusual.isdisjoint(function.parameters):
            types = [_take_as_struct(function, i, edit) if i in unusual else i.type for i in function.parameters]
            old = function.definition
            edit.change(
                old, old._replace(operands=(old.operands[0], edit.intern(Op.TypeFunction, NO_ID, old.type, *types)))
            )
            unname_twins(edit, old.id)
    return edit.finish()


@rule("source-language", "source-language", whole_module=True, summary="named OpenCL C 2.0, which changes no result")
def source_language(edit: Rewriter) -> Module:
    for inst in edit.module.with_opcode(Op.Source, Op.SourceContinued):
        edit.erase(inst)
    edit.declare(Op.Source, NO_ID, SourceLanguage.OpenCL_C, OPENCL_C_2)
    return edit.finish()
