"""The Vulkan device as it is, and standing in for lesser ones; and kernels written in LLVM IR."""

from functools import cache, partial
from unittest import mock

import llvmlite.binding as llvm
import numpy as np
import pytest

import anyspv
from anyspv.adapters.base import Found
from anyspv.environments.vulkan import DOUBLES, LAVAPIPE, LONG_ATOMICS, REQUIRED
from anyspv.llvm.ir.parser import parse
from anyspv.llvm.kernel import KernelCode, Uses
from anyspv.llvm.primitives import DATA_LAYOUT
from support.devices import open_device
from support.kernels import kernel

EXACT = {f"exact.{operation}.{type_}" for operation in ("fma", "fdiv", "sqrt") for type_ in ("float", "double")}
_ALWAYS = REQUIRED | {
    LAVAPIPE,
    "timelineSemaphore",
    "shaderSubgroupExtendedTypes",
    "computeFullSubgroups",
    "subgroupSizeControl",
}
_KEPT = {"plain": _ALWAYS | DOUBLES | LONG_ATOMICS, "least": _ALWAYS}


@cache
def vulkan_device(kind="whole"):
    """ "plain" uses no optional feature but doubles and 64-bit atomics, and "least" not even those.

    Both stage their copies, as for a discrete GPU, and dispatch few work-groups at once.
    """
    whole = open_device("vulkan")
    if kind == "whole":
        return whole
    physical = whole.adapter.physical
    opener = partial(type(whole.adapter), physical, EXACT | (physical.features - _KEPT[kind]), staged=True)
    device = anyspv.Device("vulkan", 0, Found(whole.platform, whole.model, opener))
    device.adapter.max_group_count = (64, 3, 2)
    return device


def vulkan_fixture(*kinds):
    @pytest.fixture(scope="module", params=kinds)
    def device(request):
        return vulkan_device(request.param)

    return device


def run_llvm(device, body, data, out, *, declarations="", local_size=None):
    """Run LLVM IR with a work-item for each row of `data` and `out`, which it sees at %in and %out, and as %id."""
    text = f"""target datalayout = "{DATA_LAYOUT}"
        declare i64 @anyspv.global_id.0()
        {declarations}
        define void @anyspv.kernel(ptr addrspace(1) %outs, ptr addrspace(1) %ins) convergent {{
        entry:
        %id = call i64 @anyspv.global_id.0()
        %in = getelementptr [{data[0].nbytes} x i8], ptr addrspace(1) %ins, i64 %id
        %out = getelementptr [{out[0].nbytes} x i8], ptr addrspace(1) %outs, i64 %id
        {body}
        ret void
        }}"""
    loaded = anyspv.build(kernel("", "global_char out, global_char data"), device=device)["main"]
    assert device.adapter.features  # found with a kernel of its own
    with mock.patch(
        "anyspv.codegen.vulkan.shader.translate_kernel",
        return_value=KernelCode(parse(str(llvm.parse_assembly(text))), Uses()),
    ):
        loaded.compile()
    results = device.asarray(out.view(np.uint8))
    loaded(results, device.asarray(data.view(np.uint8)), global_size=len(data), local_size=local_size)
    return results.to_numpy().view(out.dtype)


def evaluate(device, type_, expressions, operands, slot=8):
    """Each (result type, instruction) on each row of operands %a, %b and %c. All numbers are raw bits."""
    lines = []
    for n, name in enumerate("abc"[: len(operands[0])]):
        lines.append(f"%{name}.at = getelementptr i8, ptr addrspace(1) %in, i64 {n * slot}")
        lines.append(f"%{name} = load {type_}, ptr addrspace(1) %{name}.at, align 8")
    for n, (result, instruction) in enumerate(expressions):
        lines += [f"%r{n} = {instruction}", f"%r{n}.at = getelementptr i8, ptr addrspace(1) %out, i64 {n * slot}"]
        lines.append(f"store {result} %r{n}, ptr addrspace(1) %r{n}.at, align 8")
    data = np.array([list(b"".join(int(bits).to_bytes(slot, "little") for bits in row)) for row in operands], np.uint8)
    out = run_llvm(device, "\n".join(lines), data, np.zeros((len(data), len(expressions) * slot), np.uint8))
    return [[int.from_bytes(bits.tobytes(), "little") for bits in row.reshape(-1, slot)] for row in out]
