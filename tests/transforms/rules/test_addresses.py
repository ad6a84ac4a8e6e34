"""32-bit modules, as clang and llvm-spirv write them."""

import numpy as np
import pytest
from support.devices import device_fixture
from support.fitting import fitted, target
from support.outside import compile_opencl

import anyspv

device = device_fixture()


def narrow(source, level="-O2"):
    module = anyspv.load(compile_opencl(source, "--target=spir", level))
    assert module.is_32_bit
    return module


BUSY = """
typedef struct { global const int *from, *to; } span;
int total(const span *s) { int sum = 0; for (global const int *p = s->from; p < s->to; p++) sum += *p; return sum; }

kernel void k(global int *out, global const int *in, local int *tile) {
    size_t i = get_global_id(0), lane = get_local_id(0);
    event_t copied = async_work_group_copy(tile, in + i - lane, get_local_size(0), 0);
    wait_group_events(1, &copied);
    span s;
    s.from = in, s.to = in + i;
    global const int *end = in + get_global_size(0);
    out[i] = total(&s) + tile[7 - lane] + vload2(i / 2, in).y + end[~i] + (int)(end - s.to) + ((size_t)s.to & 3);
}"""


@pytest.mark.parametrize("level", ["-O0", "-O2"])
def test_it_gives_what_its_64_bit_form_would(device, level):
    module, values, i = narrow(BUSY, level), np.arange(16, dtype=np.int32) ** 2, np.arange(16)
    assert not fitted(module, target("1.2"), "addresses").is_32_bit
    out = np.zeros_like(values)
    anyspv.build(module, device)["k"](out, values, anyspv.Local(np.int32, 8), global_size=16, local_size=8)
    np.testing.assert_array_equal(out, values.cumsum() - values + values[i ^ 7] + values[i | 1] + values[::-1] + 16 - i)


@pytest.mark.parametrize(
    ("source", "why"),
    [
        ("kernel void k(global int *x, uint a) { *x = *(global int *)a; }", "makes a pointer from a number"),
        ("kernel void k(global uint *x) { *x = (uint)x; }", "keeps a pointer as a number"),
        ("typedef struct { global int *p; } s; kernel void k(s a) { *a.p = 1; }", "holds a pointer"),
        (
            "kernel void k(global int *x, int i) { global int *volatile p[2] = {x, x + 1};"
            "*x = ((volatile int *)p)[i]; }",
            "memory that holds a pointer",
        ),
    ],
)
def test_what_widening_would_change_is_refused(source, why):
    with pytest.raises(anyspv.UnsupportedError, match=rf"(?s)32-bit addresses.*{why}.*spir64"):
        anyspv.build(narrow(source))


def test_llvm_ir_is_only_written_for_64_bits():
    with pytest.raises(anyspv.UnsupportedError, match="retarget"):
        anyspv.to_llvm(narrow(BUSY))
