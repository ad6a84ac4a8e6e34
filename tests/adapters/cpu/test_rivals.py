"""A hot kernel is timed in other shapes, and its results do not show which ran."""

from unittest.mock import patch

import numpy as np
import pytest
from support.cpu import INSTRUCTION_SETS, shaped

import anyspv
from anyspv.adapters.cpu import guessing, specialiser
from anyspv.adapters.cpu.program import CpuKernel
from anyspv.codegen.cpu import choosing, compiler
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


STEPS = """kernel void k(global uint *out, int steps) {
    uint x = out[get_global_id(0)];
    for (int n = 0; n < steps; n++) x = (x ^ x >> 7) * 2654435761u;
    out[get_global_id(0)] = x;
}"""


def test_a_few_long_work_items_are_not_left_in_one_pack(monkeypatch):
    monkeypatch.setenv("ANYSPV_CACHE", "0")
    run, out = anyspv.build(text=STEPS)["k"], np.arange(256, dtype=np.uint32)
    for n in range(40):
        run(out, 1, global_size=256 - n)
        many = run.report["width"]
        run(out, 5_000_000 + n, global_size=2 + n % 3)
        if run.report["width"] == 1:
            break
    run(out, 1, global_size=200)
    assert (many > 1, n < 39, run.report["width"] > 1) == (True, True, True)


@pytest.mark.parametrize("bits", INSTRUCTION_SETS)
def test_the_loop_of_a_lone_work_item_is_vectorised_but_keeps_its_order(bits, monkeypatch):
    monkeypatch.setenv("ANYSPV_CACHE", "0")
    source = """kernel void k(global float *out, global const float *in, global int *counts, int n) {
        float sum = 0;
        for (int i = 0; i < n; i++) sum += in[i];
        for (int i = 1; i < n; i++) out[i] = in[i] * 3;
        for (int i = 1; i < n; i++) counts[i] += counts[i - 1];
        out[0] = sum;
    }"""
    given, out, counts = np.random.default_rng(0).random(1003, "f4"), np.zeros(1003, "f4"), np.ones(1003, "i4")
    with shaped(bits), patch.object(compiler, "finish", wraps=compiler.finish) as finish:
        anyspv.build(text=source, width=1)["k"](out, given, counts, 1003, global_size=1)
    assert out.tolist() == [given.cumsum()[-1], *(given[1:] * 3)]
    np.testing.assert_array_equal(counts, np.arange(1, 1004))
    text, target, _, *rest = finish.call_args.args
    assert b"mulps" in compiler.finish(text, target, "assembly", *rest)


def test_a_rival_is_timed_only_against_a_form_that_assumes_the_same(monkeypatch):
    def geometries(function, space, *_):
        return [Geometry((0, 1, 2), width, 1) for width in ((4,) if "disjoint" in space.facts else (8, 32))], ""

    def width_for(given, n):
        run(out, given, n, global_size=out.size)
        return run.report["width"]

    def add_then_launch(kernel, form, add=CpuKernel._add):
        """On the platform a rival arrives in the background, so any launch may be the next."""
        add(kernel, form)
        if form.made.effort == guessing.RIVAL:
            widths.update(width_for(other, 5) for _ in range(8))

    widths = set()
    monkeypatch.setenv("ANYSPV_CACHE", "0")
    monkeypatch.setattr(CpuKernel, "_add", add_then_launch)
    monkeypatch.setattr(choosing, "choose_geometries", geometries)
    monkeypatch.setattr(specialiser, "RIVAL_PAYBACK", 1000)
    monkeypatch.setattr(specialiser, "PAYBACK", 1000)
    source = "kernel void k(global int *out, global int *in, int n) { out[get_global_id(0)] = in[0] + n; }"
    run, (out, other) = anyspv.build(text=source)["k"], np.zeros((2, 1 << 16), np.int32)
    assert [width_for(other, n) for n in (1, 2)] == [4, 4]  # one form assumes separate buffers, and nothing of n
    monkeypatch.setattr(specialiser, "RIVAL_PAYBACK", 0)
    monkeypatch.setattr(specialiser, "PAYBACK", 0)
    for _ in range(10):  # another, with as many facts, assumes n and gets a rival
        width_for(out, 5)
    assert widths == {4}
