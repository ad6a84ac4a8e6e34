"""Put a module on a device: specialise it, retarget it, and hand it to the adapter. Callers hold the device's lock."""

import logging
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from anyspv.adapters.base import LoadedProgram, Options
from anyspv.environments.translated import for_checking
from anyspv.errors import DeviceError, Error, UnsupportedError
from anyspv.runtime.device import Device
from anyspv.spirv.grammar import Op, StorageClass
from anyspv.spirv.module import Module
from anyspv.stack import on_deep_stack
from anyspv.transforms.retarget import fit
from anyspv.transforms.retarget.report import Report
from anyspv.transforms.variants.selector import Selector
from anyspv.transforms.variants.specialize import specialized

if TYPE_CHECKING:
    from anyspv.transforms.variants.catalogue import Choice

log = logging.getLogger(__name__)

Spec = Mapping[Any, Any]


class Loaded(NamedTuple):
    source: Module
    spec: Spec
    specialised: Module
    report: Report
    module: Module  # retargeted
    program: LoadedProgram | None  # None if the driver failed on the whole, and may yet take its kernels one at a time
    passed_over: list[tuple[Module, Error]] | None = None  # if it was chosen from a list


def _has_shared_variables(module: Module) -> bool:
    unshared = (StorageClass.Function, StorageClass.Input, StorageClass.Workgroup, StorageClass.UniformConstant)
    variables = (inst for inst in module.instructions if inst.op in (Op.Variable, Op.UntypedVariableKHR))
    return any(inst.operands[0] not in unshared for inst in variables)


def load_on(source: Module, device: Device, spec: Spec, options: Options) -> Loaded:
    """Raises the reason if the device can run none of its kernels."""
    specialised = specialized(source, Selector.of(device.environment), spec, defaults=True)
    if not specialised.kernels:
        remedy = "link it with a module that has one, or with a variant for this device"
        raise UnsupportedError(f"it has no kernel for {device.name}", place=source.source, remedy=remedy)
    report = fit(specialised, for_checking(device.environment) if options.checked else device.environment)
    module, program = report.require(), None
    try:
        program = on_deep_stack(device.adapter.load)(module, options)
    except DeviceError as error:
        if len(module.kernels) == 1 or _has_shared_variables(module):
            raise
        log.warning("building the kernels of %s one at a time, because: %s", source.source, error)
    log.info("built %s for %s, where it %s", source.source, device.name, report.verdict)
    return Loaded(source, spec, specialised, report, module, program)


def _constant_keys(module: Module) -> set[str]:
    return {key for constant in module.spec_constants for key in (str(constant.spec_id), constant.name)}


def first_that_fits(modules: Sequence[Module], device: Device, spec: Spec, options: Options) -> Loaded:
    """The first module of which the device can run every kernel, or else the first of which it can run any."""
    known = set().union(*map(_constant_keys, modules))
    failures: list[tuple[Module, Error]] = []
    partly = None
    for module in modules:
        foreign = known - _constant_keys(module)  # a key that no module has stays, and is refused
        try:
            loaded = load_on(module, device, {key: spec[key] for key in spec if str(key) not in foreign}, options)
        except (UnsupportedError, DeviceError) as error:
            failures.append((module, error))
            continue
        loaded = loaded._replace(passed_over=list(failures))
        if not loaded.report.refused:
            return loaded
        partly = partly or loaded
        failures.append((module, next(iter(loaded.report.refused.values()))))
    if partly:
        return partly
    causes = "".join(f"\n    {error.place or module.source}: {error.cause}" for module, error in failures)
    cause = f"it can run none of the {len(modules)} modules:{causes}"
    raise UnsupportedError(cause, place=f"device {device.name}", remedy="end the list with a portable module")


def choice_made(loaded: Loaded, device: Device) -> "Choice | None":
    """Among the module's variants, and among a list of modules."""
    from anyspv.transforms.variants.catalogue import Choice, Verdict, choose

    within = choose(loaded.source, device.environment, loaded.spec)
    if loaded.passed_over is None:
        return within
    verdicts = [Verdict(module.source, False, error.cause) for module, error in loaded.passed_over]
    reasons = [f"it is the first that {device.name} can run", *(f"{name}: {why}" for name, _, why in verdicts)]
    verdicts.append(Verdict(loaded.source.source, True, "; ".join(reasons)))
    return Choice((*verdicts, *(within.verdicts if within else ())))
