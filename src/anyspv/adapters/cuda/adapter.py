"""One open NVIDIA GPU: its memory, and the programs loaded on it."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

from anyspv.adapters.base import Buffer, LoadedProgram, Options, Span
from anyspv.adapters.cuda import driver
from anyspv.environments.cuda import cuda_environment
from anyspv.errors import ArgumentError
from anyspv.spirv.module import Module


@dataclass(eq=False)
class Memory:
    address: int
    nbytes: int
    owner: object = None  # another library's array, if the memory is that one's


class CudaAdapter:
    def __init__(self, ordinal: int, device: Any, major: int, minor: int) -> None:
        self._ordinal, self._device = ordinal, device
        self.architecture = f"sm_{major}{minor}"
        self.shared_bytes = driver.device_attribute(device, "MAX_SHARED_MEMORY_PER_BLOCK_OPTIN")
        self.environment = cuda_environment(major, minor, self.shared_bytes)

    @cached_property
    def context(self) -> driver.Context:
        """A context takes hundreds of megabytes on the GPU, and asking for the environment needs none."""
        return driver.Context(self._device)

    def allocate(self, nbytes: int) -> Buffer:
        with self.context.current():
            memory = Memory(int(driver.call("cuMemAlloc", nbytes)), nbytes)
        self.context.release_with(memory, "cuMemFree", memory.address)
        return memory

    def share(self, address: int, nbytes: int) -> Buffer | None:
        return None

    def borrow(self, owner: object, address: int, nbytes: int, stream: int) -> Buffer:
        """Another library's array as a buffer, once its work in `stream` is done."""
        with self.context.current():
            query = driver.api().CUpointer_attribute.CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL
            if nbytes and (home := driver.call("cuPointerGetAttribute", query, address)) != self._ordinal:
                cause = f"the array is on cuda:{home}, and the kernel on cuda:{self._ordinal}"
                raise ArgumentError(cause, place="cuda", remedy="move the array, or build for its device")
            driver.call("cuStreamSynchronize", stream)
        return Memory(address, nbytes, owner)

    def write(self, span: Span, source: memoryview) -> None:
        with self.context.current():
            driver.call("cuMemcpyHtoDAsync", span.buffer.address + span.start, source, span.nbytes, self.context.stream)
            self.context.finish()  # the caller may change `source` once this returns

    def read(self, span: Span, destination: memoryview) -> None:
        with self.context.current():
            address = span.buffer.address + span.start
            driver.call("cuMemcpyDtoHAsync", destination, address, span.nbytes, self.context.stream)
            self.context.finish()

    def load(self, module: Module, options: Options) -> LoadedProgram:
        from anyspv.adapters.cuda.kernel import CudaProgram

        return CudaProgram(self, lambda: self.context, self.architecture, self.shared_bytes, module)
