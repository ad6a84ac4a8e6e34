"""The function that CUDA launches: it takes the parameters of `layout.slots`, and calls the kernel."""

import re

from anyspv.codegen.ptx.layout import LOCAL_ALIGNMENT, Promises, Slot, slots
from anyspv.codegen.ptx.primitives import LAUNCH
from anyspv.codegen.ptx.rewrite import DYNAMIC_SHARED
from anyspv.llvm.primitives import KERNEL_SYMBOL
from anyspv.spirv.signature import Parameter, Signature

_HEADER = re.compile(rf"^define internal void @{re.escape(KERNEL_SYMBOL)}\((.*)\)[^()]*$", re.MULTILINE)
_TYPE = re.compile(r"ptr addrspace\(1\)|<[^>]*>|\w+")
_MAX_NAME = 1000


def entry_name(kernel: str) -> str:
    """A kernel's name may be any text; this is a PTX identifier that nothing else in the module has."""
    return "anyspv_" + re.sub(r"[^A-Za-z0-9]", "_", kernel[:_MAX_NAME])


def _bytes(slot: Slot, name: str) -> str:
    """A grid constant is read where it lies, with no copy for each thread."""
    return f'ptr byval([{slot.size} x i8]) align {slot.alignment} readonly "nvvm.grid_constant" {name}'


def _receive(parameter: Parameter, slot: Slot, declared: str, alignment: int, lines: list[str]) -> tuple[str, str]:
    """The entry's parameter, and the kernel's argument, given how the kernel declares it."""
    name, type_ = f"%p{parameter.index}", _TYPE.findall(declared)[0]
    if parameter.kind == "struct":
        return _bytes(slot, name), f"ptr {name}"
    if parameter.kind == "buffer":
        own = f"ptr addrspace(1){' noalias' * ('noalias' in declared)} align {alignment} {name}"
        conversion = f"{'addrspacecast' if type_ == 'ptr' else 'bitcast'} ptr addrspace(1) {name} to {type_}"
    elif parameter.kind == "local":
        lines.append(f"{name}.aligned = and i64 {name}, -{LOCAL_ALIGNMENT}")  # tells LLVM what holds already
        own, conversion = f"i64 {name}", f"getelementptr i8, ptr {DYNAMIC_SHARED}, i64 {name}.aligned"
    elif parameter.type.scalar.kind == "bool":  # a byte for each lane
        own, stored = _bytes(slot, name), type_.replace("i1", "i8")
        lines.append(f"{name}.bytes = load {stored}, ptr {name}, align {slot.alignment}")
        conversion = f"icmp ne {stored} {name}.bytes, zeroinitializer"
    elif parameter.kind == "vector":
        own, conversion = _bytes(slot, name), f"load {type_}, ptr {name}, align {slot.alignment}"
    else:
        return f"{type_} {name}", f"{type_} {name}"
    lines.append(f"{name}.value = {conversion}")
    return own, f"{type_} {name}.value"


def entry_text(text: str, signature: Signature, promises: Promises) -> str:
    """`text` is the rewritten module."""
    local_size, alignment = promises
    (header,) = _HEADER.findall(text)
    *own_slots, launch = slots(signature)
    remaining = iter(own_slots)
    parameters, arguments = [], [f"ptr {LAUNCH}"]
    lines: list[str] = []
    for parameter, declared in zip(signature.parameters, header.split(", ")[1:], strict=True):
        if parameter.size:
            own, argument = _receive(parameter, next(remaining), declared, alignment, lines)
            parameters.append(own)
        arguments.append(argument if parameter.size else f"ptr {LAUNCH}")
    parameters.append(_bytes(launch, LAUNCH))
    required = f'"nvvm.reqntid"="{",".join(map(str, local_size))}"' if local_size else ""
    start = f"define ptx_kernel void @{entry_name(signature.name)}({', '.join(parameters)}) convergent {required} {{"
    call = f"call void @{KERNEL_SYMBOL}({', '.join(arguments)}) alwaysinline"
    return "\n".join([start, *lines, call, "ret void", "}\n"])
