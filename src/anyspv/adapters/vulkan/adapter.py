"""One open Vulkan device."""

from collections.abc import Collection
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING

from anyspv.adapters.base import Buffer, LoadedProgram, Options, Span
from anyspv.adapters.vulkan.memory import Memory
from anyspv.adapters.vulkan.physical import PhysicalDevice
from anyspv.adapters.vulkan.queue import Queue
from anyspv.environments.vulkan import Features, vulkan_environment
from anyspv.spirv.module import Module

if TYPE_CHECKING:
    from anyspv.adapters.vulkan.kernel import Device


class VulkanAdapter:
    """`without` names features to leave unused, and `staged` overrules the choice of memory: any device can then
    stand in for a lesser or a discrete one."""

    def __init__(self, physical: PhysicalDevice, without: Collection[str] = (), staged: bool | None = None) -> None:
        self.physical, self._without = physical, frozenset(without)
        self._staged = physical.is_discrete if staged is None else staged
        self._stated = Features(
            frozenset(physical.features) - self._without, physical.properties.limits.maxPushConstantsSize
        )
        self.max_group_count = tuple(physical.properties.limits.maxComputeWorkGroupCount)
        names = self._stated.names
        environment = vulkan_environment(f"vulkan:{physical.name}", names, physical.limits(names))
        self.environment = replace(environment, identity=physical.identity)

    @cached_property
    def queue(self) -> Queue:
        return Queue(self.physical, self._stated.names)

    @cached_property
    def features(self) -> Features:
        """Those that the device states, and those that it is seen to have."""
        from anyspv.adapters.vulkan.probe import exact_operations

        exact = exact_operations(self._device(), self._stated) - self._without
        return self._stated._replace(names=self._stated.names | exact)

    @cached_property
    def memory(self) -> Memory:
        return Memory(self.queue, self._staged)

    def allocate(self, nbytes: int) -> Buffer:
        return self.memory.allocate(nbytes)

    def share(self, address: int, nbytes: int) -> Buffer | None:
        return None

    def write(self, span: Span, source: memoryview) -> None:
        self.memory.write(span, source)

    def read(self, span: Span, destination: memoryview) -> None:
        self.memory.read(span, destination)

    def _device(self) -> "Device":
        from anyspv.adapters.vulkan.kernel import Device

        return Device(
            self.physical, self.queue, self.memory, self.environment, lambda: self.features, self.max_group_count
        )

    def load(self, module: Module, options: Options) -> LoadedProgram:
        from anyspv.adapters.vulkan.kernel import VulkanProgram

        return VulkanProgram(self._device(), module)
