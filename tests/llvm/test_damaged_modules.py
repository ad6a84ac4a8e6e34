"""Whatever the validator lets through must translate to IR that LLVM's verifier passes, or be refused."""

import contextlib
import random

import llvmlite.binding as llvm
import pytest
from support.mutation import damaged_instructions
from support.outside import YARDSTICK

import anyspv
from anyspv.llvm.data import program_data
from anyspv.llvm.ir.printer import module_text
from anyspv.llvm.kernel import translate_kernel
from anyspv.llvm.to_llvm import portable_ir


def translations(module):
    with contextlib.suppress(anyspv.Error):
        yield portable_ir(module, "CL1.2")
    with contextlib.suppress(anyspv.Error):
        program_data(module)
        yield from (module_text(translate_kernel(module, name).module) for name in module.kernels)


@pytest.mark.parametrize("name", ["padded_struct", "group_collectives", "generic_pointers.O0"])
def test_damage(name):
    original, rng, verified = anyspv.load(YARDSTICK / f"edges/kernels/{name}.spv"), random.Random(name), 0
    for _ in range(120):
        try:
            module = anyspv.load(bytes(damaged_instructions(original, rng)))
        except anyspv.Error:
            continue
        for text in translations(module):
            llvm.parse_assembly(text, llvm.create_context()).verify()
            verified += 1
    assert verified
