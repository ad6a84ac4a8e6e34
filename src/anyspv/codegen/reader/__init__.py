"""Read LLVM's printed text into the kernel IR. llvmlite's object API hides predicates and element types."""
