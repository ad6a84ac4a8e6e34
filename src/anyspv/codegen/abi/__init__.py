"""How generated code is called, on every device. docs/kernel-ir.md describes it. Nothing here loads LLVM."""
