"""OpenCL's rules for images, in NumPy, as "Image Addressing and Filtering" in the SPIR-V environment states them.

It shares no table with anyspv. A picture is an array of (layers, depth, height, width as it has them) x channels.
"""

import itertools

import numpy as np

import anyspv

F32 = np.float32
DTYPES = {
    "unorm_int8": "u1",
    "unorm_int16": "u2",
    "snorm_int8": "i1",
    "snorm_int16": "i2",
    "half_float": "f2",
    "float": "f4",
    "signed_int8": "i1",
    "signed_int16": "i2",
    "signed_int32": "i4",
    "unsigned_int8": "u1",
    "unsigned_int16": "u2",
    "unsigned_int32": "u4",
}
REAL_TYPES = list(DTYPES)[:6]
BYTE_TYPES = [name for name in DTYPES if name.endswith("8")]
# For each order: its types, and where each channel goes among red, green, blue and alpha.
ORDERS = {
    "R": (DTYPES, [[0]]),
    "A": (DTYPES, [[3]]),
    "RG": (DTYPES, [[0], [1]]),
    "RA": (DTYPES, [[0], [3]]),
    "RGBA": (DTYPES, [[0], [1], [2], [3]]),
    "BGRA": (BYTE_TYPES, [[2], [1], [0], [3]]),
    "ARGB": (BYTE_TYPES, [[3], [0], [1], [2]]),
    "ABGR": (BYTE_TYPES, [[3], [2], [1], [0]]),
    "Intensity": (REAL_TYPES, [[0, 1, 2, 3]]),
    "Luminance": (REAL_TYPES, [[0, 1, 2]]),
    "sRGBA": (["unorm_int8"], [[0], [1], [2], [3]]),
    "sBGRA": (["unorm_int8"], [[2], [1], [0], [3]]),
    "Depth": (["unorm_int16", "float"], [[0]]),
}
FORMATS = [(order, type_) for order, (types, _) in ORDERS.items() for type_ in types]
SAMPLERS = [
    anyspv.Sampler(normalized=normalized, addressing=addressing, filter=filter_)
    for addressing in ("none", "clamp_to_edge", "clamp", "repeat", "mirrored_repeat")
    for normalized in (True, False)[: 1 if "repeat" in addressing else 2]
    for filter_ in ("nearest", "linear")
]


def suffix(type_):
    """Of the functions that read and write it."""
    return "f" if type_ in REAL_TYPES else "ui" if type_.startswith("u") else "i"


def component_dtype(type_):
    return {"f": F32, "i": np.int32, "ui": np.uint32}[suffix(type_)]


def random_picture(rng, shape, order, type_):
    """An integer type's extremes are among its values."""
    dtype, shape = np.dtype(DTYPES[type_]), (*shape, len(ORDERS[order][1]))
    if dtype.kind == "f":
        return rng.uniform(-2, 2, shape).astype(dtype)
    least, most = np.iinfo(dtype).min, np.iinfo(dtype).max
    values = rng.integers(least, most, shape, dtype, endpoint=True)
    return np.where(rng.random(shape) < 0.2, rng.choice([least, 0, most], shape), values).astype(dtype)


def decode(picture, order, type_):
    """As red, green, blue and alpha."""
    values = picture.astype(float)
    if "norm" in type_:
        values = np.maximum(values / np.iinfo(picture.dtype).max, -1)
    if order.startswith("s"):
        colours = values[..., :3]
        colours[...] = np.where(colours <= 0.04045, colours / 12.92, ((colours + 0.055) / 1.055) ** 2.4)
    result = np.zeros((*picture.shape[:-1], 4)) + np.array([0, 0, 0, 1])
    for channel, components in enumerate(ORDERS[order][1]):
        result[..., components] = values[..., channel, None]
    return result


def encode(components, order, type_):
    dtype, values = np.dtype(DTYPES[type_]), components[..., [places[0] for places in ORDERS[order][1]]]
    if dtype.kind == "f":
        with np.errstate(over="ignore"):
            return values.astype(dtype)
    limits = np.iinfo(dtype)
    if "norm" in type_:
        values = np.rint(np.nan_to_num(values * F32(limits.max)))
    return np.clip(values.astype(float), limits.min, limits.max).astype(dtype)


def _taps(s, size, sampler):
    """Along one axis: each index, which may be outside, with its weight."""
    mode, size_f = sampler.addressing, F32(size)
    if mode == "repeat":
        s = s - np.floor(s)
    elif mode == "mirrored_repeat":
        s = np.abs(s - 2 * np.rint(F32(0.5) * s))
    u = s * size_f if sampler.normalized else s
    if sampler.filter == "nearest":
        taps = [(np.floor(u), 1.0)]
    else:
        below = np.floor(u - F32(0.5))
        fraction = (u - F32(0.5) - below).astype(float)
        taps = [(below, 1 - fraction), (below + 1, fraction)]
    fit = {"repeat": lambda i: i % size, "clamp": lambda i: np.clip(i, -1, size)}.get(
        mode, lambda i: np.clip(i, 0, size - 1)
    )
    return [(fit(index.astype(float)).astype(int), weight) for index, weight in taps]


def sample(picture, order, type_, sampler, coordinates, arrayed=False):
    """The components at each row of `coordinates`. Without an addressing mode, anyspv promises the nearest edge."""
    texels, sizes = decode(picture, order, type_), picture.shape[-2::-1]
    coordinates = coordinates.astype(F32)
    axes = [_taps(coordinates[:, axis], size, sampler) for axis, size in enumerate(sizes)]
    if arrayed:
        axes[-1] = [(np.clip(np.rint(coordinates[:, len(sizes) - 1]), 0, sizes[-1] - 1).astype(int), 1.0)]
    bordered = np.empty((*np.add(texels.shape[:-1], 2), 4))
    bordered[...] = (0, 0, 0, order in ("R", "RG", "Luminance", "Depth"))
    bordered[(slice(1, -1),) * len(sizes)] = texels
    total = np.zeros((len(coordinates), 4))
    for corner in itertools.product(*axes):
        indices, weights = zip(*corner, strict=True)
        total += bordered[tuple(index + 1 for index in indices[::-1])] * np.reshape(
            np.prod(np.broadcast_arrays(*weights), 0), (-1, 1)
        )
    return total
