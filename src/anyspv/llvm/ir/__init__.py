"""LLVM IR as data: one model, with one parser, one printer and one builder. It knows nothing of SPIR-V.

Text exists only on the way into LLVM and out of it. llvmlite's own classes cannot edit a parsed module, and build a
new one several times slower.
"""
