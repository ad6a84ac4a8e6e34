"""Fit a module, and also find the kernels that anyspv's own translator would then refuse."""

from collections.abc import Iterable

from anyspv.environments.model import Environment
from anyspv.environments.translated import TRAP_SYMBOL
from anyspv.errors import InvalidModuleError, UnsupportedError
from anyspv.spirv.module import Module
from anyspv.transforms.dead_code import keep_kernels
from anyspv.transforms.retarget import fit
from anyspv.transforms.retarget.report import Finding, Report, Stage


def _untranslatable(fitted: Module, original: Module) -> dict[str, Finding]:
    """An environment cannot list every form of every instruction, so this tries. It takes about 2 ms a kernel."""
    from anyspv.llvm.kernel import translate_kernel
    from anyspv.transforms.variants.selector import Selector
    from anyspv.transforms.variants.specialize import specialized

    found, stage, frozen = {}, Stage(fitted, original), specialized(fitted, Selector.of(None), defaults=True)
    for name, signature in fitted.kernels.items():
        try:
            translate_kernel(frozen, name)
        except (InvalidModuleError, UnsupportedError) as error:
            found[name] = Finding("refused", error.cause, error.remedy, stage, [fitted.definitions[signature.function]])
    return found


def judge(module: Module, env: Environment, kernels: Iterable[str] | None = None) -> Report:
    """As `fit`. Building needs only that, since it translates each kernel when that is first used."""
    report = fit(module, env, kernels)
    if TRAP_SYMBOL not in env.imports or not report.module or not (refused := _untranslatable(report.module, module)):
        return report
    others = [name for name in report.module.kernels if name not in refused]
    kept = keep_kernels(report.module, others) if others else None
    return Report(module, env.name, kept, [*report.findings, *refused.values()])
