"""The scalar tests that make a guarded stride true for one pack. strides.py says which test each node needs."""

from collections.abc import Callable

from anyspv.codegen import ir
from anyspv.codegen.cpu.bounds import arithmetic_op
from anyspv.codegen.cpu.operations import operate
from anyspv.codegen.cpu.pack import Pack
from anyspv.codegen.cpu.rows import note_step, span_to_test
from anyspv.codegen.cpu.strides import Check, is_signed
from anyspv.codegen.ir import Node
from anyspv.llvm.ir.constants import TRUE
from anyspv.llvm.ir.model import Value


def _span(pack: Pack, node: Node) -> int:
    return (pack.shapes[node].stride or 0) * (pack.width - 1)


def _room(pack: Pack, first: Value, span: int, signed: bool) -> Value:
    """Whether adding `span` to `first` stays within the type."""
    size, sign = 1 << ir.bits(first.type), "s" if signed else "u"
    lowest = -size // 2 if signed else 0
    test, limit = ("le", lowest + size - 1 - span) if span > 0 else ("ge", lowest - span)
    return pack.out.compare(sign + test, first, limit) if span else TRUE


def _no_wrap(pack: Pack, node: Node, row: int, result: Value) -> Value:
    if down := span_to_test(pack, node):  # the pack's corners, which gives every row the same test
        first, across = pack.scalar(node.args[0], 0), _span(pack, node.args[0])
        extremes = (pick(down, 0) + pick(across, 0) for pick in (min, max))
        return pack.out.all_of(_room(pack, first, span, is_signed(node)) for span in extremes)
    return pack.out.all_of(_room(pack, pack.scalar(arg, row), _span(pack, arg), is_signed(node)) for arg in node.args)


def _ends(pack: Pack, node: Node, row: int, result: Value) -> Value:
    last = operate(pack.out, node, [pack.moved(pack.scalar(arg, row), _span(pack, arg)) for arg in node.args])
    agrees = pack.out.compare("eq", last, pack.moved(result, _span(pack, node)))
    # A run of bits wraps along with its operand, so the ends tell all.
    return agrees if node.op == "and" else pack.out.all_of([agrees, _no_wrap(pack, node, row, result)])


def _never_equal(pack: Pack, node: Node, row: int, result: Value) -> Value:
    slower, faster = sorted(node.args, key=lambda arg: _span(pack, arg))
    gap = pack.out.binary("sub", pack.scalar(slower, row), pack.scalar(faster, row))
    return pack.out.compare("ugt", gap, _span(pack, faster) - _span(pack, slower))


def _picks_stepped(pack: Pack, node: Node, row: int, result: Value) -> Value:
    condition = pack.scalar(node.args[0], row)
    return condition if _span(pack, node.args[1]) else pack.out.binary("xor", condition, TRUE)


def _keeps_low_bits(pack: Pack, node: Node, row: int, result: Value) -> Value:
    out, low_bits = pack.out, pack.width - 1
    tests = []
    for arg in node.args:
        wanted = low_bits if node.op == "and" and not _span(pack, arg) else 0
        tests.append(out.compare("eq", out.binary("and", pack.scalar(arg, row), low_bits), wanted))
    return out.all_of(tests)


_TESTS: dict[Check, Callable[[Pack, Node, int, Value], Value]] = {
    Check.NO_WRAP: _no_wrap,
    Check.ENDS: _ends,
    Check.NEVER_EQUAL: _never_equal,
    Check.PICKS_STEPPED: _picks_stepped,
    Check.KEEPS_LOW_BITS: _keeps_low_bits,
}


def write_strided(pack: Pack, node: Node) -> None:
    """Compute the first lane of a pure node that has a stride, and its guard if it needs one."""
    shape, check, rows = pack.shapes[node], pack.shapes.checks.get(node), pack.rows_of(node)
    exact = not shape.by_row and not any(pack.shapes[arg].by_lane for arg in node.args)
    op = node.op if exact or node.op == "intrinsic" else arithmetic_op(node)
    step, firsts = note_step(pack, node), list[Value]()
    for row in rows:
        if row and step is not None:
            firsts.append(pack.moved(firsts[0], ir.signed(step * row, ir.bits(node.type))))
        else:
            firsts.append(operate(pack.out, node, [pack.scalar(arg, row) for arg in node.args], 0, op, exact))
    pack.scalars[node] = firsts
    if shape.guarded:
        own = [_TESTS[check](pack, node, row, firsts[row]) if check else TRUE for row in rows]
        pack.guards[node] = [pack.out.all_of([own[row], *(pack.guard(arg, row) for arg in node.args)]) for row in rows]


def observe(pack: Pack, node: Node) -> None:
    """Guard a value that exists only as vectors, by looking whether its active lanes have the expected stride."""
    out, rows = pack.out, pack.rows_of(node)
    pack.scalars[node] = [out.extract(one, 0) for one in pack.vectors[node]]
    pack.offsets[node] = [pack.distances(node, row) for row in rows]
    misses = [out.compare("ne", found, pack.steps(node)) for found in pack.offsets[node]]
    misses = [out.binary("and", misses[row], pack.active(pack.mask, row, len(rows))) for row in rows]
    pack.guards[node] = [out.binary("xor", pack.any_lane(missed), TRUE) for missed in misses]
