"""anyspv link"""

from typing import Annotated, Any

import typer
from typer.core import TyperCommand

from anyspv.cli import parameters, shared


class _Command(TyperCommand):
    """Typer cannot declare an option that both repeats and takes two values, so each value gets the flag."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        spread = []
        for n, word in enumerate(args):
            if word.startswith("--variant=") or args[n - 1 : n] == ["--variant"]:
                if n + 1 == len(args) or args[n + 1].startswith("-"):
                    raise typer.BadParameter("--variant takes a module and then its condition", ctx)
                spread += [word, "--variant"]
            else:
                spread.append(word)
        return super().parse_args(ctx, spread)


SETTINGS = {"cls": _Command}


def command(
    output: parameters.OutputOption,
    modules: Annotated[
        list[str] | None, typer.Argument(metavar="MODULE", help="The modules to link. The first is the base.")
    ] = None,
    variants: Annotated[
        list[str] | None,
        typer.Option(
            "--variant",
            metavar="MODULE CONDITION",
            help="A variant, and when it applies. Of two that both match, the earlier wins.",
        ),
    ] = None,
    targets: Annotated[
        str | None, typer.Option("--fnvar-targets", metavar="CSV", help="Rows of module,target,features.")
    ] = None,
    architectures: Annotated[
        str | None,
        typer.Option("--fnvar-architectures", metavar="CSV", help="Rows of module,category,family,op,architecture."),
    ] = None,
    capabilities: Annotated[
        bool,
        typer.Option(
            "--fnvar-capabilities", help="Each module after the first is a variant that needs what it declares."
        ),
    ] = False,
    library: Annotated[
        bool, typer.Option("--create-library", "--library", help="Keep the exports, and leave unresolved imports open.")
    ] = False,
    allow_unresolved: Annotated[
        bool, typer.Option("--allow-partial-linkage", help="Leave unresolved imports open.")
    ] = False,
    # spirv-link needs these for what we always do.
    always: Annotated[
        bool, typer.Option("--allow-pointer-mismatch", "--use-highest-version", "--verify-ids", hidden=True)
    ] = False,
    target_env: Annotated[str | None, typer.Option("--target-env", hidden=True)] = None,
) -> None:
    """Link modules into one, and join variants for other targets to them.

    Example: anyspv link main.spv library.spv -o app.spv

    Example: anyspv link base.spv --variant fast.spv x86_64+avx2 --variant nv.spv 'gpu/nvidia>=sm80' -o all.spv
    """
    import anyspv

    words = variants or []
    linked = anyspv.link(
        [shared.read_module(path) for path in modules or ()],
        variants=zip(map(shared.read_module, words[::2]), words[1::2], strict=True),
        targets=targets,
        architectures=architectures,
        capabilities=capabilities,
        library=library,
        allow_unresolved=allow_unresolved,
    )
    shared.write_module(output, linked, *modules or (), *words[::2], targets, architectures)
