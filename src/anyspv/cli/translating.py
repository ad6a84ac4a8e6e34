"""`anyspv translate`, which is also what the program does under the name llvm-spirv. It imports no Typer."""

import os
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from anyspv.cli import building, environments, flags, llvm_spirv, shared
from anyspv.cli.environments import EXTENSIONS, MAX_VERSION, MIN_VERSION, VERSION
from anyspv.cli.flags import Flag, Given
from anyspv.errors import ArgumentError
from anyspv.version import __version__

if TYPE_CHECKING:
    from anyspv.environments.model import Environment
    from anyspv.toolchain.sources import Source

_TO_SPIRV, _TO_LLVM = "LLVM IR to SPIR-V", "SPIR-V to LLVM IR"
_SPIRV_SUFFIXES, _LLVM_SUFFIXES = (".spv", ".spvasm"), (".bc", ".ll")

OUTPUT = Flag("--output -o", "A .spv, .spvasm, .ll or .bc file, or -. By default, IN with another suffix.", "OUT")
REVERSE = Flag("-r", "Insist that IN is SPIR-V. Its contents tell anyway.")
TEXT = Flag("-S --text --spirv-tools-dis", "Write text, whatever OUT is called.")
ENV = Flag("--env", environments.ENV_HELP, "ENV")
SHOW_VERSION = Flag("--version", "Print the version of LLVM, as llvm-spirv does.")
CONTRACT = Flag(
    "--spirv-fp-contract", "Whether kernels may fuse a * b + c; on leaves it to IN.", "on|off|fast", _TO_SPIRV
)
TARGET_ENV = Flag("--spirv-target-env", "How to spell built-ins; CL1.2 by default.", "CL1.2|CL2.0|SPV-IR", _TO_LLVM)
SPEC = Flag("--spec-const", 'Set specialisation constants: "0:i32:4 1:f32:0.5".', "ID:TYPE:VALUE", _TO_LLVM)
SPEC_INFO = Flag("--spec-const-info", "List the specialisation constants instead.", panel=_TO_LLVM)
FLAGS = (
    *(OUTPUT, REVERSE, TEXT, ENV, SHOW_VERSION, MAX_VERSION, MIN_VERSION, VERSION, EXTENSIONS, CONTRACT),
    *(TARGET_ENV, SPEC, SPEC_INFO, building.OPTION, building.CLANG),
)
_HELP = Flag("--help -h --help-hidden --help-list")


def _destination(given: Given, source: str, reverse: bool, inputs: list[str]) -> tuple[str, bool]:
    """The file to write, named as llvm-spirv does if none is given, and whether it is to be text."""
    own, foreign = (_LLVM_SUFFIXES, _SPIRV_SUFFIXES) if reverse else (_SPIRV_SUFFIXES, _LLVM_SUFFIXES)
    output, text = given.last(OUTPUT), given.is_on(TEXT)
    if output is None:
        output = source if source == shared.PIPE else os.path.splitext(source)[0] + own[text]
    shared.keep_apart(output, source, *inputs, *given.all(ENV), given.last(building.CLANG))
    suffix = os.path.splitext(output)[1].lower()
    if suffix in foreign:
        cause = f"this input translates to {'LLVM IR' if reverse else 'SPIR-V'}, not to a {suffix} file"
        raise ArgumentError(cause, place=source, remedy=f"end the output's name with {' or '.join(own)}")
    return output, text or suffix == own[1]


def _target(given: Given, extensions: Sequence[str] = ()) -> "Environment":
    versions = given.last(MAX_VERSION), given.last(MIN_VERSION), given.last(VERSION)
    return environments.target(given.all(ENV), *versions, extensions)


def _to_llvm(given: Given, source: "Source", text: bool) -> bytes | str:
    from anyspv.llvm.spec_flag import parse_spec_flag
    from anyspv.toolchain.translate import to_llvm

    ir = to_llvm(
        source.module(),
        env=_target(given),
        target_env=given.last(TARGET_ENV) or "CL1.2",
        extensions=given.all(EXTENSIONS),
        spec=parse_spec_flag(source.module(), given.all(SPEC)),
        bitcode=not text,
    )
    return ir.decode() if text else ir


def _to_spirv(given: Given, source: "Source", text: bool) -> bytes | str:
    from anyspv.toolchain.translate import fit_output, with_contraction

    env = _target(given, ["-all"] * (not given.all(ENV)) + given.all(EXTENSIONS))
    contract, module = given.choice(CONTRACT), source.module(env)
    if contract in ("off", "fast"):
        module = with_contraction(module, contract == "fast")
    module = fit_output(module, env, keep_hints=bool(given.all(ENV) or given.last(MAX_VERSION)))
    if not text:
        return bytes(module)
    from anyspv.spirv.disassembler import disassemble

    return disassemble(module)


def _translate(given: Given, response_files: list[str]) -> None:
    if given.operands[1:]:
        raise ArgumentError("it is a second input", place=given.operands[1], remedy="give one, and the output with -o")
    path = given.operands[0] if given.operands else shared.PIPE
    source = shared.read_source(path, given.all(building.OPTION), given.last(building.CLANG))
    reverse = source.language == "spirv"
    if not reverse and (given.is_on(REVERSE) or given.all(SPEC) or given.is_on(SPEC_INFO)):
        cause = "it is not SPIR-V, which -r, --spec-const and --spec-const-info need"
        raise ArgumentError(cause, place=source.name, remedy="leave the option out")
    llvm_spirv.check(given, reverse)
    if reverse:
        source.module()  # a file in no known language is told so, and not that its output has the wrong name
    if given.is_on(SPEC_INFO):
        from anyspv.llvm.spec_flag import describe_spec_constants

        print(describe_spec_constants(source.module()))
        return
    output, text = _destination(given, path, reverse, response_files)
    shared.write_output(output, (_to_llvm if reverse else _to_spirv)(given, source, text))


def _print_version() -> None:
    """Builds of PoCL and chipStar look for "LLVM version", and scripts for the first number."""
    from anyspv.llvm import programs

    release = programs.run([*programs.own_clang(), "-dumpversion"], b"", "clang").output or b""
    print(f"LLVM (http://llvm.org/):\n  LLVM version {release.decode().strip()}\n  Translated by anyspv {__version__}")


def translate(arguments: Sequence[str], show_help: Callable[[], object]) -> int:
    known = (*FLAGS, *llvm_spirv.FLAGS, _HELP)
    with_values = {
        name.lstrip("-") for flag in known if flag.metavar and flag.bare is None for name in flag.names.split()
    }
    words, response_files = flags.expand_response_files(arguments)
    given = flags.parse(building.spell_out(words, with_values), known)
    if given.is_on(_HELP):
        show_help()
    elif given.is_on(SHOW_VERSION):
        _print_version()
    else:
        _translate(given, response_files)
    return 0
