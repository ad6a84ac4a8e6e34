"""Which of its buffers a kernel may write."""

from anyspv.codegen.abi.fields import argument_fields
from anyspv.codegen.frontend import to_kernel_ir
from anyspv.codegen.ir.origins import ELSEWHERE, find_origins, written_origins
from anyspv.llvm.kernel import translate_kernel
from anyspv.spirv.module import Module


def written_parameters(module: Module, name: str) -> frozenset[int]:
    """Offsets, in the argument block, at which a pointer may be one that the kernel writes through."""
    signature = module.kernels[name]
    function = to_kernel_ir(translate_kernel(module, name).module, signature)
    written = written_origins(function, find_origins(function))
    offsets = {node.attr for node in written if node.op == "param"}
    if ELSEWHERE in written:  # it may have come from a struct that was too large to split
        for field in argument_fields(signature):
            if field.kind == "bytes":
                offsets.update(range(field.offset, field.offset + field.size))
    return frozenset(offsets)
