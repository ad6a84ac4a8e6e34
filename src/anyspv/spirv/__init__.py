"""The SPIR-V format: grammar, codecs, the Module, type layout and structural validation."""
