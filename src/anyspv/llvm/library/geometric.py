"""Lengths and directions. The plain formula serves unless its sum of squares overflows or underflows."""

from collections.abc import Callable, Sequence
from functools import partial, reduce

from anyspv.llvm.library.call import Call
from anyspv.llvm.library.expression import Value, branch, select
from anyspv.llvm.library.floats import copysign, mad, outside, sqrt
from anyspv.llvm.library.scalars import FLOAT, HALF, INF

Vector = Sequence[Value]


def _instruction(function: Callable[..., Vector], operands: int = 1) -> Callable[[Call], Vector]:
    """The instruction that applies `function` to float vectors of one type."""

    def write(call: Call) -> Vector:
        call.expect(operands)
        type = call.shape(0).scalar
        call.require(type.is_float and call.shape(0) == call.shape(operands - 1))
        call.require(function is not _cross or call.shape(0).lanes in (3, 4))
        working = FLOAT if type is HALF else type
        vectors = ([lane.to(working) for lane in call.lanes(index)] for index in range(operands))
        return [lane.to(type) for lane in function(*vectors)]

    return write


def _squares(vector: Vector) -> Value:
    return reduce(lambda total, x: mad(x, x, total), vector[1:], vector[0] * vector[0])


def _out_of_range(squares: Value) -> Value:
    type = squares.type
    return outside(squares, type.smallest_normal / type.epsilon, INF)


def _rescaling(squares: Value) -> Value:
    """A power of two that brings a vector with such a sum of squares into range."""
    factor = 2.0 ** (squares.type.bias * 3 // 4)
    return select(squares < 1, factor, squares.like(1 / factor))


def _any_infinite(vector: Vector) -> Value:
    return reduce(lambda found, x: found | (abs(x) == INF), vector[1:], abs(vector[0]) == INF)


def _length(vector: Vector, fast: bool = False) -> Vector:
    squares = _squares(vector)

    def rescaled() -> Vector:
        factor = _rescaling(squares)
        return [select(_any_infinite(vector), INF, sqrt(_squares([x * factor for x in vector])) / factor)]

    return [sqrt(squares)] if fast else branch(_out_of_range(squares), rescaled, [sqrt(squares)])


def hypot(x: Value, y: Value) -> Value:
    return _length([x, y])[0]


def _distance(p: Vector, q: Vector, fast: bool = False) -> Vector:
    return _length([a - b for a, b in zip(p, q, strict=True)], fast)


def _normalize(vector: Vector, fast: bool = False) -> Vector:
    squares = _squares(vector)

    def rescaled() -> Vector:
        factor, infinite = _rescaling(squares), _any_infinite(vector)
        lanes = [select(infinite, select(abs(x) == INF, copysign(1, x), x * 0), x * factor) for x in vector]
        return [_squares(lanes), *lanes]

    if not fast:
        squares, *vector = branch(_out_of_range(squares), rescaled, [squares, *vector])
    inverse = select(squares == 0, 1, 1 / sqrt(squares))
    return [x * inverse for x in vector]


def _cross(p: Vector, q: Vector) -> Vector:
    # Unfused, so that the product of a vector with itself is exactly 0.
    lanes = [p[j] * q[k] - p[k] * q[j] for j, k in ((1, 2), (2, 0), (0, 1))]
    return [*lanes, p[0].like(0)][: len(p)]


cross = _instruction(_cross, 2)
length, fast_length = _instruction(_length), _instruction(partial(_length, fast=True))
distance, fast_distance = _instruction(_distance, 2), _instruction(partial(_distance, fast=True), 2)
normalize, fast_normalize = _instruction(_normalize), _instruction(partial(_normalize, fast=True))
