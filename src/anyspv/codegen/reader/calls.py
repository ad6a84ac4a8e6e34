"""Calls in LLVM's text: primitives, intrinsics and inline assembly."""

import re
from functools import reduce

from anyspv.codegen.ir import Block, Node
from anyspv.codegen.reader import expand
from anyspv.codegen.reader.syntax import Tokens, Type, scalars, unreadable
from anyspv.codegen.reader.values import Values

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

_TYPE_SUFFIXES = re.compile(r"(\.(v\d+)?[ifp]\d+)+$")
_HINTS = ("lifetime.", "assume", "experimental.noalias", "invariant.", "dbg.", "prefetch", "sideeffect", "donothing")


def _arguments(values: Values, tokens: Tokens) -> tuple[list[list[Node]], int]:
    """The arguments, and the least alignment among the pointers."""
    tokens.expect("(")
    arguments, alignments = [], []
    while not tokens.accept(")"):
        type_, alignment = tokens.type(), 1
        while not values.starts_value(tokens.peek()):
            if tokens.skip() == "align":
                alignment = int(tokens.next())
        arguments.append(values.value(tokens, type_))
        if str(type_).startswith("ptr"):
            alignments.append(alignment)
    return arguments, min(alignments, default=1)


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


def _intrinsic(block: Block, name: str, type_: Type, arguments: list[list[Node]], flags: frozenset[str]) -> list[Node]:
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


def read_call(values: Values, tokens: Tokens) -> list[Node]:
    flags = FLAGS.intersection(tokens.words_before_type())
    type_ = tokens.type()
    start = tokens.at
    while tokens.peek() != "(":
        tokens.next()
    callee = " ".join(tokens.items[start : tokens.at])
    if callee.removeprefix("@llvm.").startswith(_HINTS):
        return []
    arguments, alignment = _arguments(values, tokens)
    if callee.startswith("@llvm."):
        name = _TYPE_SUFFIXES.sub("", callee.removeprefix("@llvm.")).removesuffix(".inline")
        if name not in ("memset", "memcpy", "memmove"):
            return _intrinsic(values.block, name, type_, arguments, flags)
        values.block = expand.fill_or_copy(values.block, name, [node for (node,) in arguments], alignment)
        return []
    op = "asm" if callee.startswith("asm ") else "primitive" if callee.startswith("@anyspv.") else ""
    if not op or not isinstance(type_, str) or any(len(argument) != 1 for argument in arguments):
        raise unreadable(f"a call to {callee} with these operands")
    return [values.block.add(op, type_, *(node for (node,) in arguments), attr=callee.removeprefix("@anyspv."))]
