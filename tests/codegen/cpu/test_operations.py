"""The flags that an operation keeps in a vector, where idle lanes may hold anything."""

import pytest

from anyspv.codegen.cpu.builder import Builder
from anyspv.codegen.cpu.operations import operate
from anyspv.codegen.ir import Node, const


@pytest.mark.parametrize(
    ("given", "kept"),
    [("", ""), ("nnan ninf contract", "contract"), ("fast", "afn arcp contract nsz reassoc")],
)
def test_liberties_stay_and_promises_go(given, kept):
    out, product = Builder(), Node("fmul", "float", [const("float", 0)] * 2, flags=frozenset(given.split()))
    operate(out, product, ["%a", "%b"], width=8)
    assert out.text().partition("fmul")[2].partition("<")[0].split() == kept.split()
