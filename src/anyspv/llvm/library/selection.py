"""The instructions that choose bits or lanes."""

from anyspv.llvm.library.call import Call
from anyspv.llvm.library.expression import Value, select


def _mask(call: Call, index: int) -> list[Value]:
    """An integer operand with the result's lanes."""
    shape = call.shape(index)
    call.require(not shape.scalar.is_float and shape.lanes == call.result.lanes)
    return call.lanes(index)


def select_(call: Call) -> list[Value]:
    call.expect(3)
    call.require(call.shape(0) == call.shape(1) == call.result)
    return [
        select(mask != 0 if call.result.lanes == 1 else mask < 0, b, a)
        for a, b, mask in zip(call.lanes(0), call.lanes(1), _mask(call, 2), strict=True)
    ]


def bitselect(call: Call) -> list[Value]:
    call.expect(3)
    call.require(call.shape(0) == call.shape(1) == call.shape(2))
    return [
        (a.signed & ~mask.signed | b.signed & mask.signed).view(a.type)
        for a, b, mask in zip(call.lanes(0), call.lanes(1), call.lanes(2), strict=True)
    ]


def pick(choices: list[Value], index: Value, count: int = 1) -> list[Value]:
    """choices[index : index + count], by a select for each bit of `index`, so that it needs no memory.

    Bits of `index` above those needed to reach the last choice are ignored.
    """
    for place in reversed(range((len(choices) - count).bit_length())):
        stride = 1 << place
        bit = index & stride != 0
        choices = [
            select(bit, choices[n + stride], near) if n + stride < len(choices) else near
            for n, near in enumerate(choices[: stride + count - 1])
        ]
    return choices


def _shuffle(call: Call, sources: int) -> list[Value]:
    call.expect(sources + 1)
    call.require(call.shape(0) == call.shape(sources - 1) and call.shape(0).lanes.bit_count() == 1)
    choices = [lane for index in range(sources) for lane in call.lanes(index)]
    return [pick(choices, index)[0] for index in _mask(call, sources)]


def shuffle(call: Call) -> list[Value]:
    return _shuffle(call, 1)


def shuffle2(call: Call) -> list[Value]:
    return _shuffle(call, 2)
