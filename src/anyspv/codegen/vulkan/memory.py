"""Untyped bytes, on top of Vulkan's typed memory.

Every pointer is a 64-bit number. A global or constant one is a buffer device address. A local or private one is an
offset into one array, under a tag that no device address has, so a cast between address spaces changes nothing.
"""

from collections.abc import Callable, Iterator
from functools import cache, reduce
from operator import or_
from typing import Any, NamedTuple

from anyspv.codegen.ir import Access
from anyspv.codegen.vulkan.builder import Builder, Value
from anyspv.spirv.grammar import Capability, Decoration, Enumerant, MemoryAccess, Op, Scope, StorageClass
from anyspv.spirv.instruction import NO_ID, Id

LOCAL_TAG, PRIVATE_TAG = 0x40000001, 0x40000002  # the high half of the address

_GLOBAL_FEATURES = {
    1: ("storageBuffer8BitAccess", Capability.StorageBuffer8BitAccess),
    2: ("storageBuffer16BitAccess", Capability.StorageBuffer16BitAccess),
}
_LOCAL_FEATURES = {
    1: ("workgroupMemoryExplicitLayout8BitAccess", Capability.WorkgroupMemoryExplicitLayout8BitAccessKHR),
    2: ("workgroupMemoryExplicitLayout16BitAccess", Capability.WorkgroupMemoryExplicitLayout16BitAccessKHR),
}


class Region(NamedTuple):
    """One kind of memory."""

    storage: Enumerant
    sizes: tuple[int, ...]  # of the accesses that it offers, in bytes, ascending
    pointer: Callable[[Value, int], Value]  # to the unsigned integer of that size at that address
    scope: Enumerant | None = None  # who else can reach it
    tag: int | None = None


def _sizes(builder: Builder, features: dict[int, tuple[str, Enumerant]]) -> tuple[int, ...]:
    return (*(size for size, (name, _) in features.items() if builder.has(name)), 4, 8)


def global_region(builder: Builder) -> Region:
    storage = StorageClass.PhysicalStorageBuffer

    def pointer(address: Value, size: int) -> Value:
        if size in _GLOBAL_FEATURES:
            builder.require(*_GLOBAL_FEATURES[size])
        return builder.emit(Op.ConvertUToPtr, builder.pointer_type(storage, f"i{8 * size}"), address)

    return Region(storage, _sizes(builder, _GLOBAL_FEATURES), pointer, Scope.QueueFamily)


def _array_pointer(
    builder: Builder, storage: Enumerant, variable: Callable[[int], Id], *members: Value
) -> Callable[[Value, int], Value]:
    """`variable` declares the array for one size of access, when that is first needed."""
    variable = cache(variable)

    def pointer(address: Value, size: int) -> Value:
        index = address.to("i32") >> (size.bit_length() - 1)
        element = builder.pointer_type(storage, f"i{8 * size}")
        return builder.emit(Op.AccessChain, element, variable(size), *members, index)

    return pointer


def _block(builder: Builder, storage: Enumerant, size: int, length: Id) -> Id:
    """A variable whose one member is an array with an explicit layout."""
    array = builder.declare(Op.TypeArray, NO_ID, builder.type(f"i{8 * size}"), length)
    block = builder.declare(Op.TypeStruct, NO_ID, array)
    builder.decorate(array, Decoration.ArrayStride, size)
    builder.decorate(block, Decoration.Block)
    builder.declare(Op.MemberDecorate, NO_ID, block, 0, Decoration.Offset, 0)
    return builder.global_variable(storage, block)


def push_constant_region(builder: Builder, nbytes: int) -> Region:
    storage = StorageClass.PushConstant

    def variable(size: int) -> Id:
        return _block(builder, storage, size, builder.constant("i32", nbytes // size).id)

    return Region(storage, (4,), _array_pointer(builder, storage, variable, builder.constant("i32", 0)))


def private_region(builder: Builder, nbytes: int) -> Region:
    storage = StorageClass.Function

    def variable(size: int) -> Id:
        length = builder.constant("i32", nbytes // size + 1)
        return builder.function_variable(builder.declare(Op.TypeArray, NO_ID, builder.type("i32"), length))

    return Region(storage, (4,), _array_pointer(builder, storage, variable), tag=PRIVATE_TAG)


def local_region(builder: Builder, nbytes: Callable[[], Value], long_atomics: bool) -> Region:
    """Arrays of each size over the same bytes if the device allows that, and otherwise one array of words."""
    storage, overlaid = StorageClass.Workgroup, builder.has("workgroupMemoryExplicitLayout")

    def variable(size: int) -> Id:
        length = builder.declare(Op.SpecConstantOp, "i32", Op.UDiv, nbytes(), builder.constant("i32", size))
        if not overlaid:
            array = builder.declare(Op.TypeArray, NO_ID, builder.type(f"i{8 * size}"), length)
            return builder.global_variable(storage, array)
        builder.require("workgroupMemoryExplicitLayout", Capability.WorkgroupMemoryExplicitLayoutKHR)
        if size in _LOCAL_FEATURES:
            builder.require(*_LOCAL_FEATURES[size])
        builder.decorate(block := _block(builder, storage, size, length), Decoration.Aliased)
        return block

    sizes = _sizes(builder, _LOCAL_FEATURES) if overlaid else (8 if long_atomics else 4,)
    members = [builder.constant("i32", 0)] * overlaid
    return Region(storage, sizes, _array_pointer(builder, storage, variable, *members), Scope.Workgroup, LOCAL_TAG)


def holder_of(size: int) -> str:
    return "i64" if size > 4 else "i32"


class Slice(NamedTuple):
    """A few bytes within a word."""

    pointer: Value  # to the word
    word: str
    size: int
    shift: Value | int

    @classmethod
    def at(cls, region: Region, address: Value, size: int) -> "Slice":
        """In the smallest word that atomics can work on."""
        word = next(offered for offered in region.sizes if offered >= max(size, 4))
        if word == size:
            return cls(region.pointer(address, word), holder_of(word), size, 0)
        shift = (address.to("i32") & (word - 1)) << 3
        return cls(region.pointer(address & -word, word), holder_of(word), size, shift)

    @property
    def is_whole(self) -> bool:
        return self.word == f"i{8 * self.size}"

    def taken_from(self, word: Value) -> Value:
        return word if self.is_whole else (word >> self.shift & (1 << 8 * self.size) - 1).to(holder_of(self.size))

    def placed(self, value: Value) -> Value:
        return value.to(self.word) << self.shift

    def others(self) -> Value:
        """A mask of the rest of the word."""
        return ~self.placed(self.pointer.builder.constant(self.word, (1 << 8 * self.size) - 1))


def _operands(builder: Builder, region: Region, alignment: int, volatile: bool, publish: Enumerant) -> list[Any]:
    """Shared memory is marked as such, or barriers would not order it."""
    if region.scope is None:
        return []
    flags, parameters = MemoryAccess.NonPrivatePointer | 0, list[Any]()
    if region.storage is StorageClass.PhysicalStorageBuffer:
        flags, parameters = flags | MemoryAccess.Aligned, [alignment]
    if volatile:
        flags |= MemoryAccess.Volatile | publish
        parameters.append(builder.constant("i32", region.scope))
    return [flags, *parameters]


def _pieces(region: Region, size: int, alignment: int) -> Iterator[tuple[int, int, int]]:
    """The offset, size and alignment of each naturally aligned access that makes up one of `size` bytes."""
    at = 0
    while at < size:
        known = (alignment | at) & -(alignment | at)
        step = min(known, region.sizes[-1], 1 << ((size - at).bit_length() - 1))
        yield at, step, known
        at += step


def load(region: Region, address: Value, size: int, access: Access) -> Value:
    """Up to 8 bytes, zero-extended."""
    builder, parts = address.builder, []

    def read(pointer: Value, type_: str, alignment: int) -> Value:
        operands = _operands(builder, region, alignment, access.volatile, MemoryAccess.MakePointerVisible)
        return builder.emit(Op.Load, type_, pointer, *operands)

    for at, step, alignment in _pieces(region, size, access.alignment):
        if step in region.sizes:
            part = read(region.pointer(address + at, step), f"i{8 * step}", alignment)
        else:
            within = Slice.at(region, address + at, step)
            part = within.taken_from(read(within.pointer, within.word, 4))
        parts.append(part.to(holder_of(size)) << 8 * at)
    return reduce(or_, parts)


def store(region: Region, address: Value, size: int, access: Access, value: Value) -> None:
    builder = address.builder
    for at, step, alignment in _pieces(region, size, access.alignment):
        part = value >> 8 * at
        if step in region.sizes:
            operands = _operands(builder, region, alignment, access.volatile, MemoryAccess.MakePointerAvailable)
            builder.do(Op.Store, region.pointer(address + at, step), part.to(f"i{8 * step}"), *operands)
            continue
        within = Slice.at(region, address + at, step)
        placed = within.placed(part & (1 << 8 * step) - 1)
        if region.scope is None:
            builder.do(
                Op.Store, within.pointer, builder.emit(Op.Load, within.word, within.pointer) & within.others() | placed
            )
        else:  # other work-items may be writing the rest of the word
            relaxed = builder.constant("i32", region.scope), builder.constant("i32", 0)
            builder.emit(Op.AtomicAnd, within.word, within.pointer, *relaxed, within.others())
            builder.emit(Op.AtomicOr, within.word, within.pointer, *relaxed, placed)
