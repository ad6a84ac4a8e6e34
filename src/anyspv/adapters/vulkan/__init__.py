"""Vulkan devices, which run kernels as compute shaders that anyspv writes."""

from functools import partial

from anyspv.adapters.base import Found


def discover() -> list[Found]:
    """Discrete GPUs come first, and drivers that run on the CPU last."""
    from anyspv.adapters.vulkan.adapter import VulkanAdapter
    from anyspv.adapters.vulkan.physical import physical_devices

    return [
        Found(found.driver, found.name, partial(VulkanAdapter, found), found.unusable) for found in physical_devices()
    ]
