"""Widen integers such as i3, i24 and i56, which LLVM's optimiser makes and SPIR-V lacks.

Each is held sign-extended in the next usual width. That keeps both orders, and is how LLVM prints constants, so
most instructions need only their type renamed. The back end's own widening leaves the spare bits unspecified.
"""

from collections.abc import Iterator, Mapping

from anyspv.errors import UnsupportedError
from anyspv.llvm.ir import model as ll
from anyspv.llvm.ir.builder import NOTHING, Builder
from anyspv.llvm.ir.edit import repeat, retype, rewrite_module, substitute
from anyspv.llvm.ir.model import Instruction, Value
from anyspv.llvm.ir.types import as_integers, is_float, is_integer, lanes, like, nested, scalar, width

_USUAL = (1, 8, 16, 32, 64)
_OVERFLOWING = ("add", "sub", "mul", "shl")
_UNSIGNED = ("udiv", "urem", "lshr")


def is_odd(type_: str) -> bool:
    return is_integer(type_) and scalar(type_)[1:].isdigit() and width(type_) not in _USUAL


def _is_bit_packed(type_: str) -> bool:
    """In memory, unlike what it becomes."""
    return is_odd(type_) or bool(lanes(type_) and scalar(type_) == "i1")


def widened(type_: str) -> str:
    if not is_odd(type_):
        return type_
    if width(type_) > _USUAL[-1]:
        raise UnsupportedError(f"SPIR-V has no integer as wide as {scalar(type_)}", remedy="use 64 bits or fewer")
    return like(type_, f"i{min(bits for bits in _USUAL if bits >= width(type_))}")


def _held(value: Value) -> Value:
    """As it is once types are renamed."""
    return value._replace(type=widened(value.type))


def _unsigned(f: Builder, value: Value) -> Value:
    return f.binary("and", _held(value), (1 << width(value.type)) - 1) if is_odd(value.type) else value


def _as(f: Builder, type_: str, value: Value) -> Value:
    """The low bits of a value of usual width, held as `type_` is."""
    value = f.resize(value, widened(type_))
    spare = width(value.type) - width(type_)
    return f.binary("ashr", f.binary("shl", value, spare), spare) if spare else value


def _cast(f: Builder, inst: Instruction) -> Value | None:
    (value,), target = inst.operands, inst.type
    if not (_is_bit_packed(value.type) or _is_bit_packed(target)):
        return None
    match inst.op:
        case "trunc" | "zext":
            return _as(f, target, _unsigned(f, value) if inst.op == "zext" else _held(value))
        case "sext":
            return f.resize(_held(value), widened(target), signed=True)
        case "uitofp" | "inttoptr":
            return f.cast(inst.op, _unsigned(f, value), target)
        case "fptoui" | "ptrtoint":
            return _as(f, target, f.cast(inst.op, value, widened(target)))
    return _unpacked(f, target, _packed(f, value)) if inst.op == "bitcast" else None


def _packed(f: Builder, value: Value) -> Value:
    """All its bits, lane 0 lowest, zero-extended to a usual width."""
    whole = widened(f"i{max(width(value.type) * (lanes(value.type) or 1), 2)}")
    value = f.reinterpret(value, as_integers(value.type)) if is_float(value.type) else value
    parts = [f.resize(part, whole) for part in f.split(_unsigned(f, value))]
    return f.fold("or", (f.binary("shl", part, width(value.type) * at) for at, part in enumerate(parts)))


def _unpacked(f: Builder, type_: str, bits: Value) -> Value:
    lane = scalar(as_integers(type_))
    parts = [_as(f, lane, f.binary("lshr", bits, width(type_) * at)) for at in range(lanes(type_) or 1)]
    return f.reinterpret(f.join(parts), widened(type_))


def _pieces(inst: Instruction) -> Iterator[tuple[int, str, int]]:
    """The offset, type and alignment of each access that makes up one of exactly the type's bytes."""
    type_, at = inst.accessed_type, 0
    if inst.access.ordering:
        raise UnsupportedError(f"an atomic access to {type_} cannot be widened", remedy="use 32 or 64 bits")
    nbytes = -(-width(type_) * (lanes(type_) or 1) // 8)
    for size in (8, 4, 2, 1):
        if nbytes & size:
            yield at, f"i{8 * size}", min(size, inst.access.alignment)
            at += size


def _load(f: Builder, inst: Instruction) -> Value:
    whole, parts = widened(f"i{max(width(inst.type) * (lanes(inst.type) or 1), 2)}"), []
    for at, piece, alignment in _pieces(inst):
        part = f.load(piece, f.offset(inst.address, at), alignment, "volatile" in inst.flags)
        parts.append(f.binary("shl", f.resize(part, whole), 8 * at))
    return _unpacked(f, inst.type, f.fold("or", parts))


def _store(f: Builder, inst: Instruction) -> Value:
    bits = _packed(f, inst.operands[0])
    for at, piece, alignment in _pieces(inst):
        part = f.resize(f.binary("lshr", bits, 8 * at), piece)
        f.store(part, f.offset(inst.address, at), alignment, "volatile" in inst.flags)
    return NOTHING


def _within(type_: str, structs: Mapping[str, str]) -> set[str]:
    """Every type that it is made of."""
    found, work = set[str](), [type_]
    while work:
        new = set(nested(work.pop())) - found
        found |= new
        work += [structs[name] for name in new if name in structs]
    return found


def _rewrite(f: Builder, inst: Instruction) -> Value | None:
    op, operands = inst.op, inst.operands
    if op in ("load", "store") and _is_bit_packed(inst.accessed_type):
        return _load(f, inst) if op == "load" else _store(f, inst)
    if op == "load" and any(map(is_odd, _within(inst.type, f.llvm.structs))):
        cause = f"a load of {inst.type}, with its odd integers, cannot be widened"
        raise UnsupportedError(cause, remedy="load its members")
    if op in _OVERFLOWING + _UNSIGNED and is_odd(inst.type):
        left = _unsigned(f, operands[0]) if op in _UNSIGNED else _held(operands[0])
        right = _unsigned(f, operands[1]) if op in (*_UNSIGNED, "shl") else _held(operands[1])
        return _as(f, inst.type, f.binary(op, left, right))
    if op in ll.CASTS:
        return _cast(f, inst)
    if op in ("extractelement", "insertelement") and is_odd(operands[-1].type):
        return repeat(f, inst, operands=[*operands[:-1], _unsigned(f, operands[-1])])
    if (inst.intrinsic or op in ("atomicrmw", "cmpxchg")) and any(
        is_odd(each.type) for each in (inst.result, *operands)
    ):
        name = f"@llvm.{inst.intrinsic}" if inst.intrinsic else op
        raise UnsupportedError(f"{name} on an integer of odd width cannot be widened", remedy="use 32 or 64 bits")
    return None


def _has_odd_integer(function: ll.Function) -> bool:
    signature = (function.type, *(parameter.type for parameter in function.parameters))
    return any(is_odd(part) for type_ in signature for part in nested(type_))


def _extend_parameters(module: ll.Module, kernel: ll.Function) -> None:
    """A kernel's caller knows nothing of how its odd integers are held."""
    f = Builder(module, "anyspv.given.")
    if held := {given.name: _as(f, given.type, _held(given)) for given in kernel.parameters if is_odd(given.type)}:
        substitute(kernel, held)
        kernel.blocks[0].code[:0] = f.code


def _refuse_small_lanes(module: ll.Module) -> None:
    laid_out = {*module.structs.values(), *(variable.type for variable in module.variables.values())}
    laid_out.update(inst.inner for inst in module.instructions() if inst.op == "getelementptr")
    for type_ in sorted(part for whole in laid_out for part in nested(whole)):
        if lanes(type_) and is_integer(type_) and width(type_) < 8:
            raise UnsupportedError(f"widening {type_} would change the layout of memory", remedy="use lanes of 8 bits")


def widen_integers(module: ll.Module) -> None:
    """Also spells out bitcasts, loads and stores of vectors of i1, which SPIR-V lacks too."""
    _refuse_small_lanes(module)
    rewrite_module(module, "widened", _rewrite)
    for symbol, function in list(module.functions.items()):
        if "spir_kernel" in function.flags and function.blocks:
            _extend_parameters(module, function)
        elif symbol.startswith("@llvm.") and _has_odd_integer(function):
            del module.functions[symbol]  # its calls are gone, and its name would not fit its new types
    retype(module, widened)
