"""One run of clang on OpenCL C, as plain data: which clang, with which options, on which text."""

import codecs
import os
import re
import shutil
from typing import NamedTuple

from anyspv.environments.model import Environment
from anyspv.errors import ArgumentError, InvalidModuleError
from anyspv.llvm import programs
from anyspv.llvm.opencl_c.macros import device_options
from anyspv.llvm.opencl_c.options import VERSIONS, BuildOptions

HEADERS = os.path.join(os.path.dirname(os.path.abspath(__file__)), "include")

_FIXED = (
    *("-x", "cl", "--target=spir64", "-emit-llvm", "-O2", "-fno-discard-value-names", "-fdebug-compilation-dir=."),
    *("-cl-no-stdinc", "-Xclang", "-fdeclare-opencl-builtins", "-include", os.path.join(HEADERS, "language.h")),
    "-nostdlibinc",
    *("-Wno-error=incompatible-pointer-types", "-Wno-error=int-conversion"),  # as in the clang of most drivers
)
_LAST = ("-fno-color-diagnostics", "-fno-crash-diagnostics", "-o", "-")
# These would change the result behind the cache's back.
_HIDDEN_SETTINGS = ("CPATH", "C_INCLUDE_PATH", "CPLUS_INCLUDE_PATH", "CCC_OVERRIDE_OPTIONS")
_REFUSED_OPTION = r"(?m)^(?:[\w.+-]+(?: \(LLVM option parsing\))?: (?:error: |Unknown)|error: unknown argument).*"


class Job(NamedTuple):
    source: str  # its name in messages
    program: tuple[str, ...]
    arguments: tuple[str, ...]
    path: str  # the file that clang opens, or - for `text`
    text: bytes
    folders: tuple[str, ...]  # where clang looks for headers, besides next to each file that it reads

    @property
    def is_own(self) -> bool:
        return self.program == programs.own_clang()


def _program(named: str | None, source: str) -> tuple[str, ...]:
    if not (named := named or os.environ.get("ANYSPV_CLANG")):
        return programs.own_clang()
    if found := shutil.which(named):
        return (found,)
    remedy = "name clang 15 or later, or leave out --clang and ANYSPV_CLANG to use anyspv's own"
    raise ArgumentError(f"there is no program {named!r} to compile it with", place=source, remedy=remedy)


def _input(text: bytes, source: str) -> tuple[str, bytes]:
    """A real file goes by name, so that clang finds its neighbours."""
    if os.path.isfile(source) and not source.startswith(("/dev/fd/", "/dev/stdin", "/proc/")):
        return os.path.join(os.curdir, source) if source.startswith(("-", "@")) else source, text
    name = re.sub(rb'["\\\0-\x1f]', b"_", os.fsencode(source))
    return "-", b'#line 1 "%s"\n%s' % (name, text.removeprefix(codecs.BOM_UTF8))


def plan(text: bytes, source: str, options: BuildOptions, env: Environment, clang: str | None) -> Job:
    # OpenCL C 2.0 makes unqualified pointers generic, which not every environment has.
    standard = options.standard or ("CL2.0" if "GenericPointer" in env.capabilities else "CL1.2")
    program, folders = _program(clang, source), options.folders
    arguments = [*_FIXED, f"-cl-std={standard}", *device_options(env, VERSIONS[standard], options.macros)]
    if program == programs.own_clang():  # which does not know where its stdint.h and the like are
        folders += (os.path.join(os.path.dirname(program[0]), "lib", "include"),)
        arguments.append(f"-idirafter{folders[-1]}")
    return Job(source, program, (*arguments, *options.words), *_input(text, source), folders)


def _form(job: Job) -> str:
    """LLVM reads the bitcode of any older release. Of a newer one's debug information, it reads only the text."""
    if job.is_own:
        return "-S"
    version, _ = programs.run([*job.program, "-dumpversion"], b"", job.source)
    major = re.match(rb"\d+", version or b"")
    return "-S" if major and int(major[0]) > programs.LLVM_RELEASE else "-c"


def run(job: Job, *more: str) -> tuple[bytes, str]:
    """The LLVM IR, and the warnings."""
    command = [*job.program, *job.arguments, _form(job), *more, *_LAST, job.path]
    settings = {name: value for name, value in os.environ.items() if name not in _HIDDEN_SETTINGS}
    output, diagnostics = programs.run(command, job.text if job.path == "-" else b"", job.source, settings)
    if output is not None:
        return output, diagnostics
    if refusal := re.match(_REFUSED_OPTION, diagnostics):
        cause = f"clang refuses them: {refusal[0].partition('error: ')[2] or refusal[0]}"
        raise ArgumentError(cause, place="options", remedy="correct the option, or leave it out")
    cause = "clang refuses this OpenCL C source:\n" + re.sub(r"(?m)^", "    ", diagnostics)
    raise InvalidModuleError(cause, place=job.source, remedy="correct the source, or the options")
