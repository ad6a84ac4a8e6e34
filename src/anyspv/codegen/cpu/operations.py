"""LLVM IR for the kernel IR's pure operations, on scalars or on vectors."""

import struct
from collections.abc import Sequence

from anyspv.codegen import ir
from anyspv.codegen.cpu.builder import Builder, vector_of
from anyspv.codegen.ir import Node

_FLOAT_FLAGS = frozenset({"nsz", "arcp", "contract", "afn", "reassoc"})
_POISON_ARGUMENT = frozenset({"abs", "ctlz", "cttz"})


def host_type(type_: str, width: int = 0) -> str:
    """The host has one address space. A width of 0 means a scalar."""
    scalar = "ptr" if ir.is_pointer(type_) else type_
    return vector_of(scalar, width) if width else scalar


def constant_text(node: Node) -> str:
    raw: int = node.attr
    if node.type == "half":
        return f"0xH{raw:04X}"
    if node.type == "float":  # LLVM spells it as the double of the same value
        (value,) = struct.unpack("<f", raw.to_bytes(4, "little"))
        exact = int.from_bytes(struct.pack("<d", value), "little")
        return f"0x{raw >> 31 << 63 | 0x7FF << 52 | (raw & 0x7FFFFF) << 29 if value != value else exact:016X}"
    if node.type == "double":
        return f"0x{raw:016X}"
    if ir.is_pointer(node.type):
        return f"inttoptr (i64 {raw} to ptr)" if raw else "null"
    return ("false", "true")[raw] if node.type == "i1" else str(node.value)


def _divide(out: Builder, node: Node, left: str, right: str, width: int) -> str:
    """Never traps: an idle lane holds anything, and OpenCL gives an active one some value rather than a signal."""
    type_, tests, is_signed = host_type(node.type, width), host_type("i1", width), node.op[0] == "s"
    if node.args[1].value not in (None, 0, -1):
        return out.value(f"{node.op} {type_} {left}, {right}")

    def number(value: int) -> str:
        return f"splat ({node.type} {value})" if width else str(value)

    right = out.value(f"freeze {type_} {right}")
    traps = out.value(f"icmp eq {type_} {right}, {number(0)}")
    if is_signed:
        left = out.value(f"freeze {type_} {left}")
        lowest = out.value(f"icmp eq {type_} {left}, {number(-1 << ir.bits(node.type) - 1)}")
        overflows = out.value(f"and {tests} {lowest}, {out.value(f'icmp eq {type_} {right}, {number(-1)}')}")
        traps = out.value(f"or {tests} {traps}, {overflows}")
    right = out.value(f"select {tests} {traps}, {type_} {number(1)}, {type_} {right}")
    if not width or ir.bits(node.type) > 32:
        return out.value(f"{node.op} {type_} {left}, {right}")
    # No SIMD unit divides integers, but a float with twice the bits gives the exact quotient.
    real, sign = host_type("float" if ir.bits(node.type) <= 16 else "double", width), node.op[0]
    top, bottom = (out.value(f"{sign}itofp {type_} {side} to {real}") for side in (left, right))
    quotient = out.value(f"fpto{sign}i {real} {out.value(f'fdiv {real} {top}, {bottom}')} to {type_}")
    if node.op.endswith("div"):
        return quotient
    return out.value(f"sub {type_} {left}, {out.value(f'mul {type_} {quotient}, {right}')}")


def operate(out: Builder, node: Node, args: Sequence[str], width: int = 0, op: str = "", exact: bool = False) -> str:
    """Apply `node`, or `op` in its stead, to `args`.

    Flags that promise no overflow are kept only if `exact`: if an active work-item computes just this.
    """
    op, result = op or node.op, host_type(node.type, width)
    liberties = _FLOAT_FLAGS if "fast" in node.flags else node.flags & _FLOAT_FLAGS
    flags = " ".join(sorted(node.flags if exact else liberties))
    typed = [f"{host_type(arg.type, width)} {text}" for arg, text in zip(node.args, args, strict=True)]
    if op in ir.DIVISIONS:
        return _divide(out, node, args[0], args[1], width)
    if op in ir.BINARY or op in ("icmp", "fcmp"):
        return out.value(f"{op} {flags} {node.attr or ''} {typed[0]}, {args[1]}")
    if op in ir.CASTS:
        return args[0] if op == "addrspacecast" else out.value(f"{op} {flags} {typed[0]} to {result}")
    if op == "ptradd":
        return out.value(f"getelementptr i8, {typed[0]}, {typed[1]}")
    if op == "intrinsic":
        typed += ["i1 false"] * (node.attr in _POISON_ARGUMENT)
        return out.value(f"call {flags} {result} @llvm.{node.attr}({', '.join(typed)})")
    return out.value(f"{op} {flags} {', '.join(typed)}")
