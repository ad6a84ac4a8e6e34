"""Get a Module from whatever the caller has."""

import os

from anyspv.files import StrPath, read_file
from anyspv.spirv.module import Module

ModuleSource = Module | StrPath | bytes | bytearray | memoryview
MAX_MODULE_BYTES = 256 << 20


def load(source: ModuleSource) -> Module:
    """Read a module from a path or from bytes."""
    if isinstance(source, Module):
        return source
    if isinstance(source, bytes | bytearray | memoryview):
        return Module.from_binary(bytes(source))
    return Module.from_binary(read_file(source, MAX_MODULE_BYTES), os.fspath(source))
