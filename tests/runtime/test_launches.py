"""What every device must do alike."""

import gc
import os
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from support.devices import BOTH_WAYS, device_fixture
from support.examples import example
from support.kernels import kernel
from support.outside import YARDSTICK

import anyspv

device = device_fixture(BOTH_WAYS)


def ramp(count):
    return np.arange(count, dtype=np.float32)


def shifted(values, shift):
    """A copy that starts `shift` bytes after a multiple of 128."""
    room = np.zeros(values.nbytes + 256, np.uint8)
    start = -room.ctypes.data % 128 + shift
    result = room[start : start + values.nbytes].view(values.dtype)
    result[:] = values
    return result


@pytest.mark.parametrize("shift", [0, 4])
def test_numpy_arrays_are_updated_on_return(device, shift):
    y, x = shifted(np.ones(97, np.float32), shift), shifted(ramp(97), 0)
    x.flags.writeable = False
    event = example("saxpy", device)(y, x, 2, 97, global_size=97)
    assert np.array_equal(y, 2 * x + 1)
    assert 0 < event.seconds < 60


def test_overlapping_arrays_alias(device):
    body = "OpStore %first %int_5\n%seen = OpLoad %int %second Volatile\nOpStore %out %seen"
    aliasing = anyspv.build(kernel(body, "global_int out, global_int first, global_int second"), device)["main"]
    data = shifted(np.zeros(4, np.int32), 4)
    aliasing(data, data[2:], data[2:3], global_size=1)
    assert data.tolist() == [5, 0, 5, 0]


def test_overlap_from_an_odd_address_keeps_alignment(device):
    y = shifted(np.ones(5, np.float32), 0)
    store = anyspv.build(kernel("OpStore %floats %float_2", "global_char bytes, global_float floats"), device)["main"]
    store(y.view(np.uint8)[1:], y[1:], global_size=1)
    assert y.tolist() == [1, 2, 1, 1, 1]


def test_offset_and_slice(device):
    y = device.zeros(72, np.float32)
    example("saxpy", device)(y[64:], ramp(8), 1, 8, global_size=3, global_offset=2)
    assert y.to_numpy().tolist() == [0] * 64 + [0, 0, 2, 3, 4, 0, 0, 0]


def test_nothing_to_do(device):
    saxpy = example("saxpy", device)
    assert saxpy(ramp(0), ramp(0), 2, 0, global_size=0).seconds == 0
    y = ramp(4)
    for x in None, ramp(0), device.empty(0, np.float32):
        saxpy(y, x, 2, 0, global_size=4)
    assert np.array_equal(y, ramp(4))


def test_every_scalar(device):
    out, scalars = np.zeros(8), (-7, -300, 70_000, -(1 << 40), 1.5, 0.25, 1e100)
    program = anyspv.build(YARDSTICK / "edges/kernels/every_scalar.spv", device)
    program["every_scalar"](out, *scalars, (1, 2, 3), global_size=1)
    assert out.tolist() == [*scalars, 3]


def test_local_memory(device):
    sums, x = np.zeros(4, np.int32), np.arange(64, dtype=np.int32)
    example("group_sums", device)(sums, x, anyspv.Local(np.int32, 16), global_size=64, local_size=16)
    assert np.array_equal(sums, x.reshape(4, 16).sum(axis=1))


def test_pointers_in_a_struct(device):
    advance, state = example("particles", device), device.zeros((2, 5, 2), np.float32)
    advance((0.5, (0, -4), state[0], state[1]), global_size=5)
    record = np.array((0.5, (0, -4), state[0].address, state[1].address), advance.signature.parameters[0].dtype)
    advance(record, global_size=5)
    assert state.to_numpy().tolist() == [[[0, -3]] * 5, [[0, -4]] * 5]


def test_launches_run_in_order_and_outlive_their_arrays(device):
    saxpy, y = example("saxpy", device), device.asarray(np.ones(4096, np.float32))
    for _ in range(10):
        saxpy(y, y, 1, 4096, global_size=4096)
        saxpy(y, device.asarray(np.ones(4096, np.float32)), 1, 4096, global_size=4096)
    gc.collect(0)
    assert (y.to_numpy() == 2047).all()


def test_threads_share_a_kernel(device):
    saxpy, total, ones = example("saxpy", device), device.zeros(64, np.float32), np.ones(64, np.float32)

    def work(factor):
        own = np.zeros(64, np.float32)
        for _ in range(20):
            saxpy(own, ones, factor, 64, global_size=64)
            saxpy(total, ones, factor, 64, global_size=64)
        return own[0]

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(work, range(1, 5))) == [20, 40, 60, 80]
    assert (total.to_numpy() == 200).all()


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_after_fork_cpu_works_and_a_driver_says_why_not(device):
    saxpy, y = example("saxpy", device), ramp(1 << 16)
    saxpy(y, y, 1, len(y), global_size=len(y))
    if (child := os.fork()) == 0:
        status = 1
        try:
            saxpy(y, y, 1, len(y), global_size=len(y))
            status = 0 if np.array_equal(y, 4 * ramp(len(y))) else 1
        except anyspv.DeviceError as error:
            status = 2 if "spawn" in str(error) else 1
        finally:
            os._exit(status)
    assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == (0 if device.name == "cpu" else 2)


def test_array_of_another_device_is_refused(device):
    if device.name == "cpu":
        pytest.skip("needs a second device")
    y = anyspv.device("cpu").asarray(ramp(4))
    with pytest.raises(anyspv.ArgumentError, match=f"on cpu, and the kernel on {device.name}"):
        example("saxpy", device)(y, ramp(4), 2, 4, global_size=4)
    assert np.array_equal(device.asarray(y).to_numpy(), ramp(4))


@pytest.mark.parametrize("nbytes", [1 << 50, 1 << 70])
def test_too_large_an_allocation(device, nbytes):
    with pytest.raises(anyspv.DeviceError):
        device.empty(nbytes, np.uint8)
    assert device.zeros(2, np.int8).to_numpy().tolist() == [0, 0]


def test_array_round_trips(device):
    data = np.arange(24, dtype=">i2").reshape(4, 6).T
    array = device.asarray(data)
    assert (array.shape, array.dtype, len(array), array.nbytes) == ((6, 4), np.int16, 6, 48)
    array[1, 1:3] = data[1, 1:3] = -1
    for copy in array.to_numpy(), np.asarray(array), pickle.loads(pickle.dumps(array)).to_numpy():
        assert np.array_equal(copy, data)
    assert np.array_equal(np.from_dlpack(array[2:], device="cpu"), data[2:])
