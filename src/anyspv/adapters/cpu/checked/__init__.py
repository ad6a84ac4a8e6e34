"""Launch the code of `anyspv.codegen.checked`, and raise what it reports as a KernelFault."""
