"""The CUDA adapter's arithmetic, and its errors. What needs a GPU is in test_cuda_gpu.py."""

import itertools
import math
import os
import re
import struct
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pytest
from support.kernels import kernel

import anyspv
from anyspv.adapters.base import Grid
from anyspv.adapters.cpu import CpuAdapter
from anyspv.adapters.cuda import discover, driver
from anyspv.adapters.cuda.launch import MAX_GRID, local_size_for
from anyspv.adapters.geometry import choose_local_size, split
from anyspv.codegen.ptx.kernel import compile_kernel, kernel_source
from anyspv.codegen.ptx.layout import Promises
from anyspv.environments.cuda import MAX_LOCAL_SIZE
from anyspv.runtime import arguments


@pytest.mark.parametrize("count", [(1, 1, 1), (4, 3, 2), (5, 3, 2), (9, 7, 5)], ids=str)
def test_pieces_hold_each_work_group_once(count):
    pieces = list(split(count, (4, 3, 2)))

    ranges = ([range(at, at + n) for at, n in zip(*piece, strict=True)] for piece in pieces)
    assert sorted(group for each in ranges for group in itertools.product(*each)) == [
        *itertools.product(*map(range, count))
    ]
    assert all(0 < n <= most for piece in pieces for n, most in zip(piece.groups, (4, 3, 2), strict=True))


@pytest.mark.parametrize(
    ("count", "launches"), [(MAX_GRID, 1), ((1 << 31, 1, 1), 2), ((1, 65536, 1), 2), ((1, 65536, 200000), 8)], ids=str
)
def test_only_a_range_beyond_the_grid_limits_is_split(count, launches):
    pieces = list(split(count, MAX_GRID))

    assert len(pieces) == launches
    assert sum(math.prod(piece.groups) for piece in pieces) == math.prod(count)


@pytest.mark.parametrize(
    ("size", "max_threads", "expected"),
    [
        pytest.param((1 << 20, 1, 1), 1024, (256, 1, 1), id="usual"),
        pytest.param((1 << 20, 1, 1), 128, (128, 1, 1), id="many-registers"),
        pytest.param((1_000_000, 1, 1), 1024, (160, 1, 1), id="whole-warps"),
        pytest.param((1009, 1, 1), 1024, (1, 1, 1), id="prime"),
        pytest.param((16, 4096, 1), 1024, (16, 16, 1), id="narrow"),
        pytest.param((1, 1, 4096), 1024, (1, 1, 64), id="deep"),
    ],
)
def test_the_local_size_divides_the_range(size, max_threads, expected):
    assert choose_local_size(size, max_threads, MAX_LOCAL_SIZE) == expected


@pytest.mark.parametrize(("index", "expected"), [("gid", (256, 1, 1)), ("lid", (1, 1, 1)), ("group_id", (1, 1, 1))])
def test_a_prime_width_gets_full_blocks_unless_the_kernel_could_tell(index, expected):
    layout = kernel_source(
        kernel(f"OpStore %out %{index}", "global_long out"), "main", "sm_75", Promises(), None
    ).details

    assert local_size_for(layout, Grid(1, (1009, 1, 1), None, (0, 0, 0)), 1024) == expected


def test_local_arguments_become_aligned_offsets():
    layout = kernel_source(kernel("", "local_int a, int n, local_char b"), "main", "sm_75", Promises(), None).layout

    block, shared_bytes = layout.place_locals(struct.pack("QiQ", 130, 7, 5))

    assert struct.unpack_from("QiQ", block) == (0, 7, 256)
    assert shared_bytes == 261


def test_a_missing_package_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "cuda.bindings", None)
    monkeypatch.setattr(driver, "api", driver.api.__wrapped__)

    with pytest.raises(anyspv.DeviceError, match=r"anyspv\[cuda\]"):
        discover()


def test_without_a_gpu_the_device_is_a_clear_error():
    done = subprocess.run(
        [sys.executable, "-c", "import anyspv; anyspv.device('cuda')"],
        env=os.environ | {"CUDA_VISIBLE_DEVICES": ""},
        capture_output=True,
        text=True,
        check=False,
    )

    assert re.search(r"DeviceError: cuda\n  cause: .*(driver|NO_DEVICE|not installed).*\n  remedy: .*\n$", done.stderr)


@pytest.mark.parametrize(
    ("name", "architecture", "kib"),
    [("cuda:sm_75", "sm75", 64), ("CUDA:SM_90a", "sm90", 227), ("cuda:sm130", "sm130", 48)],
)
def test_a_profile_needs_no_gpu(name, architecture, kib):
    environment = anyspv.environment(name)

    assert (environment.identity.target, environment.identity.architecture) == ("nvptx64", architecture)
    assert environment.limits.local_memory_bytes == kib << 10


@pytest.mark.parametrize("name", ["cuda:sm_61", "cuda:sm_", "cuda:sm_9000"])
def test_an_unsupported_architecture_is_refused(name):
    with pytest.raises(anyspv.ArgumentError, match="sm_70 or a later"):
        anyspv.environment(name)


@pytest.mark.parametrize(("name", "raised"), [("LAUNCH_FAILED", anyspv.KernelFault), ("NOT_READY", anyspv.DeviceError)])
def test_a_kernels_own_fault_is_told_from_the_drivers(name, raised, monkeypatch):
    results = pytest.importorskip("cuda.bindings.driver").CUresult
    failing = SimpleNamespace(
        CUresult=results, cuEventSynchronize=lambda event: [getattr(results, f"CUDA_ERROR_{name}")]
    )
    monkeypatch.setattr(driver, "api", lambda: failing)
    with pytest.raises(raised, match=name):
        driver.call("cuEventSynchronize", 0)


def test_too_large_a_private_array_is_refused_by_name():
    module = anyspv.load(text="kernel void k(global int *a) { int t[200000]; t[a[0]] = a[1]; a[2] = t[a[3]]; }")
    with pytest.raises(anyspv.UnsupportedError, match="private variables take 800000 bytes"):
        compile_kernel(module, "k", "sm_80")


def test_a_borrowed_tensor_must_be_aligned(monkeypatch):
    kernel = anyspv.build(text="kernel void k(global float4 *a) { *a = 1; }")["k"]
    monkeypatch.setattr(anyspv.device("cpu"), "is_host", False)  # which stands in for a GPU, and needs no alignment
    whole = np.zeros(128, "f4")
    start = -whole.ctypes.data % 256 // 4
    monkeypatch.setattr(arguments, "_view", lambda value, *_: (value.array, 0))
    monkeypatch.setattr(CpuAdapter, "borrow", lambda self, _, at, size, stream: self.share(at, size), raising=False)
    kernel(SimpleNamespace(array=whole[start + 4 : start + 8]), global_size=1)
    assert whole.sum() == 4
    with pytest.raises(anyspv.ArgumentError, match="no multiple of 16 bytes"):
        kernel(SimpleNamespace(array=whole[start + 1 : start + 5]), global_size=1)
