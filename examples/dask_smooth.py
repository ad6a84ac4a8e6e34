"""Apply kernels to a Dask array on a cluster of processes. Needs `pip install "dask[array]" distributed`."""

from pathlib import Path

import dask.array as da
import numpy as np
from distributed import Client, LocalCluster

import anyspv

HERE = Path(__file__).parent


def scale_block(block, kernel):
    """`kernel` arrives as SPIR-V, and is built once in each worker, for that worker's hardware."""
    out = np.zeros(block.shape, np.float32)
    kernel(out, np.ascontiguousarray(block), 2.0, block.size, global_size=block.size)
    return out


def smooth_block(block, kernel):
    out = np.empty(block.shape, np.float32)
    kernel(out, np.ascontiguousarray(block), global_size=block.shape[::-1])  # index 0 runs along a row
    return out


def doubled_and_smoothed(image):
    saxpy = anyspv.build(HERE / "saxpy.spv")["saxpy"]
    smooth = anyspv.build(HERE / "smooth.spv")["smooth"]
    meta = np.empty((0, 0), np.float32)
    doubled = image.map_blocks(scale_block, kernel=saxpy, meta=meta)
    return doubled.map_overlap(smooth_block, kernel=smooth, depth=1, boundary="none", meta=meta)


if __name__ == "__main__":
    with LocalCluster(n_workers=2, host="127.0.0.1", dashboard_address=None) as cluster, Client(cluster):
        image = da.random.default_rng(0).random((2048, 2048), np.float32, chunks=512)
        print("mean:", doubled_and_smoothed(image).mean().compute())
