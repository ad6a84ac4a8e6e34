"""Intrinsics that fill or move memory, or touch only some lanes of it. SPIR-V has only the plain copy."""

from collections.abc import Callable, Sequence
from functools import partial

from anyspv.errors import UnsupportedError
from anyspv.llvm.ir.builder import NOTHING, Builder
from anyspv.llvm.ir.constants import byte_array, constant, zero
from anyspv.llvm.ir.edit import repeat
from anyspv.llvm.ir.model import Instruction, Value, Variable
from anyspv.llvm.ir.types import array, lanes, pointer, space_of, width
from anyspv.llvm.primitives import CONSTANT, GENERIC, GLOBAL, LOCAL, PRIVATE
from anyspv.llvm.to_spirv.legalise.helpers import call_helper, loop
from anyspv.llvm.to_spirv.legalise.intrinsics.table import expands

_MAX_PATTERN_BYTES = 1 << 16  # a longer fill is a loop, not a copy from a constant
_MAX_STAGED_BYTES = 256  # a longer move is a loop, not two copies by way of private memory


def _count(f: Builder, start: Value, end: Value, step: int, body: Callable[[Value], object]) -> None:
    def turn(at: Value) -> tuple[Value, Sequence[Value]]:
        body(at)
        return f.compare("ult", following := f.binary("add", at, step), end), [following]

    with f.when(f.compare("ult", start, end)):
        loop(f, [start], turn)


@expands("memcpy.inline")
def _copy(f: Builder, inst: Instruction, *_: Value) -> Value:
    return repeat(f, inst, detail="@llvm.memcpy")


@expands("memset memset.inline")
def _fill(f: Builder, inst: Instruction, target: Value, byte: Value, nbytes: Value, volatile: Value) -> Value:
    alignment, is_volatile = inst.alignment_of(0), bool(volatile.integer)
    if byte.integer is not None and nbytes.integer is not None and 0 <= nbytes.integer <= _MAX_PATTERN_BYTES:
        data, flags = byte_array(bytes([byte.integer % 256]) * nbytes.integer), ["private"]
        symbol = f"@anyspv.fill.{byte.integer % 256}.{nbytes.integer}.{alignment}"
        if nbytes.integer:
            pattern = f.llvm.add(Variable(symbol, data.type, CONSTANT, data, flags, True, alignment))
            f.copy(target, pattern, nbytes.integer, alignment, is_volatile)
        return NOTHING

    def body(f: Builder, target: Value, byte: Value, nbytes: Value) -> None:
        done = zero("i64")
        if alignment >= 4:
            word, done = f.binary("mul", f.resize(byte, "i32"), 0x01010101), f.binary("and", nbytes, -4)
            _count(f, zero("i64"), done, 4, lambda at: f.store(word, f.offset(target, at), 4, is_volatile))
        _count(f, done, nbytes, 1, lambda at: f.store(byte, f.offset(target, at), 1, is_volatile))

    return call_helper(f, f"fill.{min(alignment, 4)}.{is_volatile}", [target, byte, f.resize(nbytes, "i64")], body)


def _move_bytes(volatile: bool, f: Builder, target: Value, source: Value, nbytes: Value) -> None:
    ends = [end if target.type == source.type else _generic(f, end) for end in (target, source)]
    backwards, last = f.compare("ugt", *ends), f.binary("sub", nbytes, 1)

    def move(count: Value) -> None:
        at = f.select(backwards, f.binary("sub", last, count), count)
        f.store(f.load("i8", f.offset(source, at), 1, volatile), f.offset(target, at), 1, volatile)

    _count(f, zero("i64"), nbytes, 1, move)


def _generic(f: Builder, address: Value) -> Value:
    return f.cast("addrspacecast", address, pointer(GENERIC))


@expands("memmove")
def _move(f: Builder, inst: Instruction, target: Value, source: Value, nbytes: Value, volatile: Value) -> Value:
    spaces, is_volatile = {space_of(target.type), space_of(source.type)}, bool(volatile.integer)
    if CONSTANT in spaces or (len(spaces) == 2 and spaces <= {PRIVATE, GLOBAL, LOCAL}):
        return _copy(f, inst)
    if nbytes.integer is None or not 0 < nbytes.integer <= _MAX_STAGED_BYTES:
        operands = [target, source, f.resize(nbytes, "i64")]
        return call_helper(f, f"move.{is_volatile}", operands, partial(_move_bytes, is_volatile))
    alignment = min(inst.alignment_of(0), inst.alignment_of(1))
    staged = f.alloca(array(nbytes.integer), alignment)
    f.copy(staged, source, nbytes.integer, alignment, is_volatile)
    f.copy(target, staged, nbytes.integer, alignment, is_volatile)
    return NOTHING


def _load_if(alignment: int, f: Builder, wanted: Value, address: Value, otherwise: Value) -> Value:
    with f.when(wanted):
        f.ret(f.load(otherwise.type, address, alignment))
    return otherwise


def _store_if(alignment: int, f: Builder, wanted: Value, address: Value, value: Value) -> None:
    with f.when(wanted):
        f.store(value, address, alignment)


@expands("masked.load masked.store masked.gather masked.scatter masked.expandload masked.compressstore")
def _masked(f: Builder, inst: Instruction, *operands: Value) -> Value:
    stores = inst.type == "void"
    data, base, mask = operands if stores else (operands[2], *operands[:2])
    if width(data.type) % 8:
        raise UnsupportedError(f"the lanes of {data.type} are not whole bytes", remedy="use lanes of 8 bits")
    size, packs = width(data.type) // 8, "press" in inst.intrinsic or "expand" in inst.intrinsic
    alignment = min(inst.alignment_of(stores), size & -size)
    access = partial(_store_if if stores else _load_if, alignment)
    addresses, result = f.split(base), data
    for at, (wanted, lane) in enumerate(zip(f.split(mask), f.split(data), strict=True)):
        done = call_helper(f, f"{'store' if stores else 'load'}.{alignment}", [wanted, addresses[at], lane], access)
        result = NOTHING if stores else f.insert(result, done, at)
        if not lanes(base.type):
            step = f.select(wanted, constant("i64", size), 0) if packs else size
            addresses.append(f.offset(addresses[at], step))
    return result
