"""Random kernels agree with an interpreter at width 1 and in every shape of pack."""

import numpy as np
import pytest
from support.cpu import random_shape, shaped
from support.outside import spirv_val
from support.random_kernels import random_case

import anyspv


@pytest.mark.parametrize("seed", range(12))
def test_width_1_and_the_full_widths_agree(seed):
    case = random_case(seed)
    np.testing.assert_array_equal(case.run(anyspv.build(case.module, width=1)["main"]), case.expected)
    for bits in (128, 256, 512):
        with shaped(bits=bits):
            kernel = anyspv.build(case.module, width=bits // 32)["main"]
            np.testing.assert_array_equal(case.run(kernel), case.expected)
            assert kernel.report["width"] == bits // 32


@pytest.mark.parametrize("seed", range(100, 140))
def test_any_shape_of_pack_agrees(seed):
    case = random_case(seed)
    with shaped(**random_shape(seed)):
        np.testing.assert_array_equal(case.run(anyspv.build(case.module)["main"]), case.expected)


def test_the_random_kernels_are_valid():
    for seed in range(10):
        spirv_val(random_case(seed).module)
