"""Operations that work-items do one after another, or all together: atomics, inline assembly and sub-groups."""

from collections.abc import Sequence
from functools import partial

from anyspv.codegen import ir
from anyspv.codegen.cpu.builder import Builder
from anyspv.codegen.cpu.lane_loop import for_each_lane
from anyspv.codegen.cpu.operations import constant_text, host_type
from anyspv.codegen.cpu.pack import Pack
from anyspv.codegen.ir import Node, const

# From an atomicrmw's name for an operation to the name in llvm/primitives.py.
_GROUP_NAMES = {"min": "smin", "max": "smax"}
_INTRINSICS = {"smin": "smin", "smax": "smax", "umin": "umin", "umax": "umax", "fmin": "minnum", "fmax": "maxnum"}
_EXACTLY_REORDERED = frozenset({"add", "sub", "and", "or", "xor", "min", "max", "umin", "umax"})
_FAILURE_ORDERINGS = {"release": "monotonic", "acq_rel": "acquire"}
_FLOAT_ONES = {"half": 0x3C00, "float": 0x3F800000, "double": 0x3FF << 52}


def _identity(op: str, type_: str) -> str:
    sign = 1 << (ir.bits(type_) - 1)
    table = {"mul": 1, "and": -1, "umin": -1, "smin": sign - 1, "smax": sign}
    # A quiet NaN, since minnum and maxnum return their other operand.
    table |= {"fadd": sign, "fmul": _FLOAT_ONES.get(type_, 0), "fmin": sign - 1, "fmax": sign - 1}
    return constant_text(const(type_, table.get(op, 0)))


def _combine(out: Builder, op: str, type_: str, left: str, right: str) -> str:
    if op in _INTRINSICS:
        return out.value(f"call {type_} @llvm.{_INTRINSICS[op]}({type_} {left}, {type_} {right})")
    return right if op == "xchg" else out.value(f"{op} {type_} {left}, {right}")


def _active_values(pack: Pack, op: str, value: Node, row: int) -> str:
    whole, mask = pack.vector_type(value), pack.active(pack.mask, row, pack.rows)
    idle = pack.out.splat(value.type, _identity(op, value.type), pack.width)
    return pack.out.value(f"select {pack.mask_type} {mask}, {whole} {pack.vector(value, row)}, {whole} {idle}")


def _reduce(pack: Pack, op: str, value: Node) -> str:
    out, width = pack.out, pack.width
    total, *others = (_active_values(pack, op, value, row) for row in range(pack.rows))
    for other in others:
        total = _combine(out, op, host_type(value.type, width), total, other)
    while width > 1:
        whole, width = host_type(value.type, width), width // 2
        halves = [out.shuffle(whole, total, "poison", range(start, start + width)) for start in (0, width)]
        total = _combine(out, op, host_type(value.type, width), *halves)
    return out.value(f"extractelement {host_type(value.type, 1)} {total}, i32 0")


def _scan(pack: Pack, op: str, value: Node) -> str:
    out, whole, total = pack.out, pack.vector_type(value), _active_values(pack, op, value, 0)
    idle = out.splat(value.type, _identity(op, value.type), pack.width)
    for distance in (1 << n for n in range(pack.width.bit_length() - 1)):
        picks = [lane - distance if lane >= distance else pack.width + lane for lane in range(pack.width)]
        total = _combine(out, op, whole, out.shuffle(whole, total, idle, picks), total)
    return total


def _shuffle(pack: Pack, node: Node) -> str:
    out, (value, index), whole = pack.out, node.args, pack.vector_type(node)
    source = pack.vector(value, 0)

    def pick(lane: str) -> str:
        return out.value(f"extractelement {whole} {source}, i32 {out.value(f'urem i32 {lane}, {pack.width}')}")

    if not pack.lanes[index].by_lane:
        return pick(pack.scalar(index, 0))
    result, indices = "poison", out.value(f"freeze {pack.vector_type(index)} {pack.vector(index, 0)}")
    for lane in range(pack.width):
        picked = pick(out.value(f"extractelement {pack.vector_type(index)} {indices}, i32 {lane}"))
        result = out.value(f"insertelement {whole} {result}, {node.type} {picked}, i32 {lane}")
    return result


def _ballot(pack: Pack, node: Node) -> str:
    votes = pack.bits(_active_values(pack, "or", node.args[0], 0))
    return votes if pack.width == 64 else pack.out.value(f"zext i{pack.width} {votes} to i64")


def write_subgroup(pack: Pack, node: Node) -> None:
    """A sub-group is a pack of one row. Its lanes move in step, so its barrier is no instruction at all."""
    _, kind, *rest = node.attr.split(".")
    if kind == "barrier":
        return
    if kind == "ballot":
        result = _ballot(pack, node)
    elif pack.width == 1:
        result = pack.scalar(node.args[0], 0)
    elif kind == "shuffle":
        result = _shuffle(pack, node)
    else:
        result = (_scan if kind == "scan" else _reduce)(pack, rest[0], node.args[0])
    (pack.vectors if pack.lanes[node].varying else pack.scalars)[node] = [result]


def _one_item(out: Builder, node: Node, operands: Sequence[str]) -> str:
    typed = [f"{host_type(arg.type)} {text}" for arg, text in zip(node.args, operands, strict=True)]
    type_, access = host_type(node.type), node.attr
    if node.op == "asm":
        call = f"call {type_} {node.attr}({', '.join(typed)})"
        if type_ != "void":
            return out.value(call)
        out.do(call)
        return ""
    if access.ordering and node.op == "atomicrmw":
        return out.value(f"atomicrmw {access.operation} {', '.join(typed)} {access.ordering}")
    if access.ordering:
        orderings = f"{access.ordering} {_FAILURE_ORDERINGS.get(access.ordering, access.ordering)}"
        pair = out.value(f"cmpxchg {', '.join(typed)} {orderings}")
        return out.value(f"extractvalue {{{type_}, i1}} {pair}, 0")
    old = out.load(type_, operands[0])
    if node.op == "cmpxchg":
        new = out.select(out.value(f"icmp eq {typed[1]}, {old}"), type_, operands[2], old)
    else:
        new = _combine(out, _GROUP_NAMES.get(access.operation, access.operation), type_, old, operands[1])
    out.store(type_, new, operands[0])
    return old


def write_serial(pack: Pack, node: Node, is_used: bool) -> None:
    """An atomic or inline assembly, for each active work-item in order."""
    action = partial(_one_item, pack.out, node)
    if pack.width * pack.rows == 1:
        pack.scalars[node] = [action([pack.scalar(arg, 0) for arg in node.args])]
        return
    if node.op == "atomicrmw" and not is_used and node.attr.operation in _EXACTLY_REORDERED:
        address, value = node.args
        if not (pack.lanes[address].by_lane or pack.lanes[address].by_row):
            op = (_GROUP_NAMES | {"sub": "add"}).get(node.attr.operation, node.attr.operation)
            action([pack.scalar(address, 0), _reduce(pack, op, value)])
            return
    pack.vectors[node] = for_each_lane(pack, node.args, pack.rows, node.type if is_used else "void", action)
