"""Make a module declare what its code needs: capabilities, extensions and entry-point interfaces."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from anyspv.environments.names import KNOWN_EXTENSIONS, with_implied
from anyspv.errors import UnsupportedError
from anyspv.graph import reach
from anyspv.spirv.grammar import VERSIONS, Capability, Op, StorageClass, Version
from anyspv.spirv.index import EntryPoint
from anyspv.spirv.instruction import Id, Instruction
from anyspv.spirv.module import Module
from anyspv.spirv.sections import VARIABLE_OPS
from anyspv.spirv.types import TYPE_OPS
from anyspv.transforms import layout
from anyspv.transforms.dead_code import UseGraph
from anyspv.transforms.needs import DECLARING_OPS, Need, needs_of


class Features(NamedTuple):
    capabilities: frozenset[str] = frozenset()
    extensions: frozenset[str] = frozenset()

    def joined(self, other: "Features") -> "Features":
        return Features(self.capabilities | other.capabilities, self.extensions | other.extensions)


NOTHING = Features()
_ALWAYS_DECLARED = ("Kernel", "Addresses")


def declared_by(module: Module) -> Features:
    """What the module declares, with or without a condition."""
    declarations = module.with_opcode(*DECLARING_OPS)
    extensions = frozenset(inst.operands[-1] for inst in declarations if type(inst.operands[-1]) is str)
    capabilities = frozenset(inst.operands[-1].name for inst in declarations if type(inst.operands[-1]) is not str)
    return Features(capabilities, extensions)


def _extension(
    core: Version | None, extensions: tuple[str, ...], version: Version, offered: Features, preferred: Features
) -> frozenset[str] | None:
    if core and core <= version:
        return frozenset()
    usable = [name for name in extensions if name in offered.extensions]
    # Of an extension's two names, drivers know the older, which the grammar lists last.
    return frozenset([name for name in usable if name in preferred.extensions][:1] or usable[-1:]) or None


def provide(need: Need, version: Version, offered: Features, preferred: Features = NOTHING) -> Features | None:
    """What a module of this version must declare for the need, or None if `offered` holds no way to meet it."""
    own = _extension(need.version, need.extensions, version, offered, preferred)
    if own is None or (need.last_version and version > need.last_version):
        return None
    if not need.capabilities:
        return Features(extensions=own)
    usable = [name for name in need.capabilities if name in offered.capabilities]
    for name in sorted(usable, key=lambda name: (name not in _ALWAYS_DECLARED, name not in preferred.capabilities)):
        implied = [Capability.by_name[each] for each in with_implied(name)]
        extensions = [_extension(each.version, each.extensions, version, offered, preferred) for each in implied]
        if None not in extensions:
            return Features(frozenset({name}), own.union(*filter(None, extensions)))
    return None


def restate(module: Module, needs: Iterable[Need], version: Version, offered: Features) -> Module:
    """Declare just what meets the needs. Extensions that we do not know stay, and so do conditions."""
    declared = declared_by(module)
    chosen = Features(extensions=declared.extensions - KNOWN_EXTENSIONS)
    for need in sorted(needs, key=lambda need: len(need.capabilities)):
        met = provide(need, version, Features(chosen.capabilities, offered.extensions), declared)
        chosen = chosen.joined(met or provide(need, version, offered, declared) or NOTHING)
    wanted = chosen.capabilities | chosen.extensions
    added = [
        *(Instruction(Op.Capability, operands=(Capability.by_name[name],)) for name in chosen.capabilities),
        *(Instruction(Op.Extension, operands=(name,)) for name in chosen.extensions),
    ]
    kept = [inst for inst in module.with_opcode(*DECLARING_OPS) if str(inst.operands[-1]) in wanted]
    stated = {str(inst.operands[-1]) for inst in kept}
    head = [*dict.fromkeys(kept), *sorted(inst for inst in added if str(inst.operands[0]) not in stated)]
    head.sort(key=lambda inst: type(inst.operands[-1]) is str)
    return module.rewritten([*head, *(inst for inst in module.instructions if inst.op not in DECLARING_OPS)], version)


def _open_to_kernels() -> Features:
    return Features(
        frozenset(each.name for each in Capability if "Shader" not in with_implied(each.name)), KNOWN_EXTENSIONS
    )


def declare_features(module: Module) -> Module:
    """Declare just the capabilities and extensions that its instructions use, and raise the version as they require.

    Up to 1.3 a later version is more widely known than the extensions that it replaces.
    """
    needs, offered = needs_of(module), _open_to_kernels()
    least = max([module.version, *(need.version for need in needs if need.version and need.version <= (1, 3))])
    versions = [version for version in VERSIONS if version >= least]
    for need in needs:
        if not (versions := [version for version in versions if provide(need, version, offered) is not None]):
            raise module.error(UnsupportedError, needs[need][0], f"a kernel cannot have {need.name}", "do without it")
    return restate(module, needs, versions[0], offered)


def _listable(module: Module) -> set[Id]:
    """The variables that belong in interfaces: the inputs, or from SPIR-V 1.4 all outside functions."""
    variables = ((inst.id, inst.operands[0]) for inst in module.with_opcode(*VARIABLE_OPS))
    if module.version >= (1, 4):
        return {variable for variable, storage in variables if storage is not StorageClass.Function}
    return {variable for variable, storage in variables if storage is StorageClass.Input}


def _reached_variables(module: Module, graph: UseGraph) -> Iterator[tuple[EntryPoint, set[Id]]]:
    listable = _listable(module)
    # Types and numbers lead to no variable, and are too many for every kernel to walk.
    leading = graph.uses.keys() - {inst.id for inst in graph.module.with_opcode(Op.Constant, *TYPE_OPS)}
    edges = {node: graph.uses[node] & leading for node in leading}
    return ((entry, listable & reach(edges, [entry.function])) for entry in module.entry_points)


def incomplete_interfaces(module: Module) -> list[Instruction]:
    """The entry points that do not list every variable that they should."""
    listable = _listable(module)
    if all(listable.issubset(entry.interface) for entry in module.entry_points):
        return []
    reached = _reached_variables(module, UseGraph(module))
    # Which of a function's conditional calls a variant makes is not known here.
    return [entry.declaration for entry, used in reached if not entry.condition and not used.issubset(entry.interface)]


def restate_interfaces(module: Module, graph: UseGraph | None = None) -> Module:
    """List in each entry point just the variables that it should. `graph` may be of any module with this code."""
    restated = {}
    for entry, used in _reached_variables(module, graph or UseGraph(module)):
        inst = entry.declaration
        restated[id(inst)] = inst._replace(operands=(*inst.operands[: layout.interface_start(inst)], *sorted(used)))
    return module.rewritten([restated.get(id(inst), inst) for inst in module.instructions])
