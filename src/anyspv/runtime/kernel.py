"""A kernel, and the path of its launch: check the range, pack the arguments, stage the arrays, call the adapter."""

from collections.abc import Callable, Iterable, Mapping
from functools import lru_cache, partial
from typing import Any

from anyspv.adapters.base import Arguments, Completion, Grid, LoadedKernel
from anyspv.errors import KernelFault
from anyspv.runtime.arguments import Binder
from anyspv.runtime.build import Build
from anyspv.runtime.device import Device
from anyspv.runtime.grid import Sizes, checked_grid
from anyspv.runtime.staging import Download, stage
from anyspv.spirv.signature import Signature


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

    def __init__(self, build: Build, name: str) -> None:
        self.name, self._build = name, build
        self._loaded: LoadedKernel | None = None  # an unpickled kernel waits until it is used

    def _load(self) -> LoadedKernel:
        """Work out all that serves every launch."""
        build = self._build
        with build.device.usable().lock:
            if self._loaded is None:
                self._device, loaded, written = build.device, build.kernel(self.name), build.written_parameters
                self._binder = Binder(
                    build.loaded.specialised, self.signature, self._device, partial(written, self.name)
                )
                self._check_grid = partial(checked_grid, self.signature, self._device.environment.limits)
                self._known_grid: Callable[..., Grid] = lru_cache(maxsize=64, typed=True)(self._check_grid)
                self._loaded = loaded
            return self._loaded

    @property
    def device(self) -> Device:
        return self._build.device

    @property
    def signature(self) -> Signature:
        # Retargeting keeps each parameter's size and place but not its type, so arguments are checked as written.
        return self._build.loaded.specialised.kernels[self.name]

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
        loaded = self._loaded or self._load()
        try:
            grid = self._known_grid(global_size, local_size, global_offset)
        except TypeError:  # a list or an array cannot be a key
            grid = self._check_grid(global_size, local_size, global_offset)
        with self._device.lock:
            if not named and (packed := self._binder.fast_path(arguments)):
                return self._launch(loaded, grid, packed, False)
            bound = self._binder.bind(arguments, named)
            downloads = stage(self._device.adapter, bound) if bound.hosts else ()
            try:
                event = self._launch(
                    loaded, grid, Arguments(self._binder.pack(*bound.fields), bound.spans), bound.borrows
                )
            except KernelFault:  # what the other work-items did still counts, as it does on `cpu`
                self._download(downloads)
                raise
            self._download(downloads)
            return event

    def _download(self, downloads: Iterable[Download]) -> None:
        for span, destination in downloads:
            self._device.adapter.read(span, destination)

    def _launch(self, loaded: LoadedKernel, grid: Grid, arguments: Arguments, finish: bool) -> Event:
        device = self._device
        if 0 in grid.global_size:
            return Event(device, None, True)
        if device.is_host:
            finish = True  # it has finished anyway, and `Event.wait` then needs no lock
        else:
            device.usable()
            self._binder.check_alignment(arguments)
        completion = loaded.launch(grid, arguments)
        if finish:
            completion.wait()
        return Event(device, completion, finish)

    def compile(self) -> None:
        """Pay for code generation now rather than at the first launch."""
        with self.device.lock:
            self._load().compile()

    @property
    def report(self) -> Mapping[str, object]:
        """What the device says of the generated code; on `cpu`, its SIMD width among other things."""
        with self.device.lock:
            return self._load().report()

    def __reduce__(self) -> tuple[Any, ...]:
        return Kernel, (self._build, self.name)

    def __repr__(self) -> str:
        if self._loaded is None:
            return f"<Kernel {self.name}, not built here yet>"
        return f"<Kernel {self.signature} on {self.device.name}>"
