"""Runs single functions of the LLVM library over NumPy arrays, with no kernel around them."""

import ctypes
import functools
import re

import llvmlite.binding as llvm
import numpy as np

from anyspv.llvm.ir.model import Module
from anyspv.llvm.ir.printer import module_text
from anyspv.llvm.library import Library
from anyspv.spirv.grammar import OpenCLStd

FLOAT_NAMES = {2: "half", 4: "float", 8: "double"}

LOOP = """
define void @loop(i64 %count, {pointers}) {{
entry:
  br label %body
body:
  %i = phi i64 [0, %entry], [%next, %body]
  {body}
  %next = add i64 %i, 1
  %more = icmp ult i64 %next, %count
  br i1 %more, label %body, label %done
done:
  ret void
}}
"""


def llvm_type(array):
    """The type of one row: a scalar, or a vector if the array has two dimensions."""
    scalar = FLOAT_NAMES[array.itemsize] if array.dtype.kind == "f" else f"i{8 * array.itemsize}"
    return scalar if array.ndim == 1 else f"<{array.shape[1]} x {scalar}>"


@functools.lru_cache(maxsize=8)
def compiled(text):
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    module = llvm.parse_assembly(text)
    module.verify()
    target = llvm.Target.from_default_triple()
    features = llvm.get_host_cpu_features().flatten()
    machine = target.create_target_machine(cpu=llvm.get_host_cpu_name(), features=features, opt=1, jit=True)
    engine = llvm.create_mcjit_compiler(module, machine)
    engine.finalize_object()
    return engine


def unfused(text):
    """The same code for a device that rounds the product in each fmuladd."""
    text = re.sub(r"declare .*@llvm\.fmuladd.*", "", text)
    for name, suffix in (("half", "f16"), ("float", "f32"), ("double", "f64")):
        text = text.replace(f"@llvm.fmuladd.{suffix}", f"@unfused.{suffix}")
        text += f"define internal {name} @unfused.{suffix}({name} %a, {name} %b, {name} %c) {{\n"
        text += f"  %p = fmul {name} %a, %b\n  %s = fadd {name} %p, %c\n  ret {name} %s\n}}\n"
    return text


class Whole:
    """An array that every call gets a pointer to the start of."""

    def __init__(self, array):
        self.array = array


class Rows(Whole):
    """An array that each call gets a pointer to its own row of."""


def run(define, result, operands, fuse=True):
    """Call the function that `define(library, result_type, parameter_types)` names, once for each row."""
    library = Library(Module())
    types = ["ptr" if isinstance(operand, Whole) else llvm_type(operand) for operand in operands]
    returned = "void" if result is None else llvm_type(result)
    symbol = define(library, returned, types)
    arrays, lines, arguments = [], [], []

    def row_of(array, stride=None):
        n = len(arrays)
        arrays.append(array)
        stride = array.strides[0] if stride is None else stride
        lines.append(f"%row{n} = getelementptr [{stride} x i8], ptr %array{n}, i64 %i")
        return f"ptr %row{n}"

    for n, (operand, type) in enumerate(zip(operands, types, strict=True)):
        if isinstance(operand, Whole):
            arguments.append(row_of(operand.array, None if isinstance(operand, Rows) else 0))
        else:
            lines.append(f"%operand{n} = load {type}, {row_of(np.ascontiguousarray(operand))}, align 1")
            arguments.append(f"{type} %operand{n}")
    call = f"call {returned} {symbol}({', '.join(arguments)})"
    lines += [call] if result is None else [f"%result = {call}", f"store {returned} %result, {row_of(result)}, align 1"]

    pointers = ", ".join(f"ptr %array{n}" for n in range(len(arrays)))
    text = module_text(library.module) + LOOP.format(pointers=pointers, body="\n  ".join(lines))
    engine = compiled(text if fuse else unfused(text))
    loop = ctypes.CFUNCTYPE(None, ctypes.c_int64, *[ctypes.c_void_p] * len(arrays))(engine.get_function_address("loop"))
    count = next(len(operand) for operand in operands if not isinstance(operand, Whole))
    loop(count, *(array.ctypes.data for array in arrays))
    return result


def extended(name, *operands, result=..., literals=(), fuse=True):
    """An OpenCL.std instruction. `result` is an array to fill, or None for void; by default, like the first operand."""
    if result is ...:
        result = np.empty(operands[0].shape, operands[0].dtype)
    instruction = OpenCLStd.by_name[name]
    return run(lambda library, *types: library.extended(instruction, *types, literals), result, operands, fuse)


def converted(op, source, dtype, rounding=None, saturated=False):
    def define(library, result, parameters):
        return library.conversion(op, result, parameters[0], rounding, saturated)

    return run(define, np.empty(source.shape, dtype), [source])
