"""Compute pipelines, through a pipeline cache that is kept on disk."""

import struct
from contextlib import ExitStack
from typing import Any

from anyspv import cache
from anyspv.adapters.base import Size
from anyspv.adapters.vulkan import driver
from anyspv.adapters.vulkan.driver import call, ffi, vk
from anyspv.adapters.vulkan.queue import Queue
from anyspv.codegen.vulkan.layout import ENTRY_POINT, Constant


class Pipeline:
    """A shader with its specialisation constants set. `subgroup_size` is 0 for one that uses no sub-groups."""

    def __init__(
        self, queue: Queue, code: bytes, push_bytes: int, local_size: Size, local_bytes: int, subgroup_size: int
    ) -> None:
        self._queue = queue
        pushed = vk.VkPushConstantRange(stageFlags=vk.VK_SHADER_STAGE_COMPUTE_BIT, size=push_bytes)
        self.layout = queue.create(
            "PipelineLayout", vk.VkPipelineLayoutCreateInfo(pPushConstantRanges=[pushed] if push_bytes else [])
        )
        queue.release_with(self, "vkDestroyPipelineLayout", self.layout)

        values = struct.pack(f"{len(Constant)}I", *local_size, local_bytes, subgroup_size)
        entries = [vk.VkSpecializationMapEntry(constantID=which, offset=4 * which, size=4) for which in Constant]
        stage = vk.VkPipelineShaderStageCreateInfo(
            stage=vk.VK_SHADER_STAGE_COMPUTE_BIT,
            pName=ENTRY_POINT,
            pSpecializationInfo=vk.VkSpecializationInfo(pMapEntries=entries, pData=ffi.from_buffer(values)),
        )
        required = vk.VkPipelineShaderStageRequiredSubgroupSizeCreateInfo(requiredSubgroupSize=subgroup_size)
        if subgroup_size and queue.physical.chooses_subgroup_size:
            driver.chained(stage, required)
        x, y, z = local_size
        if subgroup_size and x * y * z % subgroup_size == 0 and "computeFullSubgroups" in queue.physical.features:
            stage.flags = vk.lib.VK_PIPELINE_SHADER_STAGE_CREATE_REQUIRE_FULL_SUBGROUPS_BIT
        self.handle = self._create(code, stage, ("vulkan pipeline", queue.physical.cache_key, code, values))
        queue.release_with(self, "vkDestroyPipeline", self.handle)

    def _create(self, code: bytes, stage: Any, key: tuple[str | bytes, ...]) -> Any:
        device, kept = self._queue.device, cache.fetch(key)
        with ExitStack() as temporaries:
            stage.module = self._queue.create(
                "ShaderModule", vk.VkShaderModuleCreateInfo(codeSize=len(code), pCode=code)
            )
            temporaries.callback(call, "vkDestroyShaderModule", device, stage.module, None)
            earlier = {"initialDataSize": len(kept), "pInitialData": ffi.from_buffer(kept)} if kept else {}
            compiled = self._queue.create("PipelineCache", vk.VkPipelineCacheCreateInfo(**earlier))
            temporaries.callback(call, "vkDestroyPipelineCache", device, compiled, None)
            info = vk.VkComputePipelineCreateInfo(stage=stage, layout=self.layout, basePipelineIndex=-1)
            handle = driver.fetch("vkCreateComputePipelines", "VkPipeline", device, compiled, 1, info, None)
            if not kept and cache.folder():
                data = driver.fetch_list("vkGetPipelineCacheData", "char", device, compiled, count_type="size_t")
                cache.store(key, bytes(ffi.buffer(data)))
        return handle
