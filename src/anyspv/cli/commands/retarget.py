"""anyspv retarget"""

import json
import sys
from typing import Annotated

import typer

from anyspv.cli import environments, parameters, shared


def command(
    module: parameters.ModuleArgument,
    output: parameters.OutputOption,
    envs: Annotated[
        list[str] | None,
        typer.Option("--env", metavar="ENV", help=f"{environments.ENV_HELP} Repeat it to fit them all."),
    ] = None,
    kernels: Annotated[
        list[str] | None,
        typer.Option("--kernel", metavar="NAME", help="Keep only this kernel, which must fit. Repeat it for more."),
    ] = None,
    strict: Annotated[bool, typer.Option("--strict", help="Fail rather than leave out a kernel.")] = False,
    max_version: parameters.MaxVersionOption = None,
    min_version: parameters.MinVersionOption = None,
    version: parameters.VersionOption = None,
    extensions: parameters.ExtensionsOption = None,
    as_json: parameters.JsonOption = False,
) -> None:
    """Rewrite a module so that an environment takes it, and list what was done.

    Example: anyspv retarget new.spv -o old.spv --spirv-max-version 1.0 --spirv-ext=-all
    """
    from anyspv.spirv.names import find_kernel
    from anyspv.toolchain.judging import judge

    env = environments.target(envs, max_version, min_version, version, extensions)
    source = shared.read_module(module, env)
    report = judge(source, env, [find_kernel(source, text).name for text in kernels] if kernels else None)
    fitted = None if (strict or kernels) and not report.ok else report.module
    if fitted:
        shared.write_module(output, fitted, module, *envs or ())
    if as_json:
        print(json.dumps(report.as_json(), indent=2), file=sys.stderr if output == shared.PIPE else sys.stdout)
    else:
        print(report, file=sys.stderr)
    if fitted and not report.ok:
        print("anyspv: warning: what cannot run was left out; --strict makes that an error", file=sys.stderr)
    raise typer.Exit(not fitted)
