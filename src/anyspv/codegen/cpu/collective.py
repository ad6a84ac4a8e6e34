"""Operations that work-items do one after another, or all together: atomics, inline assembly and sub-groups."""

from collections.abc import Sequence
from functools import partial, reduce

from anyspv.codegen import ir
from anyspv.codegen.cpu.lane_loop import for_each_lane
from anyspv.codegen.cpu.operations import host_type, operate
from anyspv.codegen.cpu.pack import Pack
from anyspv.codegen.cpu.retries import Recipe
from anyspv.codegen.ir import Node
from anyspv.llvm.defining import combine
from anyspv.llvm.ir.builder import Builder
from anyspv.llvm.ir.constants import from_bits
from anyspv.llvm.ir.model import Value
from anyspv.llvm.ir.types import lanes

# From an atomicrmw's name for an operation to the name in llvm/primitives.py.
_GROUP_NAMES = {"min": "smin", "max": "smax"}
_EXACTLY_REORDERED = frozenset({"add", "sub", "and", "or", "xor", "min", "max", "umin", "umax"})
_FAILURE_ORDERINGS = {"release": "monotonic", "acq_rel": "acquire"}
_FLOAT_ONES = {"half": 0x3C00, "float": 0x3F800000, "double": 0x3FF << 52}


def _identity(op: str, type_: str) -> Value:
    sign = 1 << (ir.bits(type_) - 1)
    table = {"mul": 1, "and": -1, "umin": -1, "smin": sign - 1, "smax": sign}
    # A quiet NaN, since minnum and maxnum return their other operand.
    table |= {"fadd": sign, "fmul": _FLOAT_ONES.get(type_, 0), "fmin": sign - 1, "fmax": sign - 1}
    return from_bits(type_, table.get(op, 0))


def _active_values(pack: Pack, op: str, value: Node, row: int) -> Value:
    mask, idle = pack.active(pack.mask, row, pack.rows), pack.out.splat(_identity(op, value.type), pack.width)
    return pack.out.select(mask, pack.vector(value, row), idle)


def _reduce(pack: Pack, op: str, value: Node) -> Value:
    out = pack.out
    total = reduce(partial(combine, out, op), [_active_values(pack, op, value, row) for row in range(pack.rows)])
    while half := lanes(total.type) // 2:
        total = combine(out, op, *[out.shuffle(total, None, range(start, start + half)) for start in (0, half)])
    return out.extract(total, 0)


def _scan(pack: Pack, op: str, value: Node) -> Value:
    out, total = pack.out, _active_values(pack, op, value, 0)
    idle = out.splat(_identity(op, value.type), pack.width)
    for distance in (1 << n for n in range(pack.width.bit_length() - 1)):
        picks = [lane - distance if lane >= distance else pack.width + lane for lane in range(pack.width)]
        total = combine(out, op, out.shuffle(total, idle, picks), total)
    return total


def _shuffle(pack: Pack, node: Node) -> Value:
    out, (value, index) = pack.out, node.args
    source = pack.vector(value, 0)

    def pick(lane: Value) -> Value:
        return out.extract(source, out.binary("urem", lane, pack.width))

    if not pack.shapes[index].by_lane:
        return pick(pack.scalar(index, 0))
    return out.each_lane(out.freeze(pack.vector(index, 0)), pick)


def write_subgroup(pack: Pack, node: Node) -> None:
    """A sub-group is a pack of one row. Its lanes move in step, so its barrier is no instruction at all."""
    _, kind, *rest = node.attr.split(".")
    if kind == "barrier":
        return
    if kind == "ballot":
        result = pack.out.resize(pack.bits(_active_values(pack, "or", node.args[0], 0)), "i64")
    elif pack.width == 1:
        result = pack.scalar(node.args[0], 0)
    elif kind == "shuffle":
        result = _shuffle(pack, node)
    else:
        result = (_scan if kind == "scan" else _reduce)(pack, rest[0], node.args[0])
    (pack.vectors if pack.shapes[node].varying else pack.scalars)[node] = [result]


def _follow_recipe(out: Builder, node: Node, operands: Sequence[Value]) -> Value:
    (address, *given), (inputs, steps, result), ordering = operands, node.attr.operation, node.attr.ordering

    def new_from(old: Value) -> Value:
        values = dict(zip(inputs, [out.reinterpret(old, host_type(inputs[0].type)), *given], strict=True))
        for step in steps:
            values[step] = operate(out, step, [values[arg] for arg in step.args])
        return values[result]

    if not ordering:
        out.store(new_from(old := out.load(node.type, address)), address)
        return old
    first = out.load(node.type, address, ir.size_of(node.type), False, "monotonic")
    preheader, again, done = out.block, out.next_block(), out.fresh()
    old = out.phi(node.type, [(first, preheader)])
    found = out.compare_exchange(address, old, new_from(old), ordering, _FAILURE_ORDERINGS.get(ordering, ordering))
    out.feed(old, found)
    out.branch(out.compare("eq", found, old), done, again)
    out.start(done)
    return old


def _one_item(out: Builder, node: Node, operands: Sequence[Value]) -> Value:
    if node.op == "asm":
        return out.call(host_type(node.type), node.attr, operands)
    if isinstance(node.attr.operation, Recipe):
        return _follow_recipe(out, node, operands)
    access, (address, *_, new) = node.attr, operands
    if access.ordering and node.op == "atomicrmw":
        return out.update(access.operation, address, new, access.ordering)
    if access.ordering:
        failure = _FAILURE_ORDERINGS.get(access.ordering, access.ordering)
        return out.compare_exchange(address, operands[1], new, access.ordering, failure)
    old = out.load(new.type, address)
    if node.op == "cmpxchg":
        new = out.select(out.compare("eq", operands[1], old), new, old)
    elif access.operation != "xchg":
        new = combine(out, _GROUP_NAMES.get(access.operation, access.operation), old, new)
    out.store(new, address)
    return old


def write_serial(pack: Pack, node: Node, is_used: bool) -> None:
    """An atomic or inline assembly, for each active work-item in order."""
    action = partial(_one_item, pack.out, node)
    if pack.width * pack.rows == 1:
        pack.scalars[node] = [action([pack.scalar(arg, 0) for arg in node.args])]
        return
    if node.op == "atomicrmw" and not is_used and str(node.attr.operation) in _EXACTLY_REORDERED:
        address, value = node.args
        if not (pack.shapes[address].by_lane or pack.shapes[address].by_row):
            op = (_GROUP_NAMES | {"sub": "add"}).get(node.attr.operation, node.attr.operation)
            action([pack.scalar(address, 0), _reduce(pack, op, value)])
            return
    pack.vectors[node] = for_each_lane(pack, node.args, pack.rows, node.type if is_used else "void", action)
