"""The parts of the translation that build on the primitives of `anyspv.llvm.primitives`."""
