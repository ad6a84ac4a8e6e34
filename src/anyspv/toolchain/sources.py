"""Get a Module from whatever the caller has. LLVM is imported only for input that needs it."""

import os
import re
from collections.abc import Sequence
from typing import TYPE_CHECKING, Literal

from anyspv.errors import ArgumentError
from anyspv.files import StrPath, read_file
from anyspv.spirv.binary import BYTE_ORDERS
from anyspv.spirv.foreign import BITCODE_MAGIC, LLVM_TEXT, OPENCL_C, is_assembly
from anyspv.spirv.module import Module
from anyspv.spirv.parsing import parse
from anyspv.spirv.validate import validate

if TYPE_CHECKING:
    from anyspv.environments.model import Environment

ModuleSource = Module | StrPath | bytes | bytearray | memoryview
MAX_MODULE_BYTES = 256 << 20
Language = Literal["spirv", "llvm", "opencl"]

_SUFFIXES: dict[str, Language] = {"ll": "llvm", "bc": "llvm", "cl": "opencl"}
_SAMPLE_BYTES = 1 << 16


def language_of(data: bytes, name: str) -> Language:
    """By its start, then its name, then its look. The SPIR-V reader gets the rest, and says what that is."""
    if data.startswith(BITCODE_MAGIC):
        return "llvm"
    sample = data[:_SAMPLE_BYTES]
    if data[:4] in BYTE_ORDERS or is_assembly(data) or b"\0" in sample or not sample.strip():
        return "spirv"
    if known := _SUFFIXES.get(name.rpartition(".")[2].lower()):
        return known
    text = sample.decode("utf-8-sig", "replace").encode()
    return "llvm" if re.search(LLVM_TEXT, text, re.MULTILINE) else "opencl" if re.search(OPENCL_C, text) else "spirv"


class Source:
    """The contents of a file, in any language. `clang` and `options` matter for OpenCL C alone."""

    def __init__(self, data: bytes, name: str, clang: str | None = None, options: Sequence[str] = ()) -> None:
        self.data, self.name, self._clang, self._options = data, name, clang, options
        self.language = language_of(data, name)
        self._modules: dict[Environment | None, Module] = {}

    def module(self, env: "Environment | None" = None) -> Module:
        """A valid module. OpenCL C gets the macros of `env`, or else those of the built-in device."""
        env = env if self.language == "opencl" else None
        if env not in self._modules:
            self._modules[env] = self._translate(env)
        return self._modules[env]

    def _translate(self, env: "Environment | None") -> Module:
        if self.language == "spirv":
            return validate(parse(self.data, self.name))
        from anyspv.environments import translated
        from anyspv.llvm.clang import compile_opencl
        from anyspv.llvm.to_spirv import from_llvm

        if self.language == "llvm":
            return from_llvm(self.data, self.name)
        options = ["-cl-std=CL2.0", *self._options]
        return from_llvm(
            compile_opencl(self.data, self.name, self._clang, options, env or translated.ENVIRONMENT), self.name
        )


def read(source: StrPath | bytes | bytearray | memoryview) -> tuple[bytes, str]:
    """The bytes that a caller means, and their name for messages."""
    if isinstance(source, bytes | bytearray | memoryview):
        return bytes(source), "<module>"
    if not isinstance(source, str | os.PathLike):
        raise ArgumentError(
            f"an object of type {type(source).__name__} is not a module", remedy="give a path, bytes or a Module"
        )
    if isinstance(source, str) and "\n" in source:
        raise ArgumentError("a str is taken as a path, and this one has several lines", remedy="pass text.encode()")
    return read_file(source, MAX_MODULE_BYTES), os.fspath(source)


def load(source: ModuleSource, env: "Environment | None" = None) -> Module:
    """Read and validate a module, from a path or from bytes.

    It is a SPIR-V binary, SPIR-V assembly, LLVM IR as text or bitcode, or OpenCL C. That needs a clang, and gets the
    macros of `env`, or else those of the built-in device.
    """
    return validate(source) if isinstance(source, Module) else Source(*read(source)).module(env)
