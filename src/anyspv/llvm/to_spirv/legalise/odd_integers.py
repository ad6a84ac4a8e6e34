"""Widen integers such as i3, i24 and i56, which LLVM's optimiser makes and SPIR-V lacks, and store an i1 as a byte.

Each is held sign-extended in the next usual width. That keeps both orders, and is how LLVM prints constants, so
most instructions need only their type renamed.
"""

from collections.abc import Iterator

from anyspv.llvm.ir import model as ll
from anyspv.llvm.ir.builder import NOTHING, Builder
from anyspv.llvm.ir.edit import repeat, retype, rewrite_module, substitute
from anyspv.llvm.ir.model import Instruction, Value
from anyspv.llvm.ir.types import like, width
from anyspv.llvm.to_spirv.legalise.shapes import USUAL_WIDTHS, is_odd

_OVERFLOWING = ("add", "sub", "mul", "shl")
_UNSIGNED = ("udiv", "urem", "lshr")


def _room_for(type_: str) -> str:
    return like(type_, f"i{min(bits for bits in USUAL_WIDTHS if bits >= width(type_))}")


def _widened(type_: str) -> str:
    """Wider integers are left only in the bodies of structs, which nothing uses any more."""
    return _room_for(type_) if type_[1:].isdigit() and is_odd(type_) and width(type_) < 64 else type_


def _held(value: Value) -> Value:
    """As it is once types are renamed."""
    return value._replace(type=_widened(value.type))


def _unsigned(f: Builder, value: Value) -> Value:
    return f.binary("and", _held(value), (1 << width(value.type)) - 1) if is_odd(value.type) else value


def _as(f: Builder, type_: str, value: Value) -> Value:
    """The low bits of a value of usual width, held as `type_` is."""
    value = f.resize(value, _widened(type_))
    spare = width(value.type) - width(type_)
    return f.binary("ashr", f.binary("shl", value, spare), spare) if spare else value


def _cast(f: Builder, inst: Instruction) -> Value | None:
    (value,), target = inst.operands, inst.type
    if not (is_odd(value.type) or is_odd(target)):
        return None
    match inst.op:
        case "trunc" | "zext":
            return _as(f, target, _unsigned(f, value) if inst.op == "zext" else _held(value))
        case "sext":
            return f.resize(_held(value), _widened(target), signed=True)
        case "uitofp" | "inttoptr":
            return f.cast(inst.op, _unsigned(f, value), target)
        case "fptoui" | "ptrtoint":
            return _as(f, target, f.cast(inst.op, value, _widened(target)))
    return None


def _pieces(inst: Instruction) -> Iterator[tuple[int, str, int]]:
    """The offset, type and alignment of each access that makes up one of exactly the type's bytes."""
    nbytes, at = -(-width(inst.accessed_type) // 8), 0
    for size in (8, 4, 2, 1):
        if nbytes & size:
            yield at, f"i{8 * size}", min(size, inst.access.alignment or 1)
            at += size


def _load(f: Builder, inst: Instruction) -> Value:
    parts = []
    for at, piece, alignment in _pieces(inst):
        part = f.resize(
            f.load(piece, f.offset(inst.address, at), alignment, "volatile" in inst.flags), _room_for(inst.type)
        )
        parts.append(f.binary("shl", part, 8 * at) if at else part)
    return _as(f, inst.type, f.fold("or", parts))


def _store(f: Builder, inst: Instruction) -> Value:
    bits = f.resize(_unsigned(f, inst.operands[0]), _room_for(inst.accessed_type))
    for at, piece, alignment in _pieces(inst):
        part = f.resize(f.binary("lshr", bits, 8 * at) if at else bits, piece)
        f.store(part, f.offset(inst.address, at), alignment, "volatile" in inst.flags)
    return NOTHING


def _rewrite(f: Builder, inst: Instruction) -> Value | None:
    op, operands = inst.op, inst.operands
    if op in ("load", "store") and (is_odd(inst.accessed_type) or inst.accessed_type == "i1"):
        return _load(f, inst) if op == "load" else _store(f, inst)
    if op in _OVERFLOWING + _UNSIGNED and is_odd(inst.type):
        left = _unsigned(f, operands[0]) if op in _UNSIGNED else _held(operands[0])
        right = _unsigned(f, operands[1]) if op in (*_UNSIGNED, "shl") else _held(operands[1])
        return _as(f, inst.type, f.binary(op, left, right))
    if op in ll.CASTS:
        return _cast(f, inst)
    if op in ("extractelement", "insertelement", "alloca") and operands and is_odd(operands[-1].type):
        return repeat(f, inst, operands=[*operands[:-1], _unsigned(f, operands[-1])])
    return None


def _extend_parameters(module: ll.Module, kernel: ll.Function) -> None:
    """A kernel's caller knows nothing of how its odd integers are held, and passes a byte for a Boolean."""
    f = Builder(module, "anyspv.given.")
    passed = [given._replace(type="i8") if given.type == "i1" else _held(given) for given in kernel.parameters]
    pairs = [(given, own) for given, own in zip(kernel.parameters, passed, strict=True) if given != own]
    substitute(kernel, {given.name: _as(f, given.type, own) for given, own in pairs})
    kernel.parameters = passed
    kernel.blocks[0].code[:0] = f.code


def widen_integers(module: ll.Module) -> None:
    """No vector, struct or array has them any more."""
    rewrite_module(module, "widened", _rewrite)
    for function in module.definitions():
        if function.is_kernel:
            _extend_parameters(module, function)
    retype(module, _widened)
