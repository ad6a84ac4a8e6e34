"""LLVM IR for the kernel IR's pure operations, on scalars or on vectors."""

from collections.abc import Sequence

from anyspv.codegen import ir
from anyspv.codegen.cpu.structures import counted_loop, first_that_holds
from anyspv.codegen.ir import Node
from anyspv.llvm.ir.builder import Builder
from anyspv.llvm.ir.constants import FALSE, TRUE, constant, from_bits
from anyspv.llvm.ir.model import Value
from anyspv.llvm.ir.types import lanes, like, scalar, vector

_FLOAT_FLAGS = frozenset({"nsz", "arcp", "contract", "afn", "reassoc"})
_POISON_ARGUMENT = frozenset({"abs", "ctlz", "cttz"})


def host_type(type_: str, width: int = 0) -> str:
    """The host has one address space. A width of 0 means a scalar."""
    return vector(width, "ptr" if ir.is_pointer(type_) else type_)


def constant_of(node: Node) -> Value:
    return from_bits(host_type(node.type), node.attr)


def _divide(out: Builder, node: Node, left: Value, right: Value, width: int) -> Value:
    """Never traps: an idle lane holds anything, and OpenCL gives an active one some value rather than a signal."""
    if node.args[1].value not in (None, 0, -1):
        return out.binary(node.op, left, right)
    sign, right = node.op[0], out.freeze(right)
    traps = out.compare("eq", right, 0)
    if sign == "s":
        left = out.freeze(left)
        lowest = out.compare("eq", left, -1 << ir.bits(node.type) - 1)
        traps = out.binary("or", traps, out.binary("and", lowest, out.compare("eq", right, -1)))
    right = out.select(traps, constant(right.type, 1), right)
    if not width or (ir.bits(node.type) > 32 and node.type != "i64"):
        return out.binary(node.op, left, right)
    if ir.bits(node.type) <= 32:
        return _divide_as_floats(out, node.op, left, right)
    left, narrow = out.freeze(left), host_type("i32", width)  # most such numbers are indices
    is_large = out.compare("ugt", out.binary("or", left, right), (1 << 31) - 1)
    are_small = out.compare("eq", out.cast("bitcast", is_large, f"i{width}"), 0)

    def of_small() -> list[Value]:
        sides = (out.resize(side, narrow) for side in (left, right))
        return [out.resize(_divide_as_floats(out, f"s{node.op[1:]}", *sides), left.type)]

    return first_that_holds(out, [(are_small, of_small), (TRUE, lambda: [_lane_by_lane(out, node.op, left, right)])])[0]


def _lane_by_lane(out: Builder, op: str, left: Value, right: Value) -> Value:
    """In a loop, which is smaller than what LLVM would write."""
    tables = [out.alloca(left.type, 8) for _ in range(2)]
    for side, table in zip((left, right), tables, strict=True):
        out.store(side, table, 8)
    with counted_loop(out, constant("i64", 0), constant("i64", lanes(left.type))) as lane:
        places = [out.element("i64", table, lane) for table in tables]
        out.store(out.fold(op, [out.load("i64", place) for place in places]), places[0])
    return out.load(left.type, tables[0], 8)


def _divide_as_floats(out: Builder, op: str, left: Value, right: Value) -> Value:
    """No SIMD unit divides integers, but a float with twice the bits gives the exact quotient."""
    real = like(left.type, "float" if ir.bits(scalar(left.type)) <= 16 else "double")
    exact = out.fold("fdiv", [out.cast(f"{op[0]}itofp", side, real) for side in (left, right)])
    quotient = out.cast(f"fpto{op[0]}i", exact, left.type)
    return quotient if op.endswith("div") else out.binary("sub", left, out.binary("mul", quotient, right))


def operate(
    out: Builder, node: Node, args: Sequence[Value], width: int = 0, op: str = "", exact: bool = False
) -> Value:
    """Apply `node`, or `op` in its stead, to `args`.

    Flags that promise no overflow are kept only if `exact`: if an active work-item computes just this.
    """
    op, result = op or node.op, host_type(node.type, width)
    flags = node.flags and (
        node.flags if exact else _FLOAT_FLAGS if "fast" in node.flags else node.flags & _FLOAT_FLAGS
    )
    if op in ir.DIVISIONS:
        return _divide(out, node, args[0], args[1], width)
    if op == "addrspacecast":
        return args[0]
    if op == "ptradd":
        return out.offset(args[0], args[1])
    if op == "intrinsic":
        operands = [*args, *[FALSE] * (node.attr in _POISON_ARGUMENT)]
        return out.call(result, f"@llvm.{node.attr}", operands, flags=sorted(flags))
    return out.add(op, result, *args, flags=sorted(flags), detail=node.attr or "")
