"""Launch a kernel, and wait for it."""

from collections.abc import Callable, Mapping
from functools import cache, lru_cache, partial
from typing import TYPE_CHECKING, Any

from anyspv.adapters.base import Arguments, Completion, Grid
from anyspv.runtime.arguments import Binder
from anyspv.runtime.device import Device
from anyspv.runtime.fitting import Fitted
from anyspv.runtime.ranges import Sizes, checked_grid
from anyspv.runtime.staging import stage

if TYPE_CHECKING:
    from anyspv.runtime.program import Recipe


class Event:
    """A launch, which may still be running."""

    __slots__ = ("_completion", "_device", "_finished")

    def __init__(self, device: Device, completion: Completion | None, finished: bool) -> None:
        self._device, self._completion, self._finished = device, completion, finished

    def wait(self) -> None:
        """Return when the kernel has finished."""
        if not self._finished and self._completion:
            with self._device.usable().lock:
                self._completion.wait()
            self._finished = True

    @property
    def seconds(self) -> float:
        """How long the kernel ran, by the device's clock, without compiling and copying. Waits for it."""
        self.wait()
        with self._device.usable().lock:
            return self._completion.seconds() if self._completion else 0.0

    def __repr__(self) -> str:
        return f"<Event on {self._device.name}{', finished' * self._finished}>"


class Kernel:
    """One entry point of a Program. Call it to launch it."""

    def __init__(self, recipe: "Recipe", fitted: Fitted, name: str) -> None:
        # Retargeting keeps each parameter's size and place but not its type, so arguments are checked as written.
        device, signature = fitted.device, fitted.specialised.kernels[name]
        self.device, self.signature, self.name = device, signature, name
        self._binder = Binder(fitted.specialised, signature, device, cache(partial(fitted.written_parameters, name)))
        self._shortcut = self._binder.shortcut
        self._recipe, self._loaded = recipe, fitted.kernel(name)
        self._check_grid = partial(checked_grid, signature, device.environment.limits)
        self._known_grid: Callable[..., Grid] = lru_cache(maxsize=64, typed=True)(self._check_grid)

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
        try:
            grid = self._known_grid(global_size, local_size, global_offset)
        except TypeError:  # a list or an array cannot be a key
            grid = self._check_grid(global_size, local_size, global_offset)
        with self.device.lock:
            if not named and (packed := self._shortcut(arguments)):
                return self._launch(grid, packed, False)
            bound = self._binder.bind(arguments, named)
            downloads = stage(self.device.adapter, bound) if bound.hosts else ()
            event = self._launch(grid, Arguments(self._binder.pack(*bound.fields), bound.spans), bound.borrows)
            for span, destination in downloads:
                self.device.adapter.read(span, destination)
            return event

    def _launch(self, grid: Grid, arguments: Arguments, finish: bool) -> Event:
        device = self.device
        if 0 in grid.global_size:
            return Event(device, None, True)
        if device.is_host:
            finish = True  # it has finished anyway, and `Event.wait` then needs no lock
        else:
            device.usable()
            self._binder.check_alignment(arguments.spans)
        completion = self._loaded.launch(grid, arguments)
        if finish:
            completion.wait()
        return Event(device, completion, finish)

    def compile(self) -> None:
        """Pay for code generation now rather than at the first launch."""
        with self.device.usable().lock:
            self._loaded.compile()

    @property
    def report(self) -> Mapping[str, object]:
        """What the device says of the generated code; on `cpu`, its SIMD width among other things."""
        with self.device.usable().lock:
            return self._loaded.report()

    def __reduce__(self) -> tuple[Any, ...]:
        return self._recipe.kernel, (self.name,)

    def __repr__(self) -> str:
        return f"<Kernel {self.signature} on {self.device.name}>"
