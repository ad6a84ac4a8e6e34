"""Find which unit defines each name, and point every use of a name at a placeholder for it.

Which definition a use gets depends on the variants under which the user exists, and that is settled later.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from anyspv.errors import Error, InvalidModuleError
from anyspv.spirv.grammar import Decoration, Enumerant, LinkageType, Op
from anyspv.spirv.instruction import NO_ID, Id, Instruction
from anyspv.spirv.module import Module
from anyspv.spirv.sections import ENTRY_OPS
from anyspv.transforms import layout
from anyspv.transforms.builtin_calls import is_builtin
from anyspv.transforms.dead_code import UseGraph
from anyspv.transforms.editor import Editor
from anyspv.transforms.link.bridges import bridge, can_bridge, spelled, type_of_symbol
from anyspv.transforms.link.units import BASE, Combined

Definitions = dict[int, Id]  # by variant
MAX_LISTED = 20


class Reference(NamedTuple):
    """A name as some code sees it. A target is NO_ID where nothing is defined, and an Error where it cannot serve."""

    name: str
    targets: Mapping[int, Id | Error]  # by variant, BASE always among them


def listed(problems: list[str]) -> str:
    more = [f"and {len(problems) - MAX_LISTED} more"] * (len(problems) > MAX_LISTED)
    return "; ".join(problems[:MAX_LISTED] + more)


def _is_provided(name: str) -> bool:
    """Whether consumers define an import themselves."""
    return name.startswith("llvm.") or "__spirv_" in name or is_builtin(name)


class Symbols:
    """`module` is the combined one with placeholders, without entry points, and with only the linkage that stays."""

    def __init__(self, combined: Combined, library: bool, allow_unresolved: bool) -> None:
        self._combined, self._graph = combined, UseGraph(combined.module)
        self._allow_unresolved = allow_unresolved
        self.functions_and_variables: dict[str, Definitions] = defaultdict(dict)
        self.kernels: dict[tuple[Enumerant, str], Definitions] = defaultdict(dict)
        self.imports: dict[str, list[Id]] = defaultdict(list)
        self.references: dict[Id, Reference] = {}
        self._names: dict[Id, str] = {}  # of every definition and import that takes part
        self._duplicates: dict[str, None] = {}
        pairs = combined.module.stand_ins.items()
        self._in_cycles = {
            each for pair in pairs if len({id(combined.unit_of(Id(n))) for n in pair}) == 1 for each in pair
        }
        self._collect()
        self._collect_kernels()
        if self._duplicates:
            remedy = "rename one of each pair, make it static, or give the later module a condition"
            raise InvalidModuleError(f"defined twice: {listed([*self._duplicates])}", remedy=remedy)
        self.library = library or not self.kernels
        self.module = self._with_placeholders()

    def source_of(self, symbol: Id) -> str:
        return self._combined.unit_of(symbol).module.source

    def _linkage(self, symbol: Id) -> tuple[str, Enumerant | None]:
        name, kind = self._combined.module.decorations_of(symbol).get(Decoration.LinkageAttributes, ("", None))
        return name, kind

    def _duplicate(self, name: str, first: Id, second: Id) -> None:
        self._duplicates[f"{name!r} in {self.source_of(first)} and {self.source_of(second)}"] = None

    def _define(self, name: str, variant: int, symbol: Id) -> None:
        self._names[symbol] = name
        known = self.functions_and_variables[name]
        first = known.setdefault(variant, symbol)
        if first != symbol and self._linkage(symbol)[1] is LinkageType.Export:
            if self._linkage(first)[1] is LinkageType.Export:
                self._duplicate(name, first, symbol)
            known[variant] = symbol

    def _collect(self) -> None:
        module, graph = self._combined.module, self._graph
        used = {each for node, uses in graph.uses.items() for each in uses if each != node}
        used |= set(map(layout.entry_function, graph.entries))
        replacements, private = [], defaultdict(list)
        for symbol in filter(graph.is_symbol, sorted(graph.uses.keys() & module.definitions.keys())):
            (name, kind), variant = self._linkage(symbol), self._combined.unit_of(symbol).variant
            is_function = module.definitions[symbol].op is Op.Function
            if kind is LinkageType.Import:
                if Decoration.BuiltIn not in module.decorations_of(symbol) and symbol not in self._in_cycles:
                    self._names[symbol] = name
                    self.imports[name].append(symbol)
            elif kind is LinkageType.LinkOnceODR and not is_function:
                self._define(name, BASE, symbol)  # state that all share, such as an inline function's static variable
            elif variant != BASE and is_function and symbol not in used:
                replacements.append((name or module.names.get(symbol, ""), variant, symbol))
            elif kind is LinkageType.Export or (kind is not None and variant == BASE):
                self._define(name, variant, symbol)
            elif variant == BASE and is_function:
                private[module.names.get(symbol)].append(symbol)
        # A function that its own variant never calls is there to replace the base's, even a static one.
        for name, variant, symbol in replacements:
            if BASE not in self.functions_and_variables.get(name, ()) and len(private.get(name, ())) == 1:
                self._define(name, BASE, private[name][0])
            if self._linkage(symbol)[1] is not None or name in self.functions_and_variables or name in self.imports:
                self._define(name, variant, symbol)

    def _collect_kernels(self) -> None:
        repeatable = {
            (self._combined.unit_of(symbol).module.source, name)
            for symbol, name in self._names.items()
            if self._linkage(symbol)[1] is LinkageType.LinkOnceODR
        }
        for entry in self._graph.entries:
            function, name = layout.entry_function(entry), layout.entry_name(entry)
            unit = self._combined.unit_of(function)
            known = self.kernels[entry.operands[0], name]
            first = known.setdefault(unit.variant, function)
            if first != function and (unit.module.source, name) not in repeatable:
                self._duplicate(name, first, function)
            self._check_arguments(name, self._combined.unit_of(next(iter(known.values()))).module, unit.module)

    @staticmethod
    def _check_arguments(name: str, first: Module, second: Module) -> None:
        """The caller of a kernel does not know which variant it has."""
        if name in first.kernels and name in second.kernels:
            old, new = (
                [(p.kind, p.type.kind, p.size) for p in each.kernels[name].parameters] for each in (first, second)
            )
            if old != new:
                cause = f"it has {second.kernels[name]}, and {first.source} has {first.kernels[name]}"
                raise InvalidModuleError(
                    cause, place=second.source, remedy="give a kernel's variants the same parameters"
                )

    def _targets(self, edit: Editor, name: str, seen: Instruction) -> Iterator[tuple[int, Id | Error]]:
        module = self._combined.module
        stays_open = name in self.imports and (self._allow_unresolved or _is_provided(name))
        fallback = self.imports[name][0] if stays_open else NO_ID
        for variant, symbol in {BASE: fallback, **self.functions_and_variables.get(name, {})}.items():
            if not symbol:
                yield variant, NO_ID
            elif can_bridge(module, seen, real := module.definitions[symbol]):
                yield variant, bridge(edit, seen, real)
            else:
                cause = f"it uses {name!r} as {spelled(module, seen)}, "
                cause += f"and {self.source_of(symbol)} has {spelled(module, real)}"
                yield (
                    variant,
                    InvalidModuleError(cause, place=self.source_of(seen.id), remedy="declare it alike in both"),
                )

    def _with_placeholders(self) -> Module:
        module, graph = self._combined.module, self._graph
        edit = Editor(module)
        placeholders: dict[tuple[str, Id], Id] = {}
        stand_ins: dict[Id, Id] = {}
        for symbol, name in self._names.items():
            seen = module.definitions[symbol]
            key = (name, type_of_symbol(seen))
            if key not in placeholders:
                placeholders[key] = edit.declare(Op.Undef, type_of_symbol(seen))
                self.references[placeholders[key]] = Reference(name, dict(self._targets(edit, name, seen)))
            stand_ins[symbol] = placeholders[key]
        if code := graph.sections.code:
            edit.change(code[0], code[0])  # the bridges go in front
        # llvm-spirv makes each entry point a wrapper around a function of the kernel's name: the two stay together.
        wrappers = {(layout.entry_function(entry), layout.entry_name(entry)) for entry in graph.entries}
        owner = NO_ID
        for inst in (*graph.sections.declarations, *code):
            owner = inst.id if inst.op is Op.Function else owner
            named = [used for used in inst.uses() if used in stand_ins]
            if not named or graph.is_debug(inst):
                continue
            if (owner, self._names[named[0]]) not in wrappers or self._linkage(named[0])[1] is LinkageType.Import:
                edit.change(inst, inst.renamed(lambda used: stand_ins.get(used, used))._replace(id=inst.id))
        for inst in graph.sections.preamble:
            if inst.op in ENTRY_OPS or self._loses_linkage(inst):
                edit.change(inst)
        return edit.finish()

    def _loses_linkage(self, inst: Instruction) -> bool:
        if inst.op is not Op.Decorate or inst.operands[1] is not Decoration.LinkageAttributes:
            return False
        symbol, _, name, kind = inst.operands
        exported = self.library and symbol in self.functions_and_variables.get(name, {}).values()
        return kind is not LinkageType.Import and not exported and symbol not in self._in_cycles
