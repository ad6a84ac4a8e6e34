"""Where the scalars of an LLVM type lie in memory."""

from functools import lru_cache

from anyspv.codegen import ir
from anyspv.llvm.ir.types import Aggregate, aggregate
from anyspv.spirv.types import align_up


def alignment_of(type_: str) -> int:
    if (whole := aggregate(type_)) is None:
        return min(8, 1 << (ir.size_of(type_) - 1).bit_length())
    if whole.kind == "vector":
        return 1 << (sum(map(ir.size_of, scalars(type_))) - 1).bit_length()
    return 1 if whole.kind == "packed" else max(map(alignment_of, whole.members), default=1)


def member_offsets(whole: Aggregate) -> list[int]:
    """Where each field of a struct starts, then where the last one ends."""
    offsets, end = [], 0
    for member in whole.members:
        offsets.append(end if whole.kind == "packed" else align_up(end, alignment_of(member)))
        end = offsets[-1] + size_of(member)
    return [*offsets, end]


@lru_cache(maxsize=1024)
def size_of(type_: str) -> int:
    """Bytes from one array element to the next."""
    whole = aggregate(type_)
    return align_up(member_offsets(whole)[-1] * whole.length if whole else ir.size_of(type_), alignment_of(type_))


def scalars(type_: str) -> list[str]:
    if (whole := aggregate(type_)) is None:
        return [type_]
    return [scalar for member in whole.members for scalar in scalars(member)] * whole.length


def scalar_offsets(type_: str) -> list[int]:
    if (whole := aggregate(type_)) is None:
        return [0]
    if whole.kind in ("vector", "array"):
        step, within = size_of(whole.members[0]), scalar_offsets(whole.members[0])
        return [n * step + offset for n in range(whole.length) for offset in within]
    pairs = zip(member_offsets(whole), whole.members, strict=False)
    return [start + offset for start, member in pairs for offset in scalar_offsets(member)]
