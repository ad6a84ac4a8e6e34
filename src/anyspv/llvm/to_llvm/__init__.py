"""SPIR-V to portable spir64 IR, in the conventions of the Khronos translator.

The text keeps to syntax that LLVM 17 and later read.
"""

from typing import ClassVar, Final

from anyspv.llvm.data import builtin_of
from anyspv.llvm.ir.printer import module_text
from anyspv.llvm.lowering import arithmetic, composites, control, memory
from anyspv.llvm.lowering.body import Handler
from anyspv.llvm.to_llvm import friendly, functions, lines, opencl
from anyspv.llvm.to_llvm.unit import PortableUnit
from anyspv.spirv.grammar import Enumerant, ExecutionMode, LinkageType, Op, SourceLanguage
from anyspv.spirv.instruction import Instruction
from anyspv.spirv.module import Module
from anyspv.spirv.sections import VARIABLE_OPS

TARGET_ENVS: Final = ("CL1.2", "CL2.0", "SPV-IR")
TRIPLE: Final = "spir64-unknown-unknown"

_PARTS = (arithmetic, composites, control, memory, friendly, functions)


class _FriendlyUnit(PortableUnit):
    handlers: ClassVar[dict[Enumerant, Handler]] = {op: write for part in _PARTS for op, write in part.HANDLERS.items()}


class _OpenCLUnit(PortableUnit):
    handlers: ClassVar[dict[Enumerant, Handler]] = _FriendlyUnit.handlers | opencl.HANDLERS


def _opencl_version(source: Instruction) -> tuple[int, ...]:
    """The OpenCL C whose built-ins the language has; empty if that is not known. Drivers go by it."""
    language, version = source.operands[:2]
    if language is SourceLanguage.OpenCL_C and version:
        return version // 100_000, version // 1000 % 100
    return (2, 0) if language in (SourceLanguage.OpenCL_CPP, SourceLanguage.CPP_for_OpenCL) else ()


def _module_metadata(unit: PortableUnit) -> list[str]:
    module, spir = unit.module, (1, 2) if unit.target_env == "CL1.2" else (2, 0)
    versions = {"ocl": max(map(_opencl_version, module.with_opcode(Op.Source)), default=None) or spir, "spir": spir}
    lists = {f"opencl.{name}.version": unit.node(*(f"i32 {n}" for n in each)) for name, each in versions.items()}
    if not any(ExecutionMode.ContractionOff in modes for modes in module.execution_modes.values()):
        lists["opencl.enable.FP_CONTRACT"] = ""
    named = [f"!{name} = !{{{node}}}" for name, node in (lists | lines.module_lists(unit)).items()]
    return named + [f"!{number} = {text}" for text, number in unit.metadata.items()]


def portable_ir(module: Module, target_env: str) -> str:
    """The kernels, the exported functions and variables, and all that they reach. `module` is valid and specialised."""
    unit = (_FriendlyUnit if target_env == "SPV-IR" else _OpenCLUnit)(module, target_env)
    for signature in module.kernels.values():
        functions.define_kernel(unit, signature)
    for inst in module.definitions.values():
        exported = unit.linkage(inst.id)[1] not in (None, LinkageType.Import)
        if exported and inst.op in (Op.Function, *VARIABLE_OPS) and builtin_of(module, inst.id) is None:
            unit.symbol(inst.id)
    for target in unit.pending:  # which grows meanwhile
        if target in module.functions:
            functions.define_function(unit, target)
        else:
            unit.define_variable(module.definitions[target])
    unit.llvm.header.append(f'target triple = "{TRIPLE}"')
    unit.llvm.functions = dict(sorted(unit.llvm.functions.items(), key=lambda item: not item[1].blocks))
    unit.llvm.trailer = _module_metadata(unit)
    return module_text(unit.llvm)
