"""What only an NVIDIA GPU can show. tests/runtime runs on one too."""

import numpy as np
import pytest
from support.devices import device_fixture
from support.kernels import kernel
from support.outside import PORTABILITY, YARDSTICK

import anyspv

device = device_fixture(["cuda"])


def saxpy(device, path=YARDSTICK / "kernels/saxpy.spv"):
    return anyspv.build(path, device=device)["saxpy"]


@pytest.mark.parametrize("path", sorted(PORTABILITY.glob("modules/*.spv")), ids=lambda path: path.stem)
def test_portability_modules(device, path):
    y, x = np.ones(64, np.float32), np.arange(64, dtype=np.float32)

    saxpy(device, path)(y, x, 2.0, 64, global_size=64)

    assert y.tolist() == (2 * x + 1).tolist()


def test_a_launch_is_timed_and_takes_slices_at_any_alignment(device):
    y, x = device.zeros(33, np.float32), device.asarray(np.arange(33, dtype=np.float32))

    event = saxpy(device)(y[1:], x[1:], 2.0, 32, global_size=32)

    assert 0 < event.seconds < 10
    assert y.to_numpy().tolist() == list(range(0, 66, 2))


def test_a_range_beyond_the_grid_limits(device):
    body = "%at = OpPtrAccessChain %global_long %out %gid_y\nOpStore %at %group_id_y"
    out = np.zeros(70_000, np.int64)

    anyspv.build(kernel(body, "global_long out"), device)["main"](out, global_size=(1, len(out)), local_size=(1, 1))

    assert out.tolist() == list(range(len(out)))


def test_local_memory_up_to_the_limit_and_no_further(device):
    reduce = anyspv.build(YARDSTICK / "kernels/reduce.spv", device=device)["reduce"]
    most = device.environment.limits.local_memory_bytes // 4
    sums, x = np.zeros(2, np.float32), np.ones(128, np.float32)

    reduce(sums, x, anyspv.Local(np.float32, most), global_size=128, local_size=64)

    assert sums.tolist() == [64, 64]
    with pytest.raises(anyspv.ArgumentError, match="local"):
        reduce(sums, x, anyspv.Local(np.float32, most + 1), global_size=128, local_size=64)


def test_printf_and_a_variable_that_outlives_a_launch(device, capsys):
    module = kernel(
        """%count = OpAtomicIIncrement %int %counter %int_1 %int_0
           %format = OpAccessChain %constant_char %text %int_0
           %status = OpExtInst %int %std printf %format %count""",
        declarations="""%letters = OpConstantComposite %array3_char %char_37 %char_100 %char_0
                        %text = OpVariable %constant_array3_char UniformConstant %letters
                        %counter = OpVariable %global_int CrossWorkgroup %int_7""",
    )
    count = anyspv.build(module, device)["main"]

    for _ in range(2):
        count(global_size=1).wait()

    assert capsys.readouterr().out == "78"


def test_too_large_an_allocation_leaves_the_device_usable(device):
    with pytest.raises(anyspv.DeviceError, match="OUT_OF_MEMORY"):
        device.empty(1 << 50, np.uint8)

    assert device.asarray([1, 2]).to_numpy().tolist() == [1, 2]


def test_cupy_arrays_are_used_in_place(device):
    cupy = pytest.importorskip("cupy")
    y, x = cupy.ones(64, cupy.float32), cupy.arange(64, dtype=cupy.float32)

    saxpy(device)(y, x, 2.0, 64, global_size=64)

    assert y.get().tolist() == list(range(1, 129, 2))
