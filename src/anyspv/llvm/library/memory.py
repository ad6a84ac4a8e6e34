"""Loads and stores of vectors that are aligned only as their elements are, and of half."""

from functools import partial

from anyspv.llvm.ir import model as ll
from anyspv.llvm.library.call import LANE_COUNTS, Call, Shape
from anyspv.llvm.library.conversions import convert_float
from anyspv.llvm.library.expression import Value
from anyspv.llvm.library.scalars import HALF, SIGNED
from anyspv.spirv.grammar import FPRoundingMode


def _address(call: Call, index: int, stored: Shape, padded: bool) -> ll.Value:
    """The address that an offset operand and the pointer after it select. `padded` gives 3 lanes the room of 4."""
    shape = call.shape(index)
    call.require(not shape.scalar.is_float and shape.lanes == 1)
    offset = call.lanes(index)[0].unsigned.to(SIGNED[64])
    stride = 4 if padded and stored.lanes == 3 else stored.lanes
    return call.code.offset(call.pointer(index + 1), (offset * (stride * stored.scalar.width // 8)).raw)


def _load(call: Call, *, half: bool = False, counted: bool = True, padded: bool = False) -> list[Value]:
    call.expect(2, literals=counted)
    scalar, lanes = call.result.scalar, call.literals[0] if counted else 1
    call.require(lanes in LANE_COUNTS and (scalar.is_float or not half))
    stored = Shape(HALF if half else scalar, lanes)
    return [lane.to(scalar) for lane in call.load(stored, _address(call, 0, stored, padded))]


def _store(call: Call, *, half: bool = False, rounded: bool = False, padded: bool = False) -> list[Value]:
    call.expect(3, literals=rounded)
    lanes = call.lanes(0)
    if half:
        mode = FPRoundingMode.by_value.get(call.literals[0]) if rounded else FPRoundingMode.RTE
        if mode is None or not lanes[0].type.is_float:
            raise call.misfit()
        lanes = [convert_float(lane, HALF, mode) for lane in lanes]
    call.store(lanes, _address(call, 1, Shape(lanes[0].type, len(lanes)), padded))
    return []


vloadn = _load
vload_half = partial(_load, half=True, counted=False)
vload_halfn = partial(_load, half=True)
vloada_halfn = partial(_load, half=True, padded=True)

vstoren = _store
vstore_half = vstore_halfn = partial(_store, half=True)
vstore_half_r = vstore_halfn_r = partial(_store, half=True, rounded=True)
vstorea_halfn = partial(_store, half=True, padded=True)
vstorea_halfn_r = partial(_store, half=True, rounded=True, padded=True)


def prefetch(call: Call) -> list[Value]:
    """Only a hint, and one that hardware prefetchers do not need."""
    call.expect(2)
    call.pointer(0)
    call.require(not call.shape(1).scalar.is_float)
    return []
