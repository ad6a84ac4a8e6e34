"""Bind every use of a name, mark what is conditional, and write the linked module."""

from collections.abc import Iterator, Mapping
from typing import Any

from anyspv.environments import registry
from anyspv.errors import Error, InvalidModuleError, UnsupportedError
from anyspv.spirv.grammar import Capability, Decoration, Op
from anyspv.spirv.instruction import NO_ID, Id, Instruction
from anyspv.spirv.module import Module
from anyspv.spirv.sections import LINE_OPS, VARIABLE_OPS
from anyspv.transforms import layout
from anyspv.transforms.dead_code import UseGraph
from anyspv.transforms.declarations import restate_interfaces
from anyspv.transforms.editor import Editor
from anyspv.transforms.link.features import feature_presence
from anyspv.transforms.link.predicates import Guards
from anyspv.transforms.link.presence import ALWAYS, Presence, Reach, Rivalry, alternatives, under
from anyspv.transforms.link.sharing import first_equals, parts_of
from anyspv.transforms.link.symbols import Symbols, listed
from anyspv.transforms.link.units import BASE, Combined
from anyspv.transforms.merge import compact_ids
from anyspv.transforms.needs import DECLARING_OPS
from anyspv.transforms.variants.decisions import EXTENSION, REGISTRY_NOTE, UNCONDITIONAL

_CONDITIONAL = {plain: conditional for conditional, plain in UNCONDITIONAL.items()}
_OPENING_OPS = {Op.Function, Op.FunctionParameter, Op.Label, *VARIABLE_OPS, *LINE_OPS}
_ASSEMBLY = (Op.AsmTargetINTEL, Op.AsmINTEL)
_NEVER_NULL = (Op.TypeImage, Op.TypeSampler, Op.TypeSampledImage, Op.TypePipe, Op.TypeOpaque)


class UnresolvedError(InvalidModuleError):
    """An import has no definition."""


class Writer:
    def __init__(self, combined: Combined, symbols: Symbols) -> None:
        self.combined, self.symbols = combined, symbols
        self.graph = UseGraph(symbols.module)
        self.edit = Editor(symbols.module)
        self.parts = parts_of(self.graph)
        self.first = first_equals(self.graph, self.parts, symbols)
        rivalry = Rivalry([*symbols.functions_and_variables.values(), *symbols.kernels.values()])
        self.guards = Guards(self.edit, combined.units, rivalry)
        uses = {node: {self.first.get(each, each) for each in used} for node, used in self.graph.uses.items()}
        self.reach = Reach(uses, {key: self._shared(each.targets) for key, each in symbols.references.items()}, rivalry)
        self.serving: set[int] = set()  # the variants that something can get

    def _shared(self, definitions: Mapping[int, Any]) -> dict[Any, Presence]:
        return alternatives({variant: self.first.get(target, target) for variant, target in definitions.items()})

    def module(self) -> Module:
        roots = self._spread()
        self._bind()
        self._check_variants()
        self._declare_entry_points()
        self._declare_features()
        self._mark_conditional()
        graph = UseGraph(_imports_first(_without_conditional_undefs(self.edit.finish())))
        return compact_ids(restate_interfaces(graph.keep(graph.entries, [*roots, *self.guards.named.values()])))

    def _spread(self) -> list[Id]:
        """Find the presence of everything, and return what must stay although no kernel may reach it."""
        graph, symbols = self.graph, self.symbols
        exposed = [*symbols.kernels.values(), *(symbols.functions_and_variables.values() if symbols.library else ())]
        roots = [root for definitions in exposed for root in self._shared(definitions).items()]
        self.serving.update(variant for definitions in exposed for variant in definitions)
        imports = [inst for inst in graph.sections.preamble if inst.op is Op.ExtInstImport]
        sets = [inst.id for inst in imports if inst.operands[0] == "OpenCL.std"]
        debug = [inst.id for inst in graph.sections.declarations if graph.is_debug(inst)]
        booleans = [self.edit.bool_type()] if self.guards.named else []
        roots += [(node, ALWAYS) for node in (NO_ID, *sets, *debug, *booleans)]
        self.reach.add(roots)
        self.reach.add((node, ALWAYS) for node in list(self.reach.presence) if self._cannot_be_conditional(node))
        # A caller may set a specialisation constant that no code uses.
        idle = {self.first.get(each.id, each.id) for each in graph.module.spec_constants} - self.reach.presence.keys()
        self.reach.add((node, under(self.combined.unit_of(node).variant)) for node in idle)
        return [*(node for node, _ in roots), *idle]

    def _cannot_be_conditional(self, node: Id) -> bool:
        """By the extension's rules. Most undefined values can become null."""
        inst = self.edit.definitions.get(node)
        if inst is None or node in self.symbols.references:
            return False
        return inst.op in _ASSEMBLY or (inst.op is Op.Undef and self.edit.definitions[inst.type].op in _NEVER_NULL)

    def _bind(self) -> None:
        references, unresolved = self.symbols.references, set[str]()
        for node in self.reach.presence:
            used = self.graph.uses.get(node, set())
            names = {each: self.first[each] for each in used if each in self.first}
            choices = {}
            for reference in sorted(used & references.keys()):
                found = self.reach.candidates(reference, node)
                self.serving.update(variant for guard in found.values() for variant in guard.live)
                if not any(found):
                    unresolved.add(f"{references[reference].name!r} in {self.symbols.source_of(node)}")
                elif len(found) == 1:
                    (names[reference],) = found
                else:
                    choices[reference] = found
            if names or choices:
                self._rewrite(node, names, choices)
        if unresolved:
            remedy = "add the modules that export them, or leave them open with --create-library"
            raise UnresolvedError(f"imported, and defined nowhere: {listed(sorted(unresolved))}", remedy=remedy)

    def _rewrite(self, node: Id, names: dict[Id, Id], choices: Mapping[Id, Mapping[Id, Presence]]) -> None:
        """Apply `names` to a node. A reference in `choices` has several definitions, and the device decides."""
        edit, parts = self.edit, self.parts[node]
        body = parts if parts[0].op is Op.Function else []
        start = next((inst for inst in body if inst.op not in _OPENING_OPS), None)
        for inst in parts:
            if inst is start:
                names.update(self._choose_variables(node, choices))
            bound = inst.renamed(lambda used: names.get(used, used))
            is_call = inst.op is Op.FunctionCall
            if stray := choices.keys() & {each for each in bound.operands[is_call:] if type(each) is Id}:
                raise self._not_a_call(node, stray.pop())
            if is_call and bound.operands[0] in choices:
                self._call_variants(node, bound, choices[bound.operands[0]])
                (edit.erase if edit.definitions[inst.type].op is Op.TypeVoid else edit.change)(inst)
            elif bound != inst or inst is start:
                edit.change(inst, bound)

    def _choose_variables(self, user: Id, choices: Mapping[Id, Mapping[Id, Presence]]) -> dict[Id, Id]:
        """A pointer to the variant of each variable, for the rest of the function."""
        return {
            reference: self._copy(
                user, reference, {self.guards.of(guard): each for each, guard in found.items() if each}
            )
            for reference, found in choices.items()
            if self.edit.definitions[self.edit.type_of(reference)].op is not Op.TypeFunction
        }

    def _call_variants(self, user: Id, call: Instruction, found: Mapping[Id, Presence]) -> None:
        edit, results = self.edit, {}
        reference, *arguments = call.operands
        for function in filter(None, found):
            condition = self.guards.of(found[function])
            results[condition] = edit.emit(Op.FunctionCall, call.type, function, *arguments)
            edit.decorate(results[condition], Decoration.ConditionalINTEL, condition)
        if edit.definitions[call.type].op is not Op.TypeVoid:
            self._copy(user, reference, results, call.id)
        elif NO_ID in found:
            # With no result to copy, a device that gets no variant would skip the call and never know.
            self._copy(user, reference, {condition: condition for condition in results})

    def _copy(self, user: Id, reference: Id, values: dict[Id, Id], result: Id = NO_ID) -> Id:
        of_type = self.edit.type_of(next(iter(values.values())))
        operands = [operand for pair in values.items() for operand in pair]
        # llvm-spirv wants a true condition even in a function that it is about to remove.
        if not self.reach.is_exhaustive(reference, user) and (unused := self.guards.without(self.reach.presence[user])):
            operands += (unused, self.edit.declare(Op.ConstantNull, of_type))
            self.edit.decorate(operands[-1], Decoration.ConditionalINTEL, self.guards.of(self.reach.presence[user]))
        return self.edit.emit(Op.ConditionalCopyObjectINTEL, of_type, *operands, result=result)

    def _not_a_call(self, user: Id, reference: Id) -> Error:
        cause = f"it takes the address of {self.symbols.references[reference].name!r}, which has variants"
        remedy = "put that code in each variant, or use the symbol only from inside functions, and directly"
        return UnsupportedError(cause, place=self.symbols.source_of(user), remedy=remedy)

    def _check_variants(self) -> None:
        for unit in self.combined.units:
            if unit.variant != BASE and unit.variant not in self.serving:
                cause = "it defines no kernel, and no function that the base calls"
                remedy = "use the base's names; if the compiler inlined the function, declare it noinline in the base"
                raise InvalidModuleError(cause, place=unit.module.source, remedy=remedy)

    def _declare(self, op: Any, condition: Id, *operands: Any) -> None:
        self.edit.declare(_CONDITIONAL[op] if condition else op, NO_ID, *filter(None, [condition]), *operands)

    def _declare_entry_points(self) -> None:
        for (model, name), definitions in self.symbols.kernels.items():
            for function, guard in self._shared(definitions).items():
                self._declare(Op.EntryPoint, self.guards.of_kernel(guard), model, function, name)

    def _declare_features(self) -> None:
        for inst in self.graph.sections.preamble:
            if inst.op in DECLARING_OPS:
                self.edit.change(inst)
        own = ("SpecConditionalINTEL", "FunctionVariantsINTEL", EXTENSION) if self.guards.named else ()
        wanted = dict.fromkeys(own, ALWAYS)
        wanted |= feature_presence(self.combined, self.graph.module, self.parts, self.reach.presence)
        if not self.symbols.kernels:
            wanted["Linkage"] = ALWAYS
        for name, presence in wanted.items():
            op = Op.Capability if name in Capability.by_name else Op.Extension
            self._declare(op, self.guards.of(presence), Capability.by_name.get(name, name))
        if self.guards.named and self.graph.module.version >= (1, 1):
            self.edit.declare(Op.ModuleProcessed, NO_ID, f"{REGISTRY_NOTE}{registry.VERSION}")

    def _mark_conditional(self) -> None:
        for node, presence in sorted(self.reach.presence.items()):
            if (condition := self.guards.of(presence)) and self.edit.definitions[node].op is not Op.String:
                self.edit.decorate(node, Decoration.ConditionalINTEL, condition)


def _without_conditional_undefs(module: Module) -> Module:
    def is_one(inst: Instruction) -> bool:
        return inst.op is Op.Undef and Decoration.ConditionalINTEL in module.decorations_of(inst.id)

    return module.rewritten(inst._replace(op=Op.ConstantNull) if is_one(inst) else inst for inst in module.instructions)


def _functions(code: list[Instruction]) -> Iterator[list[Instruction]]:
    starts = [n for n, inst in enumerate(code) if inst.op is Op.Function]
    return (code[start:end] for start, end in zip(starts, [*starts[1:], len(code)], strict=False))


def _imports_first(module: Module) -> Module:
    preamble, declarations, code = layout.split(module.instructions)
    functions = sorted(_functions(code), key=lambda body: any(inst.op is Op.Label for inst in body))
    return module.rewritten([*preamble, *declarations, *(inst for body in functions for inst in body)])
