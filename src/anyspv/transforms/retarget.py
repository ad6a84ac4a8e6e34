"""Fit a module to an environment. `check` is the same work with the module left unused, so the two cannot disagree."""

import warnings
from collections.abc import Iterable

from anyspv.environments.model import Environment
from anyspv.environments.sources import EnvironmentSource, environment
from anyspv.errors import ArgumentError
from anyspv.spirv.loader import ModuleSource, load
from anyspv.spirv.module import Module
from anyspv.transforms.dead_code import keep_kernels
from anyspv.transforms.gaps import Survey
from anyspv.transforms.report import Report


def fit(module: Module, env: Environment, kernels: Iterable[str] | None = None) -> Report:
    """Fit every kernel that can be fitted, or only those named, and report on the rest."""
    if not env.versions:
        raise ArgumentError("it takes no version of SPIR-V", place=env.name, remedy="choose another environment")
    chosen = module if kernels is None else keep_kernels(module, [kernels] if isinstance(kernels, str) else kernels)
    survey = Survey(chosen, env)
    if survey.fits():
        return Report(module, env.name, chosen, ())
    from anyspv.transforms.fitting import Fitting  # most modules fit, and never load the rules

    return Fitting(module, survey).run()


def check(module: ModuleSource, env: EnvironmentSource) -> Report:
    """Say whether the module runs as is, runs after retargeting, or cannot run, and why."""
    return fit(load(module), environment(env))


def retarget(module: ModuleSource, env: EnvironmentSource, *, kernels: Iterable[str] | None = None) -> Module:
    """Rewrite the module so that the environment takes it. One that already fits is returned as it is.

    A kernel that cannot run there is left out with a warning. It is an UnsupportedError if that leaves
    nothing, or if the kernel is one of `kernels`, which names the only ones to keep.
    """
    report = fit(load(module), environment(env), kernels)
    fitted = report.require(everything=kernels is not None)
    for finding in report.findings:
        if finding.effect == "refused":
            warnings.warn(f"part of the module was left out; {finding}", stacklevel=2)
    return fitted
