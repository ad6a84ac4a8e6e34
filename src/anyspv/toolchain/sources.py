"""Get a Module from whatever the caller has. LLVM is imported only for input that needs it."""

import os
import re
import sys
import warnings
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Literal

from anyspv.errors import ArgumentError, printable
from anyspv.files import StrPath, read_file
from anyspv.spirv.binary import BYTE_ORDERS
from anyspv.spirv.foreign import BITCODE_MAGIC, LLVM_TEXT, OPENCL_C, is_assembly, is_llvm_text
from anyspv.spirv.module import Module
from anyspv.spirv.parsing import parse
from anyspv.spirv.validate import validate

if TYPE_CHECKING:
    from anyspv.environments.model import Environment
    from anyspv.llvm.opencl_c.options import GivenOptions

ModuleSource = Module | StrPath | bytes | bytearray | memoryview
MAX_MODULE_BYTES = 256 << 20
Language = Literal["spirv", "llvm", "opencl"]
Detail = Literal["plain", "lines", "checking"]  # what a module from OpenCL C is to tell of its source

_SUFFIXES: dict[str, Language] = {"ll": "llvm", "bc": "llvm", "cl": "opencl"}
_LANGUAGE_NAMES = {"spirv": "SPIR-V", "llvm": "LLVM IR"}
_SAMPLE_BYTES = 1 << 16


def language_of(data: bytes, name: str, otherwise: Language = "spirv") -> Language:
    """By its start, then its name, then its look. The SPIR-V reader gets other data, and says what that is."""
    if data.startswith(BITCODE_MAGIC):
        return "llvm"
    if data[:4] in BYTE_ORDERS or is_assembly(data) or b"\0" in data[:_SAMPLE_BYTES] or not data or data.isspace():
        return "spirv"
    if known := _SUFFIXES.get(name.rpartition(".")[2].lower()):
        return known
    if is_llvm_text(data):
        return "llvm"
    if otherwise == "opencl" or re.search(OPENCL_C, data):
        return "opencl"
    return "llvm" if re.search(LLVM_TEXT, data[:_SAMPLE_BYTES], re.MULTILINE) else otherwise


def _warn(text: str) -> None:
    """Blame the first caller outside this package, as Python shows a warning once for each place."""
    frame, level = sys._getframe(), 1
    while frame.f_back and frame.f_globals.get("__name__", "").startswith("anyspv."):
        frame, level = frame.f_back, level + 1
    warnings.warn(text, stacklevel=level)


class Source:
    """The contents of a file, in any language. `options` and `clang` are for OpenCL C, and `warn` for its warnings."""

    def __init__(
        self,
        data: bytes,
        name: str,
        options: "GivenOptions" = (),
        clang: str | None = None,
        *,
        language: Language | None = None,
        warn: Callable[[str], None] = _warn,
    ) -> None:
        self.data, self.name, self._options, self._clang, self._warn = data, name, options, clang, warn
        # Options tell of OpenCL C even where a macro hides the word kernel.
        self.language = language or language_of(data, name, "opencl" if options else "spirv")
        self._modules: dict[tuple[Environment | None, Detail], Module] = {}
        self._warnings = {""}
        if self.language != "opencl":
            refuse_options(options, name, _LANGUAGE_NAMES[self.language])

    def module(self, env: "Environment | None" = None, detail: Detail = "plain") -> Module:
        """A valid module. OpenCL C gets the macros of `env`, or else those of the built-in device."""
        key: tuple[Environment | None, Detail] = (env, detail) if self.language == "opencl" else (None, "plain")
        if key not in self._modules:
            self._modules[key] = self._compile(*key) if self.language == "opencl" else self._translate()
        return self._modules[key]

    def _translate(self) -> Module:
        if self.language == "spirv":
            return validate(parse(self.data, self.name))
        from anyspv.llvm.to_spirv import from_llvm

        return from_llvm(self.data, self.name)

    def _compile(self, env: "Environment | None", detail: Detail) -> Module:
        from anyspv.environments.translated import ENVIRONMENT
        from anyspv.llvm.opencl_c import compile_opencl
        from anyspv.llvm.opencl_c.options import parse_options

        options = parse_options(self._options)
        options = {"plain": options, "lines": options.with_lines(), "checking": options.for_checking()}[detail]
        module, said = compile_opencl(self.data, self.name, options, env or ENVIRONMENT, self._clang)
        if said not in self._warnings:
            self._warnings.add(said)
            self._warn(printable(said))
        return module


def refuse_options(options: "GivenOptions", name: str, what: str) -> None:
    if options.strip() if isinstance(options, str) else options:
        raise ArgumentError(f"it is {what}, and build options are for OpenCL C", place=name, remedy="leave them out")


def read(source: StrPath | bytes | bytearray | memoryview) -> tuple[bytes, str]:
    """The bytes that a caller means, and their name for messages."""
    if isinstance(source, bytes | bytearray | memoryview):
        return bytes(source), "<module>"
    if not isinstance(source, str | os.PathLike):
        raise ArgumentError(
            f"an object of type {type(source).__name__} is not a module", remedy="give a path, bytes or a Module"
        )
    if isinstance(source, str) and ("\n" in source or ("{" in source and not os.path.exists(source))):
        raise ArgumentError("a str is taken as a path, and this one looks like source", remedy="pass it as text=")
    return read_file(source, MAX_MODULE_BYTES), os.fspath(source)


def _from_text(text: str, options: "GivenOptions", clang: str | None) -> Source:
    if not isinstance(text, str):
        raise ArgumentError(f"it is of type {type(text).__name__}", place="text", remedy="give a str")
    data = text.encode(errors="surrogatepass")
    language: Language = "spirv" if is_assembly(data) else "llvm" if is_llvm_text(data) else "opencl"
    return Source(data, "<text>", options, clang, language=language)


def load(
    source: ModuleSource | None = None,
    env: "Environment | None" = None,
    *,
    text: str | None = None,
    options: "GivenOptions" = (),
    clang: str | None = None,
) -> Module:
    """Read and validate a module, from a path, from bytes or from `text`.

    It is a SPIR-V binary, SPIR-V assembly, LLVM IR as text or bitcode, or OpenCL C. That is compiled with `options`,
    such as "-DN=4", and gets the macros of `env`, or else those of the built-in device.
    """
    return load_one(source, env, text, options, clang, "plain")


def load_one(
    source: ModuleSource | None,
    env: "Environment | None",
    text: str | None,
    options: "GivenOptions",
    clang: str | None,
    detail: Detail,
) -> Module:
    if text is not None:
        if source is not None:
            raise ArgumentError("both a module and text are given", remedy="give one of them")
        return _from_text(text, options, clang).module(env, detail)
    if source is None:
        raise ArgumentError("no module is given", remedy="give a path, bytes or a Module, or source as text=")
    if isinstance(source, Module):
        refuse_options(options, source.source, "SPIR-V")
        return validate(source)
    return Source(*read(source), options, clang).module(env, detail)


def load_each(
    sources: Sequence[ModuleSource], env: "Environment", options: "GivenOptions", clang: str | None, detail: Detail
) -> tuple[Module, ...]:
    """The options are for those that are OpenCL C, of which there must then be one."""
    if not sources:
        raise ArgumentError("the list of modules is empty", remedy="give at least one")
    files = [each if isinstance(each, Module) else read(each) for each in sources]
    compiled = [not isinstance(file, Module) and language_of(*file) == "opencl" for file in files]
    shares = [options if is_compiled or not any(compiled) else () for is_compiled in compiled]
    return tuple(
        load(file, options=share) if isinstance(file, Module) else Source(*file, share, clang).module(env, detail)
        for file, share in zip(files, shares, strict=True)
    )
