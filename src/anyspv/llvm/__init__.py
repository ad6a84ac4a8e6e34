"""SPIR-V to LLVM IR and back, and the OpenCL.std library."""
