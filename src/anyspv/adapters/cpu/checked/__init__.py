"""Launch the code of `anyspv.codegen.checks`, and raise what it reports as a KernelFault."""
