"""The built-in variables, from the primitives."""

from collections.abc import Callable, Sequence

from anyspv.errors import UnsupportedError
from anyspv.llvm.ir.builder import Builder
from anyspv.llvm.ir.constants import constant
from anyspv.llvm.ir.model import Value
from anyspv.llvm.ir.types import is_float, is_pointer, lanes, like, scalar
from anyspv.llvm.primitives import BARRIER, PURE
from anyspv.spirv.grammar import BuiltIn, Enumerant

_PER_DIMENSION = {
    BuiltIn.GlobalInvocationId: "global_id",
    BuiltIn.LocalInvocationId: "local_id",
    BuiltIn.WorkgroupId: "group_id",
    BuiltIn.GlobalSize: "global_size",
    BuiltIn.WorkgroupSize: "local_size",
    BuiltIn.EnqueuedWorkgroupSize: "enqueued_local_size",
    BuiltIn.NumWorkgroups: "group_count",
    BuiltIn.GlobalOffset: "global_offset",
}


def barrier(f: Builder) -> None:
    f.external("void", "@anyspv.barrier", [], BARRIER)


def dimensions(f: Builder, name: str) -> list[Value]:
    return [f.external("i64", f"@anyspv.{name}.{dimension}", [], PURE) for dimension in range(3)]


def linear(f: Builder, ids: Sequence[Value], sizes: Sequence[Value]) -> Value:
    total = ids[-1]
    for index in reversed(range(len(ids) - 1)):
        total = f.binary("add", f.binary("mul", total, sizes[index]), ids[index])
    return total


def local_index(f: Builder) -> Value:
    return linear(f, dimensions(f, "local_id"), dimensions(f, "local_size"))


def local_count(f: Builder, name: str = "local_size") -> Value:
    x, y, z = dimensions(f, name)
    return f.binary("mul", f.binary("mul", x, y), z)


def _global_index(f: Builder) -> Value:
    pairs = zip(dimensions(f, "global_id"), dimensions(f, "global_offset"), strict=True)
    return linear(f, [f.fold("sub", pair) for pair in pairs], dimensions(f, "global_size"))


def subgroup_max_size(f: Builder) -> Value:
    return f.external("i32", "@anyspv.subgroup_max_size", [], PURE)


def subgroup_id(f: Builder) -> Value:
    return f.binary("udiv", f.resize(local_index(f), "i32"), subgroup_max_size(f))


def subgroup_lane(f: Builder) -> Value:
    return f.binary("urem", f.resize(local_index(f), "i32"), subgroup_max_size(f))


def subgroup_count(f: Builder, name: str = "local_size") -> Value:
    last = f.binary("sub", f.resize(local_count(f, name), "i32"), 1)
    return f.binary("add", f.binary("udiv", last, subgroup_max_size(f)), 1)


def subgroup_size(f: Builder) -> Value:
    """Less than the maximum in a last, partial sub-group."""
    before = f.binary("mul", subgroup_id(f), subgroup_max_size(f))
    return f.intrinsic("umin", subgroup_max_size(f), f.binary("sub", f.resize(local_count(f), "i32"), before))


def mask_through(f: Builder, lane: Value) -> Value:
    """Bits 0 to `lane`."""
    return f.binary("sub", f.binary("shl", constant("i64", 2), f.resize(lane, "i64")), 1)


def mask_below(f: Builder) -> Value:
    return f.binary("lshr", mask_through(f, subgroup_lane(f)), 1)


def mask_of_subgroup(f: Builder) -> Value:
    return mask_through(f, f.binary("sub", subgroup_size(f), 1))


def mask_as_vector(f: Builder, mask: Value) -> Value:
    halves = [f.resize(half, "i32") for half in (mask, f.binary("lshr", mask, 32))]
    return f.join(halves + [constant("i32", 0)] * 2)


_SCALARS: dict[Enumerant, Callable[[Builder], Value]] = {
    BuiltIn.WorkDim: lambda f: f.external("i32", "@anyspv.work_dim", [], PURE),
    BuiltIn.GlobalLinearId: _global_index,
    BuiltIn.LocalInvocationIndex: local_index,
    BuiltIn.SubgroupSize: subgroup_size,
    BuiltIn.SubgroupMaxSize: subgroup_max_size,
    BuiltIn.NumSubgroups: subgroup_count,
    BuiltIn.NumEnqueuedSubgroups: lambda f: subgroup_count(f, "enqueued_local_size"),
    BuiltIn.SubgroupId: subgroup_id,
    BuiltIn.SubgroupLocalInvocationId: subgroup_lane,
}
_MASKS: dict[Enumerant, Callable[[Builder], Value]] = {
    BuiltIn.SubgroupEqMask: lambda f: f.binary("add", mask_below(f), 1),
    BuiltIn.SubgroupLtMask: mask_below,
    BuiltIn.SubgroupLeMask: lambda f: mask_through(f, subgroup_lane(f)),
    BuiltIn.SubgroupGeMask: lambda f: f.binary("xor", mask_of_subgroup(f), mask_below(f)),
    BuiltIn.SubgroupGtMask: lambda f: f.binary("xor", mask_of_subgroup(f), mask_through(f, subgroup_lane(f))),
}


def builtin_value(f: Builder, builtin: Enumerant, type_: str) -> Value:
    if builtin in _PER_DIMENSION:
        value = f.join(dimensions(f, _PER_DIMENSION[builtin]))
    elif builtin in _MASKS:
        value = mask_as_vector(f, _MASKS[builtin](f))
    elif builtin in _SCALARS:
        value = _SCALARS[builtin](f)
    else:
        raise UnsupportedError(f"the built-in {builtin} is not supported", remedy="see docs/language.md")
    if lanes(type_) != lanes(value.type) or is_float(type_) or is_pointer(type_):
        raise UnsupportedError(f"the built-in {builtin} cannot have type {type_}", remedy=f"declare it as {value.type}")
    return f.resize(value, like(value.type, scalar(type_)))
