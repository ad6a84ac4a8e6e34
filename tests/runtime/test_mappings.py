"""Two memory maps of one file overlap, although their addresses do not."""

import mmap

import numpy as np
import pytest
from support.devices import BOTH_WAYS, device_fixture
from support.kernels import kernel

import anyspv
from anyspv.runtime import mappings

device = device_fixture(BOTH_WAYS)

# a[i] = 1; b[i] += 2; a[i] *= 10: which gives 30 where the two are one.
BODY = """
    %at_a = OpPtrAccessChain %global_int %a %gid
    %at_b = OpPtrAccessChain %global_int %b %gid
    OpStore %at_a %int_1
    %old = OpLoad %int %at_b
    %sum = OpIAdd %int %old %int_2
    OpStore %at_b %sum
    %again = OpLoad %int %at_a
    %product = OpIMul %int %again %int_10
    OpStore %at_a %product
"""
COUNT = 4096


class Foreign:
    """An array of another library, which does not say where its memory is from."""

    def __init__(self, array):
        self.array, self.__array_interface__ = array, array.__array_interface__


def by_mmap(path):
    with open(path, "r+b") as file:
        return np.frombuffer(mmap.mmap(file.fileno(), 0), np.int32)


WAYS = {
    "numpy": lambda path: np.memmap(path, np.int32),
    "mmap": by_mmap,
    "foreign": lambda path: Foreign(np.memmap(path, np.int32)),
}


@pytest.fixture
def path(tmp_path):
    np.zeros(2 * COUNT, np.int32).tofile(tmp_path / "data")
    return tmp_path / "data"


def launch(device, a, b, count=COUNT):
    anyspv.build(kernel(BODY, "global_int a, global_int b"), device)["main"](a, b, global_size=count)


@pytest.mark.parametrize("way", WAYS)
def test_the_same_bytes_twice(device, path, way):
    launch(device, WAYS[way](path), WAYS[way](path))
    assert np.fromfile(path, np.int32).tolist() == [30] * COUNT + [0] * COUNT


@pytest.mark.parametrize("lists_maps", [True, False])
def test_maps_that_overlap_in_part(device, path, lists_maps, monkeypatch):
    """Neither holds the other. The one work-item writes a[0] and b[0], which differ; the overlap must survive."""
    monkeypatch.setattr(mappings, "_LISTS_MAPS", lists_maps and mappings._LISTS_MAPS)
    first, second = np.memmap(path, np.int32, shape=COUNT), np.memmap(path, np.int32, offset=4 * 100)
    launch(device, second, first, 1)
    assert np.fromfile(path, np.int32)[[0, 100]].tolist() == [2, 10]


def test_different_files_and_private_copies_stay_apart(device, path):
    other = np.memmap(path.with_name("other"), np.int32, "w+", shape=COUNT)
    launch(device, np.memmap(path, np.int32, "c"), other)
    assert (other == 2).all()
    assert not np.fromfile(path, np.int32).any()
