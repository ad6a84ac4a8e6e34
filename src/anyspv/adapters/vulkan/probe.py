"""Find which of fma, division and square root a device rounds correctly.

Vulkan promises none of them and has no query for it, yet most devices do some, and the stand-ins are slow. A driver
that approximates gets a large share of random operands wrong, so a few thousand tell.
"""

import struct

import numpy as np

from anyspv import cache
from anyspv.adapters.base import Arguments, Grid, Span
from anyspv.adapters.vulkan.kernel import Device, VulkanProgram
from anyspv.environments.vulkan import Features
from anyspv.spirv.assembler import assemble

_ROWS = 4096
_OPERATIONS = ("fdiv", "sqrt", "fma")

# A row of four numbers becomes x / y, sqrt(x) and fma(z, z, w).
_KERNEL = """
    OpCapability Addresses
    OpCapability Kernel
    OpCapability Int64
    {capability}
    %std = OpExtInstImport "OpenCL.std"
    OpMemoryModel Physical64 OpenCL
    OpEntryPoint Kernel %main "probe" %ids
    OpDecorate %ids BuiltIn GlobalInvocationId
    %void = OpTypeVoid
    %long = OpTypeInt 64 0
    %long3 = OpTypeVector %long 3
    %real = OpTypeFloat {width}
    %row = OpTypeVector %real 4
    %ids_type = OpTypePointer Input %long3
    %rows_type = OpTypePointer CrossWorkgroup %row
    %main_type = OpTypeFunction %void %rows_type
    %ids = OpVariable %ids_type Input
    %main = OpFunction %void None %main_type
    %rows = OpFunctionParameter %rows_type
    %entry = OpLabel
    %all = OpLoad %long3 %ids
    %id = OpCompositeExtract %long %all 0
    %at = OpInBoundsPtrAccessChain %rows_type %rows %id
    %given = OpLoad %row %at
    %x = OpCompositeExtract %real %given 0
    %y = OpCompositeExtract %real %given 1
    %z = OpCompositeExtract %real %given 2
    %w = OpCompositeExtract %real %given 3
    %quotient = OpFDiv %real %x %y
    %root = OpExtInst %real %std sqrt %x
    %fused = OpExtInst %real %std fma %z %z %w
    %results = OpCompositeConstruct %row %quotient %root %fused %w
    OpStore %at %results
    OpReturn
    OpFunctionEnd
"""


def _probe(device: Device, stated: Features, name: str, dtype: type[np.float32 | np.float64]) -> list[str]:
    format_, rng = np.finfo(dtype), np.random.default_rng(0)
    exponents = rng.integers(format_.minexp + 2, format_.maxexp - 1, _ROWS, endpoint=True)
    x, y = (
        np.ldexp(rng.uniform(1, 1.99, _ROWS), exponents - shift).astype(dtype)
        for shift in (rng.integers(0, 2, _ROWS), 0)
    )
    x[:5], y[3:6] = (-1, -0.0, np.inf, 0, np.inf), (0, np.inf, -0.0)
    # z * z is 2z - 1 plus a square that is too small for the rounded product to keep.
    z = (1 + rng.integers(1, 256, _ROWS) * format_.eps).astype(dtype)
    rows = np.stack([x, y, z, 1 - 2 * z], axis=1)
    with np.errstate(all="ignore"):
        expected = x / y, np.sqrt(x), (z - 1) ** 2

    text = _KERNEL.format(width=format_.bits, capability="OpCapability Float64" * (name == "double"))
    module, names = assemble(text, source="<probe>"), [f"exact.{operation}.{name}" for operation in _OPERATIONS]
    hopeful = device._replace(features=lambda: stated._replace(names=stated.names.union(names)))
    kernel = VulkanProgram(hopeful, module).kernel(module.kernels["probe"])
    span = Span(device.memory.allocate(rows.nbytes), 0, rows.nbytes)
    device.memory.write(span, rows.data)
    kernel.launch(Grid(1, (_ROWS, 1, 1), None, (0, 0, 0)), Arguments(struct.pack("<Q", span.buffer.address), {0: span}))
    device.memory.read(span, rows.data)
    return [
        feature
        for feature, got, want in zip(names, rows.T, expected, strict=False)
        if np.array_equal(got, want, equal_nan=True)
    ]


def exact_operations(device: Device, stated: Features) -> frozenset[str]:
    """As names of features."""
    key = ("vulkan exact operations", device.physical.cache_key, *sorted(stated.names))
    if (kept := cache.fetch(key)) is not None:
        return frozenset(kept.decode().split())
    found = _probe(device, stated, "float", np.float32)
    if "shaderFloat64" in stated.names:
        found += _probe(device, stated, "double", np.float64)
    cache.store(key, " ".join(found).encode())
    return frozenset(found)
