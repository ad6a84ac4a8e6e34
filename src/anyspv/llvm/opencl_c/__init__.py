"""OpenCL C to SPIR-V: from the cache if nothing has changed, and otherwise through clang and LLVM IR."""

import contextlib
import json
import os
import re

from anyspv import cache
from anyspv.environments.model import Environment
from anyspv.errors import UnsupportedError
from anyspv.llvm.opencl_c.clang import Job, plan
from anyspv.llvm.opencl_c.inputs import Inputs, read_inputs
from anyspv.llvm.opencl_c.options import BuildOptions
from anyspv.spirv.module import Module
from anyspv.spirv.source_text import with_text

MAX_SOURCE_BYTES = 64 << 20

_RENUMBERING = rb"(?m)^[ \t]*#[ \t]*(?:line|\d)"


def _key(job: Job) -> list[str | bytes]:
    compiler = os.stat(job.program[0])
    identity = (os.path.realpath(job.program[0]), compiler.st_size, compiler.st_mtime_ns)
    return ["OpenCL C", repr((identity, job.source, job.path, job.arguments)), job.text]


def _fetch(job: Job) -> tuple[Module, str] | None:
    if (entry := cache.fetch(_key(job))) is None:
        return None
    about, _, binary = entry.partition(b"\n")
    inputs, warnings = json.loads(about)
    if not Inputs(*inputs).are_unchanged():
        return None
    module = Module.from_binary(binary, job.source)
    module.known_valid = True  # when this very version stored it
    return module, warnings


def _compile_and_store(job: Job) -> tuple[Module, str]:
    import tempfile

    from anyspv.llvm.opencl_c.compiler import compile_job

    try:
        folder = tempfile.TemporaryDirectory(prefix="anyspv-", ignore_cleanup_errors=True)
    except OSError:
        return compile_job(job)
    with folder:
        # By the clock that stamps files, which lags behind the process's.
        started_ns, rule = os.stat(folder.name).st_ctime_ns, os.path.join(folder.name, "rule")
        module, warnings = compile_job(job, "-MD", "-MT", "module", "-MF", rule)
        with contextlib.suppress(OSError), open(rule, "rb") as file:
            if inputs := read_inputs(job, os.fsdecode(file.read()), started_ns):
                cache.store(_key(job), b"%s\n%s" % (json.dumps([inputs, warnings]).encode(), bytes(module)))
    return module, warnings


def compile_opencl(
    text: bytes, source: str, options: BuildOptions, env: Environment, clang: str | None = None
) -> tuple[Module, str]:
    """A valid module, and clang's warnings. `source` is the text's file, or else a name for it."""
    if len(text) > MAX_SOURCE_BYTES:
        cause = f"it is larger than the limit of {MAX_SOURCE_BYTES / (1 << 20):g} MiB for OpenCL C"
        raise UnsupportedError(cause, place=source, remedy="split the source, or pass large tables as buffers")
    module, warnings = _compiled(plan(text, source, options, env, clang))
    if options.keeps_text and not re.search(_RENUMBERING, text):
        module = with_text(module, os.path.normpath(source), text.decode("utf-8-sig", "replace"))
    return module, warnings


def _compiled(job: Job) -> tuple[Module, str]:
    if cache.folder() is not None:
        return _fetch(job) or _compile_and_store(job)
    from anyspv.llvm.opencl_c.compiler import compile_job

    return compile_job(job)
