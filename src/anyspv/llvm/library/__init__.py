"""OpenCL.std and the rounding and saturating conversions, as device-neutral LLVM IR.

The code is meant to be inlined and then run with a work-item in each SIMD lane. So it calls no libm, reads no
table, branches only for rare arguments, and computes a float function without double.

`expression` builds the IR, `table` leads from an instruction to its function, and each other module is a family.
"""

from anyspv.llvm.library.collection import Library

__all__ = ["Library"]
