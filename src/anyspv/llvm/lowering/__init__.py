"""The translation of SPIR-V to LLVM IR that the device-neutral and the portable form share."""
