"""Get a Module from whatever the caller has."""

import os

from anyspv.errors import ArgumentError
from anyspv.files import StrPath, read_file
from anyspv.spirv.binary import BYTE_ORDERS
from anyspv.spirv.grammar import Version
from anyspv.spirv.module import Module
from anyspv.spirv.validate import validate

ModuleSource = Module | StrPath | bytes | bytearray | memoryview
MAX_MODULE_BYTES = 256 << 20


def parse_text(data: bytes, source: str, version: Version | None = None) -> Module:
    """Read assembly text, without validating it."""
    # Most modules are binary, and should not wait for these to load.
    from anyspv.spirv.assembler import assemble
    from anyspv.spirv.foreign import foreign_file, is_assembly

    if not is_assembly(data):
        raise foreign_file(data, source)
    return assemble(data.decode("utf-8-sig", "surrogateescape"), source, version)


def parse(data: bytes, source: str = "<module>") -> Module:
    """Read a binary or assembly text, without validating it."""
    return Module.from_binary(data, source) if data[:4] in BYTE_ORDERS else parse_text(data, source)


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


def load(source: ModuleSource) -> Module:
    """Read a module, as a binary or as assembly text, from a path or from bytes, and validate it."""
    return validate(source if isinstance(source, Module) else parse(*read(source)))
