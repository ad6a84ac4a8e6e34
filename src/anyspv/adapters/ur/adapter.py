"""One open Unified Runtime device, with an in-order queue and device memory from USM."""

import contextlib
import ctypes
import os
import weakref
from collections.abc import Callable, Mapping
from ctypes import byref, c_size_t, c_void_p
from functools import cached_property
from typing import Any

from anyspv.adapters.base import Arguments, Buffer, Grid, Options, Span
from anyspv.adapters.opencl_common.compiler import binary_for
from anyspv.adapters.opencl_common.images import image_arguments, sampler_at
from anyspv.adapters.opencl_common.launches import (
    SHARING_ALIGNMENT,
    HostMemory,
    KernelLimits,
    check_allocation,
    word_at,
)
from anyspv.adapters.ur import api, driver, images
from anyspv.adapters.ur.api import ArgumentType, DeviceInfo, library
from anyspv.errors import DeviceError
from anyspv.spirv.module import Module
from anyspv.spirv.signature import Signature

_ARGUMENT_TYPES = {
    "buffer": ArgumentType.POINTER,
    "local": ArgumentType.LOCAL,
    "image": ArgumentType.MEMORY_OBJECT,
    "sampler": ArgumentType.SAMPLER,
}
_Sizes = c_size_t * 3


def _release(process: int, function: Callable[..., Any], handle: int) -> None:
    if os.getpid() == process:  # in a forked child the driver has no threads, and would wait for ever
        with contextlib.suppress(DeviceError):
            function(handle)


def _release_with(owner: object, function: Callable[..., Any], handle: int) -> None:
    weakref.finalize(owner, _release, os.getpid(), function, handle).atexit = False


class USMBuffer:
    def __init__(self, address: int, nbytes: int) -> None:
        self.address, self.nbytes = address, nbytes


class URAdapter:
    def __init__(self, device: driver.URDevice) -> None:
        self.device, self.environment = device, device.environment()
        is_cpu = device.number(DeviceInfo.TYPE) == api.DEVICE_TYPE_CPU
        self._sees_host = is_cpu and bool(device.number(DeviceInfo.USM_SYSTEM_SHARED_SUPPORT))
        self._max_allocation = device.number(DeviceInfo.MAX_MEM_ALLOC_SIZE)

    @cached_property
    def queue(self) -> int:
        properties = api.QueueProperties(api.STRUCTURE_TYPE_QUEUE_PROPERTIES, None, api.QUEUE_FLAG_PROFILING_ENABLE)
        return api.created(library().QueueCreate, self.device.context, self.device.handle, byref(properties))

    def allocate(self, nbytes: int) -> Buffer:
        check_allocation(nbytes, self._max_allocation, self.environment.name)
        address = api.created(library().USMDeviceAlloc, self.device.context, self.device.handle, None, None, nbytes)
        if not address:
            cause = f"there is no room for {nbytes:,} bytes"
            raise DeviceError(cause, place=self.environment.name, remedy="work on the data in parts")
        _release_with(buffer := USMBuffer(address, nbytes), self._free, address)
        return buffer

    def _free(self, address: int) -> None:
        library().QueueFinish(self.queue)  # a launch may still be using it
        library().USMFree(self.device.context, address)

    def share(self, address: int, nbytes: int) -> Buffer | None:
        return HostMemory(address, nbytes) if self._sees_host and nbytes and not address % SHARING_ALIGNMENT else None

    def write(self, span: Span, source: memoryview) -> None:
        self._copy(span.buffer.address + span.start, byref(ctypes.c_char.from_buffer(source)), span.nbytes)

    def read(self, span: Span, destination: memoryview) -> None:
        self._copy(byref(ctypes.c_char.from_buffer(destination)), span.buffer.address + span.start, span.nbytes)

    def _copy(self, destination: object, source: object, nbytes: int) -> None:
        library().EnqueueUSMMemcpy(self.queue, True, destination, source, nbytes, 0, None, None)

    def load(self, module: Module, options: Options) -> "URProgram":
        binary = binary_for(module, self.device.target, self.environment, driver.build_binary)
        return URProgram(self, module, self.device.program_from_binary(binary))


class URProgram:
    def __init__(self, adapter: URAdapter, module: Module, handle: int) -> None:
        self.adapter, self.module, self.handle = adapter, module, handle
        _release_with(self, library().ProgramRelease, handle)

    def kernel(self, signature: Signature) -> "URKernel":
        return URKernel(self, signature)


class URKernel:
    def __init__(self, program: URProgram, signature: Signature) -> None:
        ur, adapter = library(), program.adapter
        self._program, self._queue, self._signature = program, adapter.queue, signature
        self._has_objects = bool(signature.image_modes)
        self._handle = api.created(ur.KernelCreate, program.handle, signature.name.encode(errors="surrogateescape"))
        _release_with(self, ur.KernelRelease, self._handle)
        max_work_group_size, local_bytes = (
            api.number(ur.KernelGetGroupInfo, self._handle, adapter.device.handle, info)
            for info in (api.KERNEL_GROUP_INFO_WORK_GROUP_SIZE, api.KERNEL_GROUP_INFO_LOCAL_MEM_SIZE)
        )
        self._limits = KernelLimits(program.module, signature, adapter.environment, max_work_group_size, local_bytes)
        # A kernel may follow pointers that it finds in a struct or an array.
        ur.KernelSetExecInfo(
            self._handle, api.KERNEL_EXEC_INFO_USM_INDIRECT_ACCESS, 1, None, byref(ctypes.c_bool(True))
        )
        # Values are passed by address, so their entries point into this copy of the argument block.
        self._block = ctypes.create_string_buffer(signature.block_size)
        self._entries = (api.KernelArgument * len(signature.parameters))()
        self._varying = []
        for entry, parameter in zip(self._entries, signature.parameters, strict=True):
            entry.stype, entry.index, entry.size = (
                api.STRUCTURE_TYPE_KERNEL_ARG_PROPERTIES,
                parameter.index,
                parameter.size,
            )
            entry.type = _ARGUMENT_TYPES.get(parameter.kind, ArgumentType.VALUE)
            if entry.type == ArgumentType.VALUE:
                entry.value = ctypes.addressof(self._block) + parameter.offset
            elif parameter.kind in ("buffer", "local"):
                self._varying.append((entry, "value" if parameter.kind == "buffer" else "size", parameter.offset))

    def compile(self) -> None:
        """The driver compiled the whole module when it was loaded."""

    def report(self) -> Mapping[str, object]:
        return self._limits.report()

    def launch(self, grid: Grid, arguments: Arguments) -> "URCompletion":
        return (self._launch_with_objects if self._has_objects else self._launch)(grid, arguments)

    def _launch_with_objects(self, grid: Grid, arguments: Arguments) -> "URCompletion":
        """Its images and samplers last for one launch, so it waits."""
        ur, adapter, place = library(), self._program.adapter, f"kernel {self._signature.name}"
        context, given = adapter.device.context, image_arguments(self._signature, arguments)
        with contextlib.ExitStack() as releases:
            for image in given:
                entry = self._entries[image.parameter.index]
                entry.value = images.make_image(context, adapter, image, f"{place} on {adapter.environment.name}")
                entry.flags = api.MEMORY_ACCESS[image.type.access]
                releases.callback(ur.MemRelease, entry.value)
            for sampler in (each for each in self._signature.parameters if each.kind == "sampler"):
                entry = self._entries[sampler.index]
                entry.value = images.make_sampler(context, sampler_at(arguments, sampler.offset))
                releases.callback(ur.SamplerRelease, entry.value)
            (completion := self._launch(grid, arguments)).wait()
            for image in given:
                if image.is_written:
                    images.copy_back(self._queue, adapter, image, self._entries[image.parameter.index].value)
        return completion

    def _launch(self, grid: Grid, arguments: Arguments) -> "URCompletion":
        local_size = self._limits.local_size(grid, arguments)
        ur, self._block.raw = library(), arguments.block[: len(self._block)]
        for entry, field, offset in self._varying:
            setattr(entry, field, word_at(arguments, offset))
        local = local_size and _Sizes(*local_size)
        launch = self._queue, self._handle, grid.dimensions, _Sizes(*grid.offset), _Sizes(*grid.global_size), local
        if ur.launches_with_arguments:
            entries = self._entries or None
            event = api.created(ur.EnqueueKernelLaunchWithArgsExp, *launch, len(self._entries), entries, None, 0, None)
        else:
            self._set_arguments()
            event = api.created(ur.EnqueueKernelLaunch, *launch, 0, None, 0, None)
        completion = URCompletion(event)
        ur.QueueFlush(self._queue)
        return completion

    def _set_arguments(self) -> None:
        ur = library()
        for entry in self._entries:
            if entry.type == ArgumentType.VALUE:
                ur.KernelSetArgValue(self._handle, entry.index, entry.size, None, entry.value)
            elif entry.type == ArgumentType.POINTER:
                ur.KernelSetArgPointer(self._handle, entry.index, None, entry.value)
            elif entry.type == ArgumentType.MEMORY_OBJECT:
                ur.KernelSetArgMemObj(self._handle, entry.index, None, entry.value)
            elif entry.type == ArgumentType.SAMPLER:
                ur.KernelSetArgSampler(self._handle, entry.index, None, entry.value)
            else:
                ur.KernelSetArgLocal(self._handle, entry.index, entry.size, None)


class URCompletion:
    def __init__(self, event: int) -> None:
        self._event = event
        _release_with(self, library().EventRelease, event)

    def wait(self) -> None:
        library().EventWait(1, byref(c_void_p(self._event)))

    def seconds(self) -> float:
        start, end = (
            api.number(library().EventGetProfilingInfo, self._event, info)
            for info in (api.PROFILING_INFO_COMMAND_START, api.PROFILING_INFO_COMMAND_END)
        )
        return (end - start) / 1e9
