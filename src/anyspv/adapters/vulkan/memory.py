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
_PAGE = 4096
_BLOCK_ALIGNMENT = 128  # the most that a struct argument's type asks for
_WORD = 8  # a shader may reach a byte through the word that holds it


def _memory_type(queue: Queue, needs: Any, choices: tuple[int, ...]) -> int:
    """The first type with the first choice of properties that any has. Vulkan lists the plainest and fastest first."""
    listed = queue.physical.memory
    types = {n: listed.memoryTypes[n] for n in range(listed.memoryTypeCount) if needs.memoryTypeBits >> n & 1}
    for wanted in choices:
        for n, found in types.items():
            if found.propertyFlags & wanted == wanted and needs.size <= listed.memoryHeaps[found.heapIndex].size:
                return n
    raise DeviceError(f"no memory of the device holds {needs.size} bytes", place="vulkan", remedy="use smaller arrays")


class VulkanBuffer:
    """A buffer with memory of its own. If it is `mapped`, the host sees it as `view`."""

    def __init__(self, queue: Queue, nbytes: int, *, mapped: bool) -> None:
        self.nbytes, device, size = nbytes, queue.device, align_up(nbytes, _WORD)
        if size > (most := queue.physical.max_allocation):
            cause = f"an array of {nbytes} bytes is over the {most} that the device allocates at once"
            raise DeviceError(cause, place="vulkan", remedy="split the array")
        if len(queue.allocations) >= (most := queue.physical.properties.limits.maxMemoryAllocationCount):
            raise DeviceError(
                f"the device holds at most {most} arrays", place="vulkan", remedy="use fewer, larger ones"
            )
        self.handle = queue.create("Buffer", vk.VkBufferCreateInfo(size=size, usage=_USAGE))
        queue.release_with(self, "vkDestroyBuffer", self.handle)
        needs = driver.fetch("vkGetBufferMemoryRequirements", "VkMemoryRequirements", device, self.handle)
        choices = (_MAPPABLE | _CACHED, _MAPPABLE) if mapped else (_LOCAL,)
        info = vk.VkMemoryAllocateInfo(
            pNext=vk.VkMemoryAllocateFlagsInfo(flags=vk.lib.VK_MEMORY_ALLOCATE_DEVICE_ADDRESS_BIT),
            allocationSize=needs.size,
            memoryTypeIndex=_memory_type(queue, needs, choices),
        )
        memory = driver.fetch("vkAllocateMemory", "VkDeviceMemory", device, info, None)
        queue.release_with(self, "vkFreeMemory", memory)
        queue.allocations.add(self)
        call("vkBindBufferMemory", device, self.handle, memory, 0)
        self.address: int = call("vkGetBufferDeviceAddress", device, vk.VkBufferDeviceAddressInfo(buffer=self.handle))
        if mapped:
            start = driver.fetch("vkMapMemory", "void *", device, memory, 0, size, 0)
            self.view = memoryview(ffi.buffer(start, nbytes))


class Memory:
    """A device's arrays. With `staged` they are in its own memory, and otherwise in memory that the host shares."""

    def __init__(self, queue: Queue, staged: bool) -> None:
        self._queue, self._staged = queue, staged
        self._spills: dict[int, VulkanBuffer] = {}

    def allocate(self, nbytes: int) -> VulkanBuffer:
        return VulkanBuffer(self._queue, nbytes, mapped=not self._staged)

    def spill(self, blocks: list[bytes]) -> list[int]:
        """The addresses of copies that last until the next submission has finished."""
        slot, stride = self._queue.next_slot(), align_up(len(blocks[0]), _BLOCK_ALIGNMENT)
        needed = stride * len(blocks) + _BLOCK_ALIGNMENT
        if slot not in self._spills or self._spills[slot].nbytes < needed:
            self._spills[slot] = VulkanBuffer(self._queue, align_up(needed, _PAGE), mapped=True)
        buffer = self._spills[slot]
        starts = [-buffer.address % _BLOCK_ALIGNMENT + stride * n for n in range(len(blocks))]
        for start, block in zip(starts, blocks, strict=True):
            buffer.view[start : start + len(block)] = block
        return [buffer.address + start for start in starts]

    @cached_property
    def _staging(self) -> VulkanBuffer:
        return VulkanBuffer(self._queue, STAGING_BYTES, mapped=True)

    def _copy(
        self, source: VulkanBuffer, source_start: int, target: VulkanBuffer, target_start: int, nbytes: int
    ) -> None:
        region = vk.VkBufferCopy(srcOffset=source_start, dstOffset=target_start, size=nbytes)
        self._queue.submit(
            lambda commands: call("vkCmdCopyBuffer", commands, source.handle, target.handle, 1, region)
        ).wait()

    def write(self, span: Span, source: memoryview) -> None:
        assert isinstance(span.buffer, VulkanBuffer)
        source = source.cast("B")
        self._queue.wait()
        if not self._staged:
            span.buffer.view[span.start : span.start + span.nbytes] = source
            return
        for at in range(0, span.nbytes, STAGING_BYTES):
            part = source[at : at + STAGING_BYTES]
            self._staging.view[: len(part)] = part
            self._copy(self._staging, 0, span.buffer, span.start + at, len(part))

    def read(self, span: Span, destination: memoryview) -> None:
        assert isinstance(span.buffer, VulkanBuffer)
        destination = destination.cast("B")
        if not self._staged:
            self._queue.wait()
            destination[:] = span.buffer.view[span.start : span.start + span.nbytes]
            return
        for at in range(0, span.nbytes, STAGING_BYTES):
            part = destination[at : at + STAGING_BYTES]
            self._copy(span.buffer, span.start + at, self._staging, 0, len(part))
            part[:] = self._staging.view[: len(part)]
