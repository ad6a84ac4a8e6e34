"""Compilers for real GPUs take what we would give them. Nothing here runs a kernel."""

import os
import subprocess
from pathlib import Path

import pytest
from support.outside import PORTABILITY, YARDSTICK, run_tool, stand_in

import anyspv
from anyspv.codegen.vulkan.shader import compile_shader
from anyspv.environments.vulkan import LEAST_LIMITS, MOLTENVK, REQUIRED, Features, vulkan_environment

MODULES = sorted([*YARDSTICK.rglob("*.spv"), *PORTABILITY.glob("modules/*.spv")])
GPUS = {
    "radv-vega": ("amdgpu", "radeon", {"AMDGPU_GPU_ID": "renoir"}),
    "radv-rdna3": ("amdgpu", "radeon", {"AMDGPU_GPU_ID": "navi31"}),
    "nvk-ampere": ("nouveau", "nouveau", {"NOUVEAU_CHIPSET": "172"}),
}


def pipelines(gpu, *paths):
    """What became of each module, in lines."""
    (shim, driver, settings), python = GPUS[gpu], stand_in("python-newer")
    listing = python.parents[1] / f"mesa/usr/share/vulkan/icd.d/{driver}_icd.json"
    settings = {
        name: value for name, value in os.environ.items() if not name.startswith(("VK_", "ANYSPV_SEP"))
    } | settings
    settings |= {"SHIM": f"lib{shim}_noop_drm_shim.so", "VK_DRIVER_FILES": str(listing)}
    command = [python, Path(__file__).parent / "programs/pipelines.py", *paths]
    done = subprocess.run(command, env=settings, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    platform, *lines = done.stdout.splitlines()
    assert gpu.startswith(platform.lower())
    return lines


@pytest.mark.parametrize("gpu", GPUS)
def test_mesa_compiles_every_module(gpu):
    assert {tuple(line.split()[:2]) for line in pipelines(gpu, *MODULES)} == {("compiled", str(m)) for m in MODULES}


def test_a_private_array_beyond_amds_scratch_memory_is_refused(tmp_path):
    for kib in (100, 200):
        source = f"kernel void k(global int *p) {{ int a[{kib} * 256]; a[p[0]] = 1; a[p[1]] = 2; *p = a[p[2]]; }}"
        (tmp_path / f"{kib}.cl").write_text(source)
    fits, too_large = pipelines("radv-vega", tmp_path / "100.cl", tmp_path / "200.cl")
    assert fits.startswith("compiled")
    assert too_large.endswith("its private variables take 204800 bytes, over the limit of 122880")


@pytest.mark.parametrize("path", MODULES, ids=lambda path: path.stem)
def test_intels_gpu_compiler(path, tmp_path):
    env = anyspv.environment("level-zero+fp64+fp16")
    (tmp_path / "in.spv").write_bytes(bytes(anyspv.retarget(anyspv.specialize(anyspv.load(path), env), env)))
    run_tool(stand_in("ocloc"), "-spirv_input", "-file", tmp_path / "in.spv", "-device", "skl", "-out_dir", tmp_path)
    assert next(tmp_path.glob("*.bin")).read_bytes().startswith(b"\x7fELF")


def metal(body):
    features = Features(REQUIRED | {MOLTENVK})
    env = vulkan_environment("moltenvk", features.names, LEAST_LIMITS)
    module = anyspv.load(text=f"kernel void k(global int *p, global atomic_int *a) {{ {body}; }}", env=env)
    shader = compile_shader(anyspv.retarget(module, env), "k", env, features).code
    return run_tool(stand_in("spirv-cross"), "--msl", "--msl-version", "30200", "-", data=shader).decode()


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("p[0] = sub_group_scan_inclusive_min(p[1]) + sub_group_reduce_add((long)p[2])", "kernel void"),
        ("p[0] = work_group_scan_exclusive_max(p[get_local_id(0)])", "threadgroup_barrier"),
        ("atomic_max(p, 3)", "atomic_fetch_max_explicit"),
        ("atomic_fetch_add((global atomic_float *)a, 1)", "atomic_compare_exchange_weak_explicit"),
        ("*p = 1; atomic_store_explicit(a, 1, memory_order_release, memory_scope_device)", "mem_flags::mem_device"),
        (
            "if (atomic_load_explicit(a, memory_order_acquire, memory_scope_device)) p[0] = p[1]",
            "mem_flags::mem_device",
        ),
    ],
    ids=["scan", "work-group-scan", "atomic", "float-atomic", "release", "acquire"],
)
def test_what_moltenvk_would_get_becomes_metal(body, expected):
    assert expected in metal(body)
