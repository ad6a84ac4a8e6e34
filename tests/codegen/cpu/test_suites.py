"""The benchmark kernels give right results, and the code is vectorised where it should be."""

import pytest
from support.cli import run_cli
from support.cpu import shaped
from support.suites import FLAVOURS, KERNELS, case_of, gives_right_result, module_path

import anyspv

EDGES = [name for suite, name in KERNELS if suite == "edges"]


@pytest.mark.parametrize(("suite", "name"), KERNELS)
def test_every_flavour_is_right(suite, name):
    for flavour in FLAVOURS:
        kernel = anyspv.build(module_path(suite, name, flavour))[name]
        assert gives_right_result(kernel, case_of(suite, name)), flavour


@pytest.mark.parametrize("width", [1, 4, 32])
@pytest.mark.parametrize("name", EDGES)
def test_edges_at_a_chosen_width(name, width):
    kernel = anyspv.build(module_path("edges", name), width=width)[name]
    assert gives_right_result(kernel, case_of("edges", name))
    assert kernel.report["width"] == width


@pytest.mark.parametrize("name", EDGES)
def test_edges_with_nothing_assumed_on_the_plainest_processor(name):
    with shaped(bits=128, assume="nothing"):
        assert gives_right_result(anyspv.build(module_path("edges", name))[name], case_of("edges", name))


@pytest.mark.parametrize(("suite", "name"), KERNELS)
def test_code_generates_for_aarch64(suite, name):
    done = run_cli("compile", module_path(suite, name), "--for", "cpu:aarch64", "--local", "16x4", "-o", "-")
    assert done.status == 0, done.err
    assert "anyspv_run:" in done.out
    assert "\tx0" in done.out or ", x0" in done.out or "[x0" in done.out


@pytest.mark.parametrize("processor", ["sse2", "avx2", "avx512"])
@pytest.mark.parametrize(
    ("suite", "name", "sizes", "regions"),
    [
        pytest.param("yardstick", "saxpy", ["--global", "100000"], 1, id="int index under a guard"),
        pytest.param("yardstick", "blur", ["--global", "512x512"], 1, id="clamped index"),
        pytest.param("yardstick", "nbody", ["--global", "4096"], 1, id="float4"),
        pytest.param("yardstick", "matmul_tiled", ["--local", "16x16"], 3, id="tiles"),
        pytest.param("shapes", "conv2d", ["--global", "100000"], 1, id="quotient and remainder"),
    ],
)
def test_indices_are_not_gathered(tmp_path, processor, suite, name, sizes, regions):
    arguments = [module_path(suite, name), "--for", f"cpu:{processor}", *sizes, "--json"]
    report = run_cli("compile", *arguments, "-o", tmp_path / "out.s").json
    assert report["width"] > 1
    assert (report["gathers"], report["barrier_regions"]) == (0, regions)
