"""The function that CUDA launches: it takes the parameters of `layout.slots`, and calls the kernel."""

import re

from anyspv.codegen.ptx.layout import LOCAL_ALIGNMENT, Promises, Slot, slots
from anyspv.codegen.ptx.lowering import DYNAMIC_SHARED
from anyspv.codegen.ptx.primitives import LAUNCH
from anyspv.llvm.ir import model as ll
from anyspv.llvm.ir.builder import Builder
from anyspv.llvm.ir.model import Value
from anyspv.llvm.ir.types import array, pointer
from anyspv.llvm.lowering.body import stored_as
from anyspv.llvm.primitives import GLOBAL, KERNEL_SYMBOL
from anyspv.spirv.signature import Parameter, Signature

_MAX_NAME = 1000


def entry_name(kernel: str) -> str:
    """A kernel's name may be any text; this is a PTX identifier that nothing else in the module has."""
    return "anyspv_" + re.sub(r"[^A-Za-z0-9]", "_", kernel[:_MAX_NAME])


def _in_place(slot: Slot) -> list[str]:
    """A grid constant is read where it lies, with no copy for each thread."""
    return [f"byval({array(slot.size)})", f"align {slot.alignment}", "readonly", '"nvvm.grid_constant"']


def _receive(f: Builder, parameter: Parameter, slot: Slot, type_: str) -> tuple[Value, list[str], Value]:
    """The entry's parameter, its attributes, and the kernel's argument, which has that type."""
    if parameter.kind == "buffer":
        return (own := f.register(pointer(GLOBAL))), [], f.reinterpret(own, type_)
    if parameter.kind == "local":  # the mask tells LLVM what holds already
        return (own := f.register("i64")), [], f.offset(DYNAMIC_SHARED, f.binary("and", own, -LOCAL_ALIGNMENT))
    if parameter.kind == "struct":
        return (own := f.register("ptr")), _in_place(slot), own
    if parameter.kind != "vector" and type_ != "i1":
        return (own := f.register(type_)), [], own
    value = f.load(stored_as(type_), own := f.register("ptr"), slot.alignment)
    return own, _in_place(slot), value if value.type == type_ else f.compare("ne", value, 0)


def define_entry(module: ll.Module, signature: Signature, promises: Promises) -> None:
    """`module` has been lowered."""
    f, kernel = Builder(module), module.functions[KERNEL_SYMBOL]
    *own_slots, launch = slots(signature)
    remaining, parameters, arguments = iter(own_slots), {}, [LAUNCH]
    for at, parameter in enumerate(signature.parameters, 1):
        if not parameter.size:
            arguments.append(LAUNCH)
            continue
        own, parameters[own], argument = _receive(f, parameter, next(remaining), kernel.parameters[at].type)
        if parameter.kind == "buffer":
            parameters[own] += [*kernel.parameter_attributes[at], f"align {promises.pointer_alignment}"]
        arguments.append(argument)
    parameters[LAUNCH] = _in_place(launch)
    f.call("void", KERNEL_SYMBOL, arguments, attributes="alwaysinline")
    f.ret()
    required = f' "nvvm.reqntid"="{",".join(map(str, promises.local_size))}"' if promises.local_size else ""
    f.define(
        f"@{entry_name(signature.name)}",
        "void",
        list(parameters),
        flags=["ptx_kernel"],
        parameter_attributes=list(parameters.values()),
        attributes=f"convergent{required}",
    )
