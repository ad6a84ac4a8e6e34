"""Check, retarget, specialise and link."""

import warnings
from collections.abc import Iterable, Mapping

from anyspv.environments.sources import EnvironmentSource, environment
from anyspv.errors import ArgumentError
from anyspv.files import StrPath
from anyspv.spirv.module import Module
from anyspv.toolchain.judging import judge
from anyspv.toolchain.sources import ModuleSource, load
from anyspv.transforms.retarget.report import Report
from anyspv.transforms.variants.selector import Name, Names, Selector
from anyspv.transforms.variants.spec_values import SpecValues
from anyspv.transforms.variants.specialize import specialized

Variants = Mapping[ModuleSource, str] | Iterable[tuple[ModuleSource, str]]


def check(module: ModuleSource, env: EnvironmentSource) -> Report:
    """Say whether the module runs as is, runs after retargeting, or cannot run, and why.

    It is the work of `retarget` with the result left unused, so the two cannot disagree.
    """
    target = environment(env)
    return judge(load(module, target), target)


def retarget(module: ModuleSource, env: EnvironmentSource, *, kernels: Iterable[str] | None = None) -> Module:
    """Rewrite the module so that the environment takes it. One that already fits is returned as it is.

    A kernel that cannot run there is left out with a warning. It is an UnsupportedError if that leaves
    nothing, or if the kernel is one of `kernels`, which names the only ones to keep.
    """
    target = environment(env)
    report = judge(load(module, target), target, kernels)
    fitted = report.require(everything=kernels is not None)
    for finding in report.findings:
        if finding.effect == "refused":
            warnings.warn(f"part of the module was left out; {finding}", stacklevel=2)
    return fitted


def specialize(
    module: ModuleSource,
    env: EnvironmentSource | None = None,
    *,
    spec: SpecValues | None = None,
    defaults: bool = False,
    partial: bool = False,
    target: Name | None = None,
    features: Names | None = None,
    category: Name | None = None,
    family: Name | None = None,
    architecture: Name | None = None,
    capabilities: Names | None = None,
) -> Module:
    """The module for one device, as plain SPIR-V; the same object if there is nothing to do.

    The device is `env`, or the selectors from `target` on, which take the registry's names or numbers and override
    `env`. Without `env`, a selector left out matches anything. With `partial`, whatever is not known stays
    undecided, and the result may still be a multi-target module.

    `spec` freezes specialisation constants, by SpecId or name. `defaults` freezes the others too.
    """
    known = None if env is None else environment(env)
    selector = Selector.of(known, partial).overridden(
        features, capabilities, target=target, category=category, family=family, architecture=architecture
    )
    return specialized(load(module, known), selector, spec, defaults)


def _pairs(variants: Variants) -> list[tuple[ModuleSource, str]]:
    pairs = list(variants.items() if isinstance(variants, Mapping) else variants)
    if not all(isinstance(pair, tuple | list) and len(pair) == 2 and isinstance(pair[1], str) for pair in pairs):
        remedy = 'give pairs of a module and its condition, as in {"fast.spv": "x86_64+avx2"}'
        raise ArgumentError("a variant has no condition", place="variants", remedy=remedy)
    return pairs


def link(
    *modules: ModuleSource | list[ModuleSource] | tuple[ModuleSource, ...],
    variants: Variants = (),
    targets: StrPath | None = None,
    architectures: StrPath | None = None,
    capabilities: bool = False,
    library: bool = False,
    allow_unresolved: bool = False,
) -> Module:
    """Link `modules`, given singly or in a list, and join variants to them.

    `variants` pairs modules with conditions such as "x86_64+avx2"; of two that both match, the earlier wins.
    `targets` and `architectures` are spirv-link's CSV files, and make variants of the modules that they list.
    `capabilities` makes variants of all modules but the first, each needing the capabilities that it declares.
    The first module is always the base, and its rows limit the devices that get it.

    `library` keeps the exports and, like `allow_unresolved`, leaves open the imports that nothing defines.
    """
    from anyspv.transforms.link import link_modules

    plain = [load(each) for group in modules for each in (group if isinstance(group, list | tuple) else [group])]
    pairs = [(load(module), condition) for module, condition in _pairs(variants)]
    return link_modules(
        plain,
        pairs,
        targets,
        architectures,
        capabilities=capabilities,
        library=library,
        allow_unresolved=allow_unresolved,
    )
