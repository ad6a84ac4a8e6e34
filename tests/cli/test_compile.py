import json

import pytest
from support.cli import run_cli
from support.outside import spirv_val
from support.suites import module_path

SAXPY = module_path("yardstick", "saxpy")


@pytest.mark.parametrize(
    ("target", "file", "expected"),
    [
        ("cpu", "out.ll", "x float>"),
        ("cpu:avx2", "out.s", "%ymm"),
        ("CPU:AVX512", "out.s", "%zmm"),
        ("cpu:aarch64", "out.s", ".4s"),
        ("cuda:sm_90", "out.ptx", ".target sm_90"),
    ],
)
def test_writes_text(tmp_path, target, file, expected):
    done = run_cli("compile", SAXPY, "--for", target, "-o", tmp_path / file, "--json")
    assert done.status == 0, done.err
    assert expected in (tmp_path / file).read_text()
    assert done.json["kernel"] == "saxpy"


@pytest.mark.parametrize("target", ["vulkan", "vulkan1.2"])
def test_writes_a_shader_and_its_layout(tmp_path, target):
    done = run_cli("compile", SAXPY, "--for", target, "-o", "-", "--layout", tmp_path / "layout.json")
    assert json.loads((tmp_path / "layout.json").read_text())["kernel"] == "saxpy"
    spirv_val(done.data, "vulkan1.2")


def test_report_says_why_it_is_not_vectorised(tmp_path):
    done = run_cli("compile", SAXPY, "--for", "cpu", "--global", "1", "-o", tmp_path / "out.s")
    assert "width: 1\n" in done.out
    assert "why not vectorised: the range has one work-item" in done.out


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--for", "opencl"], "anyspv retarget"),
        (["--for", "cpu:z80"], "aarch64"),
        (["--for", "cuda:sm_20"], "sm_70"),
        (["--for", "vulkan", "--local", "64"], "cpu only"),
        (["--for", "cpu", "--kernel", "daxpy"], "saxpy"),
    ],
)
def test_wrong_usage_leaves_the_output_alone(tmp_path, options, message):
    (tmp_path / "out").write_text("kept")
    done = run_cli("compile", SAXPY, "-o", tmp_path / "out", *options)
    assert (done.status, (tmp_path / "out").read_text()) == (2, "kept")
    assert message in done.err
