"""`check` never says that a kernel runs where `build` would refuse it."""

import pytest
from support.conformance import whole_module
from support.devices import device_fixture
from support.kernels import kernel
from support.outside import ROOT, conformance_files
from support.source import llvm_ir
from support.verdicts import broken_promises

import anyspv

device = device_fixture(["cpu", "vulkan", "cuda"])

FILES = sorted(
    {*ROOT.glob("examples/**/*.spv"), *ROOT.glob("benchmarks/**/*.spv")} - {*ROOT.glob("*/*/*/truncated.spv")}
)
# What no environment's lists can tell.
UNUSUAL = {
    "execution scope is Device": kernel("OpControlBarrier %int_1 %int_1 %int_0"),
    "llvm.vendor.f": llvm_ir(
        "declare i32 @llvm.vendor.f()\n"
        "define spir_kernel void @main(ptr addrspace(1) %p) { %r = call i32 @llvm.vendor.f() ret void }"
    ),
    "over the limit of 1 GiB": kernel(
        "%huge = OpVariable %private_array2000000000_char Function\n"
        "%at = OpAccessChain %private_char %huge %gid\nOpStore %at %char_1 Volatile"
    ),
}


@pytest.mark.parametrize("path", FILES, ids=lambda path: path.relative_to(ROOT).as_posix())
def test_every_module_of_the_project(device, path):
    assert broken_promises(anyspv.load(path), device) == []


@pytest.mark.parametrize("share", range(4))
def test_the_conformance_files(device, share):
    if not (paths := [path for path, _ in conformance_files()][share::4]):
        pytest.skip("the conformance files are not here")
    assert [error for path in paths for error in broken_promises(whole_module(path), device)] == []


@pytest.mark.parametrize("cause", UNUSUAL)
def test_what_only_the_translator_refuses(device, cause):
    report = anyspv.check(UNUSUAL[cause], device)
    assert report.verdict == "cannot run"
    assert cause in report.refused["main"].cause
    with pytest.raises(anyspv.UnsupportedError, match=cause):
        anyspv.build(UNUSUAL[cause], device)["main"].compile()
