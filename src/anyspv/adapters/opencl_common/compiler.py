"""Run a driver's compiler in a worker process, and keep the binary that it makes."""

import logging
import os
from collections.abc import Callable
from typing import NamedTuple

from anyspv import cache
from anyspv.environments.model import Environment
from anyspv.errors import ArgumentError, DeviceError
from anyspv.spirv.module import Module

log = logging.getLogger(__name__)

DEFAULT_TIME_LIMIT = 120
MAX_TIME_LIMIT = 86_400


class Target(NamedTuple):
    """Names a device so that another process can find it. Devices with equal targets take the same binaries."""

    platform: str
    device: str
    driver: str  # its version
    options: str  # for its compiler

    def missing(self) -> DeviceError:
        cause = "the worker process does not find this device"
        return DeviceError(cause, remedy="choose the drivers before starting Python, and leave the choice alone")


def _time_limit() -> float:
    text = os.environ.get("ANYSPV_BUILD_TIMEOUT", "").strip() or DEFAULT_TIME_LIMIT
    try:
        if 0 < (seconds := float(text)) <= MAX_TIME_LIMIT:
            return seconds
    except ValueError:
        pass
    remedy = f"give a number of seconds, at most {MAX_TIME_LIMIT}"
    raise ArgumentError(f"{text!r} is not a time limit", place="ANYSPV_BUILD_TIMEOUT", remedy=remedy)


def binary_for(
    module: Module, target: Target, environment: Environment, build: Callable[[Target, bytes, list[str]], bytes]
) -> bytes:
    """`build(target, SPIR-V, kernel names)` runs in the worker."""
    features = sorted(environment.identity.features)  # virtual machines give unlike CPUs one name
    key = (build.__module__, *target, *features, module.digest)
    if (binary := cache.fetch(key)) is not None:
        return binary
    from anyspv import process

    log.info("compiling %s with %s", module.source, target.platform)
    binary = process.call(
        build,
        target,
        bytes(module),
        list(module.kernels),
        what="the driver's compiler",
        time_limit=_time_limit(),
        place=f"{module.source} on {target.device} ({target.platform})",
        remedy="use another device, such as cpu, and report this to the driver's maker; "
        "ANYSPV_BUILD_TIMEOUT sets the seconds allowed",
        keep=build.__module__,
    )
    cache.store(key, binary)
    return binary
