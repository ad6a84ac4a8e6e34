"""Kernels written in OpenCL C or LLVM IR."""

import anyspv

_DECLARATIONS = """
declare spir_func i64 @_Z13get_global_idj(i32)
declare spir_func void @_Z7barrierj(i32) convergent
"""


def built(source, device="cpu", **options):
    """The kernel `k` of some OpenCL C."""
    return anyspv.build(source.encode(), device, **options)["k"]


def llvm_ir(text):
    """With a target, and the commonest built-ins declared."""
    return f'target triple = "spir64-unknown-unknown"\n{text}\n{_DECLARATIONS}'.encode()
