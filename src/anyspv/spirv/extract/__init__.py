"""Find the SPIR-V modules inside other files."""
