"""Translate one kernel to the device-neutral LLVM IR that `anyspv.llvm.primitives` describes."""

from typing import ClassVar, NamedTuple

from anyspv.errors import ArgumentError, UnsupportedError
from anyspv.llvm.data import read_variable
from anyspv.llvm.lowering import arithmetic, composites, control, memory
from anyspv.llvm.lowering.body import Body, Handler
from anyspv.llvm.neutral import atomics, builtins, functions, groups, operations, subgroups
from anyspv.llvm.neutral.positions import Position
from anyspv.llvm.neutral.printf import define_string_lookup
from anyspv.llvm.neutral.unit import NeutralUnit
from anyspv.llvm.primitives import CONSTANT, DATA_LAYOUT, KERNEL_SYMBOL, MAX_WORK_GROUP_SIZE
from anyspv.llvm.text import Value, listed, pointer
from anyspv.spirv.grammar import Decoration, Enumerant, ExecutionMode, FunctionParameterAttribute, StorageClass
from anyspv.spirv.module import Module
from anyspv.spirv.signature import Parameter, Signature
from anyspv.transforms.builtin_calls import lower_builtin_calls
from anyspv.transforms.flow.calls import CallGraph

_PARTS = (arithmetic, composites, control, memory, atomics, functions, groups, operations, subgroups)


class KernelCode(NamedTuple):
    text: str  # a whole LLVM module
    formats: tuple[str, ...]  # for `printing.render`; empty if the kernel never prints
    positions: tuple[Position, ...]  # by the argument of `@anyspv.position`


class _KernelUnit(NeutralUnit):
    handlers: ClassVar[dict[Enumerant, Handler]] = {op: write for part in _PARTS for op, write in part.HANDLERS.items()}


def _is_restricted(module: Module, parameter: Parameter) -> bool:
    decorations = module.decorations_of(parameter.id)
    attributes = decorations.get(Decoration.FuncParamAttr, ())
    return parameter.kind == "buffer" and (
        Decoration.Restrict in decorations or FunctionParameterAttribute.NoAlias in attributes
    )


def _receive(f: Body, parameter: Parameter, independent: bool) -> tuple[str, Value]:
    """A parameter's declaration, and the argument that it becomes."""
    inst, own = f.module.definitions[parameter.id], parameter.type
    if parameter.kind == "opaque":
        cause = f"a kernel parameter of type {own} is not supported"
        raise f.module.error(UnsupportedError, inst, cause, "pass numbers, vectors, structs or buffers")
    if parameter.kind != "struct":
        value = f.register(f.type(inst))
        return f"{value.type}{' noalias' * (independent and _is_restricted(f.module, parameter))} {value.name}", value
    shared, slot = f.register(pointer(CONSTANT)), f.slot(inst, own)
    alignment = f.unit.alignment(own, own.alignment)
    f.copy(slot, shared, own.size, alignment)
    # With these attributes LLVM reads the bytes in place wherever the kernel leaves its copy unchanged.
    attributes = f"noalias readonly align {alignment}" + f" dereferenceable({own.size})" * (own.size > 0)
    return f"{shared.type} {attributes} {shared.name}", f.reinterpret(slot, f.type(inst))


def _initialize_locals(f: Body, unit: NeutralUnit) -> None:
    local = [inst for inst in unit.variables.values() if inst.operands[0] == StorageClass.Workgroup]
    variables = [(inst.id, read_variable(unit.module, inst)) for inst in local]
    if not any(variable.initializer for _, variable in variables):
        return
    f.do(f"br {f.compare('eq', builtins.local_index(f), 0)}, label %initialize, label %start")
    f.label("initialize")
    for address, variable in variables:
        if variable.initializer:
            f.assign(variable.type, f[address], variable.initializer, variable.alignment)
    f.do("br label %start")
    f.label("start")
    builtins.barrier(f)


def _define_entry(unit: NeutralUnit, signature: Signature) -> None:
    f = Body(unit)
    with f.placed(unit.module.definitions[signature.function]):
        _initialize_locals(f, unit)
        # `noalias` also denies that other work-items write the buffer, so it must not meet a barrier or an atomic.
        independent = not unit.shares_memory and not any(symbol.endswith(".barrier") for symbol in unit.declarations)
        received = [_receive(f, parameter, independent and unit.trusts_promises) for parameter in signature.parameters]
    f.call("void", functions.symbol_of(signature.function), [argument for _, argument in received])
    f.do("ret void")
    header = f"void @{KERNEL_SYMBOL}({listed([declaration for declaration, _ in received])}) convergent nounwind"
    unit.definitions[KERNEL_SYMBOL] = f.definition(header)


def _refuse_uninitialized(unit: NeutralUnit, signature: Signature) -> None:
    """Nothing runs a module's initialiser, so another kernel would see its variables unconstructed."""
    if "@anyspv.program_data" not in unit.declarations:
        return
    for function, modes in unit.module.execution_modes.items():
        if ExecutionMode.Initializer in modes and function != signature.function:
            cause, remedy = (
                "initialiser kernels are not supported",
                "give program-scope variables constant initialisers",
            )
            raise unit.module.error(UnsupportedError, unit.module.definitions[function], cause, remedy)


def translate_kernel(
    module: Module, name: str, *, positions: bool = False, max_subgroups: int = MAX_WORK_GROUP_SIZE
) -> KernelCode:
    """The kernel and all that it reaches. `module` is valid, and fits `anyspv.environments.translated`.

    With `positions`, markers precede each access, barrier and division, and the module's promises about
    bounds, overflow and aliasing are not passed on, so that code which breaks them can still be checked.
    Work-group collectives reserve 8 bytes of local memory for each of `max_subgroups`.
    """
    if name not in module.kernels:
        raise ArgumentError(f"there is no kernel {name!r}", place=module.source, remedy="see `anyspv info`")
    module = lower_builtin_calls(module)
    signature = module.kernels[name]
    unit = _KernelUnit(module, positions, max_subgroups)
    unit.contracts = ExecutionMode.ContractionOff not in module.execution_modes.get(signature.function, {})
    for function in map(module.functions.__getitem__, CallGraph(module).callees_first(signature.function)):
        if function.blocks:
            functions.define_function(unit, function)
    _define_entry(unit, signature)
    _refuse_uninitialized(unit, signature)
    if unit.looks_up_strings:
        define_string_lookup(unit)
    parts = [f'target datalayout = "{DATA_LAYOUT}"', *unit.declarations.values(), *unit.definitions.values()]
    return KernelCode("\n".join([*parts, unit.library.text()]), tuple(unit.strings), tuple(unit.positions))
