"""Compile OpenCL C with a clang that the user has."""

import os
import re
import shutil
import subprocess
import tempfile
import warnings
from collections.abc import Sequence
from pathlib import Path

from anyspv.environments.model import Environment
from anyspv.errors import ArgumentError, InvalidModuleError, UnsupportedError, printable
from anyspv.llvm.macros import language_options, prelude

TIME_LIMIT = 600  # seconds
_VERSIONS = (*range(22, 14, -1), *range(23, 40))  # first those whose bitcode llvmlite's LLVM is sure to read
_MAX_DIAGNOSTIC_CHARACTERS = 20_000
_HOW_TO_GET = (
    "install clang 15 or later (apt install clang, brew install llvm, or conda install -c conda-forge clang), "
    "or name one with --clang or ANYSPV_CLANG"
)


def find_clang(named: str | None, source: str) -> str:
    if named := named or os.environ.get("ANYSPV_CLANG"):
        if found := shutil.which(named):
            return found
        raise ArgumentError(f"there is no program {named!r} to compile it with", place=source, remedy=_HOW_TO_GET)
    for name in ("clang", *(f"clang-{version}" for version in _VERSIONS)):
        if found := shutil.which(name):
            return found
    raise UnsupportedError("it is OpenCL C source, and there is no clang on PATH", place=source, remedy=_HOW_TO_GET)


def compile_opencl(code: bytes, source: str, clang: str | None, options: Sequence[str], env: Environment) -> bytes:
    """To LLVM bitcode. `options` override ours; warnings become Python warnings."""
    program, path = find_clang(clang, source), Path(source)
    # A real file goes by name, so that clang finds its neighbours and quotes its lines.
    given = os.path.join(os.curdir, source) if path.is_file() else "-"
    command = [program, "-x", "cl", "--target=spir64", "-c", "-emit-llvm", "-O2", "-fno-discard-value-names"]
    defined = re.findall(r"(?:^| )-[DU] ?(\w+)", " ".join(options))
    try:
        with tempfile.TemporaryDirectory() as folder:
            (macros := Path(folder, "device.h")).write_text(prelude(env, defined))
            command += [
                *language_options(env),
                "-include",
                str(macros),
                *options,
                "-fno-color-diagnostics",
                "-o",
                "-",
                given,
            ]
            done = subprocess.run(command, input=code, capture_output=True, timeout=TIME_LIMIT, check=False)
    except (OSError, ValueError, subprocess.TimeoutExpired) as error:
        raise UnsupportedError(f"{program} could not compile it: {error}", place=source, remedy=_HOW_TO_GET) from None
    diagnostics = done.stderr.decode(errors="replace").replace("\r", "").strip()[:_MAX_DIAGNOSTIC_CHARACTERS]
    if done.returncode:
        cause = f"{Path(program).name} refuses this OpenCL C source:\n" + re.sub(r"(?m)^", "    ", diagnostics)
        raise InvalidModuleError(cause, place=source, remedy="correct the source, or the options")
    if diagnostics:
        warnings.warn(printable(diagnostics), stacklevel=2)
    return done.stdout
