"""The table of expansions, and the calls that they write."""

from collections.abc import Callable
from functools import partial
from typing import TypeVar

from anyspv.llvm.ir.builder import Builder
from anyspv.llvm.ir.model import Instruction, Value

NATIVE = "anyspv."
"""Starts an intrinsic that is one SPIR-V instruction, or a function of OpenCL.std, by its name there."""

Expansion = Callable[..., Value | None]
ExpansionT = TypeVar("ExpansionT", bound=Expansion)

EXPANSIONS: dict[str, Expansion] = {}


def expands(names: str) -> Callable[[ExpansionT], ExpansionT]:
    """Register `function(builder, call, *operands)` for these intrinsics. It returns the result, or None to keep it."""

    def register(function: ExpansionT) -> ExpansionT:
        EXPANSIONS.update(dict.fromkeys(names.split(), function))
        return function

    return register


def intrinsic(f: Builder, name: str, first: Value, *rest: Value, result: str = "") -> Value:
    """Call one, which is expanded in its turn. Nothing reads the types in its name, so it has none."""
    return f.call(result or first.type, f"@llvm.{name}", [first, *rest])


def standard(f: Builder, name: str, first: Value, *rest: Value) -> Value:
    return intrinsic(f, NATIVE + name, first, *rest)


def _renamed(name: str, f: Builder, inst: Instruction, *operands: Value) -> Value:
    return standard(f, name, *operands)


def as_standard(names: dict[str, str]) -> None:
    EXPANSIONS.update({own: partial(_renamed, name) for own, name in names.items()})
