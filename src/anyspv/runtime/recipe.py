"""What a program was asked to be, which is what pickles, and what has been built from that in this process."""

import pickle
from functools import lru_cache
from typing import Any

from anyspv.adapters.base import Options
from anyspv.runtime import discovery
from anyspv.runtime.device import Device
from anyspv.runtime.fitting import Fitted, Spec, first_that_fits
from anyspv.runtime.launcher import Launcher
from anyspv.spirv.module import Module

KEPT_RECIPES = 64

Modules = Module | tuple[Module, ...]


class Recipe:
    """Builds nothing until asked, because a scheduler unpickles kernels too, and may lack their device."""

    def __init__(
        self, modules: Modules, device_name: str, spec: Spec, options: Options, device: Device | None = None
    ) -> None:
        self._modules, self._device_name, self._spec, self._options = modules, device_name, spec, options
        self._device = device
        self._fitted: Fitted | None = None
        self._launchers: dict[str, Launcher] = {}

    @property
    def device(self) -> Device:
        self._device = self._device or discovery.device(self._device_name)
        return self._device

    def fitted(self) -> Fitted:
        if self._fitted is None:
            with self.device.lock:
                self._fitted = self._fitted or self._fit(self._modules)
        return self._fitted

    def _fit(self, modules: Modules) -> Fitted:
        if isinstance(modules, Module):
            return Fitted(modules, self.device, self._spec, self._options)
        return first_that_fits(modules, self.device, self._spec, self._options)

    def launcher(self, name: str) -> Launcher:
        with self.device.usable().lock:
            if name not in self._launchers:
                self._launchers[name] = Launcher(self.fitted(), name)
            return self._launchers[name]

    def __reduce__(self) -> tuple[Any, ...]:
        # As bytes, the constants make a key that tells 0.0 from -0.0.
        return _unpickled, (self._modules, self._device_name, pickle.dumps(self._spec), self._options)


@lru_cache(maxsize=KEPT_RECIPES)
def _unpickled(modules: Modules, device_name: str, spec: bytes, options: Options) -> Recipe:
    """A worker unpickles a kernel for every task, and should build it once."""
    return Recipe(modules, device_name, pickle.loads(spec), options)
