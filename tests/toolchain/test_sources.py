"""Every function that takes a module takes it in every language."""

import numpy as np
import pytest

import anyspv

LLVM = b"""
target triple = "spir64"
define spir_kernel void @mark(ptr addrspace(1) %out) {
  store i32 7, ptr addrspace(1) %out
  ret void
}
"""
OPENCL = b"kernel void mark(global int *out) { *out = 7; }"
BY_MACRO = b"""
#ifdef cl_khr_fp64
kernel void wide(global double *out) { *out = 7; }
#else
kernel void narrow(global float *out) { *out = 7; }
#endif
"""

WAYS = {
    "check": lambda source: anyspv.check(source, "opencl2.0").require(),
    "retarget": lambda source: anyspv.retarget(source, "opencl2.0"),
    "specialize": lambda source: anyspv.specialize(source, "opencl2.0"),
    "link": anyspv.link,
    "link a variant": lambda source: anyspv.link(source, variants={source: "nvptx64"}),
}


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("source", [LLVM, OPENCL], ids=["LLVM IR", "OpenCL C"])
def test_the_result_runs(way, source):
    anyspv.build(WAYS[way](source))["mark"](out := np.zeros(1, np.int32), global_size=1)
    assert out[0] == 7


@pytest.mark.parametrize(("env", "kernel"), [("all", "wide"), ("vulkan1.2", "narrow")])
def test_opencl_c_gets_the_macros_of_its_target(env, kernel):
    assert list(anyspv.retarget(BY_MACRO, env).kernels) == [kernel]
