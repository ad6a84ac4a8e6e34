"""rusticl as a third OpenCL driver, and AArch64 under emulation."""

import json
import os
import subprocess
import sys

import pytest
from support.outside import PORTABILITY, ROOT, stand_in
from support.platform import native_build


def output_of(*command, **settings):
    done = subprocess.run(command, env=os.environ | {"PYTHONPATH": ""} | settings, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture
def on_rusticl(tmp_path):
    python = stand_in("python-newer")
    (tmp_path / "rusticl.icd").write_text("libRusticlOpenCL.so.1")
    return lambda *words: output_of(python, *words, RUSTICL_ENABLE="llvmpipe", OCL_ICD_VENDORS=str(tmp_path))


def test_selftest_on_rusticl(on_rusticl):
    report = json.loads(on_rusticl("-m", "anyspv", "selftest", "--device", "opencl:rusticl", "--json"))
    results = {test["name"]: test["result"] for test in report["tests"]}
    assert report["ok"] and results["tangled loop"] == results["atomics: add"] == "pass"


def test_the_portability_modules_on_rusticl(on_rusticl):
    output = on_rusticl(PORTABILITY / "matrix.py", "--runners", "anyspv:opencl:rusticl")
    assert output.endswith(" 14/14\n")


def test_a_c_program_on_the_platform_for_aarch64(tmp_path):
    """The compiler's server is emulated too."""
    asking = "from anyspv.server.installing import vendors_folder; print(vendors_folder())"
    folder = output_of(stand_in("python-arm"), "-c", asking).strip()
    compiler = [sys.executable, "-m", "ziglang", "cc", "-target", "aarch64-linux-gnu.2.38", "-O2"]
    source, program = ROOT / "tests/platform/programs/objects.c", tmp_path / "objects"
    loader = stand_in("arm").parents[1] / "arm/usr/lib/aarch64-linux-gnu/libOpenCL.so.1"
    output_of(*compiler, *native_build()["FLAGS"], source, loader, "-lm", "-o", program)
    assert (
        output_of(stand_in("arm"), program, OCL_ICD_VENDORS=folder, OCL_ICD_FILENAMES="", ANYSPV_THREADS="3") == "7\n"
    )


def test_selftest_for_aarch64():
    report = json.loads(output_of(stand_in("python-arm"), "-m", "anyspv", "selftest", "--json"))
    assert "aarch64" in report["system"] and {test["result"] for test in report["tests"]} == {"pass"}
