"""NVIDIA's libdevice in place of our own OpenCL.std functions, where it is as accurate as OpenCL asks.

It uses the GPU's special-function units, which a device-neutral library cannot.
"""

from functools import cache

from anyspv.llvm.ir.builder import Builder
from anyspv.llvm.kernel import KernelCode

_PRECISE = """acos acosh asin asinh atan atan2 atanh cbrt cos cosh cospi erf erfc exp exp2 exp10 expm1 fmod hypot
    log log2 log10 log1p pow remainder rsqrt sin sinh sinpi tan tanh tgamma"""
_SYMBOLS = {
    **{(name, "float"): f"__nv_{name}f" for name in _PRECISE.split()},
    **{(name, "double"): f"__nv_{name}" for name in _PRECISE.split()},
    **{
        (f"native_{name}", "float"): f"__nv_fast_{name}f"
        for name in ("sin", "cos", "tan", "exp", "exp10", "log", "log2", "log10")
    },
    ("native_exp2", "float"): "__nv_exp2f",
    ("native_rsqrt", "float"): "__nv_rsqrtf",
    ("native_divide", "float"): "__nv_fast_fdividef",
}


@cache
def find_libdevice() -> str | None:
    """Its path, in one of NVIDIA's wheels or in a CUDA toolkit."""
    try:
        from cuda.pathfinder import find_bitcode_lib

        return str(find_bitcode_lib("device"))
    except (ImportError, RuntimeError):
        return None


def call_libdevice(code: KernelCode) -> bool:
    """Replace the bodies of our scalar functions, which the vector forms call. Returns whether there was any."""
    found = False
    for symbol, instruction in code.library.items():
        ours = code.module.functions[symbol]
        if theirs := _SYMBOLS.get((instruction, ours.type)):
            f = Builder(code.module)
            f.ret(f.external(ours.type, f"@{theirs}", ours.parameters))
            ours.blocks, found = f.blocks, True
    return found
