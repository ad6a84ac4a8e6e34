"""NVIDIA's libdevice in place of our own OpenCL.std functions, where it is as accurate as OpenCL asks.

It uses the GPU's special-function units, which a device-neutral library cannot.
"""

import re
from functools import cache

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

# A scalar function of ours, whose one or two operands are of its result's type. Vector forms call these.
_FUNCTION = re.compile(
    r"^(?P<header>define internal (?P<type>float|double) @library\.(?P<name>\w+)[\w.]*"
    r"\((?P<parameters>(?P=type) %p0(?:, (?P=type) %p1)?)\)[^\n]*)\n.*?^}$",
    re.MULTILINE | re.DOTALL,
)


@cache
def find_libdevice() -> str | None:
    """Its path, in one of NVIDIA's wheels or in a CUDA toolkit."""
    try:
        from cuda.pathfinder import find_bitcode_lib

        return str(find_bitcode_lib("device"))
    except (ImportError, RuntimeError):
        return None


def call_libdevice(text: str) -> tuple[str, bool]:
    """The text with our functions' bodies replaced, and whether any was."""
    declarations: dict[str, str] = {}

    def replace(found: re.Match[str]) -> str:
        if (symbol := _SYMBOLS.get((found["name"], found["type"]))) is None:
            return found[0]
        callee = f"{found['type']} @{symbol}({found['parameters']})"
        declarations[symbol] = f"declare {callee}"
        return f"{found['header']}\n  %result = call {callee}\n  ret {found['type']} %result\n}}"

    return "\n".join([_FUNCTION.sub(replace, text), *declarations.values()]), bool(declarations)
