"""Loops around a compare-and-exchange."""

import numpy as np
import pytest

import anyspv
from anyspv.codegen.cpu import compiler, retries

FIRST = "uint seen = *at, old;"
TRY = "old = seen; seen = atomic_cmpxchg(at, old, NEW); if (seen == old) goto done;"
LOOPS = {
    "unrolled": (f"{FIRST} {TRY} {TRY} for (;;) {{ {TRY} }} done:;", True),
    "once": (f"{FIRST} {TRY} old = 0; tries[i] = 1; done:;", True),
    "counts before it reads": (
        "uint old; do { ++tries[i]; old = *at; } while (atomic_cmpxchg(at, old, NEW) != old);",
        True,
    ),
    "carried": (f"{FIRST} do {{ old = seen; seen = atomic_cmpxchg(at, old, NEW); }} while (seen != old);", True),
    "read again": ("uint old; do { old = *at; } while (atomic_cmpxchg(at, old, NEW) != old);", True),
    "through floats": (
        "float f = as_float(*at); uint old; do { old = as_uint(f); f = as_float(atomic_cmpxchg(at, old, NEW)); }"
        "while (as_uint(f) != old);",
        True,
    ),
    "C11": ("uint old = 0; while (!atomic_compare_exchange_weak((volatile atomic_uint *)at, &old, NEW));", None),
    "counts its tries": (
        f"{FIRST} do {{ old = seen; seen = atomic_cmpxchg(at, old, NEW); ++tries[i]; }} while (seen != old);",
        False,
    ),
}


@pytest.mark.parametrize("space", ["global", "local"])
@pytest.mark.parametrize("width", [None, 1, 8])
@pytest.mark.parametrize("name", LOOPS)
def test_every_update_happens_once_and_sees_the_one_before(name, width, space, monkeypatch):
    (loop, is_folded), left = LOOPS[name], []
    source = f"""
    #define NEW as_uint(as_float(old) + step[0])
    kernel void k(global uint *sums, global float *before, global const float *step, global int *tries) {{
        local uint own[4];
        size_t i = get_global_id(0), bin = i / 5 % 4;
        if (i < 4) own[i] = 0;
        barrier(CLK_LOCAL_MEM_FENCE);
        volatile {space} uint *at = {"sums" if space == "global" else "own"} + bin;
        {loop}
        before[i] = as_float(old);
    }}"""

    def watched(function):
        retries.fold_retries(function)
        left.append(any(node.op == "cmpxchg" for node in function.nodes()))

    monkeypatch.setattr(compiler, "fold_retries", watched)
    before, size = np.zeros(200, "f4"), 200 if space == "local" else 20
    arguments = np.zeros(4, "u4"), before, np.float32([0.5]), np.zeros(200, "i4")
    anyspv.build(text=source, width=width)["k"](*arguments, global_size=200, local_size=size)
    for each in range(4):
        assert sorted(before[np.arange(200) // 5 % 4 == each]) == list(np.arange(50) / 2)
    assert is_folded in (None, not left[-1])


def test_a_load_after_the_exchange_sees_it():
    source = """kernel void k(global uint *at, global uint *same, global uint *out) {
        uint old = *(volatile global uint *)at, seen = atomic_cmpxchg(at, old, old + 5), after = *same;
        if (seen != old) atomic_add(at, after);
        *out = after;
    }"""
    cell, out = np.uint32([2]), np.uint32([0])
    anyspv.build(text=source)["k"](cell, cell, out, global_size=1)
    assert (cell[0], out[0]) == (7, 7)
