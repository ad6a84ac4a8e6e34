"""`build`, and the programs that it makes."""

import math
import numbers
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from anyspv.adapters.base import Options
from anyspv.errors import ArgumentError, UnknownKernelError, UnsupportedError
from anyspv.runtime import discovery
from anyspv.runtime.build import Build, Modules
from anyspv.runtime.device import Device
from anyspv.runtime.kernel import Kernel
from anyspv.runtime.loading import Spec, choice_made
from anyspv.spirv.module import Module
from anyspv.toolchain.sources import Detail, ModuleSource, load_each, load_one

if TYPE_CHECKING:
    from anyspv.llvm.opencl_c.options import GivenOptions
    from anyspv.transforms.retarget.report import Report
    from anyspv.transforms.variants.catalogue import Choice


class Program(Mapping[str, Kernel]):
    """A module built for one device: its kernels by name. They share its program-scope variables."""

    def __init__(self, build: Build) -> None:
        self._build = build
        self._kernels: dict[str, Kernel] = {}

    @property
    def device(self) -> Device:
        return self._build.device

    @property
    def module(self) -> Module:
        """What the device was given, after specialising and retargeting."""
        return self._build.loaded.module

    @property
    def report(self) -> "Report":
        """What retargeting did, and why it left out any kernel that it did."""
        return self._build.loaded.report

    @property
    def variant(self) -> "Choice | None":
        """Which variant, or which of a list of modules, the device got, and why. None if there was no choice."""
        return choice_made(self._build.loaded, self.device)

    def __getitem__(self, name: str) -> Kernel:
        """The kernel of that name, mangled or not, or the only one whose name contains it."""
        if not isinstance(name, str) or name not in self._build.loaded.specialised.kernels:
            name = self._full_name(name)
        if name not in self._kernels:
            (kernel := Kernel(self._build, name))._load()  # so that a refused kernel fails here
            self._kernels[name] = kernel
        return self._kernels[name]

    def _full_name(self, text: str) -> str:
        from anyspv.spirv.names import find_kernel

        try:
            return find_kernel(self._build.loaded.specialised, text).name
        except ArgumentError as error:
            raise UnknownKernelError(error.cause, place=error.place, remedy=error.remedy) from None

    def __contains__(self, name: object) -> bool:
        return name in self._build.loaded.specialised.kernels

    def __iter__(self) -> Iterator[str]:
        return iter(self._build.loaded.specialised.kernels)

    def __len__(self) -> int:
        return len(self._build.loaded.specialised.kernels)

    # Comparing as a mapping would build every kernel.
    __eq__, __hash__ = object.__eq__, object.__hash__

    def __reduce__(self) -> tuple[Any, ...]:
        return Program, (self._build,)

    def __repr__(self) -> str:
        return f"<Program {self.module.source!r} on {self.device.name}: {', '.join(self)}>"


def _options(device: Device, checked: bool, time_limit: Any, width: Any) -> Options:
    if (checked or width is not None) and not device.is_host:
        cause = f"{'checked mode' if checked else 'a SIMD width'} is for the device cpu only"
        raise UnsupportedError(cause, place=f"device {device.name}", remedy="build for cpu, or leave it out")
    if time_limit is not None and not checked:
        raise ArgumentError("only a checked launch has one", place="time limit", remedy="turn on checked mode too")
    if time_limit is not None and not (isinstance(time_limit, numbers.Real) and 0 < float(time_limit) < math.inf):
        raise ArgumentError(f"it is {time_limit!r}", place="time limit", remedy="give a number of seconds above 0")
    if width is not None and not (isinstance(width, numbers.Integral) and int(width) in (1, 2, 4, 8, 16, 32, 64)):
        raise ArgumentError(f"it is {width!r}", place="width", remedy="give a power of two from 1 to 64")
    return Options(bool(checked), float(time_limit) if time_limit else None, int(width) if width else None)


def detail_for(device: Device, checked: bool) -> Detail:
    return "checking" if checked else "lines" if device.is_host else "plain"


def build(
    module: ModuleSource | Sequence[ModuleSource] | None = None,
    device: Device | str | None = None,
    *,
    text: str | None = None,
    options: "GivenOptions" = (),
    clang: str | None = None,
    spec: Spec | None = None,
    checked: bool = False,
    time_limit: float | None = None,
    width: int | None = None,
) -> Program:
    """Fit a module to a device, and make its kernels ready to launch. Of a list, it takes the first that fits.

    `text` is source in place of a module. `options`, such as "-DN=4", and `clang` are for OpenCL C.
    `spec` sets specialisation constants, by id or name. On `cpu`, `checked` turns undefined behaviour into
    KernelFault, `time_limit` bounds a checked launch, and `width` sets the work-items in each SIMD vector.
    """
    chosen = discovery.device(device)
    settings = _options(chosen, checked, time_limit, width)
    if not isinstance(spec, Mapping | None):
        raise ArgumentError(f"it is a {type(spec).__name__}", place="spec", remedy="give a dict of {id or name: value}")
    modules: Modules
    if isinstance(module, list | tuple) and text is None:
        modules = load_each(module, chosen.environment, options, clang, detail_for(chosen, checked))
    else:
        modules = load_one(module, chosen.environment, text, options, clang, detail_for(chosen, checked))  # type: ignore[arg-type]
    # A name such as "opencl:intel" is kept as it was given, as an index may mean another device elsewhere.
    name = chosen.name if isinstance(device, Device) else discovery.default_name() if device is None else device
    program = Program(Build(modules, name, dict(spec or {}), settings, chosen))
    program.module  # noqa: B018, as errors belong here and not at the first use
    return program
