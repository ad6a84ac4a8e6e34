"""Link one kernel with two versions of a function, and time the variant that this device gets against the base.

python horner.py [DEVICE]
"""

import sys
import timeit
from pathlib import Path

import numpy as np

import anyspv

HERE = Path(__file__).parent

base = [HERE / "horner.spv", HERE / "split.spv"]
modules = {
    "base only": anyspv.link(base),
    "multi-target": anyspv.link(base, variants={HERE / "fused.spv": "x86_64+fma or arm64 or gpu"}),
}

device = anyspv.device(*sys.argv[1:])
rng = np.random.default_rng(1)
x, coefficients = rng.uniform(-1, 1, 1 << 18).astype("f4"), rng.uniform(-1, 1, 256).astype("f4")
arguments = (device.asarray(np.zeros_like(x)), device.asarray(x), device.asarray(coefficients), len(coefficients))

results = []
for label, module in modules.items():
    program = anyspv.build(module, device)
    horner = program["horner"]
    seconds = min(
        timeit.repeat(lambda kernel=horner: kernel(*arguments, global_size=len(x)).wait(), number=1, repeat=20)
    )
    results.append(arguments[0].to_numpy().copy())
    print(f"{label:13}{seconds * 1e3:6.2f} ms  {program.variant or ''}")

print("the results are", "identical" if np.array_equal(*results) else "different")
