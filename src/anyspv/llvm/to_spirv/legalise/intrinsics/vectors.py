"""Intrinsics that combine or move the lanes of vectors."""

from collections.abc import Sequence
from functools import partial, reduce

from anyspv.errors import UnsupportedError
from anyspv.llvm.ir.builder import Builder
from anyspv.llvm.ir.constants import constant, integers, poison
from anyspv.llvm.ir.model import BINARY, Instruction, Value
from anyspv.llvm.ir.types import lanes, scalar, vector
from anyspv.llvm.to_spirv.legalise.intrinsics.table import expands, intrinsic

_EXTREMES = {"fmin": "minnum", "fmax": "maxnum"}


def _gathered(f: Builder, parts: Sequence[Value]) -> Value:
    """A vector, even of one lane."""
    return f.join(parts) if parts[1:] else f.insert(poison(vector(1, parts[0].type)), parts[0], 0)


def _known(value: Value) -> int:
    if value.integer is None:
        raise UnsupportedError("its offset is not a constant", remedy="use shufflevector")
    return value.integer


@expands("vector.reduce.*")
def _reduce(f: Builder, inst: Instruction, *operands: Value) -> Value:
    name, parts = inst.intrinsic.rpartition(".")[2], [part for operand in operands for part in f.split(operand)]
    if name in BINARY:
        return f.fold(name, parts)
    return reduce(partial(intrinsic, f, _EXTREMES.get(name, name.removeprefix("f"))), parts)


@expands("vector.partial.reduce.add vector.partial.reduce.fadd")
def _reduce_partly(f: Builder, inst: Instruction, start: Value, more: Value) -> Value:
    count = lanes(start.type)
    runs = [f.shuffle(more, None, range(at, at + count)) for at in range(0, lanes(more.type), count)]
    return f.fold(inst.intrinsic.rpartition(".")[2], [start, *runs])


@expands("vector.reverse")
def _reverse(f: Builder, inst: Instruction, value: Value) -> Value:
    return f.shuffle(value, None, range(lanes(value.type))[::-1])


@expands("vector.splice vector.splice.left vector.splice.right")
def _splice(f: Builder, inst: Instruction, first: Value, second: Value, offset: Value) -> Value:
    count, known = lanes(first.type), _known(offset)
    start = count - known if inst.intrinsic.endswith("right") else known + count * (known < 0)
    return f.shuffle(first, second, range(start, start + count))


@expands("vector.extract")
def _extract(f: Builder, inst: Instruction, whole: Value, start: Value) -> Value:
    return f.shuffle(whole, None, range(_known(start), _known(start) + lanes(inst.type)))


@expands("vector.insert")
def _insert(f: Builder, inst: Instruction, whole: Value, part: Value, start: Value) -> Value:
    for at, lane in enumerate(f.split(part), _known(start)):
        whole = f.insert(whole, lane, at)
    return whole


@expands(" ".join(f"vector.interleave{count}" for count in range(2, 9)))
def _interleave(f: Builder, inst: Instruction, *operands: Value) -> Value:
    return f.join([lane for row in zip(*map(f.split, operands), strict=True) for lane in row])


@expands(" ".join(f"vector.deinterleave{count}" for count in range(2, 9)))
def _deinterleave(f: Builder, inst: Instruction, value: Value) -> Value:
    count = int(inst.intrinsic[-1])
    return f.record(*(f.shuffle(value, None, range(at, lanes(value.type), count)) for at in range(count)))


@expands("stepvector")
def _count_up(f: Builder, inst: Instruction) -> Value:
    return integers(scalar(inst.type), range(lanes(inst.type)))


@expands("get.active.lane.mask")
def _lanes_below(f: Builder, inst: Instruction, start: Value, end: Value) -> Value:
    room = f.resize(intrinsic(f, "usub.sat", end, start), "i64")
    return f.compare("ult", integers("i64", range(lanes(inst.type))), f.splat(room, lanes(inst.type)))


@expands("experimental.cttz.elts")
def _first_set_lane(f: Builder, inst: Instruction, value: Value, *_: Value) -> Value:
    result = constant(inst.type, lanes(value.type))
    for at, lane in reversed(list(enumerate(f.split(value)))):
        result = f.select(f.compare("ne", lane, 0), constant(inst.type, at), result)
    return result


@expands("matrix.transpose")
def _transpose(f: Builder, inst: Instruction, value: Value, rows: Value, columns: Value) -> Value:
    height = _known(rows)
    return f.shuffle(value, None, [at for row in range(height) for at in range(row, lanes(value.type), height)])


@expands("matrix.multiply")
def _multiply(f: Builder, inst: Instruction, left: Value, right: Value, rows: Value, inner: Value, _: Value) -> Value:
    """Matrices are stored column by column."""
    height, depth, first, second = _known(rows), _known(inner), f.split(left), f.split(right)
    add, multiply = ("add", "mul") if scalar(inst.type)[0] == "i" else ("fadd", "fmul")
    results = []
    for at in range(lanes(inst.type)):
        column, row = divmod(at, height)
        pairs = zip(first[row::height], second[column * depth :], strict=False)
        results.append(f.fold(add, [f.binary(multiply, *pair) for pair in pairs]))
    return _gathered(f, results)
