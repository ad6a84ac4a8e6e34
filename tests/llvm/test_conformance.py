"""The Khronos conformance files, where they are at hand. benchmarks/conformance.py runs them all."""

import llvmlite.binding as llvm
import pytest
from support.conformance import agree, outcome, whole_module
from support.devices import open_device
from support.outside import CONFORMANCE, conformance_files

import anyspv
from anyspv.llvm.ir.printer import module_text
from anyspv.llvm.kernel import translate_kernel
from anyspv.llvm.to_llvm import portable_ir

pytestmark = pytest.mark.skipif(not CONFORMANCE.is_dir(), reason="needs the conformance files")


def test_every_file_translates_to_valid_ir():
    for path, _ in conformance_files():
        module = whole_module(path)
        texts = [portable_ir(anyspv.specialize(module, defaults=True), "CL2.0")]
        module = anyspv.retarget(module, anyspv.device("cpu")) if "image" in path.stem else module
        texts += [module_text(translate_kernel(module, name).module) for name in module.kernels]
        for text in texts:
            llvm.parse_assembly(text, llvm.create_context()).verify()


@pytest.mark.parametrize(
    "stem",
    [
        *("decorate_cpacked", "decorate_rounding_rtn_float_int", "fmod_float4", "opaque"),
        *("spv1.4/image_operand_signextend", "spv1.4/image_operand_zeroextend", "spv1.6/image_operand_nontemporal"),
    ],
)
def test_results_agree_with_intels_runtime(stem):
    path = CONFORMANCE / f"{stem}.spvasm64"
    name = next(iter(anyspv.load(path).kernels))
    assert agree(outcome(path, name, "cpu"), outcome(path, name, open_device("opencl:intel")))
