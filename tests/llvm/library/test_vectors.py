"""Vector operands: lane-by-lane functions, geometry, selection and memory."""

import math

import numpy as np
import pytest
from support.accuracy import DOUBLE, FLOAT, HALF, TYPES, ulp_errors
from support.library import Rows, Whole, extended

from anyspv.spirv.grammar import FPRoundingMode

WIDTHS = [2, 3, 4, 8, 16]


def uniform(shape, dtype=FLOAT, seed=0):
    return np.random.default_rng(seed).uniform(-4, 4, shape).astype(dtype)


@pytest.mark.parametrize("lanes", WIDTHS)
def test_a_vector_gets_the_scalar_result_in_each_lane(lanes):
    x, y = uniform((5, lanes)), uniform((5, lanes), seed=1)
    quotients, scalar_quotients = np.zeros(x.shape, np.int32), np.zeros(x.size, np.int32)

    got = extended("remquo", x, y, Rows(quotients))

    assert got.ravel().tolist() == extended("remquo", x.ravel(), y.ravel(), Rows(scalar_quotients)).tolist()
    assert quotients.ravel().tolist() == scalar_quotients.tolist()


def test_a_scalar_beside_vectors_applies_to_every_lane():
    x, n = uniform((5, 4), DOUBLE), np.arange(5, dtype=np.int32)

    assert (extended("ldexp", x, n) == np.ldexp(x, n[:, None])).all()


def scattered_vectors(dtype, lanes, seed=0):
    """Of every magnitude, so that many sums of squares overflow or underflow."""
    info = np.finfo(dtype)
    scales = 2.0 ** np.linspace(info.minexp - info.nmant + 4, info.maxexp - 6, 300)
    return (uniform((300, lanes), DOUBLE, seed) * scales[:, None]).astype(dtype)


def rows(vectors):
    return vectors[:, 0] if vectors.shape[1] == 1 else vectors


def lengths(vectors):
    return np.array([math.hypot(*vector) for vector in vectors.tolist()])


@pytest.mark.parametrize("dtype", TYPES)
@pytest.mark.parametrize("lanes", [1, 2, 3, 4])
def test_geometry_neither_overflows_nor_underflows(lanes, dtype):
    p, q = scattered_vectors(dtype, lanes), scattered_vectors(dtype, lanes, seed=1)
    limit = 0.25 + 0.5 * lanes if dtype == HALF else 2 + lanes / 2  # within the tightest of the three bounds
    shrunk = np.ldexp(p.astype(DOUBLE), -np.frexp(np.abs(p).max(axis=1, keepdims=True))[1])
    directions = shrunk / np.maximum(lengths(shrunk), 1e-9)[:, None]

    length = extended("length", rows(p), result=np.empty(len(p), dtype))
    distance = extended("distance", rows(p), rows(q), result=np.empty(len(p), dtype))

    assert ulp_errors(length, lengths(p)).max() <= limit
    assert ulp_errors(distance, lengths(p.astype(DOUBLE) - q)).max() <= limit
    assert ulp_errors(extended("normalize", rows(p)), rows(directions)).max() <= limit


@pytest.mark.parametrize(
    ("vector", "wanted"),
    [
        pytest.param([0, -0.0, 0], [0, -0.0, 0], id="zero"),
        pytest.param([1, np.nan, np.inf], [np.nan] * 3, id="nan"),
        pytest.param([-np.inf, -5, 1e30], [-1, -0.0, 0], id="infinite"),
    ],
)
def test_normalize_at_the_edges(vector, wanted):
    assert not ulp_errors(extended("normalize", np.array([vector], FLOAT)), np.array([wanted], DOUBLE)).any()


def test_fast_geometry():
    p, q = uniform((50, 4)), uniform((50, 4), seed=1)
    p[0] = 0

    assert np.allclose(extended("fast_length", p, result=np.empty(50, FLOAT)), lengths(p))
    assert np.allclose(extended("fast_distance", p, q, result=np.empty(50, FLOAT)), lengths(p - q))
    assert np.allclose(extended("fast_normalize", p), p / np.maximum(lengths(p), 1e-9)[:, None])


@pytest.mark.parametrize("dtype", TYPES)
@pytest.mark.parametrize("lanes", [3, 4])
def test_cross(lanes, dtype):
    p, q = np.rint(uniform((50, lanes), dtype)), np.rint(uniform((50, lanes), dtype, seed=1))

    got = extended("cross", p, q)

    assert (got[:, :3] == np.cross(p[:, :3], q[:, :3])).all()
    assert not got[:, 3:].any()


def test_select_reads_any_bit_of_a_scalar_but_the_top_bit_of_a_lane():
    a, b, mask = np.zeros(4, FLOAT), np.ones(4, FLOAT), np.array([0, 1, -1, -(2**31)], np.int32)

    assert extended("select", a, b, mask).tolist() == [0, 1, 1, 1]
    assert extended("select", a[None], b[None], mask[None]).tolist() == [[0, 0, 1, 1]]


@pytest.mark.parametrize("dtype", ["u4", "f4"])
def test_bitselect(dtype):
    a, b, mask = np.array([[0x12345678], [0x3ABCDEF0], [0x0FF00F0F]], "u4").view(dtype)

    assert extended("bitselect", a, b, mask).view("u4") == 0x1AB45E70


@pytest.mark.parametrize(("sources", "results"), [(2, 16), (4, 4), (8, 2), (16, 8)])
def test_shuffles_use_only_the_low_bits_of_the_mask(sources, results):
    x, y = uniform((40, sources)), uniform((40, sources), seed=1)
    mask = np.random.default_rng(0).integers(0, 2**32, (40, results), np.uint32)

    one = extended("shuffle", x, mask, result=np.empty(mask.shape, FLOAT))
    two = extended("shuffle2", x, y, mask, result=np.empty(mask.shape, FLOAT))

    assert (one == np.take_along_axis(x, mask % sources, 1)).all()
    assert (two == np.take_along_axis(np.hstack([x, y]), mask % (2 * sources), 1)).all()


@pytest.mark.parametrize("lanes", [2, 3, 16])
@pytest.mark.parametrize(
    ("load", "store", "stored", "held"),
    [
        ("vloadn", "vstoren", np.int8, np.int8),
        ("vloadn", "vstoren", DOUBLE, DOUBLE),
        ("vload_halfn", "vstore_halfn", HALF, FLOAT),
        ("vload_halfn", "vstore_halfn_r", HALF, DOUBLE),
        ("vloada_halfn", "vstorea_halfn", HALF, FLOAT),
        ("vloada_halfn", "vstorea_halfn_r", HALF, DOUBLE),
    ],
)
def test_loads_and_stores_touch_only_their_elements(load, store, stored, held, lanes):
    stride = 4 if lanes == 3 and load == "vloada_halfn" else lanes
    # One element in, so that the vectors are not aligned.
    memory, copy = np.arange(4 * stride + 1).astype(stored)[1:], np.zeros(4 * stride + 1, stored)[1:]
    offsets, wanted = np.array([2, 1]), np.zeros((4, stride), stored)
    wanted[offsets, :lanes] = memory.reshape(4, stride)[offsets, :lanes]

    loaded = extended(load, offsets, Whole(memory), result=np.empty((2, lanes), held), literals=[lanes])
    literals = [FPRoundingMode.RTZ] if store.endswith("_r") else []
    extended(store, loaded, offsets, Whole(copy), result=None, literals=literals)

    assert (loaded == wanted[offsets, :lanes]).all()
    assert (copy == wanted.ravel()).all()


def test_single_halves():
    memory, offsets = np.zeros(3, HALF), np.array([2, 0])

    extended("vstore_half", np.array([0.1, -7], FLOAT), offsets, Whole(memory), result=None)

    assert memory.tolist() == [-7, 0, HALF.type(0.1)]
    assert extended("vload_half", offsets, Whole(memory), result=np.empty(2, FLOAT)).tolist() == [HALF.type(0.1), -7]
