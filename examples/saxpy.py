"""Run one module on every device of this machine."""

from pathlib import Path

import numpy as np

import anyspv

module = anyspv.load(Path(__file__).with_name("saxpy.spv"))
x = np.arange(1000, dtype=np.float32)

for device in anyspv.devices():
    y = np.ones_like(x)
    anyspv.build(module, device)["saxpy"](y, x, 2.0, len(x), global_size=len(x))
    assert np.array_equal(y, 2 * x + 1)
    print(f"{device.name}: {y[:4]}")
