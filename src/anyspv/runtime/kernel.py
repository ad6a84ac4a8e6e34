"""A kernel as its user sees it."""

from collections.abc import Mapping
from typing import Any

from anyspv.runtime.device import Device
from anyspv.runtime.launcher import Event, Launcher
from anyspv.runtime.ranges import Sizes
from anyspv.runtime.recipe import Recipe
from anyspv.spirv.signature import Signature


class Kernel:
    """One entry point of a Program. Call it to launch it."""

    def __init__(self, recipe: Recipe, name: str, launcher: Launcher | None = None) -> None:
        self.name, self._recipe, self._launcher = name, recipe, launcher

    def _built(self) -> Launcher:
        self._launcher = self._recipe.launcher(self.name)
        return self._launcher

    @property
    def device(self) -> Device:
        return self._recipe.device

    @property
    def signature(self) -> Signature:
        return (self._launcher or self._built()).signature

    def __call__(
        self,
        /,
        *arguments: Any,
        global_size: Sizes | None = None,
        local_size: Sizes | None = None,
        global_offset: Sizes | None = None,
        **named: Any,
    ) -> Event:
        """Run `global_size` work-items, after every earlier launch on the device. Index 0 varies fastest.

        If any argument is an array other than a device array, the results are there on return.
        """
        return (self._launcher or self._built()).run(arguments, named, global_size, local_size, global_offset)

    def compile(self) -> None:
        """Pay for code generation now rather than at the first launch."""
        with self.device.lock:
            self._built().loaded.compile()

    @property
    def report(self) -> Mapping[str, object]:
        """What the device says of the generated code; on `cpu`, its SIMD width among other things."""
        with self.device.lock:
            return self._built().loaded.report()

    def __reduce__(self) -> tuple[Any, ...]:
        return Kernel, (self._recipe, self.name)

    def __repr__(self) -> str:
        if self._launcher is None:
            return f"<Kernel {self.name}, not built here yet>"
        return f"<Kernel {self.signature} on {self.device.name}>"
