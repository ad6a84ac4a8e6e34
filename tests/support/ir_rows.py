"""Rows of LLVM IR, run both through SPIR-V on a device, and as LLVM's own code for the host.

A row is instructions with semicolons between them. The last one makes an i64 from the i64s %x and %y.
"""

import ctypes
from functools import cache, cached_property

import llvmlite.binding as llvm
import numpy as np

import anyspv


class Rows:
    def __init__(self, rows, inputs, preamble=""):
        self.names, self.inputs, self.text = list(rows), np.array(inputs, np.uint64), preamble
        for number, row in enumerate(rows.values()):
            *steps, last = row.split(";")
            body = "\n".join([*steps, f"%result = {last}", "ret i64 %result"])
            self.text += f"\ndefine i64 @case{number}(i64 %x, i64 %y) {{\nentry:\n{body}\n}}"

    @cached_property
    def module(self):
        """It has a kernel for every 32 rows, as compilers take longer over one large kernel."""
        text = f'target triple = "spir64"\n{self.text}\ndeclare spir_func i64 @_Z13get_global_idj(i32)'
        for first in range(0, len(self.names), 32):
            calls = "".join(
                f"""%r{n} = call i64 @case{n}(i64 %x, i64 %y)
                %p{n} = getelementptr [{len(self.names)} x i64], ptr addrspace(1) %out, i64 %id, i64 {n}
                store i64 %r{n}, ptr addrspace(1) %p{n}\n"""
                for n in range(first, min(first + 32, len(self.names)))
            )
            text += f"""
            define spir_kernel void @from{first}(ptr addrspace(1) %out, ptr addrspace(1) %in) {{
              %id = call spir_func i64 @_Z13get_global_idj(i32 0)
              %px = getelementptr [2 x i64], ptr addrspace(1) %in, i64 %id, i64 0
              %py = getelementptr [2 x i64], ptr addrspace(1) %in, i64 %id, i64 1
              %x = load i64, ptr addrspace(1) %px
              %y = load i64, ptr addrspace(1) %py
              {calls} ret void
            }}"""
        return anyspv.to_spirv(text=text)

    @cached_property
    def _program(self):
        return anyspv.build(self.module, width=1)

    @cache  # noqa: B019
    def _launched(self, first):
        out = np.zeros((len(self.inputs), len(self.names)), np.uint64)
        self._program[f"from{first}"](out, self.inputs, global_size=len(self.inputs))
        return out

    def translated(self, name):
        number = self.names.index(name)
        return self._launched(number - number % 32)[:, number].tolist()

    @cached_property
    def _engine(self):
        llvm.initialize_native_target()
        llvm.initialize_native_asmprinter()
        llvm.load_library_permanently("libgcc_s.so.1")  # for arithmetic on i128
        machine = llvm.Target.from_default_triple().create_target_machine(opt=0, jit=True)
        engine = llvm.create_mcjit_compiler(llvm.parse_assembly(self.text), machine)
        engine.finalize_object()
        return engine

    def native(self, name):
        address = self._engine.get_function_address(f"case{self.names.index(name)}")
        return [ctypes.CFUNCTYPE(*[ctypes.c_uint64] * 3)(address)(x, y) for x, y in self.inputs.tolist()]
