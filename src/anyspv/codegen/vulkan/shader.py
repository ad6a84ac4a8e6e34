"""Compile one kernel to a Vulkan compute shader. No GPU and no driver is needed."""

from importlib.metadata import version
from typing import Any

from anyspv.codegen.abi.fields import argument_fields
from anyspv.codegen.abi.form import Form, cached, describe_memory
from anyspv.codegen.abi.layout import lay_out
from anyspv.codegen.ir import Function
from anyspv.codegen.vulkan.builder import Builder
from anyspv.codegen.vulkan.layout import ENTRY_POINT, LOCAL_ALIGNMENT, Constant, place
from anyspv.codegen.vulkan.writer import write_shader
from anyspv.environments.model import Environment, Limits
from anyspv.environments.vulkan import AMD, ANY_VULKAN, LAVAPIPE, Features, features_for
from anyspv.errors import UnsupportedError
from anyspv.llvm.kernel import translate_kernel
from anyspv.spirv.module import Module
from anyspv.spirv.signature import Signature

LAYOUT_VERSION = 1
MAX_PRIVATE_BYTES = 512 << 10  # Vulkan states no limit, and drivers fail in their own ways
_LESS_PRIVATE_BYTES = {
    LAVAPIPE: 64 << 10,  # with more it compiles for minutes, or crashes
    AMD: 120 << 10,  # a wave of 64 has 8 MiB of scratch memory, spills included, and RADV does not check
}

_USUAL_MAX_ITEMS, _USUAL_SUBGROUPS = 1024, (4, 8, 16, 32, 64)


def _shader_for(function: Function, signature: Signature, features: Features) -> tuple[bytes, dict[str, Any]]:
    """The shader for a function of the kernel IR, which is used up; and its layout as docs/vulkan.md has it."""
    fields = {field.offset: field for field in argument_fields(signature)}
    layout = place(function, signature, features, any(field.kind == "bytes" for field in fields.values()))
    most = min(_LESS_PRIVATE_BYTES.get(name, MAX_PRIVATE_BYTES) for name in features.names)
    if layout.private_bytes > most:
        cause = f"its private variables take {layout.private_bytes} bytes, over the limit of {most}"
        raise UnsupportedError(cause, remedy="keep large arrays in a buffer")
    builder = Builder(features)
    code = write_shader(builder, function, layout, fields)
    parameters = [
        {"name": p.name, "kind": p.kind, "type": str(p.type), "offset": p.offset, "size": p.size}
        for p in signature.parameters
    ]
    described = {
        "version": LAYOUT_VERSION,
        "kernel": signature.name,
        "entry": ENTRY_POINT,
        "features": sorted(builder.used_features),
        "local_size": signature.required_local_size and list(signature.required_local_size),
        "subgroup_size": signature.required_subgroup_size,
        "subgroups": layout.subgroups,
        "specialization_constants": {constant.name: constant.value for constant in Constant},
        "block": {"bytes": layout.block_bytes, "spilled": layout.spilled},
        "parameters": parameters,
        "launch_values": layout.values,
        "local_memory": {"static": layout.local_bytes, "alignment": LOCAL_ALIGNMENT},
        "private_memory": layout.private_bytes,
        "constants": {"image": layout.constants.hex(), "alignment": layout.constants_alignment},
    }
    return code, described


def _compile(module: Module, name: str, features: Features, limits: Limits) -> Form:
    from anyspv.codegen.frontend import to_kernel_ir  # a cached shader needs no LLVM
    from anyspv.codegen.ir.fusing import fuse_products

    max_subgroups = (limits.max_work_group_size or _USUAL_MAX_ITEMS) // min(limits.subgroup_sizes or _USUAL_SUBGROUPS)
    translated = translate_kernel(module, name, max_subgroups=max_subgroups)
    signature = module.kernels[name]
    try:
        fuse_products(function := to_kernel_ir(translated.module, signature))
        code, details = _shader_for(function, signature, features)
        if (needed := details["local_memory"]["static"]) > (limits.local_memory_bytes or needed):
            cause = f"its local variables take {needed} bytes, over the device's {limits.local_memory_bytes}"
            raise UnsupportedError(cause, remedy="use smaller tiles")
    except UnsupportedError as error:
        raise UnsupportedError(error.cause, place=f"{module.source}, kernel {name}", remedy=error.remedy) from None
    layout = lay_out(signature, details["launch_values"], needed, LOCAL_ALIGNMENT, translated.formats)
    return Form(code, layout, frozenset(), details | {"max_subgroups": max_subgroups} | describe_memory(module, layout))


def compile_shader(module: Module, name: str, env: Environment = ANY_VULKAN, features: Features | None = None) -> Form:
    """`module` is valid, specialised, and fits `env`. A real device has `features` beyond what `env` implies."""
    features = features or features_for(module.capabilities & env.capabilities, env.limits)
    target = repr((sorted(features.names), features.push_constant_bytes, env.limits, version("llvmlite")))
    return cached(("vulkan shader", module.digest, name, target), lambda: _compile(module, name, features, env.limits))
