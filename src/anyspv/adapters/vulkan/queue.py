"""A logical device and its one queue. Each submission sees all that the earlier ones wrote."""

import atexit
import os
import weakref
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from anyspv.adapters.vulkan import driver
from anyspv.adapters.vulkan.driver import call, ffi, vk
from anyspv.adapters.vulkan.physical import PhysicalDevice
from anyspv.errors import DeviceError

MAX_IN_FLIGHT = 64

_WAIT_NANOSECONDS = 100_000_000  # between chances for Ctrl-C
_WORK = vk.VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT | vk.VK_PIPELINE_STAGE_TRANSFER_BIT
_WORK_AND_HOST = _WORK | vk.VK_PIPELINE_STAGE_HOST_BIT
_WRITES = vk.VK_ACCESS_SHADER_WRITE_BIT | vk.VK_ACCESS_TRANSFER_WRITE_BIT
_READS = vk.VK_ACCESS_SHADER_READ_BIT | vk.VK_ACCESS_TRANSFER_READ_BIT


class Submission:
    """Work that may still be running. It has finished when the queue's semaphore reaches `ticket`."""

    def __init__(self, queue: "Queue", ticket: int) -> None:
        self._queue, self.ticket, self.slot = queue, ticket, ticket % MAX_IN_FLIGHT
        self.elapsed: float | None = None

    def wait(self) -> None:
        self._queue.wait(self.ticket)

    def seconds(self) -> float:
        if self.elapsed is None:
            raise DeviceError("its compute queue has no clock", place="vulkan", remedy="time the launch on the host")
        return self.elapsed


class Queue:
    def __init__(self, physical: PhysicalDevice, features: frozenset[str]) -> None:
        self.physical = physical
        self.device = physical.create_device(features)
        self._process, self._issued = os.getpid(), 0
        self._running: deque[Submission] = deque()
        self.allocations: weakref.WeakSet[object] = weakref.WeakSet()
        self._queue = driver.fetch("vkGetDeviceQueue", "VkQueue", self.device, physical.queue_family, 0)
        timeline = vk.VkSemaphoreTypeCreateInfo(semaphoreType=vk.VK_SEMAPHORE_TYPE_TIMELINE)
        self._semaphore = ffi.new("VkSemaphore *", self.create("Semaphore", vk.VkSemaphoreCreateInfo(pNext=timeline)))
        # Submissions take turns with these command buffers, each of which has two timestamps.
        reusable = vk.VK_COMMAND_POOL_CREATE_RESET_COMMAND_BUFFER_BIT
        pool = self.create(
            "CommandPool", vk.VkCommandPoolCreateInfo(flags=reusable, queueFamilyIndex=physical.queue_family)
        )
        self._commands = ffi.new("VkCommandBuffer[]", MAX_IN_FLIGHT)
        wanted = vk.VkCommandBufferAllocateInfo(commandPool=pool, commandBufferCount=MAX_IN_FLIGHT)
        call("vkAllocateCommandBuffers", self.device, wanted, self._commands)
        clock = vk.VkQueryPoolCreateInfo(queryType=vk.VK_QUERY_TYPE_TIMESTAMP, queryCount=2 * MAX_IN_FLIGHT)
        self._timestamps = self.create("QueryPool", clock) if physical.timestamp_bits else None

        # Building a structure costs more than a submission, so these are built once.
        self._once = vk.VkCommandBufferBeginInfo(flags=vk.VK_COMMAND_BUFFER_USAGE_ONE_TIME_SUBMIT_BIT)
        from_host = vk.VK_ACCESS_HOST_READ_BIT | vk.VK_ACCESS_HOST_WRITE_BIT
        self._barrier = vk.VkMemoryBarrier(srcAccessMask=_WRITES, dstAccessMask=_READS | _WRITES | from_host)
        self._signalled = ffi.new("uint64_t *")
        signal = vk.VkTimelineSemaphoreSubmitInfo(signalSemaphoreValueCount=1, pSignalSemaphoreValues=self._signalled)
        self._submit = vk.VkSubmitInfo(
            pNext=signal, commandBufferCount=1, signalSemaphoreCount=1, pSignalSemaphores=self._semaphore
        )
        atexit.register(self._finish)  # a driver may not survive being unloaded while it works

    def create(self, kind: str, info: Any) -> Any:
        """vkCreateKIND. The caller destroys the result, unless it lives as long as the device."""
        return driver.fetch(f"vkCreate{kind}", f"Vk{kind}", self.device, info, None)

    def release_with(self, owner: object, command: str, handle: Any) -> None:
        """Destroy `handle` when `owner` goes, in whichever thread, once the work submitted so far is done."""
        weakref.finalize(owner, self._release, command, handle).atexit = False

    def _finish(self) -> None:
        if os.getpid() == self._process:
            with suppress(DeviceError):  # a lost device runs nothing, and the next call reports it
                self._reach(self._issued)

    def _release(self, command: str, handle: Any) -> None:
        if os.getpid() == self._process:
            self._finish()
            call(command, self.device, handle, None)

    def _reach(self, ticket: int) -> None:
        """Touches nothing that another thread may be using."""
        value = ffi.new("uint64_t *", ticket)
        info = ffi.new(
            "VkSemaphoreWaitInfo *", [vk.VK_STRUCTURE_TYPE_SEMAPHORE_WAIT_INFO, ffi.NULL, 0, 1, self._semaphore, value]
        )
        while call("vkWaitSemaphores", self.device, info, _WAIT_NANOSECONDS) == vk.VK_TIMEOUT:
            pass

    def wait(self, ticket: int | None = None) -> None:
        """For one submission and those before it, or by default for all."""
        ticket = self._issued if ticket is None else ticket
        if self._running and self._running[0].ticket <= ticket:
            self._reach(ticket)
        while self._running and self._running[0].ticket <= ticket:
            self._running[0].elapsed = self._elapsed(self._running[0].slot)
            self._running.popleft()

    def _elapsed(self, slot: int) -> float | None:
        if self._timestamps is None:
            return None
        ticks, flags = ffi.new("uint64_t[2]"), vk.VK_QUERY_RESULT_64_BIT | vk.VK_QUERY_RESULT_WAIT_BIT
        call("vkGetQueryPoolResults", self.device, self._timestamps, 2 * slot, 2, ffi.sizeof(ticks), ticks, 8, flags)
        period = self.physical.properties.limits.timestampPeriod
        return float((ticks[1] - ticks[0]) % (1 << self.physical.timestamp_bits) * period / 1e9)

    def _stamp(self, commands: Any, query: int) -> None:
        if self._timestamps is not None:
            call("vkCmdResetQueryPool", commands, self._timestamps, query, 1)
            call("vkCmdWriteTimestamp", commands, vk.VK_PIPELINE_STAGE_BOTTOM_OF_PIPE_BIT, self._timestamps, query)

    def next_slot(self) -> int:
        """That of the next submission, once the last one to use it has finished."""
        self.wait(self._issued + 1 - MAX_IN_FLIGHT)
        return (self._issued + 1) % MAX_IN_FLIGHT

    def submit(self, record: Callable[[Any], None]) -> Submission:
        """`record` fills a command buffer."""
        slot = self.next_slot()
        commands = self._commands[slot]
        call("vkResetCommandBuffer", commands, 0)  # an interrupted call may have left it recording
        call("vkBeginCommandBuffer", commands, self._once)
        self._stamp(commands, 2 * slot)
        record(commands)
        self._stamp(commands, 2 * slot + 1)
        call("vkCmdPipelineBarrier", commands, _WORK, _WORK_AND_HOST, 0, 1, self._barrier, 0, None, 0, None)
        call("vkEndCommandBuffer", commands)
        submission = Submission(self, self._issued + 1)
        self._signalled[0], self._submit.pCommandBuffers = submission.ticket, self._commands + slot
        submit, info, result = vk.lib.vkQueueSubmit, ffi.addressof(self._submit), vk.VK_SUCCESS
        try:
            result = submit(self._queue, 1, info, ffi.NULL)
        finally:  # Ctrl-C takes effect as the call returns, when the ticket is spent
            if result == vk.VK_SUCCESS:
                self._issued = submission.ticket
                self._running.append(submission)
        driver.check("vkQueueSubmit", result)
        return submission
