"""The library inside vectorised kernels on the cpu device, and beside the library of Intel's runtime."""

import numpy as np
import pytest
from support import accuracy, elementwise
from support.accuracy import DOUBLE, FLOAT, HALF
from support.devices import device_fixture

peer = device_fixture(["opencl:intel"])


@pytest.mark.parametrize("dtype", accuracy.types_of("exp"))
@pytest.mark.parametrize("name", ["exp", "log", "pow", "sincos", "remainder", "hypot", "tgamma", "erfc"])
def test_lanes_that_take_a_rare_path_leave_the_others_alone(name, dtype):
    operands = accuracy.arguments(name, dtype, 1000, seed=0)

    got = accuracy.computed(name, operands, device="cpu")

    error, where = accuracy.worst(name, operands, got, accuracy.expected(name, operands))
    assert error <= accuracy.bound(name, dtype), where


def test_vectors_and_their_second_results():
    x = np.random.default_rng(0).uniform(-9, 9, (100, 4)).astype(HALF)
    exponents = np.zeros(x.shape, np.int32)

    mantissas = elementwise.extended("cpu", "frexp", x, second=exponents)

    assert (mantissas == np.frexp(x)[0]).all()
    assert (exponents == np.frexp(x)[1]).all()


# For these, the references in support.accuracy are our own reading of the specification rather than NumPy's.
@pytest.mark.parametrize("name", ["sinpi", "cospi", "tanpi", "powr", "pown", "rootn", "remainder", "tgamma", "sign"])
def test_special_values_agree_with_a_peer(name, peer):
    operands = accuracy.arguments(name, FLOAT, 0, seed=0)

    ours, theirs = (accuracy.computed(name, operands, device=device) for device in ("cpu", peer))

    error, where = accuracy.worst(name, operands, ours, theirs.astype(DOUBLE))
    assert error <= 2 * accuracy.bound(name, FLOAT), where


@pytest.mark.parametrize(
    ("opcode", "source", "target", "decorations"),
    [
        ("OpConvertFToS", "f4", "i4", ["SaturatedConversion", "FPRoundingMode RTE"]),
        ("OpConvertFToU", "f8", "u8", ["SaturatedConversion", "FPRoundingMode RTP"]),
        ("OpConvertSToF", "i8", "f4", ["FPRoundingMode RTN"]),
        ("OpConvertUToF", "u4", "f4", ["FPRoundingMode RTZ"]),
        ("OpFConvert", "f8", "f4", ["FPRoundingMode RTP"]),
        ("OpSConvert", "i4", "i2", ["SaturatedConversion"]),
        ("OpSatConvertSToU", "i8", "u4", []),
    ],
)
def test_conversions_agree_with_a_peer(opcode, source, target, decorations, peer):
    rng, source = np.random.default_rng(0), np.dtype(source)
    if source.kind == "f":
        x = np.concatenate([accuracy.edges(source), accuracy.floats(rng, source, 1000)])
    else:
        x = accuracy.random_bits(rng, source, 1000) >> rng.integers(0, 8 * source.itemsize, 1000).astype(source)
    annotations = "\n".join(f"OpDecorate %result {decoration}" for decoration in decorations)

    ours, theirs = (
        elementwise.apply(device, opcode, [x], np.empty(len(x), target), annotations=annotations)
        for device in ("cpu", peer)
    )

    np.testing.assert_array_equal(ours, theirs)
