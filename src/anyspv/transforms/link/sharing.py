"""Find the functions, variables and constants that several units have alike, so that each is stored once."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Mapping

from anyspv.spirv.grammar import Decoration, StorageClass
from anyspv.spirv.instruction import NO_ID, Id, Instruction
from anyspv.spirv.sections import CONTINUATIONS, SECTION_OF, VARIABLE_OPS
from anyspv.spirv.types import TYPE_OPS
from anyspv.transforms import layout
from anyspv.transforms.dead_code import UseGraph
from anyspv.transforms.link.symbols import Symbols

Parts = Mapping[Id, list[Instruction]]


def parts_of(graph: UseGraph) -> Parts:
    """The instructions that make up each node, followed by its names, decorations and modes."""
    preamble, declarations, code = graph.sections
    parts: dict[Id, list[Instruction]] = defaultdict(list)
    node = NO_ID
    for inst in (*declarations, *code, *preamble):
        if inst.id or inst.op in layout.ATTACHED_OPS:
            node = graph.owners[inst.id or inst.operands[0]]
        elif inst.op in SECTION_OF and inst.op not in CONTINUATIONS:
            node = NO_ID
        parts[node].append(inst)
    return parts


def _users_last(uses: Mapping[Id, Iterable[Id]]) -> Iterator[Id]:
    seen: set[Id] = set()
    stack = [(node, False) for node in sorted(uses, reverse=True)]
    while stack:
        node, ready = stack.pop()
        if ready:
            yield node
        elif node not in seen:
            seen.add(node)
            stack += [(node, True), *((used, False) for used in uses.get(node, ()))]


def first_equals(graph: UseGraph, parts: Parts, symbols: Symbols) -> dict[Id, Id]:
    """Each node that repeats another -> that one. Names count, since drivers find kernels by them."""
    module = graph.module
    roles: dict[Id, set[Hashable]] = defaultdict(set)
    for name, definitions in (*symbols.functions_and_variables.items(), *symbols.kernels.items()):
        for symbol in definitions.values():
            roles[symbol].add(name)
    first: dict[Id, Id] = {}

    def shape(node: Id) -> Hashable:
        inst = module.definitions[node]
        if inst.op in VARIABLE_OPS:
            if built_in := module.decorations_of(node).get(Decoration.BuiltIn):
                return inst.type, built_in
            if inst.operands[0] is not StorageClass.UniformConstant and node not in roles:
                return node  # two private variables hold different values, however alike they start
        own = {part.id: Id(-n) for n, part in enumerate(parts[node], 1) if part.id}
        renamed = tuple(part.renamed(lambda used: own.get(used) or first.get(used, used)) for part in parts[node])
        return renamed, frozenset(roles.get(node, ()))

    seen: dict[Hashable, Id] = {}
    for node in _users_last(graph.uses):
        inst = module.definitions.get(node)
        if inst is None or inst.op in TYPE_OPS or node in symbols.references or graph.is_debug(inst):
            continue
        if (earlier := seen.setdefault(shape(node), node)) != node:
            first[node] = earlier
    return first
