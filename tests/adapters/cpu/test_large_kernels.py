"""Kernels so large that compiling them must be rationed."""

import re

import numpy as np
import pytest
from support.kernels import kernel
from support.outside import YARDSTICK

import anyspv
from anyspv.adapters.cpu import specialiser
from anyspv.codegen import frontend
from anyspv.codegen.cpu import choosing, compiler
from anyspv.codegen.cpu.compiler import generate
from anyspv.codegen.cpu.finishing import finish
from anyspv.codegen.cpu.target import host_target
from anyspv.llvm.kernel import translate_kernel

STEPS = 150


@pytest.fixture
def chain(monkeypatch):
    monkeypatch.setattr(specialiser.forms, "fetch", lambda key: None)
    monkeypatch.setattr(specialiser.forms, "store", lambda key, entry: None)
    steps = [f"%m{n} = OpIMul %int %x{n} %x{n}\n%x{n + 1} = OpIAdd %int %m{n} %int_{n + 1}" for n in range(STEPS)]
    body = ["%at = OpPtrAccessChain %global_int %data %gid", "%x0 = OpLoad %int %at", *steps, f"OpStore %at %x{STEPS}"]
    return kernel("\n".join(body), "global_int data")


def launch(run):
    data, expected = np.arange(50, dtype=np.uint32), np.arange(50, dtype=np.uint32)
    run(data, global_size=50)
    for n in range(STEPS):
        expected = expected * expected + np.uint32(n + 1)
    np.testing.assert_array_equal(data, expected)
    return run.report


def test_a_draft_is_optimised_once_that_pays(chain, monkeypatch):
    monkeypatch.setattr(specialiser, "LARGE_CODE", STEPS)
    run = anyspv.build(chain, width=8)["main"]
    assert all(launch(run)["draft"] for _ in range(3))
    monkeypatch.setattr(specialiser, "PAYBACK", 0)
    run = anyspv.build(chain, width=8)["main"]
    assert launch(run)["draft"]
    assert "draft" not in launch(run)


def test_a_huge_kernel_is_not_vectorised(chain, monkeypatch):
    monkeypatch.setattr(choosing, "MAX_VECTORISED", STEPS)
    report = launch(anyspv.build(chain)["main"])
    assert (report["width"], report["why_not_vectorised"]) == (1, "it has over 150 operations")


def test_a_kernel_past_the_limit_is_refused(chain, monkeypatch):
    monkeypatch.setattr(compiler, "MAX_OPERATIONS", STEPS)
    with pytest.raises(anyspv.UnsupportedError, match="over 150 operations"):
        launch(anyspv.build(chain)["main"])


@pytest.mark.parametrize("path", sorted(YARDSTICK.glob("**/*.spv"))[::3], ids=lambda path: path.name)
def test_a_draft_branches_on_nothing_unset(path, monkeypatch):
    """LLVM's whole pipeline happens to forgive that, and a shorter one does not."""
    monkeypatch.setattr(frontend, "_TIDYING", ["sroa"])
    module = anyspv.load(path)
    for name, signature in module.kernels.items():
        text = generate(translate_kernel(module, name), signature, frozenset(), host_target()).text
        assert not re.search(rb"(br i1|switch i\d+) (undef|poison)", finish(text, host_target(), "llvm", level=1))
