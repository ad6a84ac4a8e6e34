"""Accesses to records that lie side by side, as wide accesses and shuffles.

With a mask of the active lanes, they go in pieces of a pack's width: LLVM takes other masked vectors apart.
"""

from collections.abc import Iterator, Sequence

from anyspv.codegen import ir
from anyspv.codegen.cpu.gathers import masked_read, masked_write
from anyspv.codegen.cpu.interleave import Record, accessed_type, joined
from anyspv.codegen.cpu.operations import host_type
from anyspv.codegen.cpu.pack import Pack
from anyspv.llvm.ir.constants import zero
from anyspv.llvm.ir.model import Value


class _Elements:
    """From the first lane's first field on."""

    def __init__(self, pack: Pack, record: Record, row: int) -> None:
        self.pack, self.step, first = pack, record.step, min(record.fields.values())
        self.type = host_type(accessed_type(next(iter(record.fields))))
        self.places = [(distance - first) // ir.size_of(self.type) for distance in record.fields.values()]
        self._start = pack.out.offset(pack.scalar(record.base, row), first)

    def address(self, element: int) -> Value:
        return self.pack.out.offset(self._start, element * ir.size_of(self.type))

    def pieces(self, mask: Value) -> Iterator[tuple[range, Value, Value]]:
        """Each one's elements, address and mask."""
        width = self.pack.width
        for piece in (range(n * width, (n + 1) * width) for n in range(self.step)):
            picks = [at // self.step if at % self.step in self.places else width for at in piece]
            yield piece, self.address(piece.start), self.pack.out.shuffle(mask, zero(mask.type), picks)


def load_record(pack: Pack, record: Record, row: int, mask: Value | None) -> list[Value]:
    """Without a mask it loads up to the last lane's last field, as two halves that may overlap."""
    out, width, step, elements = pack.out, pack.width, record.step, _Elements(pack, record, row)
    wanted = [range(place, width * step, step) for place in elements.places]
    if mask is not None:
        zeros = zero(host_type(elements.type, width))
        whole = joined(out, [masked_read(out, "load", at, own, zeros) for _, at, own in elements.pieces(mask)])
        return [out.shuffle(whole, None, ats) for ats in wanted]
    count = width * step // 2
    second = (width - 1) * step + max(elements.places) + 1 - count
    low, high = (out.load(host_type(elements.type, count), elements.address(start), 1) for start in (0, second))
    return [out.shuffle(low, high, [at if at < count else count + at - second for at in ats]) for ats in wanted]


def store_record(pack: Pack, record: Record, row: int, mask: Value | None) -> list[Value]:
    out, step, elements = pack.out, record.step, _Elements(pack, record, row)
    stores = sorted(record.fields, key=record.fields.__getitem__)
    fields = joined(out, [pack.vector(store.args[1], row) for store in stores])

    def interleaved(piece: Sequence[int]) -> Value:
        return out.shuffle(fields, None, [at % step * pack.width + at // step for at in piece])

    if mask is None:
        out.store(interleaved(range(step * pack.width)), elements.address(0), 1)
    for piece, address, own in elements.pieces(mask) if mask else ():
        masked_write(out, "store", interleaved(piece), address, own)
    return []
