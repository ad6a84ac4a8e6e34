"""A hot kernel is timed in other shapes, and its results do not show which ran."""

import numpy as np
import pytest
from support.cpu import shaped

import anyspv
from anyspv.adapters.cpu import specialiser
from anyspv.codegen.cpu import choosing
from anyspv.codegen.cpu.plan import Geometry

# A chain of dependent steps, so that each further lane is as good as free.
CHAIN = """kernel void k(global uint *out) {
    uint x = out[get_global_id(0)];
    for (int n = 0; n < 2000; n++) x = (x ^ x >> 7) * 2654435761u;
    out[get_global_id(0)] = x;
}"""
ITEMS, LAUNCHES = 1 << 14, 22


@pytest.mark.parametrize("widths", [(1, 32), (32, 1)])
def test_the_faster_shape_wins_and_is_kept(widths, monkeypatch, tmp_path):
    monkeypatch.setenv("ANYSPV_CACHE", str(tmp_path))
    monkeypatch.setattr(specialiser, "RIVAL_PAYBACK", 0)
    geometries = [Geometry((0, 1, 2), width, 1) for width in widths]
    monkeypatch.setattr(choosing, "choose_geometries", lambda *_: (geometries, "so the test wants it"))
    run, seen, results = anyspv.build(text=CHAIN)["k"], [], set()
    for _ in range(LAUNCHES):
        run(out := np.arange(ITEMS, dtype=np.uint32), global_size=ITEMS)
        seen.append(run.report["width"])
        results.add(out.tobytes())
    assert (seen[0], set(seen), seen[-3:], len(results)) == (widths[0], {1, 32}, [32] * 3, 1)

    again = anyspv.build(text=CHAIN)["k"]
    again(out, global_size=ITEMS)
    assert again.report["width"] == 32


@pytest.mark.parametrize(
    ("qualifier", "options", "has_rivals"),
    [("", "", True), ("volatile", "", False), ("", "-cl-fast-relaxed-math", False)],
)
def test_a_kernel_that_could_tell_shapes_apart_keeps_its_own(qualifier, options, has_rivals, monkeypatch):
    offered, usual = [], choosing.choose_geometries
    monkeypatch.setenv("ANYSPV_CACHE", "0")
    monkeypatch.setattr(choosing, "choose_geometries", lambda *given: offered.append(usual(*given)) or offered[-1])
    source = f"""kernel void k(global float *a) {{
        local {qualifier} float tile[256];
        tile[get_local_id(0)] = a[get_global_id(0)];
        barrier(CLK_LOCAL_MEM_FENCE);
        a[get_global_id(0)] = 1 / (tile[255 - get_local_id(0)] + 3);
    }}"""
    anyspv.build(text=source, options=options)["k"](np.zeros(ITEMS, np.float32), global_size=ITEMS, local_size=256)
    assert (len(offered[0][0]) > 1) == has_rivals


def test_products_fuse_alike_in_every_shape():
    source = """kernel void k(global float *out, global const float *a, int n) {
        int i = get_global_id(0), j = clamp(i - 1, 0, n);
        float product = a[i] * a[i], other = a[j];
        out[i] = other - product;
    }"""
    a, results = np.random.default_rng(0).random(ITEMS, np.float32), set()
    for width in 1, 4, 32:
        with shaped(geometry=((0, 1, 2), width, 1)):
            anyspv.build(text=source)["k"](out := np.zeros_like(a), a, ITEMS - 9, global_size=ITEMS)
        results.add(out.tobytes())
    assert len(results) == 1
