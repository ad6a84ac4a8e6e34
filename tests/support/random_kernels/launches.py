"""The parameters that every random kernel has, and the ranges and arguments to launch it with."""

from math import prod
from typing import NamedTuple

import numpy as np

UNSIGNED = {8: "uchar", 16: "ushort", 32: "uint", 64: "ulong"}
EDGES = [0, 1, 2, 3, 5, 7, 8, 15, 16, 17, 31, 32, 48, 63, 64, 100, 120, 127, 128, 250, 255, 256, 32760, 65530, 65535]
EDGES += [2**31 - 9, 2**31, 2**32 - 7, -1, -2, -5, -16, -40, -128, 2**63 - 6]
MAX_ITEMS = 1 << 14
LARGE_RANGE = 4096  # from here `cpu` compiles for the range and the scalars
TWIN_START = 4  # `twin` is the bytes of o32 from here on, in the launches that overlap

# Each declaration, with the bits and the number of its elements.
BUFFERS = {
    **{f"global {name} *o{bits}": (bits, 4 << 16) for bits, name in UNSIGNED.items()},
    "global ulong *out": (64, MAX_ITEMS),
    "global uint *tallies": (32, 128),
    **{f"global const {name} *in{bits}": (bits, 1 << 16) for bits, name in UNSIGNED.items()},
    "global uchar *twin": (8, 16 << 16),
}
PARAMETERS = [*BUFFERS, "int a", "uint b", "long c"]

_rng = np.random.default_rng(0)
_INITIAL = [_rng.integers(0, 2**bits, count, dtype=f"u{bits // 8}") for bits, count in BUFFERS.values()]


class Launch(NamedTuple):
    range: dict  # as keywords of a launch
    scalars: list
    overlaps: bool


def _aligned(values):
    room = np.empty(values.nbytes + 64, np.uint8)
    array = room[-room.ctypes.data % 64 :][: values.nbytes].view(values.dtype)
    array[:] = values
    return array


def fresh_buffers(launch):
    buffers = [_aligned(values) for values in _INITIAL]
    if launch.overlaps:
        buffers[-1] = buffers[2].view(np.uint8)[TWIN_START:]
    return buffers


def _local_size(rng, most):
    shapes = [
        [[1, 3, 7, 16, 17, 24, 32, 33, 64, 100, 128, 255]],
        [[1, 3, 5, 8, 16, 19, 32], [1, 2, 3, 4, 7, 16]],
        [[1, 2, 5, 8, 16, 17], [1, 3, 4], [1, 2, 5]],
    ]
    while prod(size := [rng.choice(extents) for extents in rng.choice(shapes)]) > most:
        pass
    return size


def _range(rng, features, least):
    local = _local_size(rng, 512 if "large groups" in features else 128)
    size, steps = list(local), rng.randint(0, 3)
    while (steps := steps - 1) >= 0 or prod(size) < least:
        d = rng.randrange(len(size))
        size[d] += local[d]
    if "partial groups" in features and rng.random() < 0.5:
        d = rng.randrange(len(size))
        size[d] += rng.randrange(local[d])
    if prod(size) > MAX_ITEMS:
        return _range(rng, features, least)
    offset = [rng.choice([0, 1, 5, 16, 250, 65500, 2**31 - 20, 2**32 - 20]) for _ in size]
    return {
        "global_size": size,
        "local_size": local if "groups" in features or rng.random() < 0.5 else None,
        "global_offset": offset if rng.random() < 0.5 else None,
    }


def random_launches(rng, features):
    """Two ranges, each with several sets of scalars."""
    launches = []
    for least in rng.sample([LARGE_RANGE * (rng.random() < 0.6), 0], 2):
        keywords = _range(rng, features, least)
        for _ in range(2 if least else 4):
            a, b, c = (rng.choice(EDGES) for _ in range(3))
            overlaps = "overlap" in features and rng.random() < 0.7
            launches.append(Launch(keywords, [(a + 2**31) % 2**32 - 2**31, b % 2**32, c], overlaps))
    return launches
