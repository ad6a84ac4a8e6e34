"""Find what each kernel reaches, and drop the rest."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from functools import cache, cached_property
from itertools import pairwise

from anyspv.environments.translated import is_debug_set
from anyspv.errors import ArgumentError
from anyspv.graph import reach
from anyspv.spirv.grammar import INSTRUCTION_SETS, Decoration, ExecutionMode, LinkageType, Op
from anyspv.spirv.instruction import NO_ID, Id, Instruction
from anyspv.spirv.module import Module
from anyspv.spirv.sections import CONTINUATIONS, ENTRY_OPS, EXTENDED_OPS, VARIABLE_OPS
from anyspv.transforms import layout


class UseGraph:
    """Which functions and module-level declarations use which. NO_ID stands for the module itself.

    A function uses all that its body, decorations and modes mention. Debug information uses no function or variable.
    """

    def __init__(self, module: Module) -> None:
        self.module = module
        self.sections = preamble, declarations, code = layout.split(module.instructions)
        self.entries = [inst for inst in preamble if inst.op in ENTRY_OPS]
        self.debug_sets = {
            inst.id for inst in preamble if inst.op is Op.ExtInstImport and is_debug_set(inst.operands[0])
        }
        self.owners: dict[Id, Id] = {inst.id: inst.id for inst in preamble + declarations}  # the node defining each id
        self.uses: dict[Id, set[Id]] = {NO_ID: set()}
        self._functions = self._split_functions(code)
        self._add_declarations(declarations)
        for node, body in self._functions.items():
            used = {operand for inst in body for operand in inst.operands if type(operand) is Id}
            used.update([inst.type for inst in body])
            self.uses[node] = {each for each in used if self.owners.get(each) == each}
        for inst in preamble:
            self._add_mention(inst)
        for stand_in, variable in module.stand_ins.items():
            self._add_uses(Id(stand_in), [variable])

    def _split_functions(self, code: list[Instruction]) -> dict[Id, list[Instruction]]:
        first = Op.Function
        starts = [n for n, inst in enumerate(code) if inst.op is first]
        functions = {code[start].id: code[start:end] for start, end in pairwise([*starts, len(code)])}
        for node, body in functions.items():
            self.owners.update(dict.fromkeys([inst.id for inst in body if inst.id], node))
        return functions

    def _add_declarations(self, declarations: list[Instruction]) -> None:
        uses, number = self.uses, Op.Constant
        only_type = cache(lambda of_type: {of_type})  # tables of constants are most of some modules
        for node, inst in _with_nodes(declarations):
            if inst.op is number:
                uses[node] = only_type(inst.type)
            elif self.is_debug(inst):
                uses[node] = {each for each in inst.uses() if not self.is_symbol(self.owners.get(each, NO_ID))}
            else:
                self._add_uses(node, inst.uses())

    def _add_uses(self, node: Id, used: Iterable[Id]) -> None:
        own = self.uses.get(node, set())
        if len(own) <= 1:  # constants of one type share their set
            own = self.uses[node] = set(own)
        own.update(used)

    def _add_mention(self, inst: Instruction) -> None:
        nodes, mentioned = self._subjects(inst)
        for node in nodes:
            self._add_uses(node, [self.owners.get(each, NO_ID) for each in mentioned])

    def _subjects(self, inst: Instruction) -> tuple[list[Id], list[Id]]:
        """The nodes that an instruction of the preamble belongs to, and the ids that they use through it."""
        mentioned = list(inst.uses())
        if inst.op in layout.GROUP_OPS:
            subjects, mentioned = mentioned[1:], mentioned[:1]
        elif inst.op in layout.ATTACHED_OPS:
            subjects, mentioned = mentioned[:1], mentioned[1:]
        elif inst.op in ENTRY_OPS:
            subjects, mentioned = [layout.entry_function(inst)], mentioned[: inst.op is not Op.EntryPoint]
        else:
            subjects = [inst.id]
        return [self.owners.get(each, NO_ID) for each in subjects], mentioned

    def is_debug(self, inst: Instruction) -> bool:
        return inst.op in EXTENDED_OPS and inst.operands[0] in self.debug_sets

    def is_symbol(self, node: Id) -> bool:
        return node in self._functions or (node != NO_ID and self.module.definitions[node].op in VARIABLE_OPS)

    @cached_property
    def _users(self) -> Mapping[Id, list[Id]]:
        users = defaultdict(list)
        for node, used in self.uses.items():
            for each in used:
                users[each].append(node)
        return users

    @cached_property
    def parts(self) -> Mapping[Id, list[Instruction]]:
        """The instructions that make up each node: its definition first, and its names and decorations last."""
        parts = defaultdict(list, {node: list(body) for node, body in self._functions.items()})
        for node, inst in _with_nodes(self.sections.declarations):
            parts[node].append(inst)
        for inst in self.sections.preamble:
            for node in self._subjects(inst)[0]:
                parts[node].append(inst)
        return parts

    @cached_property
    def _nodes(self) -> Mapping[int, Id]:
        return {id(inst): node for node, parts in self.parts.items() for inst in parts}

    def dependents(self, instructions: Iterable[Instruction]) -> set[Id]:
        """Every node that holds one of these instructions, or reaches one that does."""
        return reach(
            self._users, {self.owners.get(inst.id) or self._nodes.get(id(inst), NO_ID) for inst in instructions}
        )

    def exports(self) -> set[Id]:
        """What other modules and callers can name: exported symbols and specialisation constants."""
        found = set()
        for node in (inst.id for inst in self.module.with_opcode(Op.Function, *VARIABLE_OPS)):
            linkage = self.module.decorations_of(node).get(Decoration.LinkageAttributes)
            if linkage and linkage[1] is not LinkageType.Import:
                found.add(node)
        return found | {constant.id for constant in self.module.spec_constants}

    def keep(self, entries: Collection[Instruction], roots: Iterable[Id] = ()) -> Module:
        """The module with only these entry points, and only what they and `roots` reach."""
        preamble, declarations, _ = self.sections
        functions = {layout.entry_function(inst) for inst in entries}
        debug = [inst.id for inst in declarations if self.is_debug(inst)] if self.debug_sets else []
        live = reach(self.uses, [NO_ID, *functions, *roots, *debug])
        gone = {each for each, owner in self.owners.items() if owner not in live}
        if not gone and len(entries) == len(self.entries):
            return self.module
        # A kernel that is no longer an entry point may live on as another kernel's callee, but without its modes.
        dropped = {id(inst) for inst in self.entries} - {id(inst) for inst in entries}
        modes = (Op.ExecutionMode, Op.ExecutionModeId)
        dropped |= {id(inst) for inst in preamble if inst.op in modes and inst.operands[0] not in functions}
        preamble = [inst for inst in preamble if id(inst) not in dropped and inst.id not in gone]
        declarations = [inst for node, inst in _with_nodes(declarations) if node in live]
        code = [inst for node, body in self._functions.items() if node in live for inst in body]
        if debug:
            declarations = list(self._without_debug_links(declarations, gone))
        return self.module.rewritten([*layout.without_mentions(preamble, gone), *declarations, *code])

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


def _with_nodes(declarations: list[Instruction]) -> Iterator[tuple[Id, Instruction]]:
    """A forward declaration belongs to its pointer, and a continuation to what it continues."""
    node = NO_ID
    for inst in declarations:
        if inst.id:
            node = inst.id
        elif inst.op not in CONTINUATIONS:
            node = inst.operands[0] if inst.op is Op.TypeForwardPointer else NO_ID
        yield node, inst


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
