"""Get an Environment from whatever the caller has."""

import os

from anyspv.environments.model import Environment
from anyspv.errors import ArgumentError
from anyspv.files import StrPath

EnvironmentSource = Environment | StrPath


def environment(source: EnvironmentSource, *others: EnvironmentSource) -> Environment:
    """An environment from a profile's name or a JSON file. Given several, what they all accept."""
    if others:
        from anyspv.environments.compare import intersection

        return intersection([environment(each) for each in (source, *others)])
    if isinstance(source, Environment):
        return source
    if not isinstance(source, str | os.PathLike):
        remedy = "give a profile's name, a JSON file, or device.environment"
        raise ArgumentError(f"a {type(source).__name__} is not an environment", remedy=remedy)
    from anyspv.environments import profiles, storage  # a build has its device's environment, and skips these

    path = os.fspath(source)
    is_file = os.path.exists(path) or os.sep in path or path.lower().endswith(".json")
    if isinstance(source, str) and (profiles.is_profile(source) or not is_file):
        return profiles.profile(source)
    return storage.read_environment(path)
