"""DPC++'s runtime, through dpctl."""

import importlib.util
import sys
from pathlib import Path

import pytest
from support.outside import PORTABILITY, missing
from support.platform import pyopencl, run_on_platform

import anyspv

pyopencl()

ARGUMENTS = """
#pragma OPENCL EXTENSION cl_khr_fp16 : enable
typedef struct { char near; global double *far; } Pair;
kernel void k(global double *out, char a, short b, int c, long d, uchar e, ushort f, uint g, ulong h,
              float i, double j, half k, Pair pair, local int *one, local int *other) {
    int id = get_local_id(0);
    one[id] = id, other[id] = 10 * id;
    barrier(CLK_LOCAL_MEM_FENCE);
    double all[] = {a, b, c, d, e, f, g, h, i, j, k, pair.near, *pair.far, one[3] + other[2]};
    for (int n = id; n < 14; n += 4) out[n] = all[n];
}"""


@pytest.mark.parametrize(("device", "platform"), [("cpu", "anyspv"), ("opencl:intel", "Intel(R) OpenCL")])
def test_kernel_bundles_take_every_module_and_every_kind_of_argument(device, platform, tmp_path):
    importlib.util.find_spec("dpctl") or missing("dpctl")
    (tmp_path / "k.spv").write_bytes(bytes(anyspv.load(text=ARGUMENTS)))
    modules, script = sorted(PORTABILITY.glob("modules/*.spv")), Path(__file__).parent / "programs/sycl.py"
    assert len(modules) == 14
    done = run_on_platform("--device", device, sys.executable, script, tmp_path / "k.spv", *modules)
    assert done.stdout == f"{platform} {'-3.0 ' * 4}{'200.0 ' * 4}1.5 2.5 3.5 7.0 0.25 23.0\n"
