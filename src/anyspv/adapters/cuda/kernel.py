"""Load a kernel's PTX, and launch it."""

import ctypes
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass

from anyspv.adapters.base import Arguments, Grid, Memory, Size
from anyspv.adapters.cuda import driver
from anyspv.adapters.cuda.launch import launches, local_size_for
from anyspv.adapters.launching import Placed, PrintBuffer
from anyspv.codegen.abi.form import Form
from anyspv.codegen.ptx.kernel import compile_kernel
from anyspv.codegen.ptx.layout import Promises
from anyspv.environments.cuda import WARP_SIZE
from anyspv.errors import ArgumentError
from anyspv.llvm.data import program_data
from anyspv.spirv.module import Module
from anyspv.spirv.signature import Signature

_VECTOR_ALIGNMENT = 16  # that of the widest load
_USUAL = Promises(pointer_alignment=_VECTOR_ALIGNMENT)


class Function:
    """One compiled form of a kernel, loaded."""

    def __init__(self, context: driver.Context, form: Form, shared_bytes: int) -> None:
        self.layout, self.details = form.layout, form.details
        with context.current():
            module = driver.load_ptx(form.code.decode())
            context.release_with(self, "cuModuleUnload", module)
            self.handle = driver.call("cuModuleGetFunction", module, self.details["entry"].encode())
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
        self._program, self._signature = program, signature
        self._functions: dict[Promises, Function] = {}
        self._printed: PrintBuffer | None = None

    def _function(self, promises: Promises) -> Function:
        if promises not in self._functions:
            form = compile_kernel(self._program.module, self._signature.name, self._program.architecture, promises)
            self._functions[promises] = Function(self._program.context(), form, self._program.shared_bytes)
        return self._functions[promises]

    def compile(self) -> None:
        self._function(_USUAL)

    def report(self) -> Mapping[str, object]:
        function = self._function(_USUAL)
        return {
            "target": function.details["target"],
            "libdevice": function.details["libdevice"],
            "subgroup_size": WARP_SIZE,
            "registers": function.registers,
            "private_memory_bytes": function.private_bytes,
            "local_memory_bytes": function.static_bytes + function.layout.local_start,
        }

    def _choose(self, grid: Grid, arguments: Arguments) -> tuple[Function, Size]:
        aligned = not any((span.buffer.address + span.start) % _VECTOR_ALIGNMENT for span in arguments.spans.values())
        promises = _USUAL if aligned else Promises()
        function = self._function(promises)
        local_size = local_size_for(function.details, grid, function.max_threads)
        if math.prod(local_size) > function.max_threads:  # it took too many registers for so large a block
            function = self._function(promises._replace(local_size=local_size))
        return function, local_size

    def launch(self, grid: Grid, arguments: Arguments) -> CudaCompletion:
        function, local_size = self._choose(grid, arguments)
        placed, dynamic_bytes = function.layout.place_locals(arguments.block)
        if (needed := function.static_bytes + dynamic_bytes) > self._program.shared_bytes:
            cause = f"it needs {needed} bytes of local memory, over the device's {self._program.shared_bytes}"
            raise ArgumentError(
                cause, place=f"kernel {self._signature.name}", remedy="use smaller work-groups or tiles"
            )
        printed = self._printed or PrintBuffer(self._program.memory, function.layout.formats, self._signature.name)
        self._printed, context = printed, self._program.context()
        addresses = {"program_data": self._program.data.address, "print_buffer": printed.address}
        offsets = [parameter["offset"] for parameter in function.details["parameters"]]
        printed.clear()
        with context.current():
            completion = CudaCompletion(context)
            driver.call("cuEventRecord", completion.start, context.stream)
            for blocks, threads, record in launches(function.layout, grid, local_size, addresses):
                block = ctypes.create_string_buffer(placed + record)  # the driver copies it
                pointers = (ctypes.c_void_p * len(offsets))(*(ctypes.addressof(block) + at for at in offsets))
                where = (*blocks, *threads, dynamic_bytes, context.stream)
                driver.call("cuLaunchKernel", function.handle, *where, ctypes.addressof(pointers), 0)
            driver.call("cuEventRecord", completion.end, context.stream)
        printed.drain(grid)
        return completion


@dataclass
class CudaProgram:
    memory: Memory
    context: Callable[[], driver.Context]  # opened only when a kernel needs it
    architecture: str
    shared_bytes: int  # the most that a block may have
    module: Module

    def __post_init__(self) -> None:
        self.data = Placed(self.memory, program_data(self.module))

    def kernel(self, signature: Signature) -> CudaKernel:
        return CudaKernel(self, signature)
