"""From the LLVM IR that LLVM has simplified to the kernel IR. A vector or aggregate becomes a list of scalars."""
