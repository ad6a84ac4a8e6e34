"""Fit modules to another driver, for native/layer."""

import glob
from collections.abc import Mapping, Sequence
from dataclasses import replace

from anyspv.adapters.opencl_common.facts import DeviceInfo, Info, environment_of
from anyspv.environments.model import Environment
from anyspv.errors import UnsupportedError
from anyspv.server.messages import Reader
from anyspv.server.programs import with_constants
from anyspv.spirv.module import Module
from anyspv.transforms.builtin_calls import is_builtin
from anyspv.transforms.retarget import fit


class Driver(DeviceInfo):
    """One device's answers, as put_device has written them."""

    def __init__(self, request: Reader) -> None:
        self.platform = request.text().strip()
        self._answers = {info: ([request.text() for _ in range(request.word())], request.data()) for info in Info}
        self.environment = environment_of(self, self.platform)

    def raw(self, info: Info) -> bytes:
        return self._answers[info][1]

    def texts(self, info: Info) -> list[str]:
        return self._answers[info][0]

    def options(self, given: str) -> str:
        own = self.build_options(self.platform).split()
        return " ".join([given, *(word for word in own if f"{word.partition('=')[0]}=" not in given)])


def _with_imports_open(env: Environment, module: Module) -> Environment:
    """For a module that the driver is yet to link."""
    names = (name for name in module.imports if not name.startswith(("llvm.", "__devicelib_")) and not is_builtin(name))
    return replace(env, imports=env.imports.union(map(glob.escape, names)))


def _check_arguments(module: Module, fitted: Module, env: Environment) -> None:
    """The program sets them, so an image cannot become a buffer."""
    for name, kernel in module.kernels.items():
        for own, other in zip(kernel.parameters, fitted.kernels[name].parameters, strict=False):
            if own.kind != other.kind:
                cause = f"{env.name} cannot pass the argument `{own}`"
                raise UnsupportedError(cause, place=f"kernel {name}", remedy="run the program on the device cpu")


def _fitted(spirv: bytes, constants: Mapping[int, bytes], env: Environment, is_whole: bool) -> bytes:
    module = with_constants(spirv, constants, env)
    fitted = fit(module, env if is_whole else _with_imports_open(env, module)).require(everything=True)
    _check_arguments(module, fitted, env)
    return bytes(fitted)


def fitted_to(drivers: Sequence[Driver], spirv: bytes, constants: Mapping[int, bytes], is_whole: bool) -> bytes:
    first, *others = {_fitted(spirv, constants, each.environment, is_whole) for each in drivers}
    if others:
        cause = f"it needs different code for {' and '.join(each.environment.name for each in drivers)}"
        raise UnsupportedError(cause, place="<program>", remedy="make a program for each device, and build it for that")
    return first
