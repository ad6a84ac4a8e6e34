"""Make a module declare what its code needs: capabilities, extensions and entry-point interfaces."""

from collections.abc import Iterable
from typing import NamedTuple

from anyspv.environments.names import KNOWN_EXTENSIONS, with_implied
from anyspv.spirv.grammar import Capability, Op, StorageClass, Version
from anyspv.spirv.instruction import NO_ID, Id, Instruction
from anyspv.spirv.module import Module
from anyspv.spirv.sections import VARIABLE_OPS
from anyspv.spirv.types import TYPE_OPS
from anyspv.transforms import layout
from anyspv.transforms.dead_code import UseGraph, reach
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
    declarations = [inst for inst in module.instructions if inst.op in DECLARING_OPS]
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
    kept = [inst for inst in module.instructions if inst.op in DECLARING_OPS and str(inst.operands[-1]) in wanted]
    stated = {str(inst.operands[-1]) for inst in kept}
    head = [*dict.fromkeys(kept), *sorted(inst for inst in added if str(inst.operands[0]) not in stated)]
    head.sort(key=lambda inst: type(inst.operands[-1]) is str)
    return module.rewritten([*head, *(inst for inst in module.instructions if inst.op not in DECLARING_OPS)], version)


def trim_capabilities(module: Module) -> Module:
    """Drop the capabilities and extensions that no instruction uses, and declare any that are missing.

    A graphics module is returned as it is: only the needs of kernels are known in full.
    """
    if "Shader" in module.capabilities:
        return module
    kernel_capabilities = frozenset(each.name for each in Capability if "Shader" not in with_implied(each.name))
    return restate(module, needs_of(module), module.version, Features(kernel_capabilities, KNOWN_EXTENSIONS))


def restate_interfaces(module: Module, graph: UseGraph | None = None) -> Module:
    """List in each entry point the variables that it reaches: the inputs, or from SPIR-V 1.4 all of them.

    `graph` may be that of any module with the same code and entry points.
    """
    graph = graph or UseGraph(module)
    definitions = module.definitions
    values = {node for node in graph.uses if node in definitions and definitions[node].op not in TYPE_OPS}
    edges = {node: graph.uses[node] & values for node in values}

    def is_listed(node: Id) -> bool:
        inst = definitions[node]
        return inst.op in VARIABLE_OPS and (module.version >= (1, 4) or inst.operands[0] is StorageClass.Input)

    def restated(entry: Instruction) -> Instruction:
        variables = sorted(filter(is_listed, reach(edges, [layout.entry_function(entry)])))
        return Instruction(entry.op, NO_ID, NO_ID, (*entry.operands[: layout.interface_start(entry)], *variables))

    return module.rewritten([restated(inst) if inst.op in layout.ENTRY_OPS else inst for inst in module.instructions])
