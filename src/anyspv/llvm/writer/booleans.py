"""Spell out each use of an i1 as a number. SPIR-V's Booleans are none, and LLVM's back end guesses or fails."""

import re

from anyspv.llvm.text import Builder, Value, constant, like, scalar
from anyspv.llvm.writer.syntax import Line, rewrite_lines

_WANTED = re.compile(r"\bi1\b")
_BOOLEAN_FIELD = re.compile(r"([a-z]+ )*(i1|<\d+ x i1>) ")
# The only defined divisor is true, and the only defined count of a shift is false.
_SPELLINGS = {
    **dict.fromkeys(("add", "sub"), "xor"),
    **dict.fromkeys(("mul", "udiv", "sdiv"), "and"),
    **dict.fromkeys(("shl", "lshr", "ashr"), "or"),
}
_FROM_BOOLEAN = ("sitofp", "uitofp", "inttoptr")
_TO_BOOLEAN = ("fptosi", "fptoui", "ptrtoint", "trunc")
_INDEXING = {"getelementptr": 2, "extractelement": 1, "insertelement": 2}  # each with the field of its first index


def _number(f: Builder, value: Value, signed: bool) -> Value:
    return f.resize(value, like(value.type, "i32"), signed)


def _convert(f: Builder, line: Line) -> Value | None:
    value, target = line.cast()
    if line.op in _TO_BOOLEAN and scalar(target) == "i1":
        number = value if line.op == "trunc" else f.cast(line.op, value, like(target, "i64"))
        return f.compare("ne", f.binary("and", number, 1), 0)
    if line.op in _FROM_BOOLEAN and scalar(value.type) == "i1":
        return f.cast(line.op, f.resize(value, like(value.type, "i64"), signed=line.op == "sitofp"), target)
    return None


def _widen_indices(f: Builder, line: Line) -> Value | None:
    """An address counts true as -1, and a lane as 1."""
    first, fields = _INDEXING[line.op], list(line.fields)
    for at in range(first, len(fields)):
        if _BOOLEAN_FIELD.match(fields[at]):
            fields[at] = str(_number(f, line.operand(at), signed=line.op == "getelementptr"))
    return f.emit("", f"{line.op} {', '.join(fields)}") if fields != line.fields else None


def _rewrite(f: Builder, line: Line) -> Value | None:
    if line.op in _FROM_BOOLEAN + _TO_BOOLEAN:
        return _convert(f, line)
    if line.op in _INDEXING:
        return _widen_indices(f, line)
    if line.op not in ("icmp", "urem", "srem", *_SPELLINGS) or not _BOOLEAN_FIELD.match(line.fields[0]):
        return None
    left, right = line.pair()
    if line.op != "icmp":
        return f.binary(_SPELLINGS[line.op], left, right) if line.op in _SPELLINGS else constant(left.type, 0)
    predicate = line.fields[0].removeprefix("samesign ").partition(" ")[0]
    return None if predicate in ("eq", "ne") else f.compare(predicate, _number(f, left, True), _number(f, right, True))


def expand_booleans(text: str) -> str:
    return rewrite_lines(text, "boolean", _WANTED, _rewrite)
