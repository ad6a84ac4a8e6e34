"""The flags that an operation keeps in a vector, where idle lanes may hold anything."""

import pytest

from anyspv.codegen.cpu.operations import operate
from anyspv.codegen.ir import Node, const
from anyspv.llvm.ir.builder import Builder
from anyspv.llvm.ir.model import Module


@pytest.mark.parametrize(
    ("given", "kept"),
    [("", ""), ("nnan ninf contract", "contract"), ("fast", "afn arcp contract nsz reassoc")],
)
def test_liberties_stay_and_promises_go(given, kept):
    out, product = Builder(Module()), Node("fmul", "float", [const("float", 0)] * 2, flags=frozenset(given.split()))
    operate(out, product, [out.register("<8 x float>")] * 2, width=8)
    assert out.code[-1].flags == kept.split()
