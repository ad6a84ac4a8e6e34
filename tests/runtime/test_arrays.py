import gc

import numpy as np
import pytest

import anyspv

DATA = np.arange(24, dtype=np.int32).reshape(2, 3, 4)


@pytest.fixture
def cpu():
    return anyspv.device("cpu")


@pytest.mark.parametrize(
    "index",
    [
        pytest.param(1, id="row"),
        pytest.param(np.s_[-1, 1:], id="negative-then-slice"),
        pytest.param(np.s_[1, 2, 3], id="element"),
        pytest.param(np.s_[..., :], id="whole"),
        pytest.param(np.s_[5:], id="empty"),
        pytest.param(np.s_[None, :1], id="new-axis"),
    ],
)
def test_slice_is_as_in_numpy(cpu, index):
    assert np.array_equal(cpu.asarray(DATA)[index].to_numpy(), DATA[index])


@pytest.mark.parametrize("index", [np.s_[:, 1], np.s_[::-1], np.s_[0, 0, ::2], [0, 1], True, DATA > 3], ids=str)
def test_scattered_slice_is_refused(cpu, index):
    with pytest.raises(anyspv.ArgumentError, match="contiguous"):
        cpu.asarray(DATA)[index]


def test_views_share_memory_and_keep_it_alive(cpu):
    array = cpu.asarray(DATA)
    views = np.asarray(array), np.from_dlpack(array), array.reshape(-1).view(np.uint32)
    array[0, 0, 0] = 7
    del array
    gc.collect(0)
    assert [np.asarray(view).flat[0] for view in views] == [7, 7, 7]
    assert DATA.flat[0] == 0


def test_copies_do_not_share(cpu):
    array = cpu.asarray(DATA)
    for copy in array.to_numpy(), np.array(array), np.from_dlpack(array, copy=True):
        copy[:] = -1
    assert np.array_equal(array, DATA)


def test_an_element_converts_to_a_number(cpu):
    array = cpu.asarray([1.5, -2.5])
    assert (float(array[0]), int(array[1])) == (1.5, -2)
    with pytest.raises(TypeError):
        float(array)


def test_records_keep_their_padding(cpu):
    dtype = np.dtype([("tag", "i1"), ("big", "i8")], align=True)
    array = cpu.asarray([(1, 2), (3, 4)], dtype)
    assert (array[1:].dtype, array[1:].to_numpy().tolist()) == (dtype, [(3, 4)])
    assert repr(cpu.zeros((2, 3), "f4")) == "<DeviceArray float32[2, 3] on cpu>"


@pytest.mark.parametrize(
    ("shape", "dtype", "message"),
    [(-1, "f4", "not a shape"), (2.5, "f4", "not a shape"), (4, object, "not plain data"), (4, ">f4", "byte order")],
)
def test_bad_array_is_refused(cpu, shape, dtype, message):
    with pytest.raises(anyspv.ArgumentError, match=message):
        cpu.empty(shape, dtype)
