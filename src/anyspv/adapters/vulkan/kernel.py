"""Compile a kernel for a device, and launch it."""

import math
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import Any, NamedTuple

from anyspv.adapters.base import Arguments, Grid, Size
from anyspv.adapters.launching import Placed, PrintBuffer
from anyspv.adapters.vulkan import dispatch
from anyspv.adapters.vulkan.driver import call, vk
from anyspv.adapters.vulkan.memory import Memory
from anyspv.adapters.vulkan.physical import PhysicalDevice
from anyspv.adapters.vulkan.pipeline import Pipeline
from anyspv.adapters.vulkan.queue import Queue, Submission
from anyspv.codegen.abi.form import Form
from anyspv.codegen.vulkan.layout import LOCAL_ALIGNMENT
from anyspv.codegen.vulkan.shader import compile_shader
from anyspv.environments.model import Environment
from anyspv.environments.vulkan import Features
from anyspv.errors import ArgumentError
from anyspv.llvm.data import ProgramData, program_data
from anyspv.spirv.module import Module
from anyspv.spirv.signature import Signature
from anyspv.spirv.types import POINTER_SIZE, align_up
from anyspv.stack import on_deep_stack

MAX_PIPELINES = 32  # of one kernel; the least recently used goes first


class Device(NamedTuple):
    """What a kernel needs of an open device."""

    physical: PhysicalDevice
    queue: Queue
    memory: Memory
    environment: Environment
    features: Callable[[], Features]  # finding them takes a launch, so only a kernel that is compiled asks
    max_group_count: Sequence[int]


class VulkanKernel:
    def __init__(self, program: "VulkanProgram", signature: Signature) -> None:
        self._program, self._device, self._signature = program, program.device, signature
        self._pipelines: dict[tuple[Size, int], Pipeline] = {}

    @cached_property
    def _shader(self) -> Form:
        device = self._device
        return compile_shader(self._program.module, self._signature.name, device.environment, device.features())

    @cached_property
    def _constants(self) -> Placed:
        constants = self._shader.details["constants"]
        return Placed(self._device.memory, ProgramData(bytes.fromhex(constants["image"]), constants["alignment"], ()))

    @cached_property
    def _printed(self) -> PrintBuffer:
        return PrintBuffer(self._device.memory, self._shader.layout.formats, self._signature.name)

    def _refusal(self, cause: str, remedy: str) -> ArgumentError:
        return ArgumentError(cause, place=f"kernel {self._signature.name}", remedy=remedy)

    def _subgroup_size(self, items: int) -> int:
        physical, required = self._device.physical, self._signature.required_subgroup_size
        if not self._shader.details["subgroups"]:
            return 0
        sizes = [required] if required else [size for size in physical.subgroup_sizes if size >= physical.subgroup_size]
        for size in sizes:
            if not physical.chooses_subgroup_size or items <= size * physical.max_subgroups:
                return size
        cause = (
            f"a work-group of {items} needs more than the device's {physical.max_subgroups} sub-groups of {sizes[-1]}"
        )
        raise self._refusal(cause, "use a smaller local size")

    def _pipeline(self, local_size: Size, local_bytes: int) -> Pipeline:
        if (pipeline := self._pipelines.pop((local_size, local_bytes), None)) is None:
            if local_bytes > (most := self._device.environment.limits.local_memory_bytes or 0):
                cause = f"it needs {local_bytes} bytes of local memory, over the device's {most}"
                raise self._refusal(cause, "use smaller work-groups or tiles")
            code, block = self._shader.code, self._shader.details["block"]
            push_bytes = POINTER_SIZE if block["spilled"] else block["bytes"]
            sizes = local_size, local_bytes or LOCAL_ALIGNMENT, self._subgroup_size(math.prod(local_size))
            pipeline = on_deep_stack(Pipeline)(self._device.queue, code, push_bytes, *sizes)
            if len(self._pipelines) == MAX_PIPELINES:
                del self._pipelines[next(iter(self._pipelines))]
        self._pipelines[local_size, local_bytes] = pipeline
        return pipeline

    def compile(self) -> None:
        """The driver's share too, where the sizes that a launch will have are known."""
        layout, required = self._shader.layout, self._signature.required_local_size
        if "row_items" in layout.words or (required and not layout.local_arguments):
            grid = Grid(1, (1, 1, 1), required, (0, 0, 0))
            self._pipeline(dispatch.local_size_for(layout, grid, self._device.environment.limits), layout.local_start)

    def report(self) -> Mapping[str, object]:
        code, layout, _, details = self._shader
        return {
            "shader_bytes": len(code),
            "features": details["features"],
            "arguments": "buffer" if details["block"]["spilled"] else "push constants",
            "local_memory_bytes": layout.local_start,
            "private_memory_bytes": details["private_memory"],
        }

    def launch(self, grid: Grid, arguments: Arguments) -> Submission:
        layout, device = self._shader.layout, self._device
        local_size = dispatch.local_size_for(layout, grid, device.environment.limits)
        block, local_end = layout.place_locals(arguments.block)
        pipeline = self._pipeline(local_size, align_up(local_end, LOCAL_ALIGNMENT))
        addresses = {
            "program_data": self._program.data.address,
            "constants": self._constants.address,
            "print_buffer": self._printed.address,
        }
        records = dispatch.dispatches(layout, grid, local_size, device.max_group_count, addresses)
        self._printed.clear()
        submission = self._submit(pipeline, [(groups, block + record) for groups, record in records])
        self._printed.drain(grid)
        return submission

    def _submit(self, pipeline: Pipeline, dispatches: list[tuple[tuple[int, ...], bytes]]) -> Submission:
        pushes = [block for _, block in dispatches]
        if self._shader.details["block"]["spilled"]:
            pushes = [address.to_bytes(POINTER_SIZE, "little") for address in self._device.memory.spill(pushes)]
        stage = vk.VK_SHADER_STAGE_COMPUTE_BIT

        def record(commands: Any) -> None:
            call("vkCmdBindPipeline", commands, vk.VK_PIPELINE_BIND_POINT_COMPUTE, pipeline.handle)
            for (groups, _), push in zip(dispatches, pushes, strict=True):
                if push:
                    call("vkCmdPushConstants", commands, pipeline.layout, stage, 0, len(push), push)
                call("vkCmdDispatch", commands, *groups)

        return self._device.queue.submit(record)


class VulkanProgram:
    def __init__(self, device: Device, module: Module) -> None:
        self.device, self.module = device, module
        self.data = Placed(device.memory, program_data(module))

    def kernel(self, signature: Signature) -> VulkanKernel:
        return VulkanKernel(self, signature)
