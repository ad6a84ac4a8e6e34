"""The kernel IR's operations that touch no memory, on held values."""

from collections.abc import Callable

from anyspv.codegen import ir
from anyspv.codegen.ir import Node
from anyspv.codegen.vulkan import floats, integers
from anyspv.codegen.vulkan.builder import Value, select

Lookup = Callable[[Node], Value]
Operation = Callable[[Node, Lookup], Value]


def _integer(node: Node, value: Lookup) -> Value:
    return integers.binary(node.op, ir.bits(node.type), *map(value, node.args))


def _float(node: Node, value: Lookup) -> Value:
    return floats.operate(node.op, node.type, *map(value, node.args))


def _intrinsic(node: Node, value: Lookup) -> Value:
    if ir.is_integer(node.type):
        return integers.intrinsic(node.attr, ir.bits(node.type), *map(value, node.args))
    return floats.operate(node.attr, node.type, *map(value, node.args))


def _resize(node: Node, value: Lookup) -> Value:
    (source,) = node.args
    have, want = ir.bits(source.type), ir.bits(node.type)
    return integers.convert(
        "sext" if node.op == "sext" else "trunc" if want < have else "zext", value(source), have, want
    )


def _same_bits(node: Node, value: Lookup) -> Value:
    return value(node.args[0]).view(integers.holder(node.type))


def _convert(node: Node, value: Lookup) -> Value:
    return floats.convert(node.op, value(node.args[0]), node.args[0].type, node.type)


OPERATIONS: dict[str, Operation] = {
    **dict.fromkeys(ir.BINARY, _integer),
    **dict.fromkeys(("fneg", "fadd", "fsub", "fmul", "fdiv", "frem"), _float),
    **dict.fromkeys(("trunc", "zext", "sext", "ptrtoint", "inttoptr"), _resize),
    **dict.fromkeys(("bitcast", "addrspacecast", "freeze"), _same_bits),
    **dict.fromkeys(("fptrunc", "fpext", "fptoui", "fptosi", "uitofp", "sitofp"), _convert),
    "intrinsic": _intrinsic,
    "ptradd": lambda node, value: value(node.args[0]) + value(node.args[1]),
    "select": lambda node, value: select(*map(value, node.args)),
    "icmp": lambda node, value: integers.compare(node.attr, ir.bits(node.args[0].type), *map(value, node.args)),
    "fcmp": lambda node, value: floats.compare(node.attr, node.args[0].type, *map(value, node.args)),
}
