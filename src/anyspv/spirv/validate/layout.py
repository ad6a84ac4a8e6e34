"""What kind of module it is, and whether its instructions stand in the right order."""

from collections.abc import Sequence
from itertools import groupby
from operator import attrgetter

from anyspv.errors import InvalidModuleError, UnsupportedError
from anyspv.spirv.grammar import AddressingModel, Capability, ExecutionModel, MemoryModel, Op
from anyspv.spirv.instruction import Instruction
from anyspv.spirv.module import Module
from anyspv.spirv.sections import ALIAS_OPS, ALSO_GLOBAL, EXTENDED_OPS, LINE_OPS, SECTION_OF, TERMINATORS, Section

_KERNELS_ONLY = "anyspv takes compute kernels, as compiled from OpenCL C, SYCL or HIP"
_TRUNCATED = "check that the file is complete, or rebuild it"
_STRUCTURAL = frozenset({Op.Function, Op.FunctionParameter, Op.Label, Op.FunctionEnd, *TERMINATORS, *SECTION_OF})


def check_dialect(module: Module) -> None:
    """Refuse shaders, by what they are."""
    opening = []
    for inst in module.instructions:
        if SECTION_OF.get(inst.op, Section.FUNCTIONS) > Section.ENTRY_POINTS:
            break
        opening.append(inst)
    for inst in opening:
        if SECTION_OF[inst.op] == Section.ENTRY_POINTS:
            model = inst.operands[inst.op != Op.EntryPoint]
            if model != ExecutionModel.Kernel:
                what = "a Vulkan or OpenGL compute" if model == ExecutionModel.GLCompute else "a graphics"
                raise module.error(
                    UnsupportedError, inst, f"it is {what} shader ({model}), not a kernel", _KERNELS_ONLY
                )
    for inst in opening:
        if inst.op == Op.Capability and inst.operands[0] == Capability.Shader:
            raise module.error(UnsupportedError, inst, "it is a graphics shader module, not a kernel", _KERNELS_ONLY)
        if inst.op != Op.MemoryModel:
            continue
        addressing, memory = inst.operands
        if addressing not in (AddressingModel.Physical32, AddressingModel.Physical64) or memory != MemoryModel.OpenCL:
            cause = f"its memory model is {addressing} {memory}, and a kernel's is Physical64 OpenCL"
            raise module.error(UnsupportedError, inst, cause, _KERNELS_ONLY)


def _check_ids(module: Module) -> None:
    definitions, bound = module.definitions, module.header.bound
    results = list(filter(None, map(attrgetter("id"), module.instructions)))
    if len(results) == len(definitions) and max(results, default=0) < bound:
        return
    for inst in module.instructions:
        if inst.id >= bound:
            raise module.error(InvalidModuleError, inst, f"{inst.id!r} is not below the header's id bound of {bound}")
        if inst.id and definitions[inst.id] is not inst:
            raise module.error(InvalidModuleError, definitions[inst.id], f"{inst.id!r} is defined more than once")


def _check_sections(module: Module) -> tuple[list[Instruction], list[Instruction]]:
    preamble: list[Instruction] = []
    declarations: list[Instruction] = []
    current = Section.CAPABILITIES
    for op, group in groupby(module.instructions, attrgetter("op")):
        if op == Op.Function:
            break
        run = list(group)
        if op in ALIAS_OPS:  # producers put these before the annotations, which refer to them
            declarations += run
            continue
        section = SECTION_OF.get(op, Section.DECLARATIONS if op in ALSO_GLOBAL else None)
        if section is None:
            raise module.error(InvalidModuleError, run[0], f"{op} must be inside a function")
        if section < current:
            cause = f"{op} must come before the module's {current.name.lower().replace('_', ' ')}"
            raise module.error(InvalidModuleError, run[0], cause)
        current = section
        (declarations if section == Section.DECLARATIONS else preamble).extend(run)
    models = [inst for inst in preamble if inst.op == Op.MemoryModel]
    if not models:
        raise InvalidModuleError("it has no OpMemoryModel", place=module.source, remedy=_TRUNCATED)
    if len(models) > 1:
        raise module.error(InvalidModuleError, models[1], "a module has only one OpMemoryModel")
    return preamble, declarations


# Where the reader stands -> what may come next -> where that leaves it.
_NEXT = {
    "between functions": {Op.Function: "before a function's first block"},
    "before a function's first block": {
        Op.FunctionParameter: "before a function's first block",
        Op.Label: "inside a block",
        Op.FunctionEnd: "between functions",
    },
    "inside a block": dict.fromkeys(TERMINATORS, "after a block's terminator"),
    "after a block's terminator": {Op.Label: "inside a block", Op.FunctionEnd: "between functions"},
}


def _check_nesting(module: Module, code: Sequence[Instruction]) -> None:
    state, in_block = "between functions", False
    for inst in code:
        op = inst.op
        if in_block and op not in _STRUCTURAL:
            continue
        if op in _NEXT[state]:
            state = _NEXT[state][op]
            in_block = state == "inside a block"
        elif op in SECTION_OF:
            raise module.error(InvalidModuleError, inst, f"{op} must come before the first function")
        elif in_block:
            cause = f"the block before this {op} has no terminator, such as OpBranch or OpReturn"
            raise module.error(InvalidModuleError, inst, cause)
        elif op not in LINE_OPS and not (op in EXTENDED_OPS and module.is_non_semantic(inst)):
            raise module.error(InvalidModuleError, inst, f"{op} cannot stand {state}")
    if state != "between functions":
        cause = "the module is truncated: its last function has no OpFunctionEnd"
        raise module.error(InvalidModuleError, code[-1], cause, _TRUNCATED)


def check_layout(module: Module) -> tuple[list[Instruction], list[Instruction]]:
    """Returns the preamble (everything up to the last annotation) and the global declarations."""
    _check_ids(module)
    preamble, declarations = _check_sections(module)
    _check_nesting(module, module.instructions[len(preamble) + len(declarations) :])
    return preamble, declarations
