"""The integer functions against Python's unbounded integers."""

import itertools

import numpy as np
import pytest
from support.accuracy import random_bits
from support.library import extended


def saturate(x, info):
    return min(max(x, info.min), info.max)


# Each takes np.iinfo of the type, and then the operands.
OF_EITHER_SIGN = {
    "abs": lambda _, x: abs(x),
    "abs_diff": lambda _, x, y: abs(x - y),
    "add_sat": lambda info, x, y: saturate(x + y, info),
    "sub_sat": lambda info, x, y: saturate(x - y, info),
    "hadd": lambda _, x, y: (x + y) >> 1,
    "rhadd": lambda _, x, y: (x + y + 1) >> 1,
    "max": lambda _, x, y: max(x, y),
    "min": lambda _, x, y: min(x, y),
    "clamp": lambda _, x, low, high: min(max(x, low), high),
    "mul_hi": lambda info, x, y: x * y >> info.bits,
    "mad_hi": lambda info, x, y, z: (x * y >> info.bits) + z,
    "mad_sat": lambda info, x, y, z: saturate(x * y + z, info),
    "mul24": lambda _, x, y: x * y,
    "mad24": lambda _, x, y, z: x * y + z,
}
REFERENCES = {f"{sign}_{name}": function for name, function in OF_EITHER_SIGN.items() for sign in "su"} | {
    "clz": lambda info, x: info.bits - x.bit_length(),
    "ctz": lambda info, x: (x & -x).bit_length() - 1 if x else info.bits,
    "popcount": lambda _, x: x.bit_count(),
    "rotate": lambda info, x, n: x << n % info.bits | x >> info.bits - n % info.bits,
}


def operands_of(dtype, count):
    info, rng = np.iinfo(dtype), np.random.default_rng(0)
    root = 1 << info.bits // 2
    marks = [x for x in (info.min, -root, -1, 0, 1, 2, root - 1, root, info.max - 1, info.max) if x >= info.min]
    grid = np.array([*itertools.product(marks, repeat=count)], dtype).T
    shifts = rng.integers(0, info.bits, (count, 300)).astype(dtype)
    return np.hstack([grid, random_bits(rng, dtype, count * 300).reshape(count, -1) >> shifts])


@pytest.mark.parametrize("size", [1, 2, 4, 8])
@pytest.mark.parametrize("name", REFERENCES)
def test_matches_unbounded_arithmetic(name, size):
    dtype, reference = np.dtype(f"{'i' if name.startswith('s_') else 'u'}{size}"), REFERENCES[name]
    operands, info = operands_of(dtype, reference.__code__.co_argcount - 1), np.iinfo(dtype)

    got = extended(name, *operands).view(f"u{size}")

    assert got.tolist() == [reference(info, *row) % 2**info.bits for row in operands.T.tolist()]


@pytest.mark.parametrize("size", [1, 2, 4])
@pytest.mark.parametrize(("name", "kind"), [("s_upsample", "i"), ("u_upsample", "u")])
def test_upsample(name, kind, size):
    high, low = operands_of(np.dtype(f"{kind}{size}"), 2)
    low = low.view(f"u{size}")

    got = extended(name, high, low, result=np.empty(len(high), f"{kind}{2 * size}"))

    assert got.tolist() == [h * 256**size + lo for h, lo in zip(high.tolist(), low.tolist(), strict=True)]
