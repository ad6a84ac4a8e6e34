"""What the runtime asks of a driver. Retargeting, argument checks and ordering live in the runtime.

Each kind of device is a module or package in `anyspv.adapters` with `def discover() -> list[Found]`.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import NamedTuple, Protocol

from anyspv.environments.model import Environment
from anyspv.spirv.module import Module
from anyspv.spirv.signature import Signature

Size = tuple[int, int, int]


class Grid(NamedTuple):
    """A range that the runtime has checked, padded to three dimensions."""

    dimensions: int
    global_size: Size
    local_size: Size | None  # None leaves the choice to the adapter
    offset: Size


class Buffer(Protocol):
    """Memory that kernels can reach. It is freed when the last reference goes."""

    @property
    def address(self) -> int:
        """As a kernel sees it."""

    @property
    def nbytes(self) -> int: ...


class Span(NamedTuple):
    """The part of a buffer that one pointer argument, or pointer member, refers to."""

    buffer: Buffer
    start: int
    nbytes: int


class Arguments(NamedTuple):
    """`block` holds each parameter at its `Parameter.offset`.

    A buffer pointer is stored as its address, and a local pointer as the number of bytes wanted. A sampler is its
    bits. An image is the address of its texels, with a descriptor further on: see `Signature.descriptor_offsets`.
    """

    block: bytes
    spans: Mapping[int, Span]  # by offset in the block, for every pointer that is not null


@dataclass(frozen=True)
class Options:
    """How to build a program."""

    checked: bool = False
    time_limit: float | None = None  # seconds that one checked launch may take
    width: int | None = None  # `cpu` only: work-items a vector; 1 turns vectorisation off


class Completion(Protocol):
    """A launch that may still be running."""

    def wait(self) -> None: ...

    def seconds(self) -> float:
        """How long the kernel ran on the device. Called after `wait`."""


class LoadedKernel(Protocol):
    def compile(self) -> None:
        """Generate code now rather than at the first launch."""

    def launch(self, grid: Grid, arguments: Arguments) -> Completion: ...

    def report(self) -> Mapping[str, object]:
        """What the user may want to know of the generated code, such as its SIMD width."""


class LoadedProgram(Protocol):
    """Owns the module's program-scope variables."""

    def kernel(self, signature: Signature) -> LoadedKernel: ...


class Memory(Protocol):
    def allocate(self, nbytes: int) -> Buffer: ...

    def write(self, span: Span, source: memoryview) -> None: ...

    def read(self, span: Span, destination: memoryview) -> None:
        """Returns when the data is there."""


class Adapter(Memory, Protocol):
    """One open device. The runtime makes one call at a time; copies and launches happen in call order."""

    @property
    def environment(self) -> Environment: ...

    def share(self, address: int, nbytes: int) -> Buffer | None:
        """Host memory as a buffer without a copy, or None if this device needs one."""

    def load(self, module: Module, options: Options) -> LoadedProgram:
        """`module` is valid, specialised, and fits `environment`."""


class Found(NamedTuple):
    """A device that a driver lists."""

    platform: str
    name: str
    open: Callable[[], Adapter]
    unusable: str = ""  # the reason, if it cannot run kernels
