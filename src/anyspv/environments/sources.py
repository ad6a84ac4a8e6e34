"""Get an Environment from whatever the caller has."""

import os
from typing import Protocol

from anyspv.environments.model import Environment
from anyspv.errors import ArgumentError
from anyspv.files import StrPath

DEVICE_KINDS = ("cpu", "opencl", "ur", "vulkan", "cuda")  # each a package in anyspv.adapters, with a `discover`


class HasEnvironment(Protocol):
    """A device, which this layer cannot name."""

    @property
    def environment(self) -> Environment: ...


EnvironmentSource = Environment | HasEnvironment | StrPath


def environment(source: EnvironmentSource, *others: EnvironmentSource) -> Environment:
    """An environment from a profile's name, a JSON file or a device. Given several, what they all accept."""
    if others:
        from anyspv.environments.compare import intersection

        return intersection([environment(each) for each in (source, *others)])
    if isinstance(source, Environment):
        return source
    if not isinstance(source, str | os.PathLike):
        if isinstance(own := getattr(source, "environment", None), Environment):
            return own
        remedy = "give a profile's name, a JSON file, or a device"
        raise ArgumentError(f"an object of type {type(source).__name__} is not an environment", remedy=remedy)
    from anyspv.environments import profiles, storage  # a build has its device's environment, and skips these

    path = os.fspath(source)
    is_file = os.path.exists(path) or os.sep in path or path.lower().endswith(".json")
    if not isinstance(source, str) or (is_file and not profiles.is_profile(source)):
        return storage.read_environment(path)
    try:
        return profiles.profile(source)
    except ArgumentError as error:
        if source.partition(":")[0].strip().lower() in DEVICE_KINDS:
            error.remedy = f"for the device, give anyspv.device({source[:80]!r}); otherwise {error.remedy}"
        raise
