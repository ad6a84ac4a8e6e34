"""LLVM IR for the kernel IR's pure operations, on scalars or on vectors."""

from collections.abc import Sequence

from anyspv.codegen import ir
from anyspv.codegen.ir import Node
from anyspv.llvm.ir.builder import Builder
from anyspv.llvm.ir.constants import FALSE, constant, from_bits
from anyspv.llvm.ir.model import Value
from anyspv.llvm.ir.types import vector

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
    if not width or ir.bits(node.type) > 32:
        return out.binary(node.op, left, right)
    # No SIMD unit divides integers, but a float with twice the bits gives the exact quotient.
    real = host_type("float" if ir.bits(node.type) <= 16 else "double", width)
    exact = out.fold("fdiv", [out.cast(f"{sign}itofp", side, real) for side in (left, right)])
    quotient = out.cast(f"fpto{sign}i", exact, left.type)
    return quotient if node.op.endswith("div") else out.binary("sub", left, out.binary("mul", quotient, right))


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
