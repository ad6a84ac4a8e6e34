"""The sub-group primitives, on warps. Each body may use `%mask`, the lanes that take part."""

from collections.abc import Iterator

from anyspv.codegen import ir
from anyspv.environments.cuda import WARP_SIZE

_INTRINSICS = {"fmin": "minnum", "fmax": "maxnum", **{name: name for name in ("smin", "smax", "umin", "umax")}}


def special_register(name: str) -> str:
    return f"call i32 @llvm.nvvm.read.ptx.sreg.{name}()"


def _whole_mask() -> Iterator[str]:
    """Every lane of this warp; the last warp of a block may be short."""
    for axis in "xyz":
        yield f"%id.{axis} = {special_register(f'tid.{axis}')}"
        yield f"%size.{axis} = {special_register(f'ntid.{axis}')}"
    yield f"""
        %plane = mul i32 %size.x, %size.y
        %threads = mul i32 %plane, %size.z
        %by.y = mul i32 %id.y, %size.x
        %by.z = mul i32 %id.z, %plane
        %row = add i32 %by.y, %by.z
        %linear = add i32 %row, %id.x
        %first = and i32 %linear, -{WARP_SIZE}
        %left = sub i32 %threads, %first
        %absent = call i32 @llvm.usub.sat.i32(i32 {WARP_SIZE}, i32 %left)
        %mask = lshr i32 -1, %absent"""


def _shuffle(result: str, type_: str, value: str, lane: str) -> Iterator[str]:
    """The hardware moves 32 bits at a time."""
    width = ir.bits(type_)
    whole, count = f"i{max(width, 32)}", max(width // 32, 1)
    words = f"<{count} x i32>"
    yield f"{result}.bits = bitcast {type_} {value} to i{width}"
    yield f"{result}.wide = {'zext' if width < 32 else 'bitcast'} i{width} {result}.bits to {whole}"
    yield f"{result}.0 = bitcast {whole} {result}.wide to {words}"
    for n in range(count):
        yield f"{result}.out{n} = extractelement {words} {result}.{n}, i32 {n}"
        operands = f"i32 %mask, i32 {result}.out{n}, i32 {lane}, i32 {WARP_SIZE - 1}"
        yield f"{result}.in{n} = call i32 @llvm.nvvm.shfl.sync.idx.i32({operands})"
        yield f"{result}.{n + 1} = insertelement {words} {result}.{n}, i32 {result}.in{n}, i32 {n}"
    yield f"{result}.joined = bitcast {words} {result}.{count} to {whole}"
    yield f"{result}.narrow = {'trunc' if width < 32 else 'bitcast'} {whole} {result}.joined to i{width}"
    yield f"{result} = bitcast i{width} {result}.narrow to {type_}"


def _highest_bit(result: str, bits: str) -> Iterator[str]:
    """-1 if there is none."""
    yield f"{result}.zeros = call i32 @llvm.ctlz.i32(i32 {bits}, i1 false)"
    yield f"{result} = sub i32 31, {result}.zeros"


def _combine(operation: str, type_: str, left: str, right: str) -> str:
    if operation in _INTRINSICS:
        suffix = type_ if ir.is_integer(type_) else f"f{ir.bits(type_)}"
        return f"call {type_} @llvm.{_INTRINSICS[operation]}.{suffix}({type_} {left}, {type_} {right})"
    return f"{operation} {type_} {left}, {right}"


def _scan(operation: str, type_: str) -> Iterator[str]:
    """An inclusive scan of `%sum0` into `%scan`, over any set of lanes.

    Each lane links to the nearest one below it that takes part, and each step doubles the length of the links.
    """
    yield f"%lower = {special_register('lanemask.lt')}"
    yield "%below = and i32 %lower, %mask"
    yield from _highest_bit("%link0", "%below")
    steps = WARP_SIZE.bit_length() - 1
    for n in range(steps):
        yield from _shuffle(f"%theirs{n}", type_, f"%sum{n}", f"%link{n}")
        yield from _shuffle(f"%further{n}", "i32", f"%link{n}", f"%link{n}")
        yield f"%linked{n} = icmp sge i32 %link{n}, 0"
        yield f"%both{n} = {_combine(operation, type_, f'%theirs{n}', f'%sum{n}')}"
        yield f"%sum{n + 1} = select i1 %linked{n}, {type_} %both{n}, {type_} %sum{n}"
        yield f"%link{n + 1} = select i1 %linked{n}, i32 %further{n}, i32 -1"
    yield f"%scan = bitcast {type_} %sum{steps} to {type_}"


def warp_primitive(name: str, whole: bool) -> tuple[str, str, list[str]]:
    """Result type, parameters and body of `subgroup.NAME`, which leaves its value in `%result`.

    Lanes that have diverged need not meet again unless told to, so `whole` names them all rather than the active ones.
    """
    mask = list(_whole_mask()) if whole else ["%mask = call i32 @llvm.nvvm.activemask()"]
    match name.split("."):
        case ["barrier"]:
            return "void", "", [*mask, "call void @llvm.nvvm.bar.warp.sync(i32 %mask)"]
        case ["ballot"]:
            vote = "%votes = call i32 @llvm.nvvm.vote.ballot.sync(i32 %mask, i1 %vote)"
            return "i64", "i1 %vote", [*mask, vote, "%result = zext i32 %votes to i64"]
        case ["shuffle", type_]:
            return type_, f"{type_} %value, i32 %lane", [*mask, *_shuffle("%result", type_, "%value", "%lane")]
        case ["scan", operation, type_]:
            ending = [f"%result = bitcast {type_} %scan to {type_}"]
        case ["reduce", operation, type_]:
            ending = [*_highest_bit("%last", "%mask"), *_shuffle("%result", type_, "%scan", "%last")]
        case _:
            raise KeyError(name)
    return type_, f"{type_} %sum0", [*mask, *_scan(operation, type_), *ending]
