"""Buffers, and copies to and from them."""

from functools import cached_property
from typing import Any

from anyspv.adapters.base import Span
from anyspv.adapters.vulkan import driver
from anyspv.adapters.vulkan.driver import call, ffi, vk
from anyspv.adapters.vulkan.queue import Queue
from anyspv.errors import DeviceError
from anyspv.spirv.types import align_up

STAGING_BYTES = 16 << 20

_LOCAL, _CACHED = vk.VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT, vk.VK_MEMORY_PROPERTY_HOST_CACHED_BIT
_MAPPABLE = vk.VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | vk.VK_MEMORY_PROPERTY_HOST_COHERENT_BIT
_USAGE = vk.lib.VK_BUFFER_USAGE_SHADER_DEVICE_ADDRESS_BIT | vk.VK_BUFFER_USAGE_STORAGE_BUFFER_BIT
_USAGE |= vk.VK_BUFFER_USAGE_TRANSFER_SRC_BIT | vk.VK_BUFFER_USAGE_TRANSFER_DST_BIT
_WORD = 8  # a shader may reach a byte through the word that holds it


def _memory_type(queue: Queue, allowed: int, choices: tuple[int, ...]) -> int:
    """The first type with the first choice of properties that any has. Vulkan lists the plainest and fastest first."""
    listed = driver.fetch(
        "vkGetPhysicalDeviceMemoryProperties", "VkPhysicalDeviceMemoryProperties", queue.physical.handle
    )
    types = [n for n in range(listed.memoryTypeCount) if allowed >> n & 1]
    return next(n for wanted in choices for n in types if listed.memoryTypes[n].propertyFlags & wanted == wanted)


class VulkanBuffer:
    """A buffer with memory of its own. If it is `mapped`, the host sees it as `view`."""

    def __init__(self, queue: Queue, nbytes: int, *, mapped: bool) -> None:
        self.nbytes, device, size = nbytes, queue.device, align_up(nbytes, _WORD)
        if size > (most := queue.physical.max_allocation):
            cause = f"an array of {nbytes} bytes is over the {most} that the device allocates at once"
            raise DeviceError(cause, place="vulkan", remedy="split the array")
        self.handle = queue.create("Buffer", vk.VkBufferCreateInfo(size=size, usage=_USAGE))
        queue.release_with(self, "vkDestroyBuffer", self.handle)
        needs = driver.fetch("vkGetBufferMemoryRequirements", "VkMemoryRequirements", device, self.handle)
        # Vulkan promises every such buffer a mappable type and a device-local one.
        choices = (_MAPPABLE | _CACHED, _MAPPABLE) if mapped else (_LOCAL,)
        info = vk.VkMemoryAllocateInfo(
            pNext=vk.VkMemoryAllocateFlagsInfo(flags=vk.lib.VK_MEMORY_ALLOCATE_DEVICE_ADDRESS_BIT),
            allocationSize=needs.size,
            memoryTypeIndex=_memory_type(queue, needs.memoryTypeBits, choices),
        )
        memory = driver.fetch("vkAllocateMemory", "VkDeviceMemory", device, info, None)
        queue.release_with(self, "vkFreeMemory", memory)
        call("vkBindBufferMemory", device, self.handle, memory, 0)
        self.address: int = call("vkGetBufferDeviceAddress", device, vk.VkBufferDeviceAddressInfo(buffer=self.handle))
        if mapped:
            self.view = memoryview(
                ffi.buffer(driver.fetch("vkMapMemory", "void *", device, memory, 0, size, 0), nbytes)
            )


class Memory:
    """A device's arrays. With `staged` they are in its own memory, and otherwise in memory that the host shares."""

    def __init__(self, queue: Queue, staged: bool) -> None:
        self._queue, self._staged = queue, staged

    def allocate(self, nbytes: int) -> VulkanBuffer:
        return VulkanBuffer(self._queue, nbytes, mapped=not self._staged)

    @cached_property
    def _staging(self) -> VulkanBuffer:
        return VulkanBuffer(self._queue, STAGING_BYTES, mapped=True)

    def _copy(self, source: Any, source_start: int, target: Any, target_start: int, nbytes: int) -> None:
        region = vk.VkBufferCopy(srcOffset=source_start, dstOffset=target_start, size=nbytes)
        self._queue.submit(
            lambda commands: call("vkCmdCopyBuffer", commands, source.handle, target.handle, 1, region)
        ).wait()

    def _mapped(self, span: Span) -> memoryview:
        assert isinstance(span.buffer, VulkanBuffer)
        self._queue.wait()
        return span.buffer.view[span.start : span.start + span.nbytes]

    def write(self, span: Span, source: memoryview) -> None:
        source = source.cast("B")
        if not self._staged:
            self._mapped(span)[:] = source
            return
        for at in range(0, span.nbytes, STAGING_BYTES):
            part = source[at : at + STAGING_BYTES]
            self._staging.view[: len(part)] = part
            self._copy(self._staging, 0, span.buffer, span.start + at, len(part))

    def read(self, span: Span, destination: memoryview) -> None:
        destination = destination.cast("B")
        if not self._staged:
            destination[:] = self._mapped(span)
            return
        for at in range(0, span.nbytes, STAGING_BYTES):
            part = destination[at : at + STAGING_BYTES]
            self._copy(span.buffer, span.start + at, self._staging, 0, len(part))
            part[:] = self._staging.view[: len(part)]
