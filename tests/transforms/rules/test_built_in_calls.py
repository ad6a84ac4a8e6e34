"""Calls to imported built-in functions, as clang's own SPIR-V back end leaves them."""

import numpy as np
import pytest
from support.fitting import fitted, results
from support.kernels import kernel
from support.outside import YARDSTICK

import anyspv

OPENCL = anyspv.environment("opencl2.1")


def calling(symbol, parameter, body):
    """A kernel whose `body` calls %built_in, an import from one `parameter` to an int."""
    return kernel(
        f"%own = OpInBoundsPtrAccessChain %global_int %data %gid\n{body}",
        "global_int data",
        declarations=f"%built_in_type = OpTypeFunction %int %{parameter}",
        annotations=f'OpDecorate %built_in LinkageAttributes "{symbol}" Import',
        functions=f"""
            %built_in = OpFunction %int None %built_in_type
            %argument = OpFunctionParameter %{parameter}
            OpFunctionEnd""",
        capabilities=["Linkage"],
    )


ON_EACH = "%old = OpLoad %int %own\n%new = OpFunctionCall %int %built_in %old\nOpStore %own %new"
ON_FIRST = "%old = OpFunctionCall %int %built_in %data"


@pytest.mark.parametrize(
    ("symbol", "parameter", "body", "expected"),
    [
        pytest.param("_Z3absi", "int", ON_EACH, [5, 1, 0, 7], id="signed"),
        pytest.param("_Z3absj", "int", ON_EACH, [5, -1, 0, -7], id="unsigned"),
        pytest.param("_Z8popcounti", "int", ON_EACH, [2, 32, 0, 30], id="bits"),
        pytest.param("_Z10atomic_incPU3AS1Vi", "global_int", ON_FIRST, [9, -1, 0, -7], id="atomic"),
    ],
)
def test_the_instruction_computes_what_the_call_did(symbol, parameter, body, expected):
    module, data = calling(symbol, parameter, body), np.array([5, -1, 0, -7], "i4")
    before_and_after = results(module, OPENCL, "built-in-calls", data, global_size=4)
    assert {tuple(got) for got in before_and_after} == {tuple(expected)}


def test_a_real_compilers_import_becomes_its_instruction():
    module = anyspv.load(YARDSTICK / "kernels/histogram.llvm23.spv")
    after = fitted(module, OPENCL, "built-in-calls")
    assert module.imports
    assert not after.imports
