"""Compiling OpenCL C."""

import numpy as np
import pytest
from support.cli import run_cli
from support.outside import YARDSTICK, tool

import anyspv


def test_a_missing_clang_is_named():
    done = run_cli("translate", "--clang", "no-such-clang", stdin=b"kernel void k() {}")
    assert (done.status, done.data) == (2, b"")
    assert "no-such-clang" in done.err


def test_without_clang_the_error_says_how_to_get_it(monkeypatch):
    monkeypatch.setenv("PATH", "")
    monkeypatch.delenv("ANYSPV_CLANG", raising=False)
    with pytest.raises(anyspv.UnsupportedError, match="apt install clang"):
        anyspv.load(YARDSTICK / "kernels/saxpy.cl")


def test_opencl_c_takes_options_and_shows_diagnostics(tmp_path):
    (tmp_path / "headers").mkdir()
    (tmp_path / "headers/scale.h").write_text("#define SCALE 3\n")
    source = tmp_path / "Fill.CL"
    code = "#include <scale.h>\r\n#warning look\r\n"
    code += "kernel void fill(global int *out) { *out = SCALE * N + __OPENCL_C_VERSION__; }"
    source.write_text(code, encoding="utf-8-sig")
    arguments = ["translate", source, "--clang", tool("clang-19"), f"-I{tmp_path / 'headers'}", "-cl-std=CL1.2"]
    failed = run_cli(*arguments)
    assert failed.status == 1
    assert "Fill.CL:3:52: error: use of undeclared identifier 'N'" in failed.err
    done = run_cli(*arguments, "-DN=2")
    assert "warning: look" in done.err
    out = np.zeros(1, np.int32)
    anyspv.build(tmp_path / "Fill.spv")["fill"](out, global_size=1)
    assert out[0] == 126
