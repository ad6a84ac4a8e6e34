"""OpenCL C's built-in functions in both directions, with clang, llvm-spirv and PoCL as the judges."""

from functools import cache
from pathlib import Path

import numpy as np
import pytest
from support.devices import open_device
from support.outside import run_tool, spirv_val

import anyspv
from anyspv.llvm.to_llvm.mangling import mangled, named, number, pointer_to

SOURCE = Path(__file__).with_name("built_ins.cl")


@cache
def bitcode(clang="clang-19", level="-O1"):
    return run_tool(clang, "-c", "-emit-llvm", "--target=spir64", "-cl-std=CL2.0", level, SOURCE, "-o", "-")


@cache
def translated(*how):
    return anyspv.to_spirv(bitcode(*how))


def results(module, device="cpu"):
    out, counters = np.zeros((8, 64), np.float32), np.zeros(24, np.int32)
    values = np.array([1.5, -2.25, 3, -7.5, 0.5, 6.75, -1, 4.25], np.float32)
    anyspv.build(module, device)["built_ins"](out, values, counters, 0, global_size=8, local_size=8)
    return out.tolist(), counters.tolist()


@cache
def expected():
    return results(run_tool("llvm-spirv-19", data=bitcode()), open_device("opencl:portable"))


@pytest.mark.parametrize("how", [(), ("clang-15", "-O0")], ids=["clang-19", "clang-15 -O0"])
def test_calls_become_instructions(how):
    spirv_val(translated(*how))
    assert all(name.startswith("__spirv_BuiltIn") for name in translated(*how).imports)
    assert results(translated(*how)) == expected()


@pytest.mark.parametrize("target_env", ["CL1.2", "CL2.0", "SPV-IR"])
def test_llvm_spirv_understands_our_ir(target_env):
    text = anyspv.to_llvm(translated(), target_env=target_env)
    assert results(run_tool("llvm-spirv-19", data=run_tool("llvm-as-19", data=text))) == expected()


def test_we_understand_our_friendly_ir():
    assert results(anyspv.to_spirv(anyspv.to_llvm(translated(), target_env="SPV-IR"))) == expected()


@pytest.mark.parametrize(
    ("parameters", "expected"),
    [
        pytest.param([], "v", id="none"),
        pytest.param(
            [number("<4 x float>")] * 2 + [pointer_to(number("<4 x float>"), 1)], "Dv4_fS_PU3AS1S_", id="vector"
        ),
        pytest.param([number("i64", True), pointer_to(number("half"), 0, "K")], "mPKDh", id="const"),
        pytest.param(
            [pointer_to(("U7_Atomic", "i"), 4, "V"), pointer_to("i", 4), "i", *[named("memory_order")] * 2],
            "PU3AS4VU7_AtomiciPU3AS4ii12memory_orderS4_",
            id="atomic",
        ),
    ],
)
def test_mangling(parameters, expected):
    assert mangled("f", parameters) == f"_Z1f{expected}"
