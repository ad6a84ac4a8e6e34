"""Find what each kernel reaches, and drop the rest."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from functools import cached_property

from anyspv.environments.translated import is_debug_set
from anyspv.errors import ArgumentError
from anyspv.spirv.grammar import INSTRUCTION_SETS, Decoration, ExecutionMode, LinkageType, Op
from anyspv.spirv.instruction import NO_ID, Id, Instruction
from anyspv.spirv.module import Module
from anyspv.spirv.sections import VARIABLE_OPS
from anyspv.transforms import layout


def reach(edges: Mapping[Id, Iterable[Id]], roots: Iterable[Id]) -> set[Id]:
    found = set(roots)
    stack = list(found)
    while stack:
        for other in edges.get(stack.pop(), ()):
            if other not in found:
                found.add(other)
                stack.append(other)
    return found


class UseGraph:
    """Which functions and module-level declarations use which. NO_ID stands for the module itself.

    A function uses all that its body, decorations and modes mention. Debug information uses no function or variable.
    """

    def __init__(self, module: Module) -> None:
        self.module = module
        self.sections = preamble, declarations, code = layout.split(module.instructions)
        self.entries = [inst for inst in preamble if inst.op in layout.ENTRY_OPS]
        self.debug_sets = {
            inst.id for inst in preamble if inst.op is Op.ExtInstImport and is_debug_set(inst.operands[0])
        }
        self.parts: dict[Id, list[Instruction]] = defaultdict(list)  # the instructions that make up each node
        self.owners: dict[Id, Id] = {}  # the node that defines each id
        self._add_functions(code)
        self._add_declarations(declarations)
        self.owners.update((inst.id, inst.id) for inst in preamble if inst.id)
        self.uses = {node: self._used_by(parts) for node, parts in self.parts.items()}
        self.uses.setdefault(NO_ID, set())
        for inst in preamble:
            self._add_mention(inst)

    def _add_functions(self, code: list[Instruction]) -> None:
        starts = [n for n, inst in enumerate(code) if inst.op is Op.Function]
        for start, end in zip(starts, [*starts[1:], len(code)], strict=False):
            body = self.parts[code[start].id] = code[start:end]
            self.owners.update(dict.fromkeys([inst.id for inst in body if inst.id], code[start].id))

    def _add_declarations(self, declarations: list[Instruction]) -> None:
        node = NO_ID
        for inst in declarations:
            if inst.op is Op.TypeForwardPointer:
                self.parts[inst.operands[0]].append(inst)
                continue
            if inst.op not in layout.CONTINUED_OPS:
                node = self.owners[inst.id] = inst.id
            self.parts[node].append(inst)

    def _used_by(self, parts: list[Instruction]) -> set[Id]:
        used = {operand for inst in parts for operand in inst.operands if type(operand) is Id}
        used.update([inst.type for inst in parts])
        used = {each for each in used if each and self.owners.get(each) == each}
        if self.is_debug(parts[0]):
            return {each for each in used if not self.is_symbol(each)}
        return used

    def _add_mention(self, inst: Instruction) -> None:
        mentioned = list(inst.uses())
        if inst.op in layout.GROUP_OPS:
            users, mentioned = mentioned[1:], mentioned[:1]
        elif inst.op in layout.ATTACHED_OPS:
            users, mentioned = mentioned[:1], mentioned[1:]
        elif inst.op in layout.ENTRY_OPS:
            users, mentioned = [layout.entry_function(inst)], mentioned[: inst.op is not Op.EntryPoint]
        else:
            users = [inst.id]
        for user in users:
            node = self.owners.get(user, NO_ID)
            self.parts[node].append(inst)
            self.uses.setdefault(node, set()).update(self.owners.get(each, NO_ID) for each in mentioned)

    def is_debug(self, inst: Instruction) -> bool:
        return inst.op in layout.EXTENDED_OPS and inst.operands[0] in self.debug_sets

    def is_symbol(self, node: Id) -> bool:
        op = self.module.definitions[node].op
        return op is Op.Function or op in VARIABLE_OPS

    @cached_property
    def _users(self) -> Mapping[Id, list[Id]]:
        users = defaultdict(list)
        for node, used in self.uses.items():
            for each in used:
                users[each].append(node)
        return users

    @cached_property
    def _nodes(self) -> Mapping[int, Id]:
        return {id(inst): node for node, parts in self.parts.items() for inst in parts}

    def dependents(self, instructions: Iterable[Instruction]) -> set[Id]:
        """Every node that holds one of these instructions, or reaches one that does."""
        return reach(self._users, {self._nodes.get(id(inst), NO_ID) for inst in instructions})

    def exports(self) -> set[Id]:
        """What other modules and callers can name: exported symbols and specialisation constants."""
        found = set()
        for node in self.uses:
            decorations = self.module.decorations_of(node)
            linkage = decorations.get(Decoration.LinkageAttributes)
            if Decoration.SpecId in decorations or (linkage and linkage[1] is not LinkageType.Import):
                found.add(node)
        return found

    def keep(self, entries: Collection[Instruction], roots: Iterable[Id] = ()) -> Module:
        """The module with only these entry points, and only what they and `roots` reach."""
        preamble, declarations, code = self.sections
        functions = {layout.entry_function(inst) for inst in entries}
        debug = [inst.id for inst in declarations if self.is_debug(inst)]
        live = reach(self.uses, [NO_ID, *functions, *roots, *debug])
        gone = {each for each, owner in self.owners.items() if owner not in live}
        if not gone and len(entries) == len(self.entries):
            return self.module
        # A kernel that is no longer an entry point may live on as another kernel's callee, but without its modes.
        dropped = {id(inst) for inst in self.entries} - {id(inst) for inst in entries}
        modes = (Op.ExecutionMode, Op.ExecutionModeId)
        dropped |= {id(inst) for inst in preamble if inst.op in modes and inst.operands[0] not in functions}
        preamble = [inst for inst in preamble if id(inst) not in dropped and inst.id not in gone]
        declarations = [inst for inst in declarations if self._nodes[id(inst)] in live]
        code = _live_functions(code, live)
        head = [*layout.without_mentions(preamble, gone), *self._without_debug_links(declarations, gone)]
        return self.module.rewritten([*head, *code])

    def _without_debug_links(self, declarations: list[Instruction], gone: set[Id]) -> Iterator[Instruction]:
        """Debug information describes a function or variable that was optimised away as DebugInfoNone."""
        nothing = INSTRUCTION_SETS["DebugInfo"].instructions.DebugInfoNone  # the same number in every debug set
        spare = max(self.owners, default=0)
        for inst in declarations:
            if self.is_debug(inst) and not gone.isdisjoint(inst.uses()):
                none = Id(spare := spare + 1)
                yield Instruction(Op.ExtInst, inst.type, none, (inst.operands[0], nothing))
                inst = inst._replace(operands=tuple(none if type(n) is Id and n in gone else n for n in inst.operands))
            yield inst


def _live_functions(code: list[Instruction], live: set[Id]) -> list[Instruction]:
    kept, keeping, start = [], False, Op.Function
    for inst in code:
        if inst.op is start:
            keeping = inst.id in live
        if keeping:
            kept.append(inst)
    return kept


def drop_dead_code(module: Module, *, keep_exports: bool = True) -> Module:
    """Drop the functions, variables, types and constants that no entry point reaches, with all that mentions them.

    `keep_exports` spares exported symbols and specialisation constants. Returns `module` itself if nothing is dead.
    """
    graph = UseGraph(module)
    return graph.keep(graph.entries, graph.exports() if keep_exports else ())


def keep_kernels(module: Module, names: Iterable[str]) -> Module:
    """Only the named kernels, the module's initialisers and finalisers, and what those reach."""
    wanted = set(names)
    graph = UseGraph(module)
    if missing := sorted(wanted - set(map(layout.entry_name, graph.entries))):
        remedy = f"choose from: {', '.join(module.kernels) or 'nothing, as it has no kernels'}"
        raise ArgumentError(f"it has no kernel named {missing[0]!r}", place=module.source, remedy=remedy)

    def is_kept(entry: Instruction) -> bool:
        modes = module.execution_modes.get(layout.entry_function(entry), {})
        return (
            layout.entry_name(entry) in wanted or ExecutionMode.Initializer in modes or ExecutionMode.Finalizer in modes
        )

    return graph.keep(list(filter(is_kept, graph.entries)))
