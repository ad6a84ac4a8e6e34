"""Which memory each access may reach. Where that is more than one, the shader tests the pointer's tag."""

from anyspv.codegen import ir
from anyspv.codegen.ir import Function, Node
from anyspv.codegen.ir.origins import ELSEWHERE, find_origins
from anyspv.llvm.primitives import CONSTANT, GENERIC, GLOBAL, LOCAL, PRIVATE


def home_of(origin: Node) -> int:
    """GLOBAL, LOCAL or PRIVATE. Constants are in global memory, whatever space LLVM gave a table of its own."""
    space = ir.space_of(origin.type)
    is_table = origin.op == "variable" and origin.attr.data is not None
    return space if space in (LOCAL, PRIVATE) and not is_table else GLOBAL


def resolve_spaces(function: Function) -> dict[Node, list[int]]:
    """For each access, in an order that puts GLOBAL last."""
    origins = find_origins(function)
    present = {home_of(leaf) for leaf in function.leaves() if ir.is_pointer(leaf.type)}
    casts = (node for node in function.nodes() if node.op in ("addrspacecast", "ptrtoint"))
    # A generic pointer that comes out of memory went in after a cast.
    untraced = {GLOBAL} | present & {ir.space_of(node.args[0].type) for node in casts}

    def spaces(pointer: Node) -> set[int]:
        declared = ir.space_of(pointer.type)
        if declared in (GLOBAL, LOCAL):
            return {declared}
        unknown = {GENERIC: untraced, CONSTANT: {GLOBAL}, PRIVATE: {PRIVATE}}[declared]
        found = origins.get(pointer) or {ELSEWHERE}
        return {space for origin in found for space in (unknown if origin is ELSEWHERE else {home_of(origin)})}

    accesses = (node for node in function.nodes() if node.op in ir.MEMORY)
    return {node: sorted(spaces(node.args[0]), key=lambda space: space == GLOBAL) for node in accesses}
