"""Kernels on a real cluster of processes."""

import os
import runpy

import numpy as np
import pytest
from support.examples import EXAMPLES, example
from support.outside import missing

import anyspv


@pytest.fixture(scope="module")
def client():
    try:
        from distributed import Client, LocalCluster
    except ImportError:
        missing("distributed")
    options = {"n_workers": 2, "threads_per_worker": 2, "host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(**options, worker_dashboard_address="127.0.0.1:0") as cluster, Client(cluster) as client:
        yield client


def test_map_blocks_and_map_overlap_survive_a_lost_worker(client):
    import dask.array as da
    from distributed import wait

    image = np.random.default_rng(0).random((48, 64), np.float32)
    padded = np.pad(2 * image, 1, "edge")
    expected = sum(padded[dy : dy + 48, dx : dx + 64] for dy, dx in np.ndindex(3, 3)) / 9
    pipeline = runpy.run_path(EXAMPLES / "dask_smooth.py")["doubled_and_smoothed"]

    result = pipeline(da.from_array(image, chunks=16)).persist()
    wait(result, timeout=120)
    holder = next(address for address, keys in client.has_what().items() if keys)
    client.run(lambda: os._exit(1), workers=[holder], on_error="ignore")

    np.testing.assert_allclose(result.compute(), expected, rtol=1e-5)
    assert holder not in client.has_what()


def test_each_worker_builds_once(client):
    def identify(kernel, task):
        assert isinstance(kernel, anyspv.Kernel)
        return os.getpid(), id(kernel.signature)

    futures = [client.submit(identify, example("saxpy"), task) for task in range(8)]
    seen = set(client.gather(futures))
    assert len(seen) == len({process for process, _ in seen})
    assert os.getpid() not in dict(seen)
