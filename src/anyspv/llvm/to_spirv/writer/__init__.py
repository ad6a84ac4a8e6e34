"""Write legalised LLVM IR as SPIR-V, instruction by instruction."""

from anyspv.llvm.ir import model as ll
from anyspv.llvm.to_spirv.legalise.pointers import Pointees
from anyspv.llvm.to_spirv.legalise.symbols import name_of, symbols_in
from anyspv.llvm.to_spirv.writer import annotations, calls, functions  # noqa: F401, as calls fills HANDLERS
from anyspv.llvm.to_spirv.writer.unit import Unit
from anyspv.llvm.to_spirv.writer.variables import define_variables
from anyspv.spirv.grammar import AddressingModel, ExecutionModel, MemoryModel, Op
from anyspv.spirv.instruction import NO_ID
from anyspv.spirv.module import Module
from anyspv.transforms.declarations import declare_features, restate_interfaces


def _pointed_to(llvm: ll.Module) -> set[str]:
    operands = [value for inst in llvm.instructions() for value in inst.operands if value.name[0] == "@"]
    return set(symbols_in([*operands, *filter(None, (variable.initializer for variable in llvm.variables.values()))]))


def write(llvm: ll.Module, pointees: Pointees, source: str) -> Module:
    """In the lowest version that has its features, by extensions if need be. It is yet to be validated."""
    unit, pointed_to = Unit(llvm, pointees, source), _pointed_to(llvm)
    unit.edit.declare(Op.MemoryModel, NO_ID, AddressingModel.Physical64, MemoryModel.OpenCL)
    annotations.declare_source(unit)
    # Other imports are declared when they are called, since most are built-in functions.
    known = [function for function in llvm.functions.values() if function.blocks or function.symbol in pointed_to]
    for function in known:
        functions.announce(unit, function)
    define_variables(unit)
    contracts = annotations.may_contract(unit)
    for function in known:
        functions.define(unit, function)
    for function in known:
        if function.is_kernel:
            entry = unit.functions[function.symbol], name_of(function.symbol)
            unit.edit.declare(Op.EntryPoint, NO_ID, ExecutionModel.Kernel, *entry)
            annotations.declare_modes(unit, function, contracts)
    return restate_interfaces(declare_features(unit.edit.finish()))
