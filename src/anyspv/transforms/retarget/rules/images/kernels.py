"""Rewrite parameters. Each of a kernel's keeps its place, and the descriptors of its images follow the last."""

from anyspv.spirv.grammar import Decoration, FunctionParameterAttribute, Op, StorageClass
from anyspv.spirv.instruction import NO_ID, Id, Instruction
from anyspv.spirv.signature import Parameter, Signature
from anyspv.transforms.editor import Editor
from anyspv.transforms.flow.body import unname_twins
from anyspv.transforms.retarget.rules.images.handles import DATA, DESCRIPTOR, Types, member


def _parameter(edit: Editor, of_type: Id, name: str, *attributes: object) -> Id:
    parameter = edit.emit(Op.FunctionParameter, of_type)
    edit.declare(Op.Name, NO_ID, parameter, name)
    for attribute in attributes:
        edit.decorate(parameter, Decoration.FuncParamAttr, attribute)
    return parameter


def _receive_image(edit: Editor, types: Types, kernel: Id, image: Parameter, descriptors: list[Instruction]) -> None:
    with edit.writing_to(descriptors):
        by_value = edit.pointer_type(StorageClass.Function, types.descriptor)
        descriptor = _parameter(edit, by_value, f"{image.name}_descriptor", FunctionParameterAttribute.ByVal)
        edit.decorate(descriptor, Decoration.Alignment, image.type.alignment)
    read_only = image.type.image is not None and image.type.image.access == "read_only"
    data = _parameter(edit, types.data, image.name, *[FunctionParameterAttribute.NoWrite] * read_only)
    with edit.prologue(kernel):
        record = edit.variable(types.record)
        edit.emit(Op.Store, NO_ID, member(edit, record, DATA)[1], data)
        edit.emit(
            Op.Store, NO_ID, member(edit, record, DESCRIPTOR)[1], edit.emit(Op.Load, types.descriptor, descriptor)
        )
    edit.replace(edit.definitions[image.id], record)


def _pass_images(edit: Editor, types: Types, call: Instruction, signature: Signature) -> None:
    """Old translators let one kernel call another's entry point."""
    callee, *arguments = call.operands
    for parameter in signature.images:
        image = edit.emit(Op.CopyObject, types.image, arguments[parameter.index])
        arguments[parameter.index] = edit.emit(Op.Load, *member(edit, image, DATA))
        arguments.append(member(edit, image, DESCRIPTOR)[1])
    edit.change(call, call._replace(operands=(callee, *arguments)))


def rewrite_kernel(edit: Editor, types: Types, signature: Signature) -> None:
    function, descriptors = edit.module.functions[signature.function], list[Instruction]()
    for parameter in signature.images:
        _receive_image(edit, types, signature.function, parameter, descriptors)
    for parameter in signature.parameters:
        # The names may have come from the function behind a wrapper, which it no longer merely forwards to.
        if parameter.kind != "image" and parameter.id not in edit.module.names:
            edit.declare(Op.Name, NO_ID, parameter.id, parameter.name)
    edit.change(entry := edit.definitions[function.blocks[0].label], *descriptors, entry)
    own = [types.data if each.kind == "image" else edit.type_of(each.id) for each in signature.parameters]
    old = function.definition
    function_type = edit.intern(Op.TypeFunction, NO_ID, old.type, *own, *(each.type for each in descriptors))
    edit.change(old, old._replace(operands=(old.operands[0], function_type)))
    unname_twins(edit, old.id)
    for call in edit.module.with_opcode(Op.FunctionCall):
        if call.operands[0] == old.id:
            _pass_images(edit, types, call, signature)


def drop_attributes(edit: Editor, parameter: Instruction) -> None:
    """A sampler was a pointer to LLVM, and may have a pointer's attributes."""
    plain = edit.emit(Op.FunctionParameter, parameter.type)
    if name := edit.module.names.get(parameter.id):
        edit.declare(Op.Name, NO_ID, plain, name)
    edit.replace(parameter, plain)
