"""One open OpenCL device, with an in-order queue."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

import pyopencl as cl

from anyspv.adapters.base import Arguments, Buffer, Grid, Options, Span
from anyspv.adapters.opencl import driver
from anyspv.adapters.opencl.driver import loader
from anyspv.adapters.opencl.images import DriverImage, make_sampler
from anyspv.adapters.opencl.memory import BufferObjects, Memory, SharedVirtualMemory
from anyspv.adapters.opencl_common import facts
from anyspv.adapters.opencl_common.compiler import Target, binary_for
from anyspv.adapters.opencl_common.images import image_arguments, sampler_at
from anyspv.adapters.opencl_common.launches import (
    SHARING_ALIGNMENT,
    HostMemory,
    KernelLimits,
    check_allocation,
    finds_pointers,
    word_at,
)
from anyspv.spirv.module import Module
from anyspv.spirv.signature import Signature


class OpenCLAdapter:
    def __init__(self, device: cl.Device, target: Target) -> None:
        info = driver.info_of(device)
        self.device, self._target = device, target
        self.environment = facts.environment_of(info, target.platform)
        self.place = self.environment.name
        self._svm = info.number(facts.Info.SVM_CAPABILITIES)
        self._sees_host = info.is_cpu and bool(self._svm & cl.device_svm_capabilities.FINE_GRAIN_SYSTEM)

    @cached_property
    def _context(self) -> cl.Context:
        """Held here, because Intel's runtime does not count a queue's reference to it."""
        return cl.Context([self.device])

    @cached_property
    def queue(self) -> cl.CommandQueue:
        with driver.reported(self.place):
            return cl.CommandQueue(self._context, properties=cl.command_queue_properties.PROFILING_ENABLE)

    @cached_property
    def memory(self) -> Memory:
        return SharedVirtualMemory(self.queue) if self._svm else BufferObjects(self.queue)

    def allocate(self, nbytes: int) -> Buffer:
        check_allocation(nbytes, self.device.max_mem_alloc_size, self.place)
        with driver.reported(self.place):
            return self.memory.allocate(nbytes)

    def share(self, address: int, nbytes: int) -> Buffer | None:
        return HostMemory(address, nbytes) if self._sees_host and nbytes and not address % SHARING_ALIGNMENT else None

    def write(self, span: Span, source: memoryview) -> None:
        with driver.reported(self.place):
            self.memory.write(span, source)

    def read(self, span: Span, destination: memoryview) -> None:
        with driver.reported(self.place):
            self.memory.read(span, destination)

    def load(self, module: Module, options: Options) -> "OpenCLProgram":
        binary = binary_for(module, self._target, self.environment, driver.build_binary)
        with driver.reported(self.place):
            return OpenCLProgram(
                self, module, driver.built(cl.Program(self._context, [self.device], [binary]), self._target)
            )


class OpenCLProgram:
    def __init__(self, adapter: OpenCLAdapter, module: Module, program: cl.Program) -> None:
        self._adapter, self._module, self._program = adapter, module, program

    def kernel(self, signature: Signature) -> "OpenCLKernel":
        with driver.reported(self._adapter.place):
            return OpenCLKernel(self._adapter, cl.Kernel(self._program, signature.name), self._module, signature)


class OpenCLKernel:
    def __init__(self, adapter: OpenCLAdapter, kernel: cl.Kernel, module: Module, signature: Signature) -> None:
        self._queue, self._memory, self._kernel = adapter.queue, adapter.memory, kernel
        self._handle, self._signature, self._has_images = kernel.int_ptr, signature, bool(signature.images)
        self._place = f"kernel {signature.name} on {adapter.place}"
        self._parameters = [(each.kind, each.offset, each.offset + each.size) for each in signature.parameters]
        self._own_offsets = {each.offset for each in signature.parameters if each.kind in ("buffer", "image")}
        self._finds_pointers = finds_pointers(module)
        self._limits = KernelLimits(
            module,
            signature,
            adapter.environment,
            kernel.get_work_group_info(cl.kernel_work_group_info.WORK_GROUP_SIZE, adapter.device),
            kernel.get_work_group_info(cl.kernel_work_group_info.LOCAL_MEM_SIZE, adapter.device),
        )

    def compile(self) -> None:
        """The driver compiled the whole module when it was loaded."""

    def report(self) -> Mapping[str, object]:
        return self._limits.report()

    def _set_arguments(self, arguments: Arguments) -> list[Any]:
        """Returns the memory objects, which OpenCL does not retain until the launch is queued."""
        block, spans = arguments
        held = []
        for index, (kind, start, end) in enumerate(self._parameters):
            if kind == "buffer" and start in spans:
                held.append(self._memory.argument(spans[start]))
                self._kernel.set_arg(index, held[-1])
            elif kind == "local":
                loader.clSetKernelArg(self._handle, index, word_at(arguments, start), None)
            elif kind == "sampler":
                held.append(make_sampler(self._queue.context, sampler_at(arguments, start)))
                self._kernel.set_arg(index, held[-1])
            elif kind != "image":
                loader.clSetKernelArg(self._handle, index, end - start, block[start:end])
        if (members := spans.keys() - self._own_offsets) or self._finds_pointers:
            self._memory.reach(self._kernel, [spans[offset] for offset in members], self._finds_pointers)
        return held

    def _set_images(self, arguments: Arguments) -> list[DriverImage]:
        images = []
        for argument in image_arguments(self._signature, arguments):
            images.append(DriverImage(self._queue, self._memory, argument, self._place))
            self._kernel.set_arg(argument.parameter.index, images[-1].handle)
        return images

    def launch(self, grid: Grid, arguments: Arguments) -> "OpenCLCompletion":
        (count, sizes, _, offset), local = grid, self._limits.local_size(grid, arguments)
        try:
            _held = self._set_arguments(arguments)
            images = self._set_images(arguments) if self._has_images else ()
            event = cl.enqueue_nd_range_kernel(
                self._queue, self._kernel, sizes[:count], local and local[:count], offset[:count]
            )
            for image in images:
                if image.argument.is_written:
                    image.copy_back()
            # The driver cannot know that the copies use a device array, and must not outlive it.
            (self._queue.finish if images else self._queue.flush)()
        except cl.Error as error:
            raise driver.failure(error, self._place) from None
        return OpenCLCompletion(event, self._place)


class OpenCLCompletion:
    def __init__(self, event: cl.Event, place: str) -> None:
        self._event, self._place = event, place

    def wait(self) -> None:
        try:
            self._event.wait()
        except cl.Error as error:
            raise driver.failure(error, self._place) from None

    def seconds(self) -> float:
        with driver.reported(self._place):
            return (self._event.profile.end - self._event.profile.start) / 1e9
