"""The kernel IR as text, for people to read."""

from collections.abc import Callable, Mapping
from types import MappingProxyType

from anyspv.codegen.ir import Access, Block, Function, Node

Names = Mapping[Node | Block, str]


def _access(access: Access) -> str:
    words = [
        access.operation if isinstance(access.operation, str) else "recipe",
        "volatile" * access.volatile,
        access.ordering,
        f"align {access.alignment}",
    ]
    return " ".join(filter(None, words))


def listing(
    function: Function, given: Names = MappingProxyType({}), note: Callable[[Node | Block], str] = lambda _: ""
) -> str:
    """What `given` does not name gets a number. `note` may add a comment to any line."""
    names: dict[Node | Block, str] = {block: f"b{n}" for n, block in enumerate(function.blocks)}
    names |= {node: f"%{n}" for n, node in enumerate(node for node in function.nodes() if node.type != "void")}
    names |= given

    def name(item: Node | Block) -> str:
        if item in names or isinstance(item, Block):
            return names.get(item, "<lost>")
        if item.op == "const":
            return str(item.value) if item.type[0] == "i" and item.type != "i1" else hex(item.attr)
        return item.attr.name if item.op == "variable" else f"%argument.{item.attr}" if item.op == "param" else "<lost>"

    def line(node: Node) -> str:
        operands, attr = list(map(name, node.args)), node.attr
        if node.op == "phi":
            operands, attr = [f"[{value}, {name(source)}]" for value, source in zip(operands, attr, strict=False)], None
        detail = _access(attr) if isinstance(attr, Access) else name(attr) if isinstance(attr, Node) else attr
        words = [node.op, *sorted(node.flags), detail, node.type != "void" and node.type, ", ".join(operands)]
        return "  " + f"{names[node]} = " * (node.type != "void") + " ".join(map(str, filter(None, words)))

    names |= {node: "" for node in function.nodes() if node not in names}
    lines = []
    for block in function.blocks:
        noted = [(f"{name(block)}:", note(block)), *((line(node), note(node)) for node in block.nodes())]
        lines += [f"{text}  ; {comment}" if comment else text for text, comment in noted]
        targets = ", ".join(map(name, filter(None, [block.condition, *block.successors])))
        lines.append(f"  {('return', 'jump ', 'branch ')[min(len(block.successors), 2)]}{targets}")
    return "\n".join(lines)
