"""Give one entry to each loop that has several. OpenCL lets a driver do anything with such irreducible control flow."""

from collections.abc import Iterator, Mapping, Sequence

from anyspv import graph
from anyspv.spirv.flow import edges_of
from anyspv.spirv.grammar import MemoryAccess, Op
from anyspv.spirv.instruction import NO_ID, Id, Instruction
from anyspv.spirv.module import Module
from anyspv.transforms.flow.body import Body

_VOLATILE = int(MemoryAccess.Volatile)  # so that no optimiser follows the choice, and ties the knot again


def _entries(start: Id, edges: Mapping[Id, Sequence[Id]]) -> Iterator[list[Id]]:
    """Of each loop that has several, outermost first."""
    order = graph.reverse_postorder([start], edges.__getitem__)
    sources = graph.reversed_edges({label: edges[label] for label in order})
    for _, members in graph.loop_nest(order, edges):
        inside = set(members)
        if len(entries := [member for member in members if not inside.issuperset(sources[member])]) > 1:
            yield entries


def tangled_functions(module: Module) -> list[Instruction]:
    defined = (function for function in module.functions.values() if function.blocks)
    return [each.definition for each in defined if any(_entries(each.blocks[0].label, edges_of(each)))]


def untangle(body: Body) -> None:
    """Every edge to an entry notes which it meant, and leads to a new header that switches on that."""
    edit, number = body.edit, body.edit.int_type(32)
    while entries := next(_entries(body.start, body.edges()), None):
        meant, header = body.variable(number), edit.new_id()
        for label, targets in body.edges().items():
            detours = {entry: edit.new_id() for entry in entries if entry in targets}
            *code, end = body.blocks[label]
            operands = (detours.get(each, each) if type(each) is Id else each for each in end.operands)
            body.blocks[label] = [*code, end._replace(operands=tuple(operands))]
            for entry, detour in detours.items():
                edit.emit(Op.Store, NO_ID, meant, edit.uint(entries.index(entry)), _VOLATILE)
                body.close(detour, Op.Branch, header)
        cases = [operand for n, entry in enumerate(entries) for operand in (n, entry)][2:]
        body.close(header, Op.Switch, edit.emit(Op.Load, number, meant, _VOLATILE), entries[0], *cases)
    body.keep_in_variables()
