"""Read SPIR-V, as a binary or as assembly text."""

from anyspv.spirv.binary import BYTE_ORDERS
from anyspv.spirv.grammar import Version
from anyspv.spirv.module import Module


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
