"""Tools, drivers and files that the project does not ship.

A test that lacks one skips, unless ANYSPV_TEST_REQUIRE=1, as in CI, where it fails.
"""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
YARDSTICK = ROOT / "benchmarks/yardstick"
PORTABILITY = ROOT / "benchmarks/portability"
CONFORMANCE = ROOT.parent / "shared/conformance"


def missing(what):
    if os.environ.get("ANYSPV_TEST_REQUIRE") == "1":
        pytest.fail(f"{what} is required here, and missing")
    pytest.skip(f"needs {what}")


def tool(name):
    return shutil.which(name) or missing(name)


def run_tool(name, *arguments, data=b""):
    done = subprocess.run([tool(name), *map(str, arguments)], input=data, capture_output=True, check=False)
    assert done.returncode == 0, (done.stdout + done.stderr).decode(errors="replace")
    return done.stdout


def spirv_val(module, target=None):
    """Assert that Khronos's validator accepts the module, at its own version unless `target` says otherwise."""
    data = bytes(module)
    run_tool("spirv-val", "--target-env", target or f"spv{data[6]}.{data[5]}", "-", data=data)


def compile_opencl(source, *flags):
    """OpenCL C 2.0 to a SPIR-V binary, by clang 19 and llvm-spirv. Flags starting --spirv go to the latter."""
    later = [flag for flag in flags if flag.startswith("--spirv")]
    clang = ["-x", "cl", "-S", "-emit-llvm", "--target=spir64", "-cl-std=CL2.0", "-O2"]
    clang += [flag for flag in flags if flag not in later]
    text = run_tool("clang-19", *clang, "-", "-o", "-", data=source.encode())
    # llvm-spirv 19 converts a true i1 to 1.0, where LLVM means -1.0.
    text = re.sub(rb"sitofp (i1 \S+) to (\w+)", rb"select \1, \2 -1.0, \2 0.0", text)
    vectors = rb"sitofp (<\d+ x i1> \S+) to (<\d+ x (\w+)>)"
    text = re.sub(vectors, rb"select \1, \2 splat (\3 -1.0), \2 zeroinitializer", text)
    bitcode = run_tool("llvm-as-19", data=text)
    return run_tool("llvm-spirv-19", *later, "-o", "-", data=bitcode)


def conformance_files():
    """(path, version) of each Khronos conformance file, or none where they are absent."""
    paths = sorted(CONFORMANCE.rglob("*.spvasm64"))
    return [(path, path.parent.name[3:] if path.parent != CONFORMANCE else "1.0") for path in paths]


def stand_in(name):
    """A program that scripts/install-stand-ins.sh has unpacked."""
    path = Path(os.environ.get("ANYSPV_STAND_INS") or missing("the stand-ins for hardware"), "bin", name)
    return path if path.exists() else missing(name)
