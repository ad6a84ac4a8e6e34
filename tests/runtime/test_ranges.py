import numpy as np
import pytest
from support.kernels import kernel

from anyspv.adapters.base import Grid
from anyspv.environments.model import Limits
from anyspv.errors import ArgumentError
from anyspv.runtime.grid import checked_grid

LIMITS = Limits(max_work_group_size=256, max_local_size=(256, 256, 4))
FREE = kernel().kernels["main"]
FIXED = kernel(modes="OpExecutionMode %main LocalSize 8 2 1").kernels["main"]


@pytest.mark.parametrize(
    ("signature", "given", "expected"),
    [
        pytest.param(FREE, (97, None, None), Grid(1, (97, 1, 1), None, (0, 0, 0)), id="number"),
        pytest.param(FREE, (np.int32(8), 4, 3), Grid(1, (8, 1, 1), (4, 1, 1), (3, 0, 0)), id="numpy-number"),
        pytest.param(
            FREE, ([8, 6], np.array([4, 3]), (0, 1)), Grid(2, (8, 6, 1), (4, 3, 1), (0, 1, 0)), id="sequences"
        ),
        pytest.param(FREE, ((0, 4), (2, 2), None), Grid(2, (0, 4, 1), (2, 2, 1), (0, 0, 0)), id="empty"),
        pytest.param(FIXED, ((16, 4), None, None), Grid(2, (16, 4, 1), (8, 2, 1), (0, 0, 0)), id="required-by-default"),
    ],
)
def test_range_is_padded(signature, given, expected):
    assert checked_grid(signature, LIMITS, *given) == expected


@pytest.mark.parametrize(
    ("signature", "given", "message"),
    [
        pytest.param(FREE, (None, None, None), "global_size is missing", id="missing"),
        pytest.param(FREE, (-1, None, None), "global_size is -1", id="negative"),
        pytest.param(FREE, (8.0, None, None), "global_size is 8.0", id="float"),
        pytest.param(FREE, ((), None, None), "one to three", id="no-dimensions"),
        pytest.param(FREE, ((1, 1, 1, 1), None, None), "one to three", id="four-dimensions"),
        pytest.param(FREE, ((2**32, 2**32), None, None), "beyond", id="product-overflows"),
        pytest.param(FREE, (2, None, 2**63 - 1), "beyond", id="offset-overflows"),
        pytest.param(FREE, (8, None, -1), "global_offset is -1", id="negative-offset"),
        pytest.param(FREE, (8, 0, None), "local_size is 0", id="empty-group"),
        pytest.param(FREE, ((8, 8), 8, None), "1 dimension", id="dimensions-differ"),
        pytest.param(FREE, (10, 4, None), "does not divide", id="remainder"),
        pytest.param(FREE, ((32, 32), (32, 32), None), "1024 work-items", id="group-too-large"),
        pytest.param(FREE, ((1, 1, 8), (1, 1, 8), None), r"\(256, 256, 4\)", id="one-side-too-long"),
        pytest.param(FIXED, ((16, 4), (4, 4), None), r"requires a local size of \(8, 2, 1\)", id="not-the-required"),
        pytest.param(FIXED, (16, None, None), "as many dimensions", id="required-has-more-dimensions"),
    ],
)
def test_range_is_refused(signature, given, message):
    with pytest.raises(ArgumentError, match=message):
        checked_grid(signature, LIMITS, *given)


def test_remainder_is_allowed_where_the_device_allows_it():
    assert checked_grid(FREE, Limits(non_uniform_work_groups=True), 10, 4, None).local_size == (4, 1, 1)
