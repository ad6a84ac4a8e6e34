"""The project's example kernels, built once for each device."""

from functools import cache

import anyspv
from support.outside import ROOT

EXAMPLES = ROOT / "examples"


@cache
def example(name, device="cpu"):
    (kernel,) = anyspv.build(EXAMPLES / f"{name}.spv", device).values()
    return kernel
