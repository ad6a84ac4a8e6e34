"""SPV_KHR_bfloat16, against rounding done in exact arithmetic."""

import numpy as np
import pytest
from support.devices import device_fixture
from support.fitting import assert_computes, fitted, target, uses
from support.kernels import kernel

import anyspv

device = device_fixture()

BFLOAT = {
    "declarations": "%bf = OpTypeFloat 16 BFloat16KHR\n%bf2 = OpTypeVector %bf 2",
    **uses("BFloat16TypeKHR", "BFloat16DotProductKHR", "SPV_KHR_bfloat16"),
}
EDGES = [0, 1, 257, 259, 258.5, 1 + 2**-23, 2.0**-133, 2.0**-134, 3 * 2.0**-134, 3.39e38, 3.4e38, np.inf, np.nan]
FLOATS = np.float32([*EDGES, *np.negative(EDGES), *np.random.default_rng(0).normal(size=38)])
ROUNDINGS = {"RTE": np.rint, "RTZ": np.trunc, "RTP": np.ceil, "RTN": np.floor}


def rounded(numbers, mode="RTE"):
    numbers = np.asarray(numbers, float)
    step = np.ldexp(1.0, np.maximum(np.frexp(numbers)[1] - 8, -133))
    with np.errstate(over="ignore"):
        return (ROUNDINGS[mode](numbers / step) * step).astype(np.float32)


@pytest.mark.parametrize("mode", ROUNDINGS)
@pytest.mark.parametrize(
    ("op", "numbers"),
    [("FConvert", FLOATS), ("FConvert", np.float64([1 + 2**-40, -3.1])), ("ConvertSToF", np.int32([2**30 + 1, -259]))],
    ids=["float", "double", "int"],
)
def test_conversions_round_as_they_say(op, numbers, mode):
    body = f"%narrow = Op{op} %bf %a\n%r = OpFConvert %float %narrow"
    annotations = f"OpDecorate %narrow FPRoundingMode {mode}"
    assert_computes(rounded(numbers, mode), body, [numbers], "bfloat16-values", annotations=annotations, **BFLOAT)


def test_dot_product_and_conversions_from_it():
    pairs = np.float32([[1.5, 2], [-3, 0.25], [100, 7]])
    body = "%v = OpFConvert %bf2 %a\n%d = OpDot %bf %v %v\n%h = OpFConvert %half %d\n%r = OpConvertFToS %int %h"
    assert_computes(rounded((pairs**2).sum(axis=1)).astype(np.int32), body, [pairs], "bfloat16-values", **BFLOAT)


def test_arguments_are_numbers_and_arrays_of_bits(device):
    module = kernel(
        "%old = OpLoad %bf %bits\n%wide = OpFConvert %float %old\nOpStore %out %wide\nOpStore %bits %x",
        "global_float out, global_bf bits, bf x",
        **BFLOAT,
    )
    fitted(module, target(), "bfloat16-values")
    run, out, bits = anyspv.build(module, device)["main"], device.zeros(1, np.float32), device.zeros(1, np.uint16)
    for number, expected in [(259.0, 0x4382), (2, 0x4000), (-np.inf, 0xFF80)]:
        run(out, bits, number, global_size=1)
        assert bits.to_numpy()[0] == expected
    assert out.to_numpy()[0] == 2
    with pytest.raises(anyspv.ArgumentError, match="too large"):
        run(out, bits, 3.4e38, global_size=1)
