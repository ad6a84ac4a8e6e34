"""The report names the source of what is slow."""

import numpy as np
from support.cli import run_cli

import anyspv

SOURCE = """float fetch(global const float *table, int at) {
    return table[at];
}
kernel void k(global float *out, global const float *table, global const int *places) {
    size_t i = get_global_id(0);
    float x = fetch(table, places[i]);
    x += table[i * 100];
    out[i] = exp(x) * sin(x) + log(x);
}
kernel void chase(global int *out, global const int *next) {
    const int at = get_global_id(0);
    for (int n = next[at]; n < next[at + 1]; n++)
        out[next[n]] += next[n * 3];
    out[get_global_id(0)] = at;
}
kernel void mixed(global float *out, global const int *starts, global const int *columns) {
    local float sums[64];
    int i = get_local_id(0);
    float sum = 0;
    for (int j = starts[i]; j < starts[i + 1]; j++) sum += out[columns[j]];
    sums[i] = sum;
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int n = 0; n < 99; n++) sum = exp(sum) * sin(sum) + sums[63 - i];
    out[i] = sum;
}"""


def test_gathers_and_strided_accesses():
    kernel = anyspv.build(text=SOURCE)["k"]
    kernel(np.zeros(64, "f4"), np.ones(6400, "f4"), np.zeros(64, "i4"), global_size=64)
    assert (kernel.report["gathers_at"], kernel.report["strided_at"]) == (["<text>:2"], ["<text>:7"])


def compiled(kernel, tmp_path):
    (path := tmp_path / "slow.cl").write_text(SOURCE)
    done = run_cli("compile", path, "--kernel", kernel, "--for", "cpu:avx2", "--local", "64", "-o", tmp_path / "out.s")
    return done.out.replace(f"{tmp_path}/", "")


def test_a_refusal_to_vectorise(tmp_path):
    assert "why not vectorised at: slow.cl:13\n" in compiled("chase", tmp_path)


def test_a_scalar_region(tmp_path):
    assert "scalar regions at: slow.cl:20; slow.cl:21\n" in compiled("mixed", tmp_path)


def test_without_lines_it_names_the_instruction():
    (place,) = anyspv.build(anyspv.load(text=SOURCE))["k"].report["gathers_at"]
    assert "OpLoad" in place
