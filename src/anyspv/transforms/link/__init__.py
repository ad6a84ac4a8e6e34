"""Link modules into one, and join function variants into a multi-target module.

Ordinary linking is the case with no variants. The steps, a file each:

    units      the inputs side by side, with equal types and constants merged
    symbols    who defines each name; uses become placeholders, with bridges where pointer types differ
    sharing    equal functions and variables are kept once
    presence   under which variants each thing must exist
    writer     placeholders become direct or conditional uses, and presences become conditions

Inputs that have variants already go through these steps once for each of their `worlds`, and then once more.
"""

from collections.abc import Sequence
from dataclasses import replace

from anyspv.errors import ArgumentError
from anyspv.files import StrPath
from anyspv.spirv.grammar import Capability
from anyspv.spirv.module import Module
from anyspv.spirv.validate import validate
from anyspv.transforms.link.called_kernels import exporting
from anyspv.transforms.link.conditions import Condition, all_of, on_capabilities, parse
from anyspv.transforms.link.symbols import Symbols
from anyspv.transforms.link.tables import read_architectures, read_targets
from anyspv.transforms.link.units import BASE, Combined, Unit
from anyspv.transforms.link.worlds import worlds
from anyspv.transforms.link.writer import Writer
from anyspv.transforms.variants.decisions import is_multi_target

MAX_VARIANTS = 256


def link_modules(
    plain: list[Module],
    pairs: list[tuple[Module, str]],
    targets: StrPath | None,
    architectures: StrPath | None,
    *,
    capabilities: bool,
    library: bool,
    allow_unresolved: bool,
) -> Module:
    """As `anyspv.link`. Each of `pairs` is a variant and its condition."""
    loaded = plain + [module for module, _ in pairs]
    if not loaded:
        raise ArgumentError("there is nothing to link", remedy="give at least one module")
    sources = [module.source for module in loaded]
    tables = [
        {len(plain) + n: parse(text) for n, (_, text) in enumerate(pairs)},
        read_targets(targets, sources) if targets else {},
        read_architectures(architectures, sources) if architectures else {},
        {n: _declared(module) for n, module in enumerate(loaded) if capabilities and (n or not plain)},
    ]
    units, count = [], 0
    for n, module in enumerate(loaded):
        parts = [table[n] for table in tables if n in table]
        is_variant = bool(parts and (n or not plain))
        count += is_variant
        units.append(Unit(module, count if is_variant else BASE, all_of(parts) if parts else None))
    if not any(map(is_multi_target, loaded)):
        return _linked(units, library, allow_unresolved)
    parts_of_whole = worlds(units, lambda plain_units: _linked(plain_units, library, allow_unresolved))
    variants = [Unit(module, n + 1 if when else BASE, when) for n, (module, when) in enumerate(parts_of_whole)]
    return _linked(variants, library, allow_unresolved=True)


def _linked(units: Sequence[Unit], library: bool, allow_unresolved: bool) -> Module:
    if (count := max(unit.variant for unit in units)) > MAX_VARIANTS:
        raise ArgumentError(
            f"there are {count} variants, and the limit is {MAX_VARIANTS}", remedy="ship several modules"
        )
    lacking = {name for unit in units for name in unit.module.imports}.difference(*(u.module.exports for u in units))
    units = [replace(unit, module=exporting(unit.module, lacking)) for unit in units]
    combined = Combined(sorted(units, key=lambda unit: unit.variant))
    linked = Writer(combined, Symbols(combined, library, library or allow_unresolved)).module()
    # Validation finds what only the whole shows, such as recursion through several modules.
    return validate(Module(linked.header, linked.instructions, "<linked>"))


def _declared(module: Module) -> Condition:
    return on_capabilities(Capability.by_name[name] for name in module.capabilities - {"Linkage"} | {"Kernel"})
