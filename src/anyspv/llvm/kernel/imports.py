"""Imported functions that need no other module: LLVM's intrinsics, and the report of a trap."""

import re
from collections.abc import Sequence

from anyspv.environments.translated import IMAGE_FAULT_SYMBOL, TRAP_SYMBOL
from anyspv.llvm.ir.constants import constant
from anyspv.llvm.ir.model import Value
from anyspv.llvm.ir.types import is_float, is_pointer
from anyspv.llvm.kernel.printf import report_trap
from anyspv.llvm.kernel.unit import unit_of, unresolved
from anyspv.llvm.lowering.body import Body
from anyspv.llvm.primitives import MARKER
from anyspv.spirv.grammar import OpenCLStd
from anyspv.spirv.instruction import Instruction

# Each takes this many operands of its result's type. Only listed names reach LLVM, which aborts on some others.
_INTEGER_INTRINSICS = {
    **dict.fromkeys(("ctpop", "bitreverse", "bswap"), 1),
    **dict.fromkeys(("smin", "smax", "umin", "umax", "sadd.sat", "uadd.sat", "ssub.sat", "usub.sat"), 2),
    **dict.fromkeys(("fshl", "fshr"), 3),
}
_FLOAT_INTRINSICS = {"fmuladd": 3, "minimum": 2, "maximum": 2}
_WITH_POISON_FLAG = ("abs", "ctlz", "cttz")
_LIBRARY_NAMES = {"minnum": "fmin", "maxnum": "fmax", "nearbyint": "rint", "roundeven": "rint", "powi": "pown"}
_HINTS = ("assume", "lifetime", "dbg", "donothing", "sideeffect", "prefetch", "experimental.noalias", "var.annotation")
_FIRST_OPERAND = ("expect", "annotation", "ptr.annotation", "arithmetic.fence", "ssa.copy")
_OVERLOADS = re.compile(r"(\.(v\d+)?[ifp]\d+\w*)+$")


def _intrinsic(f: Body, name: str, result: str, arguments: Sequence[Value]) -> Value | None:
    alike = sum(argument.type == result for argument in arguments)
    integer = result != "void" and not is_float(result) and not is_pointer(result)
    if name.startswith(_HINTS) and result == "void":
        return Value("void", "")
    if name.startswith(_FIRST_OPERAND) and arguments and arguments[0].type == result:
        return arguments[0]
    if integer and name in _WITH_POISON_FLAG and arguments and arguments[0].type == result:
        return f.intrinsic(name, arguments[0], constant("i1", 0))
    arity = (_INTEGER_INTRINSICS if integer else _FLOAT_INTRINSICS if is_float(result) else {}).get(name)
    if arity == alike == len(arguments) and not (name == "bswap" and result.endswith(("i8", "i8>", "i1", "i1>"))):
        return f.intrinsic(name, *arguments)
    function = OpenCLStd.by_name.get(_LIBRARY_NAMES.get(name, name))
    if function is not None and is_float(result):
        return f.call(result, unit_of(f).library.extended(function, result, [a.type for a in arguments]), arguments)
    return None


def call_import(f: Body, inst: Instruction, name: str) -> Value:
    if name == TRAP_SYMBOL:
        return report_trap(f)
    if name == IMAGE_FAULT_SYMBOL and [each.type for each in f.operands(inst, 1)] == ["i32"] * 3:
        return f.external("void", f"@{name}", f.operands(inst, 1), MARKER)
    plain = _OVERLOADS.sub("", name.removeprefix("llvm."))
    value = _intrinsic(f, plain, f.type(inst), f.operands(inst, 1)) if name.startswith("llvm.") else None
    if value is None:
        raise unresolved(name)
    return value
