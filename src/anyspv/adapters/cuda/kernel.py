"""Load a kernel's PTX, and launch it."""

import ctypes
import math
from collections.abc import Mapping
from functools import cached_property, partial
from typing import TYPE_CHECKING

from anyspv.adapters.base import Arguments, Buffer, Grid, Size, Span, read_part
from anyspv.adapters.cuda import driver
from anyspv.adapters.cuda.launch import Packed, launches, local_size_for, pack
from anyspv.codegen.ptx.kernel import PtxKernel, compile_kernel
from anyspv.codegen.ptx.layout import Promises
from anyspv.environments.cuda import WARP_SIZE
from anyspv.errors import ArgumentError
from anyspv.llvm import printing
from anyspv.spirv.signature import Signature

if TYPE_CHECKING:
    from anyspv.adapters.cuda.adapter import CudaProgram

_VECTOR_ALIGNMENT = 16  # that of the widest load
_USUAL = Promises(pointer_alignment=_VECTOR_ALIGNMENT)


class Function:
    """One compiled form of a kernel, loaded."""

    def __init__(self, context: driver.Context, code: PtxKernel, shared_bytes: int) -> None:
        self.layout = code.layout
        with context.current():
            module = driver.load_ptx(code.ptx)
            context.release_with(self, "cuModuleUnload", module)
            self.handle = driver.call("cuModuleGetFunction", module, self.layout["entry"].encode())
            self.max_threads, self.registers, self.private_bytes, self.static_bytes = (
                driver.call("cuFuncGetAttribute", driver.function_attribute(name), self.handle)
                for name in ("MAX_THREADS_PER_BLOCK", "NUM_REGS", "LOCAL_SIZE_BYTES", "SHARED_SIZE_BYTES")
            )
            # Without this, a block gets 48 KiB at most.
            most = driver.function_attribute("MAX_DYNAMIC_SHARED_SIZE_BYTES")
            driver.call("cuFuncSetAttribute", self.handle, most, shared_bytes - self.static_bytes)


class CudaCompletion:
    """Two events, which the launch records around its work."""

    def __init__(self, context: driver.Context) -> None:
        self._context = context
        self.start, self.end = self._event(), self._event()

    def _event(self) -> object:
        event = driver.call("cuEventCreate", int(driver.api().CUevent_flags.CU_EVENT_DEFAULT))
        self._context.release_with(self, "cuEventDestroy", event, wait=False)
        return event

    def wait(self) -> None:
        with self._context.current():
            driver.call("cuEventSynchronize", self.end)

    def seconds(self) -> float:
        with self._context.current():
            return float(driver.call("cuEventElapsedTime", self.start, self.end)) / 1000


class CudaKernel:
    def __init__(self, program: "CudaProgram", signature: Signature) -> None:
        self._program, self._adapter, self._signature = program, program.adapter, signature
        self._functions: dict[Promises, Function] = {}

    def _function(self, promises: Promises) -> Function:
        if promises not in self._functions:
            code = compile_kernel(self._program.module, self._signature.name, self._adapter.architecture, promises)
            self._functions[promises] = Function(self._adapter.context, code, self._adapter.shared_bytes)
        return self._functions[promises]

    def compile(self) -> None:
        self._function(_USUAL)

    def report(self) -> Mapping[str, object]:
        function = self._function(_USUAL)
        return {
            "target": function.layout["target"],
            "libdevice": function.layout["libdevice"],
            "subgroup_size": WARP_SIZE,
            "registers": function.registers,
            "private_memory_bytes": function.private_bytes,
            "local_memory_bytes": function.static_bytes + function.layout["shared_memory"]["reserved"],
        }

    def _choose(self, grid: Grid, arguments: Arguments) -> tuple[Function, Size]:
        aligned = not any((span.buffer.address + span.start) % _VECTOR_ALIGNMENT for span in arguments.spans.values())
        promises = _USUAL if aligned else Promises()
        function = self._function(promises)
        local_size = local_size_for(function.layout, grid, function.max_threads)
        if math.prod(local_size) > function.max_threads:  # it took too many registers for so large a block
            function = self._function(promises._replace(local_size=local_size))
        return function, local_size

    def launch(self, grid: Grid, arguments: Arguments) -> CudaCompletion:
        function, local_size = self._choose(grid, arguments)
        packed = pack(function.layout, arguments.block)
        if (needed := function.static_bytes + packed.shared_bytes) > self._adapter.shared_bytes:
            cause = f"it needs {needed} bytes of local memory, over the device's {self._adapter.shared_bytes}"
            raise ArgumentError(
                cause, place=f"kernel {self._signature.name}", remedy="use smaller work-groups or tiles"
            )
        if not (formats := function.layout["printf"]["formats"]):
            return self._enqueue(function, packed, grid, local_size, 0)
        header = Span(self._print_buffer, 0, printing.HEADER_BYTES)
        self._adapter.write(header, memoryview(bytearray(header.nbytes)))
        completion = self._enqueue(function, packed, grid, local_size, header.buffer.address)
        printing.drain(partial(read_part, self._adapter, header.buffer), formats, self._signature.name, grid.dimensions)
        return completion

    def _enqueue(
        self, function: Function, packed: Packed, grid: Grid, local_size: Size, printed: int
    ) -> CudaCompletion:
        offsets = [parameter["offset"] for parameter in function.layout["parameters"]]
        storage = (ctypes.c_char * len(packed.block)).from_buffer(packed.block)
        pointers = (ctypes.c_void_p * len(offsets))(*(ctypes.addressof(storage) + offset for offset in offsets))
        context = self._adapter.context
        with context.current():
            completion = CudaCompletion(context)
            driver.call("cuEventRecord", completion.start, context.stream)
            for blocks, threads, record in launches(grid, local_size, self._program.data_address, printed):
                packed.block[offsets[-1] :] = record  # the driver has copied the previous one by now
                where = (*blocks, *threads, packed.shared_bytes, context.stream)
                driver.call("cuLaunchKernel", function.handle, *where, ctypes.addressof(pointers), 0)
            driver.call("cuEventRecord", completion.end, context.stream)
        return completion

    @cached_property
    def _print_buffer(self) -> Buffer:
        return self._adapter.allocate(printing.BUFFER_BYTES)
