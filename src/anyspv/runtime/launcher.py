"""The path of a launch: check the range, pack the arguments, stage the arrays, and call the adapter."""

from collections.abc import Callable, Iterable
from functools import cache, lru_cache, partial
from typing import Any

from anyspv.adapters.base import Arguments, Completion, Grid
from anyspv.errors import KernelFault
from anyspv.runtime.arguments import Binder
from anyspv.runtime.device import Device
from anyspv.runtime.fitting import Fitted
from anyspv.runtime.ranges import checked_grid
from anyspv.runtime.staging import Download, stage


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


class Launcher:
    """Holds all that can be worked out once for a kernel."""

    def __init__(self, fitted: Fitted, name: str) -> None:
        self.device, self.loaded = fitted.device, fitted.kernel(name)
        # Retargeting keeps each parameter's size and place but not its type, so arguments are checked as written.
        self.signature = fitted.specialised.kernels[name]
        written = cache(partial(fitted.written_parameters, name))
        self._binder = Binder(fitted.specialised, self.signature, self.device, written)
        self._shortcut = self._binder.shortcut
        self._check_grid = partial(checked_grid, self.signature, self.device.environment.limits)
        self._known_grid: Callable[..., Grid] = lru_cache(maxsize=64, typed=True)(self._check_grid)

    def run(self, arguments: tuple[Any, ...], named: dict[str, Any], size: Any, local: Any, offset: Any) -> Event:
        try:
            grid = self._known_grid(size, local, offset)
        except TypeError:  # a list or an array cannot be a key
            grid = self._check_grid(size, local, offset)
        with self.device.lock:
            if not named and (packed := self._shortcut(arguments)):
                return self._launch(grid, packed, False)
            bound = self._binder.bind(arguments, named)
            downloads = stage(self.device.adapter, bound) if bound.hosts else ()
            try:
                event = self._launch(grid, Arguments(self._binder.pack(*bound.fields), bound.spans), bound.borrows)
            except KernelFault:  # what the other work-items did still counts, as it does on `cpu`
                self._download(downloads)
                raise
            self._download(downloads)
            return event

    def _download(self, downloads: Iterable[Download]) -> None:
        for span, destination in downloads:
            self.device.adapter.read(span, destination)

    def _launch(self, grid: Grid, arguments: Arguments, finish: bool) -> Event:
        device = self.device
        if 0 in grid.global_size:
            return Event(device, None, True)
        if device.is_host:
            finish = True  # it has finished anyway, and `Event.wait` then needs no lock
        else:
            device.usable()
            self._binder.check_alignment(arguments.spans)
        completion = self.loaded.launch(grid, arguments)
        if finish:
            completion.wait()
        return Event(device, completion, finish)
