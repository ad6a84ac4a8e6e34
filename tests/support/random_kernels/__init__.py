"""Seeded random OpenCL C kernels, each with the results that a plain C build of the same text gives.

    case = random_case(seed)
    assert not case.mismatch(anyspv.build(case.module("-O0"))["k"])

They have divergent and irreducible control flow, strided and scattered accesses of every size, private arrays, short
vectors, atomics, barriers, collectives, calls, floats and overlapping buffers. Their results are fully defined: the C
build traps on undefined behaviour, and runs the work-items both forwards and backwards to show that nothing races.
"""

import random
import warnings
from dataclasses import dataclass

import numpy as np

import anyspv
from support.cpu import shaped
from support.outside import compile_opencl
from support.random_kernels.functions import kernel_source
from support.random_kernels.launches import BUFFERS, fresh_buffers, random_launches
from support.random_kernels.reference import reference_results

# Each with the share of kernels that have it. Not every device has, or is exact in, all of them.
FEATURES = {
    "groups": 0.55,
    "subgroups": 0.25,
    "calls": 0.3,
    "floats": 0.35,
    "float division": 0.7,
    "overlap": 0.3,
    "partial groups": 0.5,
    "large groups": 0.7,
}
ROUTES = ("source", "-O0", "-O2", "source -O0")  # anyspv's own, and clang with llvm-spirv, each at two levels
SUBGROUP_SIZE = 16


@dataclass
class RandomCase:
    source: str
    features: set
    launches: list
    expected: list

    def module(self, route="source"):
        if not route.startswith("source"):
            try:
                return compile_opencl(self.source, route, "-w")
            except AssertionError as refusal:  # llvm-spirv has no integers such as i3, which -O2 makes
                if "InvalidBitWidth" not in str(refusal):
                    raise
        with warnings.catch_warnings(action="ignore"):  # clang has much to say about random code
            return anyspv.load(text=self.source, options=route.split()[1:])

    def mismatch(self, kernel):
        """The first wrong result in words, or None."""
        for launch, expected in zip(self.launches, self.expected, strict=True):
            buffers = fresh_buffers(launch)
            kernel(*buffers, *launch.scalars, **launch.range)
            for name, got, right in zip(BUFFERS, buffers, expected, strict=True):
                if len(wrong := np.flatnonzero(got != right)):
                    return f"{name} is wrong in {len(wrong)} places from {wrong[:4]}, in {launch}: {kernel.report}"
        return None


def random_case(seed, without=(), subgroup_size=SUBGROUP_SIZE):
    rng = random.Random(seed)
    features = {name for name, share in FEATURES.items() if rng.random() < share and name not in without}
    if "subgroups" in features:
        features.add("groups")
    source, launches = kernel_source(rng, features), random_launches(rng, features)
    return RandomCase(source, features, launches, reference_results(source, launches, subgroup_size))


def mismatch_on_cpu(seed, width=None, **shape):
    """Run one kernel by one route. `shape` is as for `support.cpu.shaped`."""
    case = random_case(seed, subgroup_size=width or SUBGROUP_SIZE)
    with shaped(**shape):
        return case.mismatch(anyspv.build(case.module(ROUTES[seed % len(ROUTES)]), width=width)["k"])


def mismatch_on_driver(seed, device, without=()):
    case = random_case(seed, without=(*without, "subgroups", "float division", "partial groups", "large groups"))
    return case.mismatch(anyspv.build(case.module(ROUTES[seed % len(ROUTES)]), device)["k"])
