"""OpenCL C lets a kernel of one module be called from another. SPIR-V calls no entry point, so a copy is exported."""

from collections.abc import Iterable

from anyspv.spirv.grammar import Capability, Decoration, LinkageType, Op
from anyspv.spirv.instruction import NO_ID, Id, Instruction
from anyspv.spirv.module import Module
from anyspv.transforms import layout
from anyspv.transforms.editor import Editor


def _code_of(module: Module, function: Id) -> list[Instruction]:
    code = layout.split(module.instructions).code
    start = next(at for at, inst in enumerate(code) if inst.id == function)
    return code[start : next(at for at in range(start, len(code)) if code[at].op is Op.FunctionEnd) + 1]


def _export_copy(edit: Editor, function: Id, name: str) -> None:
    code = _code_of(edit.module, function)
    fresh = {inst.id: edit.new_id() for inst in code if inst.id}
    edit.add_function([inst.renamed(lambda old: fresh.get(old, old)) for inst in code])
    for inst in edit.module.with_opcode(Op.Decorate, Op.DecorateId):
        if inst.operands[0] in fresh:
            edit.declare(inst.op, NO_ID, *inst.renamed(lambda old: fresh.get(old, old)).operands)
    edit.decorate(fresh[function], Decoration.LinkageAttributes, name, LinkageType.Export)


def exporting(module: Module, names: Iterable[str]) -> Module:
    """With a function for each of its kernels among `names`."""
    if not (called := sorted(module.kernels.keys() & names)):
        return module
    edit = Editor(module)
    if "Linkage" not in module.capabilities:
        edit.declare(Op.Capability, NO_ID, Capability.Linkage)
    for name in called:
        _export_copy(edit, module.kernels[name].function, name)
    return edit.finish()
