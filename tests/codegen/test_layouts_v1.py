"""Argument layouts are a stored format. The files in layouts_v1/ are from the release that defined it."""

import json
from pathlib import Path

import pytest
from support.outside import YARDSTICK

from anyspv.runtime.offline import Request, compile_for
from anyspv.toolchain.sources import Source, read


@pytest.mark.parametrize("target", ["vulkan", "cuda"])
def test_a_kernel_has_the_layout_that_it_had(target):
    source = Source(*read(YARDSTICK / "edges/kernels/generic_pointers.spv"))
    stored = json.loads((Path(__file__).parent / f"layouts_v1/{target}.json").read_text())
    assert compile_for(target, Request(source, None)).details == stored
