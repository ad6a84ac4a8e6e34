"""Translate one kernel to the device-neutral LLVM IR that `anyspv.llvm.primitives` describes."""

from collections.abc import Mapping
from types import MappingProxyType
from typing import ClassVar, NamedTuple

from anyspv.errors import ArgumentError, UnsupportedError
from anyspv.llvm.data import read_variable
from anyspv.llvm.ir import model as ll
from anyspv.llvm.ir.model import Value
from anyspv.llvm.ir.types import pointer, scalar
from anyspv.llvm.kernel import atomics, builtins, functions, groups, operations, subgroups
from anyspv.llvm.kernel.printf import define_string_lookup
from anyspv.llvm.kernel.unit import TranslationUnit
from anyspv.llvm.lowering import arithmetic, composites, control, memory
from anyspv.llvm.lowering.body import Body, Handler
from anyspv.llvm.primitives import CONSTANT, KERNEL_SYMBOL, LOCAL, MAX_WORK_GROUP_SIZE
from anyspv.spirv.grammar import Decoration, Enumerant, ExecutionMode, FunctionParameterAttribute, StorageClass
from anyspv.spirv.module import Module
from anyspv.spirv.positions import Position
from anyspv.spirv.signature import Parameter, Signature
from anyspv.transforms.builtin_calls import lower_builtin_calls
from anyspv.transforms.flow.calls import CallGraph

_PARTS = (arithmetic, composites, control, memory, atomics, functions, groups, operations, subgroups)


class Uses(NamedTuple):
    """What a kernel does, as far as a back end needs to know before it generates anything."""

    primitives: frozenset[str] = frozenset()  # without "@anyspv."
    local_memory: bool = False  # it has a variable or a pointer there
    synchronises: bool = False  # a barrier, fence or atomic may show it what other work-items wrote
    assembly: bool = False


class KernelCode(NamedTuple):
    module: ll.Module
    uses: Uses
    formats: tuple[str, ...] = ()  # for `printing.render`; empty if the kernel never prints
    positions: tuple[Position, ...] = ()  # by the argument of `@anyspv.position`
    library: Mapping[str, str] = MappingProxyType({})  # the OpenCL.std instruction that a symbol stands for


class _KernelUnit(TranslationUnit):
    handlers: ClassVar[dict[Enumerant, Handler]] = {op: write for part in _PARTS for op, write in part.HANDLERS.items()}


def _is_restricted(module: Module, parameter: Parameter) -> bool:
    decorations = module.decorations_of(parameter.id)
    attributes = decorations.get(Decoration.FuncParamAttr, ())
    return parameter.kind == "buffer" and (
        Decoration.Restrict in decorations or FunctionParameterAttribute.NoAlias in attributes
    )


def _receive(f: Body, parameter: Parameter, independent: bool) -> tuple[Value, list[str], Value]:
    """The kernel's parameter, its attributes, and the argument that it becomes."""
    inst, own = f.module.definitions[parameter.id], parameter.type
    if own.kind == "opaque" or parameter.kind == "opaque":
        cause = f"a kernel parameter of type {own} is not supported"
        raise f.module.error(UnsupportedError, inst, cause, "pass numbers, vectors, structs or buffers")
    if parameter.kind != "struct":
        value = f.register(f.type(inst))
        return value, ["noalias"] * (independent and _is_restricted(f.module, parameter)), value
    shared, slot = f.register(pointer(CONSTANT)), f.slot(inst, own)
    alignment = f.unit.alignment(own, own.alignment)
    f.copy(slot, shared, own.size, alignment)
    # With these attributes LLVM reads the bytes in place wherever the kernel leaves its copy unchanged.
    attributes = ["noalias", "readonly", f"align {alignment}"] + [f"dereferenceable({own.size})"] * (own.size > 0)
    return shared, attributes, f.reinterpret(slot, f.type(inst))


def _primitives(unit: TranslationUnit) -> frozenset[str]:
    declared = (symbol for symbol, function in unit.llvm.functions.items() if not function.blocks)
    return frozenset(symbol.removeprefix("@anyspv.") for symbol in declared if symbol.startswith("@anyspv."))


def _synchronises(unit: TranslationUnit) -> bool:
    return unit.shares_memory or not _primitives(unit).isdisjoint(("barrier", "subgroup.barrier"))


def _uses(unit: TranslationUnit) -> Uses:
    local, code = pointer(LOCAL), list(unit.llvm.instructions())
    local_memory = any(scalar(value.type) == local for inst in code for value in (inst.result, *inst.operands))
    return Uses(_primitives(unit), local_memory, _synchronises(unit), any(inst.is_assembly for inst in code))


def _initialize_locals(f: Body, unit: TranslationUnit) -> None:
    local = [inst for inst in unit.variables.values() if inst.operands[0] == StorageClass.Workgroup]
    variables = [(inst.id, read_variable(unit.module, inst)) for inst in local]
    if not any(variable.initializer for _, variable in variables):
        return
    with f.when(f.compare("eq", builtins.local_index(f), 0)):
        for address, variable in variables:
            if variable.initializer:
                f.assign(variable.type, f[address], variable.initializer, variable.alignment)
    builtins.barrier(f)


def _define_entry(unit: TranslationUnit, signature: Signature) -> None:
    f = Body(unit)
    with f.placed(unit.module.definitions[signature.function]):
        _initialize_locals(f, unit)
        # `noalias` also denies that other work-items write the buffer, so it must not meet a barrier or an atomic.
        independent = unit.trusts_promises and not _synchronises(unit)
        received = [_receive(f, parameter, independent) for parameter in signature.parameters]
    parameters, attributes, arguments = zip(*received, strict=True) if received else ((), (), ())
    f.call("void", functions.symbol_of(signature.function), arguments)
    f.ret()
    f.define(KERNEL_SYMBOL, "void", parameters, parameter_attributes=attributes, attributes="convergent nounwind")


def _refuse_uninitialized(unit: TranslationUnit, signature: Signature) -> None:
    """Nothing runs a module's initialiser, so another kernel would see its variables unconstructed."""
    if "@anyspv.program_data" not in unit.llvm.functions:
        return
    for function, modes in unit.module.execution_modes.items():
        if ExecutionMode.Initializer in modes and function != signature.function:
            cause, remedy = (
                "initialiser kernels are not supported",
                "give program-scope variables constant initialisers",
            )
            raise unit.module.error(UnsupportedError, unit.module.definitions[function], cause, remedy)


def translate_kernel(
    module: Module,
    name: str,
    *,
    positions: bool = False,
    trusting: bool = False,
    max_subgroups: int = MAX_WORK_GROUP_SIZE,
) -> KernelCode:
    """The kernel and all that it reaches. `module` is valid, and fits `anyspv.environments.translated`.

    With `positions`, markers precede each access, branch, call, barrier and division, and unless it is `trusting`
    the module's promises of bounds, overflow and aliasing are dropped, so that code which breaks them can be checked.
    Work-group collectives reserve 8 bytes of local memory for each of `max_subgroups`.
    """
    if name not in module.kernels:
        raise ArgumentError(f"there is no kernel {name!r}", place=module.source, remedy="see `anyspv info`")
    module = lower_builtin_calls(module)
    signature = module.kernels[name]
    unit = _KernelUnit(module, positions, max_subgroups)
    unit.trusts_promises |= trusting
    unit.contracts = ExecutionMode.ContractionOff not in module.execution_modes.get(signature.function, {})
    for function in map(module.functions.__getitem__, CallGraph(module).callees_first(signature.function)):
        if function.blocks:
            functions.define_function(unit, function)
    _define_entry(unit, signature)
    _refuse_uninitialized(unit, signature)
    if unit.looks_up_strings:
        define_string_lookup(unit)
    return KernelCode(unit.llvm, _uses(unit), tuple(unit.strings), tuple(unit.positions), unit.library.instructions)
