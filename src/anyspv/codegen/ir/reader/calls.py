"""Calls: primitives, intrinsics and inline assembly."""

from functools import reduce

from anyspv.codegen.ir import Block, Node, expand
from anyspv.codegen.ir.reader.layout import scalars
from anyspv.codegen.ir.reader.values import Values, unreadable
from anyspv.llvm.ir.model import Instruction
from anyspv.llvm.ir.types import aggregate

INTRINSICS = {
    **dict.fromkeys(("fabs", "sqrt", "floor", "ceil", "trunc", "rint", "nearbyint", "round", "roundeven"), 1),
    **dict.fromkeys(("abs", "ctpop", "ctlz", "cttz", "bitreverse", "bswap"), 1),
    **dict.fromkeys(("copysign", "minnum", "maxnum", "minimum", "maximum", "smin", "smax", "umin", "umax"), 2),
    **dict.fromkeys(("sadd.sat", "uadd.sat", "ssub.sat", "usub.sat"), 2),
    **dict.fromkeys(("fma", "fmuladd", "fshl", "fshr"), 3),
}
"""The intrinsics of the kernel IR, and how many operands each keeps. abs, ctlz and cttz are defined for every input."""

FLAGS = frozenset({"nsw", "nuw", "exact", "disjoint", "nneg"})
FLAGS |= {"fast", "nnan", "ninf", "nsz", "arcp", "contract", "afn", "reassoc"}

_HINTS = ("lifetime.", "assume", "experimental.noalias", "invariant.", "dbg.", "prefetch", "sideeffect", "donothing")


def _lane(block: Block, name: str, type_: str, args: list[Node], flags: frozenset[str]) -> list[Node]:
    if name in INTRINSICS:
        return [block.add("intrinsic", type_, *args[: INTRINSICS[name]], attr=name, flags=flags)]
    if name.endswith(".with.overflow"):
        return expand.with_overflow(block, name[:4], *args)
    if name in ("scmp", "ucmp"):
        return [expand.three_way(block, name[0], type_, *args)]
    if name == "is.fpclass":
        return [expand.float_class(block, args[0], args[1].attr)]
    raise unreadable(f"a call to llvm.{name}")


def _intrinsic(block: Block, name: str, type_: str, arguments: list[list[Node]], flags: frozenset[str]) -> list[Node]:
    result = scalars(type_)[0]
    if name.startswith("vector.reduce."):
        op = name.removeprefix("vector.reduce.")
        op = {"fmin": "minnum", "fmax": "maxnum"}.get(op, op)
        kind, attr = ("intrinsic", op) if op in INTRINSICS else (op, None)
        parts = [part for argument in arguments for part in argument]
        return [reduce(lambda left, right: block.add(kind, result, left, right, attr=attr), parts)]
    lanes = [
        _lane(block, name, result, [argument[n % len(argument)] for argument in arguments], flags)
        for n in range(len(arguments[0]) if arguments else 1)
    ]
    return [node for member in zip(*lanes, strict=True) for node in member]


def read_call(values: Values, inst: Instruction) -> list[Node]:
    name = inst.intrinsic.removesuffix(".inline")
    if name.startswith(_HINTS):
        return []
    arguments = [values[operand] for operand in inst.operands]
    if name in ("memset", "memcpy", "memmove"):
        alignment = min(map(inst.alignment_of, range(1 if name == "memset" else 2)))
        values.block = expand.fill_or_copy(values.block, name, [node for (node,) in arguments], alignment)
        return []
    if name:
        return _intrinsic(values.block, name, inst.type, arguments, FLAGS.intersection(inst.flags))
    op = "asm" if inst.is_assembly else "primitive" if inst.callee.startswith("@anyspv.") else ""
    if not op or aggregate(inst.type) or any(len(argument) != 1 for argument in arguments):
        raise unreadable(f"a call to {inst.callee} with these operands")
    operands = (node for (node,) in arguments)
    return [values.block.add(op, inst.type, *operands, attr=inst.callee.removeprefix("@anyspv."))]
