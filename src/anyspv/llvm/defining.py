"""What the translator and the back ends share when they write helpers and primitives."""

from collections.abc import Callable, Mapping, Sequence

from anyspv.llvm.ir.builder import NOTHING, Builder
from anyspv.llvm.ir.model import Function, Module, Value

_EXTREMES = {"smin": "smin", "smax": "smax", "umin": "umin", "umax": "umax", "fmin": "minnum", "fmax": "maxnum"}


def combine(f: Builder, op: str, left: Value, right: Value) -> Value:
    """One step of a reduction or scan."""
    return f.intrinsic(_EXTREMES[op], left, right) if op in _EXTREMES else f.binary(op, left, right)


def define_inlined(f: Builder, symbol: str, result: str, parameters: Sequence[Value] = ()) -> Function:
    return f.define(symbol, result, parameters, flags=["internal"], attributes="alwaysinline convergent nounwind")


Primitives = Mapping[str, Callable[..., Value | None]]
"""A back end's own, by name. Each writes its code, given a builder and the parameters, and returns any result."""


def define_primitives(module: Module, primitives: Primitives) -> None:
    """Turn the declarations of these into definitions."""
    for symbol, declared in list(module.functions.items()):
        if write := primitives.get(symbol.removeprefix("@anyspv.")):
            f = Builder(module)
            parameters = [f.register(parameter.type) for parameter in declared.parameters]
            f.ret(write(f, *parameters) or NOTHING)
            define_inlined(f, symbol, declared.type, parameters)
