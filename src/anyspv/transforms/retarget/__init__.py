"""Fit a module to an environment."""

from collections.abc import Iterable

from anyspv.environments.model import Environment
from anyspv.errors import ArgumentError
from anyspv.spirv.module import Module
from anyspv.transforms.dead_code import keep_kernels
from anyspv.transforms.retarget.gaps import Survey
from anyspv.transforms.retarget.report import Report


def fit(module: Module, env: Environment, kernels: Iterable[str] | None = None) -> Report:
    """Fit every kernel that can be fitted, or only those named, and report on the rest."""
    if not env.versions:
        raise ArgumentError("it takes no version of SPIR-V", place=env.name, remedy="choose another environment")
    chosen = module if kernels is None else keep_kernels(module, [kernels] if isinstance(kernels, str) else kernels)
    survey = Survey(chosen, env)
    if survey.fits():
        return Report(module, env.name, chosen, ())
    from anyspv.transforms.retarget.rewriting import Fitting  # most modules fit, and never load the rules

    return Fitting(module, survey).run()
