"""Leave only the atomics that OpenCL has: on integers of 32 and 64 bits, and a few on floats."""

from collections.abc import Callable, Sequence
from functools import partial

from anyspv.errors import UnsupportedError
from anyspv.llvm.ir.builder import Builder
from anyspv.llvm.ir.constants import zero
from anyspv.llvm.ir.edit import repeat
from anyspv.llvm.ir.layout import bit_size
from anyspv.llvm.ir.model import Access, Instruction, Value
from anyspv.llvm.ir.types import FLOAT_BITS, space_of
from anyspv.llvm.primitives import CONSTANT
from anyspv.llvm.to_spirv.legalise.helpers import call_helper, loop
from anyspv.llvm.to_spirv.legalise.intrinsics.table import NATIVE, intrinsic

SWAP = f"{NATIVE}cmpxchg"  # which gives only the old value

_WORDS = ("i32", "i64")
_ON_WORDS = frozenset({"xchg", "add", "sub", "and", "or", "xor", "min", "max", "umin", "umax"})
_ON_FLOATS = frozenset({"fadd", "fmin", "fmax"})
_INTRINSICS = {"min": "smin", "max": "smax", "umin": "umin", "umax": "umax", "usub_sat": "usub.sat"}
_INTRINSICS |= {"fmin": "minnum", "fmax": "maxnum"}
_INTRINSICS |= {f"f{name}": name for name in ("minimum", "maximum", "minimumnum", "maximumnum")}


def _counted_down(f: Builder, old: Value, value: Value) -> Value:
    wraps = f.binary("or", f.compare("eq", old, 0), f.compare("ugt", old, value))
    return f.select(wraps, value, f.binary("sub", old, 1))


_UPDATES: dict[str, Callable[[Builder, Value, Value], Value]] = {
    "xchg": lambda f, old, value: value,
    "nand": lambda f, old, value: f.binary("xor", f.binary("and", old, value), -1),
    "uinc_wrap": lambda f, old, value: f.select(f.compare("ult", old, value), f.binary("add", old, 1), 0),
    "udec_wrap": _counted_down,
    "usub_cond": lambda f, old, value: f.select(f.compare("uge", old, value), f.binary("sub", old, value), old),
}


def _updated(operation: str, f: Builder, old: Value, value: Value) -> Value:
    if operation in _UPDATES:
        return _UPDATES[operation](f, old, value)
    return (
        intrinsic(f, _INTRINSICS[operation], old, value)
        if operation in _INTRINSICS
        else f.binary(operation, old, value)
    )


def _swap(f: Builder, address: Value, expected: Value, new: Value, access: Access) -> Value:
    return f.call(new.type, f"@llvm.{SWAP}", [address, expected, new], access=access)


def _by_swapping(access: Access, update: Callable[..., Value], f: Builder, address: Value, *values: Value) -> Value:
    """A value of 8 or 16 bits changes within the aligned word around it. Devices are little-endian."""
    type_, size = values[0].type, bit_size(values[0].type)
    bits, word = f"i{size}", f"i{max(size, 32)}"
    shift = zero(word)
    if bits != word:
        within = f.binary("and", f.reinterpret(address, "i64"), 3)
        address = f.offset(address, f.binary("sub", zero("i64"), within))
        shift = f.binary("shl", f.resize(within, word), 3)

    def own_part(whole: Value) -> Value:
        return f.resize(f.binary("lshr", whole, shift), bits)

    def attempt(expected: Value) -> tuple[Value, Sequence[Value]]:
        old = own_part(expected)
        flipped = f.binary("xor", old, f.reinterpret(update(f, f.reinterpret(old, type_), *values), bits))
        new = f.binary("xor", expected, f.binary("shl", f.resize(flipped, word), shift))
        found = _swap(f, address, expected, new, access._replace(failure="monotonic"))
        return f.compare("ne", found, expected), [found]

    first = f.add("load", word, address, access=Access(max(size, 32) // 8, "monotonic", access.scope))
    return f.reinterpret(own_part(*loop(f, [first], attempt)), type_)


def _in_loop(f: Builder, name: str, access: Access, update: Callable[..., Value], operands: Sequence[Value]) -> Value:
    return call_helper(f, f"{name}.{access.ordering}.{access.scope}", operands, partial(_by_swapping, access, update))


def _update(f: Builder, inst: Instruction, bits: str) -> Value | None:
    (address, value), operation = inst.operands, inst.detail
    if (inst.type in _WORDS and operation in _ON_WORDS) or (inst.type in FLOAT_BITS and operation in _ON_FLOATS):
        return None
    if inst.type in FLOAT_BITS and operation == "fsub":
        return repeat(f, inst, detail="fadd", operands=[address, f.add("fneg", inst.type, value)])
    if bits in _WORDS and operation == "xchg":
        return f.reinterpret(repeat(f, inst, type=bits, operands=[address, f.reinterpret(value, bits)]), inst.type)
    return _in_loop(f, operation, inst.access, partial(_updated, operation), inst.operands)


def _compare_exchange(f: Builder, inst: Instruction, bits: str) -> Value:
    address, access = inst.address, inst.access
    expected, new = (f.reinterpret(value, bits) for value in inst.operands[1:])
    # SPIR-V's order for failure may be no stronger than that for success.
    if access.failure != "monotonic" and access.ordering != "seq_cst":
        both = "acq_rel" if access.ordering in ("release", "acq_rel") else "acquire"
        access = access._replace(ordering="seq_cst" if access.failure == "seq_cst" else both)

    def replaced(f: Builder, old: Value, expected: Value, new: Value) -> Value:
        return f.select(f.compare("eq", old, expected), new, old)

    operands = address, expected, new
    old = _swap(f, *operands, access) if bits in _WORDS else _in_loop(f, "cmpxchg", access, replaced, operands)
    return f.record(f.reinterpret(old, inst.accessed_type), f.compare("eq", old, expected))


def _fenced(f: Builder, inst: Instruction) -> Value:
    """No device tears an aligned access to 8 or 16 bits, and nothing writes constant memory."""
    alignment, order, scope, _ = inst.access
    if order in ("release", "seq_cst"):
        f.fence(order, scope)
    result = repeat(f, inst, flags=["volatile"], access=Access(alignment))
    if order in ("acquire", "seq_cst"):
        f.fence(order, scope)
    return result


def _access(f: Builder, inst: Instruction, bits: str) -> Value | None:
    if inst.access.ordering == "unordered":
        return repeat(f, inst, access=Access(inst.access.alignment))
    if bits not in _WORDS or space_of(inst.address.type) == CONSTANT:
        return _fenced(f, inst)
    if inst.accessed_type == bits:
        return None
    if inst.op == "load":
        return f.reinterpret(repeat(f, inst, type=bits), inst.type)
    return repeat(f, inst, operands=[f.reinterpret(inst.operands[0], bits), inst.address])


def expand_atomic(f: Builder, inst: Instruction) -> Value | None:
    if not inst.access.ordering:
        return None
    if (size := bit_size(inst.accessed_type)) > 64:
        raise UnsupportedError(f"SPIR-V has no atomics of {size} bits", remedy="use 64 bits or fewer")
    return {"atomicrmw": _update, "cmpxchg": _compare_exchange}.get(inst.op, _access)(f, inst, f"i{size}")
