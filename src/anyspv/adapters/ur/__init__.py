"""The `ur` devices, through the loader of oneAPI's Unified Runtime."""

from functools import partial

from anyspv.adapters.base import Found
from anyspv.adapters.ur.adapter import URAdapter
from anyspv.adapters.ur.driver import listed


def discover() -> list[Found]:
    return [
        Found(device.target.platform, device.target.device, partial(URAdapter, device), device.why_unusable())
        for device in listed()
    ]
