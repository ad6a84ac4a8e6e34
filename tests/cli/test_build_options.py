"""OpenCL C's build options, on each command that takes them."""

import pytest
from support.cli import run_cli
from support.examples import EXAMPLES
from support.outside import tool

import anyspv

SOURCE = """#include <scale.h>
#warning look
kernel void fill(global float *out, float more) { *out = fmax(SCALE * N + __OPENCL_C_VERSION__, more); }"""
COMMANDS = {
    "run": ["--global", "1", "zeros", "-Inf"],
    "check": ["--env", "opencl2.0", "--env", "all"],
    "compile": ["--for", "cpu", "-o", "out.s"],
    "translate": ["-o", "out.spv"],
}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "my headers").mkdir()
    (tmp_path / "my headers/scale.h").write_text("#define SCALE 3\n")
    (tmp_path / "k.cl").write_text(SOURCE)


@pytest.mark.parametrize("command", COMMANDS)
def test_each_command_takes_them(command):
    arguments = [command, "k.cl", *COMMANDS[command], "-I", "my headers", "-cl-mad-enable"]
    failed = run_cli(*arguments)
    assert failed.status == 1
    assert "k.cl:3:71: error: use of undeclared identifier 'N'" in failed.err
    done = run_cli(*arguments, "-DN=2")
    assert done.status == 0
    assert done.err.startswith("k.cl:2:2: warning: look")
    assert done.err.count("warning: look") == 1
    assert run_cli(*arguments, "-DN=2", "-w").err == ""


@pytest.mark.parametrize("command", COMMANDS)
@pytest.mark.parametrize(
    ("module", "options", "words"),
    [
        ("k.cl", ["-cl-nonsense"], "'-cl-nonsense' is not a build option"),
        ("k.cl", ["-D"], "-D has no value"),
        ("k.cl", ["--clang", "no-such-clang"], "no-such-clang"),
        (EXAMPLES / "saxpy.spv", ["-DN"], "build options are for OpenCL C"),
    ],
)
def test_refusals(command, module, options, words):
    done = run_cli(command, module, *COMMANDS[command], *options)
    assert done.status
    assert words in done.err


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        (["-DN=2"], 206),
        (["-D", "N=1 + 1", "-cl-std=CL1.2"], 124),
        (["-DN=5", "-UN", "--clang-option", "-DN=1", "--cl-std", "CL3.0", "-O", "0", "-g"], 303),
        (["--clang-option=-DN=5", "-U", "N", "-DN=1", "-cl-std", "CL1.1", "-O1", "-Wall"], 113),
    ],
)
def test_spellings_and_order(options, expected):
    done = run_cli("run", *options, "k.cl", "-Imy headers", *COMMANDS["run"], "--json")
    assert done.json["changed"][0]["values"] == [expected]


def test_the_value_of_another_option_is_left_alone():
    assert run_cli("translate", "-o", "-Dout", "-DNAME=k", stdin=b"#define K kernel\nK void NAME() {}").status == 0
    assert list(anyspv.load("-Dout").kernels) == ["k"]


def test_another_clang():
    text = b"kernel void k(global int *out) { *out = __clang_major__; }"
    done = run_cli("run", "-", "--global", 1, "zeros", "--clang", tool("clang-15"), "--json", stdin=text)
    assert done.json["changed"][0]["values"] == [15]
