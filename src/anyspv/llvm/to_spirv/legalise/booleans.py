"""Spell out each use of an i1 as a number. SPIR-V's Booleans are none."""

from anyspv.llvm.ir import model as ll
from anyspv.llvm.ir.builder import Builder
from anyspv.llvm.ir.constants import constant
from anyspv.llvm.ir.edit import repeat, rewrite_module
from anyspv.llvm.ir.model import Instruction, Value
from anyspv.llvm.ir.types import like, scalar

# The only defined divisor is true, and the only defined count of a shift is false.
_SPELLINGS = {
    **dict.fromkeys(("add", "sub"), "xor"),
    **dict.fromkeys(("mul", "udiv", "sdiv"), "and"),
    **dict.fromkeys(("shl", "lshr", "ashr"), "or"),
}
_FROM_BOOLEAN = ("sitofp", "uitofp", "inttoptr")
_TO_BOOLEAN = ("fptosi", "fptoui", "ptrtoint", "trunc")
_INDEXING = {
    "getelementptr": 1,
    "extractelement": 1,
    "insertelement": 2,
    "alloca": 0,
    "switch": 0,
}  # each with its first index


def _is_boolean(value: Value) -> bool:
    return scalar(value.type) == "i1"


def _number(f: Builder, value: Value, signed: bool) -> Value:
    if value.integer is not None:
        return constant("i32", value.integer if signed else -value.integer)
    return f.resize(value, like(value.type, "i32"), signed)


def _convert(f: Builder, inst: Instruction) -> Value | None:
    (value,), target = inst.operands, inst.type
    if inst.op in _TO_BOOLEAN and scalar(target) == "i1":
        number = value if inst.op == "trunc" else f.cast(inst.op, value, like(target, "i64"))
        return f.compare("ne", f.binary("and", number, 1), 0)
    if inst.op in _FROM_BOOLEAN and _is_boolean(value):
        return f.cast(inst.op, f.resize(value, like(value.type, "i64"), signed=inst.op == "sitofp"), target)
    return None


def _widen_indices(f: Builder, inst: Instruction) -> Value | None:
    """An address counts true as -1, and a lane as 1."""
    first, signed = _INDEXING[inst.op], inst.op == "getelementptr"
    if not any(map(_is_boolean, inst.operands[first:])):
        return None
    indices = [_number(f, index, signed) if _is_boolean(index) else index for index in inst.operands[first:]]
    return repeat(f, inst, operands=[*inst.operands[:first], *indices])


def _rewrite(f: Builder, inst: Instruction) -> Value | None:
    if inst.op in _FROM_BOOLEAN + _TO_BOOLEAN:
        return _convert(f, inst)
    if inst.op in _INDEXING:
        return _widen_indices(f, inst)
    if inst.op not in ("icmp", "urem", "srem", *_SPELLINGS) or not _is_boolean(inst.operands[0]):
        return None
    left, right = inst.operands
    if inst.op != "icmp":
        return f.binary(_SPELLINGS[inst.op], left, right) if inst.op in _SPELLINGS else constant(left.type, 0)
    if inst.detail in ("eq", "ne"):
        return None
    return f.compare(inst.detail, _number(f, left, True), _number(f, right, True))


def expand_booleans(module: ll.Module) -> None:
    rewrite_module(module, "boolean", _rewrite)
