"""No mask is widened, since LLVM may then leave its upper bits set; see SMALLEST_MASKED_BYTES.

Small edits hide that fault, so most of these tests look at the form of the code. They need no AVX-512 to do so.
"""

import re

import numpy as np
import pytest
from support.cpu import INSTRUCTION_SETS, WIDTHS, shaped
from support.kernels import kernel
from support.source import built

from anyspv.codegen.cpu.compiler import generate
from anyspv.codegen.cpu.finishing import finish
from anyspv.codegen.cpu.target import NAMED_TARGETS
from anyspv.llvm.kernel import translate_kernel

WIDENING = re.compile(r"kmov[bwd]\s+%k\d, %k\d")
SIZES = {"char": 1, "short": 2, "half": 2, "int": 4, "float": 4, "long": 8}


def assembly(name, width):
    """Of a divergent loop with a plain, a reversed and a scattered access."""
    body = """
        %counts_at = OpPtrAccessChain %global_long %counts %gid
        %count = OpLoad %long %counts_at
        OpBranch %head
        %head = OpLabel
        %i = OpPhi %long %long_0 %entry %next %body
        %more = OpULessThan %bool %i %count
        OpBranchConditional %more %body %end
        %body = OpLabel
        %next = OpIAdd %long %i %long_1
        %forwards = OpIAdd %long %gid %i
        %backwards = OpISub %long %i %gid
        %anywhere = OpIMul %long %count %next
    """
    for index in ("forwards", "backwards", "anywhere"):
        body += f"""
            %from_{index} = OpPtrAccessChain %global_{name} %source %{index}
            %to_{index} = OpPtrAccessChain %global_{name} %target %{index}
            %value_{index} = OpLoad %{name} %from_{index}
            OpStore %to_{index} %value_{index}
        """
    body += "OpBranch %head\n%end = OpLabel"
    module = kernel(body, f"global_{name} target, global_{name} source, global_long counts")
    target = NAMED_TARGETS["avx512"]
    text = generate(translate_kernel(module, "main"), module.kernels["main"], frozenset(), target, width).text
    return finish(text, target, "assembly").decode()


@pytest.mark.parametrize("width", WIDTHS[1:])
@pytest.mark.parametrize("name", SIZES)
def test_only_whole_registers_are_accessed_under_a_mask(name, width):
    code = assembly(name, width)
    assert not WIDENING.search(code)
    if name != "long":  # the loop's counts are longs too
        masked = rf"(vmovdqu{8 * SIZES[name]}|vmovups)\s.*\(%r\w+.*\{{%k"
        assert bool(re.search(masked, code)) == (SIZES[name] * width >= 16)


def test_the_pattern_finds_a_widened_mask(monkeypatch):
    monkeypatch.setattr("anyspv.codegen.cpu.target.SMALLEST_MASKED_BYTES", 0)
    assert WIDENING.search(assembly("char", 8))


SPILLING = """
kernel void k(global uchar *bytes, global ulong *out, global const uint *in, int a, uint b) {
    size_t x = get_global_id(0);
    uint id = x + get_global_size(0) * get_global_id(1);
    uint size = get_local_size(0) * get_local_size(1);
    uchar v = in[id];
    uint flag = in[id];
    int w = b;
    for (ulong i = v, end = i + (size ^ b) % 6; i != end; i++) {
        if ((uint)(char)(a - id) % 19 > 1 || (uchar)x < 11) {
            w = (int)(a - (uint)get_global_size(0)) / (int)((uchar)size % 100 + 1);
            bytes[id] ^= get_local_id(1) ^ 5;
        }
        if ((long)(ushort)(x & -16) >= (long)get_group_id(1) && (v & 2)) { v = i; break; }
        if (flag & 16) { v = (short)get_group_id(0) / (short)((uchar)get_global_size(0) % 100 + 1); break; }
    }
    out[id] = (1000003UL + v) * 1000003 + w;
}"""


@pytest.mark.parametrize("bits", INSTRUCTION_SETS)
def test_a_store_of_bytes_among_many_masks_writes_only_its_own(bits):
    values = np.random.default_rng(0).integers(0, 256, 45, dtype=np.uint32)
    with shaped(bits=bits):
        toggle = built(SPILLING)
        for a, b in [(65530, 100), (-9, 3), (-50, 96)]:
            y = np.arange(45) // 5
            trips = (np.where(y < 7, 35, 10) ^ b) % 6
            trips = np.where((values & 16 != 0) | ((y < 7) & (values & 2 != 0)), np.minimum(trips, 1), trips)
            got = np.zeros(64, np.uint8)
            toggle(got, np.zeros(45, np.uint64), values, a, b, global_size=(5, 9), local_size=(5, 7))
            assert got.tolist() == [*((y % 7 ^ 5) * (trips % 2)), *[0] * 19]
