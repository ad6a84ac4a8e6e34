"""Runs one instruction over NumPy arrays through a real kernel, on any device."""

import numpy as np

import anyspv
from support.kernels import kernel

TYPE_NAMES = {"f2": "half", "f4": "float", "f8": "double", "i1": "char", "i2": "short", "i4": "int", "i8": "long"}


def type_name(array):
    """The type of one row, as support.kernels spells it."""
    scalar = TYPE_NAMES[f"{'f' if array.dtype.kind == 'f' else 'i'}{array.itemsize}"]
    return scalar + "".join(map(str, array.shape[1:]))


def apply(device, opcode, operands, result, *, tail="", second=None, annotations=""):
    """Fill `result` with `OPCODE %type TAIL operands...`. `second` takes what is stored through a last operand."""
    arrays = {"out": result} | {f"in{n}": np.ascontiguousarray(operand) for n, operand in enumerate(operands)}
    used = [f"%in{n}_value" for n in range(len(operands))]
    if second is not None:
        arrays["second"] = second
        used.append("%second_at")
    lines = []
    for name, array in arrays.items():
        lines.append(f"%{name}_at = OpInBoundsPtrAccessChain %global_{type_name(array)} %{name} %gid")
        if name.startswith("in"):
            lines.append(f"%{name}_value = OpLoad %{type_name(array)} %{name}_at")
    lines += [f"%result = {opcode} %{type_name(result)} {tail} {' '.join(used)}", "OpStore %out_at %result"]
    parameters = ", ".join(f"global_{type_name(array)} {name}" for name, array in arrays.items())
    module = kernel("\n".join(lines), parameters, annotations=annotations)
    anyspv.build(module, device=device)["main"](*arrays.values(), global_size=len(result))
    return result


def extended(device, name, *operands, second=None):
    """An OpenCL.std instruction whose result is like its first operand."""
    result = np.empty(operands[0].shape, operands[0].dtype)
    return apply(device, "OpExtInst", operands, result, tail=f"%std {name}", second=second)
