"""Launches, memory and caches."""

import gc
import subprocess
import sys
from collections import Counter

import numpy as np
import pytest
from support.devices import open_device
from support.examples import example
from support.kernels import kernel
from support.outside import YARDSTICK, missing
from support.vulkan import vulkan_device, vulkan_fixture

import anyspv

device = vulkan_fixture("whole", "least")


@pytest.fixture
def driver():
    open_device("vulkan")
    return sys.modules["anyspv.adapters.vulkan.driver"]


def test_the_validation_layer_is_listening(driver, capfd):
    layers = driver.fetch_list("vkEnumerateInstanceLayerProperties", "VkLayerProperties")
    if "VK_LAYER_KHRONOS_validation" not in [driver.text(layer.layerName) for layer in layers]:
        missing("Khronos's validation layer")
    queue = vulkan_device().adapter.queue

    useless = queue.create("Buffer", driver.vk.VkBufferCreateInfo(size=8, usage=0))
    driver.call("vkDestroyBuffer", queue.device, useless, None)

    assert "VUID-VkBufferCreateInfo-usage" in capfd.readouterr().out


IDS = ["gid", "gid_y", "gid_z", "group_id", "group_id_y", "group_id_z", "group_count_y", "global_size_z", "lid_y"]


@pytest.mark.parametrize("names", [IDS, IDS[:3]], ids=["grouped", "free"])
def test_ids_hold_across_split_dispatches(device, names):
    """Each work-item claims a row, so one too many or too few shows."""
    lines = ["%row = OpAtomicIIncrement %int %count %int_1 %int_0"]
    for n, name in enumerate(names):
        lines += [f"%at{n} = OpPtrAccessChain %global_long %out %row %int_{n}", f"OpStore %at{n} %{name}"]
    module = kernel("\n".join(lines), f"global_array{len(names)}_long out, global_int count")
    size, local, offset = (130, 8, 3), (2, 2, 1), (1 << 40, 5, 0)
    ids = np.indices(size).reshape(3, -1).T
    want = np.column_stack([ids + offset, ids // local, np.tile([4, 3], (len(ids), 1)), ids[:, 1] % 2])[:, : len(names)]
    out, count = np.zeros((len(ids) + 2000, len(names)), np.int64), np.zeros(1, np.int32)

    local = local if names is IDS else None
    anyspv.build(module, device)["main"](out, count, global_size=size, local_size=local, global_offset=offset)

    assert sorted(out[: count[0]].tolist()) == sorted(want.tolist())


@pytest.mark.parametrize(("count", "place"), [(4, "push constants"), (120, "buffer"), (3000, "buffer")])
def test_arguments_spill_to_a_buffer(device, count, place):
    module = kernel(
        """%index = OpUMod %long %gid %count
           %from = OpAccessChain %private_int %table %index
           %value = OpLoad %int %from
           %to = OpPtrAccessChain %global_int %out %gid
           OpStore %to %value""",
        f"global_int out, private_array{count}_int table, long count",
        annotations="OpDecorate %table FuncParamAttr ByVal",
    )
    lookup, out = anyspv.build(module, device)["main"], np.zeros(9000, np.int32)

    lookup(out, tuple(range(7, count + 7)), count, global_size=len(out))

    assert out.tolist() == (np.arange(len(out)) % count + 7).tolist()
    assert lookup.report["arguments"] == place or device.adapter.features.push_constant_bytes > 4 * count


def test_many_launches_and_staged_copies_keep_their_order(device, monkeypatch):
    monkeypatch.setattr("anyspv.adapters.vulkan.memory.STAGING_BYTES", 1000)
    monkeypatch.delitem(vars(device.adapter), "memory", raising=False)
    x = np.arange(777, dtype=np.float32)
    saxpy, y, dx = example("saxpy", device), device.zeros(777, np.float32), device.asarray(x)

    events = [saxpy(y, dx, 1, len(x), global_size=len(x)) for _ in range(150)]

    assert y.to_numpy().tolist() == (150 * x).tolist()
    assert all(0 < event.seconds < 30 for event in events)


def test_local_memory_up_to_the_limit_and_no_further(device):
    reduce = anyspv.build(YARDSTICK / "kernels/reduce.spv", device)["reduce"]
    most = device.environment.limits.local_memory_bytes // 4
    sums, x = np.zeros(2, np.float32), np.ones(128, np.float32)

    reduce(sums, x, anyspv.Local(np.float32, most), global_size=128, local_size=64)

    assert sums.tolist() == [64, 64]
    with pytest.raises(anyspv.ArgumentError, match="local"):
        reduce(sums, x, anyspv.Local(np.float32, most + 1), global_size=128, local_size=64)


def test_a_device_with_several_subgroup_sizes_is_asked_for_one(monkeypatch):
    device = vulkan_device()
    physical = device.adapter.physical
    if "subgroupSizeControl" not in physical.features:
        pytest.skip("needs subgroupSizeControl")
    monkeypatch.setattr(physical, "chooses_subgroup_size", True)
    monkeypatch.setattr(physical, "max_subgroups", 2)
    body = "%n = OpGroupIAdd %int %int_3 Reduce %int_1\nOpStore %out %n"
    count = anyspv.build(kernel(body, "global_int out", capabilities=["Groups"]), device)["main"]
    out, most = np.zeros(1, np.int32), 2 * physical.subgroup_sizes[-1]

    count(out, global_size=most, local_size=most)

    assert out[0] == most // 2
    with pytest.raises(anyspv.ArgumentError, match="sub-groups"):
        count(out, global_size=most + 1, local_size=most + 1)


def test_the_limit_on_allocations_is_kept(monkeypatch):
    device = vulkan_device()
    gc.collect()
    held = len(device.adapter.queue.allocations)
    monkeypatch.setattr(device.adapter.physical.properties.limits, "maxMemoryAllocationCount", held + 1)
    last = device.empty(1)

    with pytest.raises(anyspv.DeviceError, match="at most"):
        device.empty(1)
    del last
    assert device.zeros(1).to_numpy() == 0


def test_a_launch_interrupted_as_it_is_submitted_still_counts(driver, monkeypatch):
    device = vulkan_device()
    saxpy, y = example("saxpy", device), device.asarray(np.ones(4, np.float32))
    saxpy(y, y, 1, 4, global_size=4)
    submit = driver.vk.lib.vkQueueSubmit

    def interrupted(*arguments):
        submit(*arguments)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(driver.vk, "lib", Counting(driver.vk.lib))
        driver.vk.lib.vkQueueSubmit = interrupted
        saxpy(y, y, 1, 4, global_size=4)
    saxpy(y, y, 1, 4, global_size=4)

    assert y.to_numpy().tolist() == [8] * 4


class Counting:
    """The loader, with a count of the calls to each command."""

    def __init__(self, lib):
        self.lib, self.calls = lib, Counter()

    def __getattr__(self, name):
        self.calls[name] += 1
        return getattr(self.lib, name)


def test_everything_is_released_with_its_last_reference(driver, monkeypatch):
    device = vulkan_device()
    assert device.adapter.features
    gc.collect()
    monkeypatch.setattr(driver.vk, "lib", counting := Counting(driver.vk.lib))
    saxpy, y = anyspv.build(YARDSTICK / "kernels/saxpy.spv", device)["saxpy"], device.zeros(64, np.float32)

    saxpy(y, y, 2, 64, global_size=64)
    del y
    assert counting.calls["vkFreeMemory"] == counting.calls["vkAllocateMemory"] == 1
    del saxpy
    gc.collect()

    for kind in ("Buffer", "ShaderModule", "PipelineCache", "PipelineLayout"):
        assert counting.calls[f"vkDestroy{kind}"] == counting.calls[f"vkCreate{kind}"] == 1
    assert counting.calls["vkDestroyPipeline"] == 1


def test_a_second_process_needs_no_compiler(driver, tmp_path, monkeypatch):
    script = f"""if True:
        import sys, anyspv, numpy as np
        y, x = (anyspv.device("vulkan").asarray(np.ones(4, np.float32)) for _ in range(2))
        anyspv.build({str(YARDSTICK / "kernels/saxpy.spv")!r}, "vulkan")["saxpy"](y, x, 2, 4, global_size=4)
        print(y.to_numpy().sum(), "llvmlite.binding" in sys.modules)"""
    monkeypatch.setenv("ANYSPV_CACHE", str(tmp_path / "cache"))

    runs = [
        subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True) for _ in range(2)
    ]

    assert [run.stdout + run.stderr for run in runs] == ["12.0 True\n", "12.0 False\n"]
