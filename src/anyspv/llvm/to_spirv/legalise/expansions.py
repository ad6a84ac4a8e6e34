"""Spell out the instructions that SPIR-V lacks, in terms of others. Types stay as they are."""

import re

from anyspv.llvm.ir.builder import NOTHING, Builder
from anyspv.llvm.ir.constants import compound, constant, poison, zero
from anyspv.llvm.ir.edit import Rewrite, repeat, rewrite_function
from anyspv.llvm.ir.layout import Layout
from anyspv.llvm.ir.model import DIVISIONS, MEMORY, Instruction, Module, Value
from anyspv.llvm.ir.types import lanes, scalar
from anyspv.llvm.to_spirv.legalise import wide_arithmetic
from anyspv.llvm.to_spirv.legalise.atomics import expand_atomic
from anyspv.llvm.to_spirv.legalise.intrinsics import expand_intrinsic
from anyspv.llvm.to_spirv.legalise.intrinsics.floats import in_float
from anyspv.llvm.to_spirv.legalise.shapes import is_wide
from anyspv.transforms.builtin_calls.names import demangled

_ROUNDED_ONCE = re.compile(r"__spirv_(Dot|ocl_(?!nextafter|bitselect).*)")


def _float_arithmetic(f: Builder, inst: Instruction) -> Value | None:
    return in_float(f, inst) if scalar(inst.operands[0].type) == "bfloat" else None


def _call(f: Builder, inst: Instruction) -> Value | None:
    only_bfloat = {scalar(value.type) for value in (inst.result, *inst.operands)} == {"bfloat"}
    if only_bfloat and (name := demangled(inst.callee[1:])) and _ROUNDED_ONCE.fullmatch(name.text):
        return in_float(f, inst)
    return expand_intrinsic(f, inst)


def _select(f: Builder, inst: Instruction) -> Value | None:
    """Before version 1.4 SPIR-V selects neither a struct, nor a vector by one condition."""
    condition, *choices = inst.operands
    if lanes(inst.type) != lanes(condition.type):
        return repeat(f, inst, operands=[f.splat(condition, lanes(inst.type)), *choices])
    if inst.type[0] not in "%[{<" or lanes(inst.type):
        return None
    result = poison(inst.type)
    for at, member in enumerate(Layout(f.llvm.structs, "").members(inst.type)):
        chosen = f.add("select", member, condition, *(f.add("extractvalue", member, c, indices=[at]) for c in choices))
        result = f.with_member(result, chosen, at)
    return result


def _settled(value: Value) -> Value:
    if value.made:
        return compound(value.made._replace(operands=tuple(map(_settled, value.made.operands))))
    return zero(value.type) if value.name in ("undef", "poison") else value


def _switch(f: Builder, inst: Instruction) -> Value | None:
    selector, *cases = inst.operands
    if not is_wide(selector.type):
        return None
    number = constant("i32", 0)
    for at, case in enumerate(cases, 1):
        number = f.select(f.compare("eq", selector, case), constant("i32", at), number)
    repeat(f, inst, operands=[number, *(constant("i32", at + 1) for at in range(len(cases)))])
    return NOTHING


_EXPANSIONS: dict[str, Rewrite] = {
    **dict.fromkeys(("fadd", "fsub", "fmul", "fdiv", "frem", "fneg", "fcmp"), _float_arithmetic),
    **dict.fromkeys(DIVISIONS, wide_arithmetic.divide),
    **dict.fromkeys(("uitofp", "sitofp", "fptoui", "fptosi"), wide_arithmetic.convert),
    **dict.fromkeys(MEMORY, expand_atomic),
    "ptrtoaddr": lambda f, inst: repeat(f, inst, op="ptrtoint"),
    "call": _call,
    "select": _select,
    "freeze": lambda f, inst: _settled(inst.operands[0]),
    "switch": _switch,
}


def _expand(f: Builder, inst: Instruction) -> Value | None:
    return _EXPANSIONS[inst.op](f, inst) if inst.op in _EXPANSIONS else None


def expand(module: Module) -> None:
    """What one expansion writes, the functions that it adds included, may need another."""
    done: set[str] = set()
    while functions := [function for function in module.definitions() if function.symbol not in done]:
        for function in functions:
            done.add(function.symbol)
            f = Builder(module, "anyspv.expanded.")
            while rewrite_function(f, function, _expand):
                pass
