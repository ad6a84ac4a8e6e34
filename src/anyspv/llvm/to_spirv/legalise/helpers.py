"""A rewrite gets loops and branches by calling a function of its own, and so never splits a block."""

from collections.abc import Callable, Sequence

from anyspv.llvm.ir.builder import NOTHING, Builder
from anyspv.llvm.ir.model import Value
from anyspv.llvm.ir.printer import identifier
from anyspv.llvm.ir.types import suffix


def call_helper(f: Builder, key: str, arguments: Sequence[Value], body: Callable[..., Value | None]) -> Value:
    """`body(builder, *parameters)` writes the function and returns its result, once for each key and signature."""
    symbol = f"@{identifier('.'.join(['anyspv', key, *(suffix(argument.type) for argument in arguments)]))}"
    if symbol not in f.llvm.functions:
        inner = Builder(f.llvm)
        parameters = [inner.register(argument.type) for argument in arguments]
        inner.ret(result := body(inner, *parameters) or NOTHING)
        inner.define(symbol, result.type, parameters, flags=["internal"], attributes="alwaysinline")
    return f.call(f.llvm.functions[symbol].type, symbol, arguments)


def loop(f: Builder, start: Sequence[Value], step: Callable[..., tuple[Value, Sequence[Value]]]) -> Sequence[Value]:
    """Do `step(*values)`, which returns whether to go on and the next values, at least once. Returns the last."""
    before, head, after = f.block, f.next_block(), f.fresh()
    phis = [f.phi(value.type, [(value, before)]) for value in start]
    again, values = step(*phis)
    for phi, value in zip(phis, values, strict=True):
        f.feed(phi, value)
    f.branch(again, head, after)
    f.start(after)
    return values
