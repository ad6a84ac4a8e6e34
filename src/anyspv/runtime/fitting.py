"""Fit a module to a device: specialise it, retarget it, and hand it to the adapter."""

import logging
from collections.abc import Container, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from anyspv.adapters.base import LoadedKernel, LoadedProgram, Options
from anyspv.errors import DeviceError, Error, UnsupportedError
from anyspv.runtime.device import Device
from anyspv.spirv.grammar import Op, StorageClass
from anyspv.spirv.module import Module
from anyspv.stack import on_deep_stack
from anyspv.transforms.dead_code import keep_kernels
from anyspv.transforms.retarget import fit
from anyspv.transforms.specialize import specialize

if TYPE_CHECKING:
    from anyspv.transforms.variants import Choice

log = logging.getLogger(__name__)

Spec = Mapping[Any, Any]


class Fitted:
    """A module loaded on a device. Raises the reason if the device can run none of its kernels.

    Whoever makes one, or takes a kernel from it, holds the device's lock.
    """

    def __init__(self, source: Module, device: Device, spec: Spec, options: Options) -> None:
        self.source, self.device, self._spec, self._options = source, device, spec, options
        self.passed_over: list[tuple[Module, Error]] | None = None  # set if it was chosen from a list
        self.specialised = specialize(source, device.environment, spec=spec, defaults=True)
        if not self.specialised.kernels:
            remedy = "link it with a module that has one, or with a variant for this device"
            raise UnsupportedError(f"it has no kernel for {device.name}", place=source.source, remedy=remedy)
        self.report = fit(self.specialised, device.environment)
        self.module, self.refusals = self.report.require(), self.report.refused
        self._loaded = self._load_whole()
        log.info("built %s for %s, where it %s", source.source, device.name, self.report.verdict)

    def _load(self, module: Module) -> LoadedProgram:
        return on_deep_stack(self.device.adapter.load)(module, self._options)

    def _load_whole(self) -> LoadedProgram | None:
        """None if the driver fails on the whole, and may yet take its kernels one at a time."""
        try:
            return self._load(self.module)
        except DeviceError as error:
            if len(self.module.kernels) == 1 or _has_shared_variables(self.module):
                raise
            log.warning("building the kernels of %s one at a time, because: %s", self.source.source, error)
            return None

    def kernel(self, name: str) -> LoadedKernel:
        if refusal := self.refusals.get(name):
            raise refusal.with_traceback(None)
        module, loaded = self.module, self._loaded
        if loaded is None:
            loaded = self._load(module := keep_kernels(module, [name]))
        return loaded.kernel(module.kernels[name])

    def written_parameters(self, name: str) -> Container[int]:
        """The offsets of the pointers that a kernel may write through."""
        from anyspv.codegen.effects import written_parameters  # loads LLVM

        try:
            return written_parameters(self.module, name)
        except UnsupportedError:  # it holds something that only its own device understands
            return range(self.module.kernels[name].block_size)

    def variant(self) -> "Choice | None":
        from anyspv.transforms.variants import Choice, Verdict, choose

        within = choose(self.source, self.device.environment, self._spec)
        if self.passed_over is None:
            return within
        verdicts = [Verdict(module.source, False, error.cause) for module, error in self.passed_over]
        reasons = [
            f"it is the first that {self.device.name} can run",
            *(f"{name}: {why}" for name, _, why in verdicts),
        ]
        verdicts.append(Verdict(self.source.source, True, "; ".join(reasons)))
        return Choice((*verdicts, *(within.verdicts if within else ())))


def _has_shared_variables(module: Module) -> bool:
    unshared = (StorageClass.Function, StorageClass.Input, StorageClass.Workgroup, StorageClass.UniformConstant)
    variables = (inst for inst in module.instructions if inst.op in (Op.Variable, Op.UntypedVariableKHR))
    return any(inst.operands[0] not in unshared for inst in variables)


def _constant_keys(module: Module) -> set[str]:
    return {key for constant in module.spec_constants for key in (str(constant.spec_id), constant.name)}


def first_that_fits(modules: Sequence[Module], device: Device, spec: Spec, options: Options) -> Fitted:
    """The first module of which the device can run every kernel, or else the first of which it can run any."""
    known = set().union(*map(_constant_keys, modules))
    failures: list[tuple[Module, Error]] = []
    partly = None
    for module in modules:
        foreign = known - _constant_keys(module)  # a key that no module has stays, and is refused
        try:
            fitted = Fitted(module, device, {key: spec[key] for key in spec if str(key) not in foreign}, options)
        except (UnsupportedError, DeviceError) as error:
            failures.append((module, error))
            continue
        fitted.passed_over = list(failures)
        if not fitted.refusals:
            return fitted
        partly = partly or fitted
        failures.append((module, next(iter(fitted.refusals.values()))))
    if partly:
        return partly
    causes = "".join(f"\n    {error.place or module.source}: {error.cause}" for module, error in failures)
    cause = f"it can run none of the {len(modules)} modules:{causes}"
    raise UnsupportedError(cause, place=f"device {device.name}", remedy="end the list with a portable module")
