"""What a program was asked to be, which is what pickles, and what has been built from that in this process."""

import pickle
from collections.abc import Container
from functools import lru_cache
from typing import Any

from anyspv.adapters.base import LoadedKernel, Options
from anyspv.environments import translated
from anyspv.errors import UnsupportedError
from anyspv.runtime import discovery
from anyspv.runtime.device import Device
from anyspv.runtime.loading import Loaded, Spec, first_that_fits, load_on
from anyspv.spirv.module import Module
from anyspv.stack import on_deep_stack
from anyspv.transforms.dead_code import keep_kernels
from anyspv.transforms.retarget import fit

KEPT_BUILDS = 64

Modules = Module | tuple[Module, ...]


class Build:
    """What a Program and its Kernels share. It refers to neither, so that dropping them frees the device's memory.

    It builds nothing until asked, because a scheduler unpickles kernels too, and may lack their device.
    """

    def __init__(
        self, modules: Modules, device_name: str, spec: Spec, options: Options, device: Device | None = None
    ) -> None:
        self._modules, self._device_name, self._spec, self._options = modules, device_name, spec, options
        self._device = device
        self._loaded: Loaded | None = None
        self._kernels: dict[str, LoadedKernel] = {}
        self._written: dict[str, Container[int]] = {}

    @property
    def device(self) -> Device:
        self._device = self._device or discovery.device(self._device_name)
        return self._device

    @property
    def loaded(self) -> Loaded:
        if self._loaded is None:
            with self.device.lock:
                self._loaded = self._loaded or self._load(self._modules)
        return self._loaded

    def _load(self, modules: Modules) -> Loaded:
        if isinstance(modules, Module):
            return load_on(modules, self.device, self._spec, self._options)
        return first_that_fits(modules, self.device, self._spec, self._options)

    def kernel(self, name: str) -> LoadedKernel:
        """The caller holds the device's lock."""
        if refusal := self.loaded.report.refused.get(name):
            raise refusal.with_traceback(None)
        if name not in self._kernels:
            module, program = self.loaded.module, self.loaded.program
            if program is None:
                program = on_deep_stack(self.device.adapter.load)(module := keep_kernels(module, [name]), self._options)
            signature = module.kernels[name].with_modes_of(self.loaded.specialised.kernels[name])
            self._kernels[name] = program.kernel(signature)
        return self._kernels[name]

    def written_parameters(self, name: str) -> Container[int]:
        """The offsets of the pointers that a kernel may write through."""
        if name not in self._written:
            from anyspv.codegen.effects import written_parameters  # loads LLVM

            try:
                module = self.loaded.module
                if module.kernels[name].image_modes:  # a driver's own images mean nothing to our translator
                    module = fit(module, translated.ENVIRONMENT, [name]).require()
                self._written[name] = written_parameters(module, name)
            except UnsupportedError:  # it holds something that only its own device understands
                self._written[name] = range(self.loaded.module.kernels[name].block_size)
        return self._written[name]

    def __reduce__(self) -> tuple[Any, ...]:
        # As bytes, the constants make a key that tells 0.0 from -0.0.
        return _unpickled, (self._modules, self._device_name, pickle.dumps(self._spec), self._options)


@lru_cache(maxsize=KEPT_BUILDS)
def _unpickled(modules: Modules, device_name: str, spec: bytes, options: Options) -> Build:
    """A worker unpickles a kernel for every task, and should build it once."""
    return Build(modules, device_name, pickle.loads(spec), options)
