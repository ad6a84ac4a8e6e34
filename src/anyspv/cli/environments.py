"""ENV arguments, and the policy options that edit them."""

import os
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from anyspv.cli import shared
from anyspv.cli.flags import Flag

if TYPE_CHECKING:
    from anyspv.environments.model import Environment

ENV_HELP = "A profile such as opencl3.0, a JSON file, or a device such as opencl:intel."

MAX_VERSION = Flag("--spirv-max-version", "The newest version to allow.", "V", "Policy")
MIN_VERSION = Flag("--spirv-min-version", "The oldest version to allow.", "V", "Policy")
VERSION = Flag("--spirv-version", "Exactly this version.", "V", "Policy")
EXTENSIONS = Flag(
    "--spirv-ext", "Allow and forbid extensions, left to right; +all and -all mean every one.", "+A,-B", "Policy"
)


def resolve(text: str) -> "Environment":
    """A profile, a JSON file, - for standard input, or a device. Only a device loads a driver."""
    from anyspv.environments import profiles, sources, storage

    if text == shared.PIPE:
        return storage.parse_environment(shared.read_input(text), shared.source_name(text))
    if not profiles.is_profile(text) and not os.path.isfile(text):
        from anyspv.runtime import discovery

        if discovery.is_device_name(text):
            return discovery.device(text).environment
    return sources.environment(text)


def target(
    envs: Sequence[str] | None,
    max_version: str | None = None,
    min_version: str | None = None,
    version: str | None = None,
    extensions: Sequence[str] | None = None,
) -> "Environment":
    """What all the `envs` accept, or without any everything known, edited by the policy options."""
    from anyspv.environments.policy import apply_policy
    from anyspv.environments.sources import environment

    start = environment(*map(resolve, envs or ["all"]))
    return apply_policy(
        start, max_version=max_version, min_version=min_version, version=version, extensions=extensions or ()
    )


def _cell(value: Any) -> str:
    if isinstance(value, list):
        return ", ".join(map(str, value)) or "-"
    return "-" if value in (None, "") else str(value).lower() if isinstance(value, bool) else str(value)


def print_fields(envs: Sequence["Environment"]) -> None:
    """All of one environment, or what differs between several."""
    from anyspv.environments.compare import differences, flat_fields

    rows = differences(envs) if envs[1:] else {key: [value] for key, value in flat_fields(envs[0]).items()}
    if not rows:
        shared.console().print("They accept the same modules.")
        return
    grid = shared.table("", *(env.name for env in envs))
    for key, values in rows.items():
        # One name a line keeps the columns narrow enough to compare.
        cells = (_cell(value) if key == "versions" else _cell(value).replace(", SPV", "\nSPV") for value in values)
        grid.add_row(key, *(cell.replace(", ", "\n") if key == "capabilities" else cell for cell in cells))
    shared.console().print(grid)
