"""Whole kernels, from real compilers and random ones."""

import importlib.util
import sys

import numpy as np
import pytest
from support.kernels import kernel
from support.outside import PORTABILITY, YARDSTICK
from support.random_kernels import mismatch_on_driver
from support.vulkan import vulkan_device

import anyspv
from anyspv.codegen.vulkan import structure

EDGES = sorted(YARDSTICK.glob("edges/kernels/*.spv"))


@pytest.fixture(scope="module")
def edge_cases():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sys, "path", [str(YARDSTICK), *sys.path])
        spec = importlib.util.spec_from_file_location("edge_cases", YARDSTICK / "edges/cases.py")
        spec.loader.exec_module(cases := importlib.util.module_from_spec(spec))
    return cases


@pytest.mark.parametrize(
    ("kind", "path"),
    [("whole", path) for path in EDGES] + [("plain", path) for path in EDGES if len(path.suffixes) == 1],
    ids=lambda value: getattr(value, "stem", value),
)
def test_edges(edge_cases, kind, path):
    name = path.name.partition(".")[0]
    case = getattr(edge_cases, name)(np.random.default_rng(7))
    arguments = [anyspv.Local(a.dtype, a.count) if isinstance(a, edge_cases.Scratch) else a for a in case.args]

    anyspv.build(path, vulkan_device(kind))[name](*arguments, global_size=case.global_size, local_size=case.local_size)

    assert case.accepts(arguments[0])


@pytest.mark.parametrize("path", sorted(PORTABILITY.glob("modules/*.spv")), ids=lambda path: path.stem)
def test_portability_modules(path):
    y, x = np.ones(64, np.float32), np.arange(64, dtype=np.float32)

    anyspv.build(path, vulkan_device())["saxpy"](y, x, 2.0, 60, global_size=64, local_size=32)

    assert y[:60].tolist() == (2 * x[:60] + 1).tolist()


@pytest.mark.parametrize("seed", range(6))
def test_random_control_flow(seed, monkeypatch):
    monkeypatch.setattr(structure, "MAX_IF_DEPTH", (32, 32, 1)[seed % 3])
    kind = ("whole", "least")[seed % 2]

    assert mismatch_on_driver(seed, vulkan_device(kind), without=["floats"] * (kind == "least")) is None


def test_only_the_first_subgroup_reaches_its_barrier():
    body = """
        %at = OpPtrAccessChain %global_int %out %gid
        %first = OpULessThan %bool %lid %size
        OpBranchConditional %first %wait %end
        %wait = OpLabel
        OpStore %at %int_1
        OpControlBarrier %int_3 %int_3 %int_528
        %seen = OpLoad %int %out
        %more = OpIAdd %int %seen %int_1
        %further = OpPtrAccessChain %global_int %at %size
        OpStore %further %more
        OpBranch %end
        %end = OpLabel
    """
    device = vulkan_device()
    size = device.adapter.physical.subgroup_size
    out = np.zeros(2 * size, np.int32)

    anyspv.build(kernel(body, "global_int out, long size"), device)["main"](
        out, size, global_size=len(out), local_size=len(out)
    )

    assert out.tolist() == [1] * size + [2] * size


@pytest.mark.parametrize("space", ["global", "local", "private"])
@pytest.mark.parametrize("use", ["%x = OpLoad %int %wild", "OpStore %wild %int_1\n%x = OpCopyObject %int %int_1"])
def test_no_work_item_reaches_a_wild_uniform_address(space, use):
    array = f"%array = OpVariable %{space}_array64_int {'Function' if space == 'private' else 'Workgroup'}"
    chain = "OpPtrAccessChain %global_int %out" if space == "global" else f"OpAccessChain %{space}_int %array"
    body = f"""{array * (space == "private")}
        %own = {chain} %gid
        OpStore %own %int_5
        %wild = {chain} %index
        %never = OpUGreaterThan %bool %gid %index
        OpBranchConditional %never %use %end
        %use = OpLabel
        {use}
        OpBranch %end
        %end = OpLabel
        %result = OpPhi %int %x %use %int_2 %entry
        %kept = OpLoad %int %own Volatile
        %sum = OpIAdd %int %result %kept
        %at = OpPtrAccessChain %global_int %out %gid
        OpStore %at %sum"""
    module, out = (
        kernel(body, "global_int out, long index", declarations=array * (space == "local")),
        np.zeros(16, "i4"),
    )

    anyspv.build(module, vulkan_device())["main"](out, (1 << 40) + (1 << 28), global_size=16)

    assert out.tolist() == [7] * 16


@pytest.mark.parametrize("kind", ["whole", "least"])
def test_printf_and_a_variable_that_outlives_a_launch(kind, capfd):
    text = b"%d:%g \0"
    module = kernel(
        """%count = OpAtomicIIncrement %int %counter %int_1 %int_0
           %format = OpAccessChain %constant_char %text %int_0
           %status = OpExtInst %int %std printf %format %count %x""",
        "float x",
        declarations=f"""%letters = OpConstantComposite %array7_char {" ".join(f"%char_{byte}" for byte in text)}
                        %text = OpVariable %constant_array7_char UniformConstant %letters
                        %counter = OpVariable %global_int CrossWorkgroup %int_7""",
    )
    count = anyspv.build(module, vulkan_device(kind))["main"]

    for x in (1.5, -0.0, -np.inf, np.nan):
        count(x, global_size=1).wait()

    assert capfd.readouterr().out == "7:1.5 8:-0 9:-inf 10:nan "


def test_what_the_device_lacks_is_refused_by_name():
    with pytest.raises(anyspv.UnsupportedError, match="Float64"):
        anyspv.build(YARDSTICK / "edges/kernels/every_scalar.spv", vulkan_device("least"))["every_scalar"]
