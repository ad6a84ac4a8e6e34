"""The sub-group primitives, on warps. `mask` has a bit for each lane that takes part."""

from anyspv.environments.cuda import WARP_SIZE
from anyspv.llvm.defining import combine
from anyspv.llvm.ir.builder import Builder
from anyspv.llvm.ir.constants import FALSE, TRUE, constant
from anyspv.llvm.ir.model import Value
from anyspv.llvm.ir.types import as_integers, vector, width
from anyspv.llvm.kernel.builtins import linear


def special_register(f: Builder, name: str) -> Value:
    return f.external("i32", f"@llvm.nvvm.read.ptx.sreg.{name}")


def whole_warp(f: Builder) -> Value:
    """Every lane of this warp; the last warp of a block may be short."""
    ids, sizes = ([special_register(f, f"{name}.{axis}") for axis in "xyz"] for name in ("tid", "ntid"))
    left = f.binary("sub", f.fold("mul", sizes), f.binary("and", linear(f, ids, sizes), -WARP_SIZE))
    return f.binary("lshr", constant("i32", -1), f.intrinsic("usub.sat", constant("i32", WARP_SIZE), left))


def _shuffle(f: Builder, mask: Value, value: Value, lane: Value) -> Value:
    """The hardware moves 32 bits at a time."""

    def move(word: Value) -> Value:
        return f.external("i32", "@llvm.nvvm.shfl.sync.idx.i32", [mask, word, lane, constant("i32", WARP_SIZE - 1)])

    if width(value.type) == 64:
        return f.reinterpret(f.each_lane(f.reinterpret(value, vector(2, "i32")), move), value.type)
    bits = as_integers(value.type)
    return f.reinterpret(f.resize(move(f.resize(f.reinterpret(value, bits), "i32")), bits), value.type)


def _highest_bit(f: Builder, bits: Value) -> Value:
    """-1 if there is none."""
    return f.binary("sub", constant("i32", 31), f.intrinsic("ctlz", bits, FALSE))


def _scan(f: Builder, mask: Value, operation: str, total: Value) -> Value:
    """An inclusive scan over any set of lanes.

    Each lane links to the nearest one below it that takes part, and each step doubles the length of the links.
    """
    link = _highest_bit(f, f.binary("and", special_register(f, "lanemask.lt"), mask))
    for _ in range(WARP_SIZE.bit_length() - 1):
        theirs, further = _shuffle(f, mask, total, link), _shuffle(f, mask, link, link)
        linked = f.compare("sge", link, 0)
        total, link = f.select(linked, combine(f, operation, theirs, total), total), f.select(linked, further, -1)
    return total


def _ballot(f: Builder, mask: Value, condition: Value) -> Value:
    return f.external("i32", "@llvm.nvvm.vote.ballot.sync", [mask, condition])


def meet(f: Builder, number: Value) -> Value:
    """Wait until no lane has a lower number, and give the lanes that have this one.

    A vote waits for every lane that has not exited, and counts those that are at another copy of this code.
    """
    warp, again, search, found, done = whole_warp(f), f.next_block(), f.fresh(), f.fresh(), f.fresh()
    live = _ballot(f, warp, TRUE)
    f.jump(search)
    f.start(search)
    lowest = _shuffle(f, warp, number, _highest_bit(f, lanes := f.phi("i32", [(live, again)])))
    f.feed(lanes, lower := _ballot(f, warp, f.compare("ult", number, lowest)))
    f.branch(f.compare("ne", lower, 0), search, found)
    f.start(found)
    together = _ballot(f, warp, is_due := f.compare("eq", number, lowest))
    f.branch(is_due, done, again)
    f.start(done)
    return together


def warp_primitive(name: str, f: Builder, mask: Value, *operands: Value) -> Value:
    """Write `subgroup.NAME`."""
    kind, *rest = name.split(".")
    if kind == "barrier":
        return f.external("void", "@llvm.nvvm.bar.warp.sync", [mask])
    if kind == "ballot":
        return f.resize(_ballot(f, mask, *operands), "i64")
    if kind == "shuffle":
        return _shuffle(f, mask, *operands)
    scan = _scan(f, mask, rest[0], *operands)
    return scan if kind == "scan" else _shuffle(f, mask, scan, _highest_bit(f, mask))
