"""anyspv translate"""

import re
import sys
import warnings
from pathlib import PurePath
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

from anyspv.cli import environments, shared
from anyspv.errors import ArgumentError


class _LlvmStyleCommand(TyperCommand):
    """LLVM's tools take a long option with one dash too, and -o=FILE."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        return super().parse_args(
            ctx, [re.sub("^-(?=spirv-|spec-)", "--", re.sub("^-o=", "--output=", a)) for a in args]
        )


SETTINGS = {"cls": _LlvmStyleCommand}


def _option(panel: str, text: str, *names: str, metavar: str | None = None) -> Any:
    return typer.Option(*names, metavar=metavar, help=text, rich_help_panel=panel)


_TO_LLVM, _OPENCL = "SPIR-V to LLVM IR", "OpenCL C"
_TO_SPIRV_SUFFIXES, _TO_LLVM_SUFFIXES = (".spv", ".spvasm"), (".bc", ".ll")


def _destination(source: str, output: str | None, reverse: bool, text: bool, others: list[str]) -> tuple[str, bool]:
    """The file to write, named as llvm-spirv does if none is given, and whether it is to be text."""
    own, foreign = (_TO_LLVM_SUFFIXES, _TO_SPIRV_SUFFIXES) if reverse else (_TO_SPIRV_SUFFIXES, _TO_LLVM_SUFFIXES)
    if output is None:
        output = source if source == shared.PIPE else str(PurePath(source).with_suffix(own[text]))
    shared.keep_apart(output, source, *others)
    suffix = PurePath(output).suffix.lower()
    if suffix in foreign:
        cause = f"this input translates to {'LLVM IR' if reverse else 'SPIR-V'}, not to a {suffix} file"
        raise ArgumentError(cause, place=source, remedy=f"end the output's name with {' or '.join(own)}")
    return output, text or suffix == own[1]


def command(
    source: Annotated[
        str, typer.Argument(metavar="IN", help="SPIR-V, LLVM IR (.ll, .bc) or OpenCL C (.cl); - for standard input.")
    ] = shared.PIPE,
    output: Annotated[
        str | None,
        typer.Option(
            "--output",
            "-o",
            metavar="OUT",
            help="A .spv, .spvasm, .ll or .bc file, or -. By default, IN with another suffix.",
        ),
    ] = None,
    reverse: Annotated[bool, typer.Option("-r", help="Insist that IN is SPIR-V. Its contents tell anyway.")] = False,
    text: Annotated[
        bool, typer.Option("-S", "--text", "--spirv-tools-dis", help="Write text, whatever OUT is called.")
    ] = False,
    envs: Annotated[list[str] | None, typer.Option("--env", metavar="ENV", help=environments.ENV_HELP)] = None,
    max_version: environments.MaxVersionOption = None,
    min_version: environments.MinVersionOption = None,
    version: environments.VersionOption = None,
    extensions: environments.ExtensionsOption = None,
    target_env: Annotated[
        str, _option(_TO_LLVM, "How to spell built-ins.", "--spirv-target-env", metavar="CL1.2|CL2.0|SPV-IR")
    ] = "CL1.2",
    spec_consts: Annotated[
        list[str] | None,
        _option(
            _TO_LLVM, 'Set specialisation constants: "0:i32:4 1:f32:0.5".', "--spec-const", metavar="ID:TYPE:VALUE"
        ),
    ] = None,
    spec_info: Annotated[
        bool, _option(_TO_LLVM, "List the specialisation constants instead.", "--spec-const-info")
    ] = False,
    defines: Annotated[list[str] | None, _option(_OPENCL, "Define a macro.", "-D", metavar="NAME[=VALUE]")] = None,
    includes: Annotated[list[str] | None, _option(_OPENCL, "Look here for headers.", "-I", metavar="DIR")] = None,
    level: Annotated[str, _option(_OPENCL, "clang's optimisation level.", "-O", metavar="N")] = "2",
    standard: Annotated[
        str | None,
        _option(_OPENCL, "The language's version; CL2.0 by default.", "-cl-std", "--cl-std", metavar="CLx.y"),
    ] = None,
    clang: Annotated[
        str | None, _option(_OPENCL, "The compiler; else ANYSPV_CLANG, else one on PATH.", "--clang", metavar="PROGRAM")
    ] = None,
    more: Annotated[
        list[str] | None, _option(_OPENCL, "Any other option for clang.", "--clang-option", metavar="OPTION")
    ] = None,
) -> None:
    """Translate LLVM IR or OpenCL C to SPIR-V, or SPIR-V to LLVM IR, with llvm-spirv's flags.

    Example: anyspv translate kernel.bc -o kernel.spv --spirv-max-version=1.2 --spirv-ext=+SPV_KHR_linkonce_odr
    """
    from anyspv.llvm.spec_flag import describe_spec_constants, parse_spec_flag
    from anyspv.spirv.disassembler import disassemble
    from anyspv.toolchain import sources, translate

    data, name = shared.read_input(source), shared.source_name(source)
    is_spirv = sources.language_of(data, name) == "spirv"
    if not is_spirv and (reverse or spec_consts or spec_info):
        cause = "it is not SPIR-V, which -r, --spec-const and --spec-const-info need"
        raise ArgumentError(cause, place=name, remedy="leave the option out")
    if is_spirv:
        module = sources.Source(data, name).module()
        if spec_info:
            print(describe_spec_constants(module))
            return
        output, text = _destination(source, output, True, text, envs or [])
        env, spec = (
            environments.target(envs, max_version, min_version, version),
            parse_spec_flag(module, spec_consts or ()),
        )
        ir = translate.to_llvm(
            module, env=env, target_env=target_env, extensions=extensions or (), spec=spec, bitcode=not text
        )
        shared.write_output(output, ir.decode() if text else ir)
        return
    output, text = _destination(source, output, False, text, [*(envs or ()), *filter(None, [clang])])
    env = environments.target(envs, max_version, min_version, version, ["-all"] * (not envs) + (extensions or []))
    options = [*[f"-O{level}"] * (level != "2"), *[f"-cl-std={standard}"] * bool(standard)]
    options += [
        word for flag, values in (("-D", defines), ("-I", includes)) for value in values or () for word in (flag, value)
    ]
    with warnings.catch_warnings(record=True, action="always") as diagnostics:
        module = sources.Source(data, name, [*options, *(more or ())], clang).module(env)
    sys.stderr.writelines(f"{diagnostic.message}\n" for diagnostic in diagnostics)
    module = translate.fit_output(module, env, keep_hints=bool(envs or max_version))
    shared.write_output(output, disassemble(module) if text else bytes(module))
