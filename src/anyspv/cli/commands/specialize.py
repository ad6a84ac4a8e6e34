"""anyspv specialize"""

from typing import Annotated, Any

import typer

from anyspv.cli import environments, parameters, shared


def _selector(name: str, metavar: str, example: str) -> Any:
    return typer.Option(f"--fnvar-{name}", metavar=metavar, help=f"Such as {example}.", rich_help_panel="The device")


def command(
    module: parameters.ModuleArgument,
    output: parameters.OutputOption,
    env: Annotated[
        str | None,
        typer.Option("--env", metavar="ENV", help=environments.ENV_HELP, rich_help_panel="The device"),
    ] = None,
    target: Annotated[str | None, _selector("target", "T", "x86_64 or 4")] = None,
    features: Annotated[list[str] | None, _selector("features", "F,G", "avx2,fma or none")] = None,
    category: Annotated[str | None, _selector("category", "C", "gpu")] = None,
    family: Annotated[str | None, _selector("family", "F", "nvidia")] = None,
    architecture: Annotated[str | None, _selector("arch", "A", "sm80")] = None,
    capabilities: Annotated[list[str] | None, _selector("capabilities", "C,D", "Addresses,Kernel,Int64")] = None,
    spec: Annotated[
        list[str] | None,
        typer.Option("--spec", metavar="ID=VALUE", help="Freeze a specialisation constant, by id or name."),
    ] = None,
    defaults: Annotated[
        bool, typer.Option("--defaults", help="Freeze the other specialisation constants at their defaults.")
    ] = False,
    partial: Annotated[
        bool, typer.Option("--partial", help="Leave undecided what is not given, rather than match anything.")
    ] = False,
) -> None:
    """Choose a multi-target module's variants for one device, and freeze specialisation constants.

    Example: anyspv specialize all.spv --env cpu -o here.spv

    Example: anyspv specialize all.spv --fnvar-target nvptx64 --fnvar-arch sm90 --spec TILE=32 -o hopper.spv
    """
    import anyspv
    from anyspv.transforms.variants.spec_values import parse_assignments

    device = environments.resolve(env) if env else None
    result = anyspv.specialize(
        shared.read_module(module, device),
        device,
        spec=parse_assignments(spec or ()),
        defaults=defaults,
        partial=partial,
        target=target,
        features=",".join(features) if features else None,
        category=category,
        family=family,
        architecture=architecture,
        capabilities=",".join(capabilities) if capabilities else None,
    )
    shared.write_module(output, result, module, env)
