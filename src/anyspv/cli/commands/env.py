"""anyspv env"""

from typing import Annotated

import typer

from anyspv.cli import environments, parameters, shared


def command(
    envs: Annotated[list[str] | None, typer.Argument(metavar="ENV", help=environments.ENV_HELP)] = None,
    intersect: Annotated[bool, typer.Option("--intersect", help="Show what they all accept, as one.")] = False,
    as_json: parameters.JsonOption = False,
) -> None:
    """Show which SPIR-V an environment takes, or how several differ. With none, list the profiles.

    Example: anyspv env opencl:intel --json > customer.json
    """
    from anyspv.environments.compare import differences
    from anyspv.environments.profiles import PROFILE_NAMES
    from anyspv.environments.storage import to_json

    if not envs:
        shared.print_json(PROFILE_NAMES) if as_json else print(*PROFILE_NAMES, sep="\n")
        return
    found = [environments.target(envs)] if intersect else [environments.resolve(text) for text in envs]
    if not as_json:
        environments.print_fields(found)
    elif len(found) == 1:
        shared.print_json(to_json(found[0]))
    else:
        shared.print_json({"environments": [env.name for env in found], "differences": differences(found)})
