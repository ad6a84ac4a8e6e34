"""Compile a kernel for a device, and launch it."""

import math
from collections.abc import Mapping
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

from anyspv.adapters.base import Arguments, Grid, Size, Span, read_part
from anyspv.adapters.vulkan import ranges
from anyspv.adapters.vulkan.driver import call, vk
from anyspv.adapters.vulkan.pipeline import Pipeline
from anyspv.adapters.vulkan.queue import Submission
from anyspv.codegen.vulkan.layout import LOCAL_ALIGNMENT
from anyspv.codegen.vulkan.shader import Shader, compile_shader
from anyspv.environments.vulkan import Features
from anyspv.errors import ArgumentError
from anyspv.llvm import printing
from anyspv.llvm.data import ProgramData
from anyspv.spirv.signature import Signature
from anyspv.spirv.types import POINTER_SIZE
from anyspv.stack import on_deep_stack

if TYPE_CHECKING:
    from anyspv.adapters.vulkan.adapter import VulkanProgram

MAX_PIPELINES = 32  # of one kernel; the least recently used goes first


class VulkanKernel:
    def __init__(self, program: "VulkanProgram", signature: Signature, features: Features | None = None) -> None:
        self._program, self._adapter, self._signature = program, program.adapter, signature
        self._features = features
        self._pipelines: dict[tuple[Size, int], Pipeline] = {}

    @cached_property
    def _shader(self) -> Shader:
        features = self._features or self._adapter.features
        return compile_shader(self._program.module, self._signature.name, self._adapter.environment, features)

    @cached_property
    def _constants(self) -> Span | None:
        constants = self._shader.layout["constants"]
        return self._adapter.place(ProgramData(bytes.fromhex(constants["image"]), constants["alignment"], ()))

    @cached_property
    def _printed(self) -> Span | None:
        nbytes = self._shader.layout["printf"]["buffer_bytes"]
        return Span(self._adapter.allocate(nbytes), 0, nbytes) if nbytes else None

    def _refusal(self, cause: str, remedy: str) -> ArgumentError:
        return ArgumentError(cause, place=f"kernel {self._signature.name}", remedy=remedy)

    def _subgroup_size(self, items: int) -> int:
        physical, required = self._adapter.physical, self._signature.required_subgroup_size
        if not self._shader.layout["subgroups"]:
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
            if local_bytes > (most := self._adapter.environment.limits.local_memory_bytes or 0):
                cause = f"it needs {local_bytes} bytes of local memory, over the device's {most}"
                raise self._refusal(cause, "use smaller work-groups or tiles")
            code, layout = self._shader
            push_bytes = POINTER_SIZE if layout["block"]["spilled"] else layout["block"]["bytes"]
            sizes = local_size, local_bytes or LOCAL_ALIGNMENT, self._subgroup_size(math.prod(local_size))
            pipeline = on_deep_stack(Pipeline)(self._adapter.queue, code, push_bytes, *sizes)
            if len(self._pipelines) == MAX_PIPELINES:
                del self._pipelines[next(iter(self._pipelines))]
        self._pipelines[local_size, local_bytes] = pipeline
        return pipeline

    def compile(self) -> None:
        """The driver's share too, where the sizes that a launch will have are known."""
        layout, required = self._shader.layout, self._signature.required_local_size
        if "row_items" in layout["launch_values"] or (
            required and all(p.kind != "local" for p in self._signature.parameters)
        ):
            grid = Grid(1, (1, 1, 1), required, (0, 0, 0))
            self._pipeline(
                ranges.local_size_for(layout, grid, self._adapter.environment.limits), layout["local_memory"]["static"]
            )

    def report(self) -> Mapping[str, object]:
        code, layout = self._shader
        return {
            "shader_bytes": len(code),
            "features": layout["features"],
            "arguments": "buffer" if layout["block"]["spilled"] else "push constants",
            "local_memory_bytes": layout["local_memory"]["static"],
            "private_memory_bytes": layout["private_memory"],
        }

    def launch(self, grid: Grid, arguments: Arguments) -> Submission:
        layout, adapter = self._shader.layout, self._adapter
        local_size = ranges.local_size_for(layout, grid, adapter.environment.limits)
        block, local_bytes = ranges.place_locals(layout, arguments.block)
        pipeline = self._pipeline(local_size, local_bytes)
        spans = {"program_data": self._program.data, "constants": self._constants, "print_buffer": self._printed}
        addresses = {name: span.buffer.address + span.start if span else 0 for name, span in spans.items()}
        dispatches = list(ranges.dispatches(layout, block, grid, local_size, adapter.max_group_count, addresses))
        if self._printed is None:
            return self._submit(pipeline, dispatches)
        adapter.write(self._printed._replace(nbytes=printing.HEADER_BYTES), memoryview(bytes(printing.HEADER_BYTES)))
        submission = self._submit(pipeline, dispatches)
        printing.drain(
            partial(read_part, adapter, self._printed.buffer),
            layout["printf"]["formats"],
            self._signature.name,
            grid.dimensions,
        )
        return submission

    def _submit(self, pipeline: Pipeline, dispatches: list[tuple[tuple[int, ...], bytes]]) -> Submission:
        pushes = [block for _, block in dispatches]
        if self._shader.layout["block"]["spilled"]:
            pushes = [address.to_bytes(POINTER_SIZE, "little") for address in self._adapter.memory.spill(pushes)]
        stage = vk.VK_SHADER_STAGE_COMPUTE_BIT

        def record(commands: Any) -> None:
            call("vkCmdBindPipeline", commands, vk.VK_PIPELINE_BIND_POINT_COMPUTE, pipeline.handle)
            for (groups, _), push in zip(dispatches, pushes, strict=True):
                if push:
                    call("vkCmdPushConstants", commands, pipeline.layout, stage, 0, len(push), push)
                call("vkCmdDispatch", commands, *groups)

        return self._adapter.queue.submit(record)
