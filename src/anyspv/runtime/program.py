"""Build a module for a device: load, specialise, retarget, and hand it to the adapter."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

from anyspv.adapters.base import Options
from anyspv.errors import ArgumentError
from anyspv.runtime import discovery
from anyspv.runtime.device import Device
from anyspv.runtime.kernel import Kernel
from anyspv.spirv.loader import ModuleSource, load
from anyspv.spirv.module import Module

log = logging.getLogger(__name__)


class UnknownKernelError(ArgumentError, KeyError):
    """A KeyError too, so that a Program behaves as any mapping."""


class Recipe(NamedTuple):
    """What a program was asked to be, before anything was decided for this machine. It is what pickles."""

    modules: tuple[Module, ...]
    device: str
    spec: tuple[tuple[int | str, Any], ...]
    options: Options

    def program(self) -> "Program":
        device = discovery.device(self.device)
        with device.lock:
            return _rebuilt(self, device)

    def kernel(self, name: str) -> Kernel:
        return self.program()[name]


@lru_cache(maxsize=64)
def _rebuilt(recipe: Recipe, device: Device) -> "Program":
    """A worker unpickles a kernel for every task, and should build it once."""
    return Program(recipe, device)


class Program(Mapping[str, Kernel]):
    """A module built for one device: its kernels by name. They share its program-scope variables."""

    def __init__(self, recipe: Recipe, device: Device) -> None:
        self.device, self._recipe = device, recipe
        self.module = recipe.modules[0]
        self._kernels: dict[str, Kernel] = {}
        with device.lock:
            self._loaded = device.adapter.load(self.module, recipe.options)
        log.info("built %s for %s", self.module.source, device.name)

    def __getitem__(self, name: str) -> Kernel:
        if name not in self._kernels:
            if name not in self.module.kernels:
                remedy = f"choose one of: {', '.join(self)}"
                raise UnknownKernelError(f"it has no kernel called {name!r}", place=self.module.source, remedy=remedy)
            signature = self.module.kernels[name]
            with self.device.usable().lock:
                if name not in self._kernels:
                    loaded = self._loaded.kernel(signature)
                    self._kernels[name] = Kernel(self._recipe, self.device, self.module, signature, loaded)
        return self._kernels[name]

    def __contains__(self, name: object) -> bool:
        return name in self.module.kernels

    def __iter__(self) -> Iterator[str]:
        return iter(self.module.kernels)

    def __len__(self) -> int:
        return len(self.module.kernels)

    # Comparing as a mapping would build every kernel.
    __eq__, __hash__ = object.__eq__, object.__hash__

    def __reduce__(self) -> tuple[Any, ...]:
        return self._recipe.program, ()

    def __repr__(self) -> str:
        return f"<Program {self.module.source!r} on {self.device.name}: {', '.join(self)}>"


def build(
    module: ModuleSource | Sequence[ModuleSource],
    device: Device | str | None = None,
    *,
    spec: Mapping[Any, Any] | None = None,
    checked: bool = False,
    time_limit: float | None = None,
    width: int | None = None,
) -> Program:
    """Make a module's kernels ready to launch."""
    chosen = discovery.device(device)
    sources: Sequence[Any] = module if isinstance(module, list | tuple) else [module]
    name = chosen.name if isinstance(device, Device) else device or discovery.default_name()
    options = Options(checked=checked, time_limit=time_limit, width=width)
    if spec or len(sources) != 1:
        raise ArgumentError("spec= and lists of modules are not available yet")
    return Program(Recipe(tuple(map(load, sources)), name, tuple((spec or {}).items()), options), chosen)
